#![doc = include_str!("../README.md")]

mod array;
#[cfg(feature = "files")]
mod atomic;
mod audio;
mod direction;
mod error;
mod estimate;
mod fingerprint;
mod head;
mod locator;
mod orientation;
mod presets;
mod random;
mod receiver;
mod truth;
mod warning;

pub use array::{Ambiguity, MicArray};
#[cfg(feature = "files")]
pub use atomic::{FileKind, PendingFile};
pub use audio::{
    Audio, MAX_CHANNELS, SAMPLE_RATES_HZ, check_format, check_length, check_samples, is_flat, is_silent,
};
pub use direction::Direction;
pub use error::Error;
pub use estimate::{Estimate, HIT_DEG, LABEL_RATE_HZ, Label, Track};
pub use fingerprint::{Fingerprint, Fingerprinter};
pub use head::Head;
pub use locator::Locator;
pub use orientation::Orientation;
pub use random::{Random, seeded};
pub use receiver::Receiver;
pub use truth::Truth;
pub use warning::Warning;

/// The speed of sound in air at 20 °C. It holds unless an array [has its own](MicArray::with_speed_of_sound).
pub const SPEED_OF_SOUND_M_PER_S: f32 = 343.0;

/// Implements `Debug` with only some fields, for a type that is mostly plans and buffers.
#[doc(hidden)]
#[macro_export]
macro_rules! brief_debug {
    ($name:ident $(<$lifetime:lifetime>)? $(, $field:ident)*) => {
        impl std::fmt::Debug for $name $(<$lifetime>)? {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.debug_struct(stringify!($name))$(.field(stringify!($field), &self.$field))*.finish_non_exhaustive()
            }
        }
    };
}
