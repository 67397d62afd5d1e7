#![doc = include_str!("../README.md")]

mod array;
#[cfg(feature = "files")]
mod atomic;
mod audio;
mod direction;
mod error;
mod estimate;
mod head;
mod orientation;
mod presets;
mod random;
mod receiver;
mod truth;

pub use array::{Ambiguity, MicArray};
#[cfg(feature = "files")]
pub use atomic::PendingFile;
pub use audio::{Audio, MAX_CHANNELS, SAMPLE_RATES_HZ, check_format, check_samples, is_flat, is_silent};
pub use direction::Direction;
pub use error::Error;
pub use estimate::{Estimate, LABEL_RATE_HZ, Label, Track};
pub use head::Head;
pub use orientation::Orientation;
pub use random::{Random, seeded};
pub use receiver::Receiver;
pub use truth::Truth;

/// The speed of sound in air at 20 °C. It holds unless an array [has its own](MicArray::with_speed_of_sound).
pub const SPEED_OF_SOUND_M_PER_S: f32 = 343.0;
