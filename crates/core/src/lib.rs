//! The types that Soundward's crates share.
//!
//! # Conventions
//!
//! - Axes: x is to the front, y to the left and z up.
//! - Azimuth is 0° in front and +90° at the left. Elevation is positive upward.
//! - Audio is interleaved `f32` with full scale at ±1. Of two ears, channel 0 is the left.
//!
//! ```
//! use soundward_core::Direction;
//!
//! let left = Direction::from_degrees(90.0, 0.0);
//! assert!((left.vector()[1] - 1.0).abs() < 1e-6);
//! ```

mod array;
#[cfg(feature = "files")]
mod atomic;
mod audio;
mod direction;
mod error;
mod estimate;
mod head;
mod random;

pub use array::{Ambiguity, MicArray};
#[cfg(feature = "files")]
pub use atomic::PendingFile;
pub use audio::{Audio, MAX_CHANNELS, SAMPLE_RATES_HZ, check_format, check_samples, is_silent};
pub use direction::Direction;
pub use error::Error;
pub use estimate::{Estimate, LABEL_RATE_HZ, Label, Track};
pub use head::Head;
pub use random::{Random, seeded};

/// The speed of sound that every geometric calculation assumes.
pub const SPEED_OF_SOUND_M_PER_S: f32 = 343.0;

/// What picks the sound up.
#[derive(Clone, Debug)]
pub enum Receiver {
    /// Microphones in free air or on a rigid sphere.
    Array(MicArray),
    /// Two ears, described by measured responses.
    Head(Head),
}

impl Receiver {
    /// The number of microphones or ears.
    pub fn channels(&self) -> usize {
        match self {
            Self::Array(array) => array.positions_m().len(),
            Self::Head(_) => 2,
        }
    }
}
