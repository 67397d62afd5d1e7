#![doc = include_str!("../README.md")]

mod config;
mod fusion;
mod health;
mod ids;
mod kalman;
mod locator;
mod search;
mod sources;
mod summary;
mod tracker;

pub use config::{Method, TrackerConfig};
pub use fusion::{Fuser, Fusion, Observation};
pub use ids::TrackIds;
pub use kalman::Kalman;
pub use locator::Locator;
pub use soundward_core::{Audio, Direction, Estimate, Head, MicArray, Receiver, Track};
pub use summary::Summary;
pub use tracker::Tracker;

/// Why sources could not be tracked.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Audio(#[from] soundward_core::Error),
    #[error(
        "the tracker takes at most {limit} microphones, not {found}: choose some with `channels` in the array file"
    )]
    Microphones { found: usize, limit: usize },
    #[error("the tracker reports 1 to 4 sources at once, not {0}")]
    Sources(usize),
    #[error(
        "the band from {low_hz} to {high_hz} Hz is too narrow at a sample rate of {sample_rate_hz} Hz: it needs 700 Hz, and a rate of 4000 Hz"
    )]
    Band { low_hz: f32, high_hz: f32, sample_rate_hz: u32 },
    #[error("the chosen side lies along the array, so it is neither of the sides that sound alike")]
    Side,
    #[error("SRP-PHAT and GCC-PHAT need delays between the channels, and Ambisonics has none")]
    NoDelays,
    #[error("channel {0} (counting from 0) is dead: it is 50 dB under the loudest")]
    DeadChannel(usize),
    #[error(
        "the microphones' channels are identical, so they hold no direction: the device may be giving its processed signal in place of the raw ones"
    )]
    IdenticalChannels,
    #[error("the audio is too short: {0:.3} s, where a time step takes 0.1 s")]
    TooShort(f64),
}
