#![doc = include_str!("../README.md")]

mod baselines;
mod calibration;
mod complex;
mod config;
mod correction;
mod doubts;
mod evidence;
mod grid;
mod ids;
mod network;
mod peaks;
mod spectra;
mod summary;
mod survey;
mod tracker;
mod warning;
mod waves;

pub use config::{Algorithm, TrackerConfig};
pub use ids::{IdRule, TrackIds};
pub use network::{Learner, Tally, TensorMut, TrackerNetwork};
pub use soundward_core::{
    Audio, Direction, Estimate, Head, Locator, MicArray, Receiver, Track, Truth, Warning,
};
pub use summary::Summary;
pub use tracker::Tracker;

/// Why a tracker could not be made or trained.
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
    #[error("the tracker needs a sample rate of at least {least} Hz, not {0} Hz", least = config::LEAST_RATE_HZ)]
    SampleRate(u32),
    #[error(
        "too little of the band from {low_hz} to {high_hz} Hz can be used: a rate of {sample_rate_hz} Hz carries sound up to {} Hz, and a band usually needs a width of 550 Hz",
        sample_rate_hz / 2
    )]
    Band { low_hz: f32, high_hz: f32, sample_rate_hz: u32 },
    #[error(
        "the band from {low_hz} to {high_hz} Hz would take too much memory: on this array, the limit is a width of {most_hz} Hz"
    )]
    WideBand { low_hz: f32, high_hz: f32, most_hz: f32 },
    #[error("the chosen side lies along the array, so it is neither of the sides that sound alike")]
    Side,
    #[error("SRP-PHAT and GCC-PHAT need delays between the channels, and Ambisonics has none")]
    NoDelays,
    #[error("the threshold is a probability from 0 to 1, not {0}")]
    Threshold(f32),
    #[error("these are not the weights of a tracker: {0}")]
    Weights(String),
    #[error("the sources are given for more than the audio's {0} steps")]
    Steps(usize),
}
