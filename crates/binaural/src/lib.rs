#![doc = include_str!("../README.md")]

mod config;
mod extractor;
mod frame;
mod gammatone;
pub mod interaural;
mod mel;

pub use config::{Config, Cue, Gammatone, Mfcc};
pub use extractor::{Binaural, CueFrame};
pub use mel::MelScale;
pub use ndarray;
pub use soundward_core::Audio;

/// Why cues could not be computed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Audio(#[from] soundward_core::Error),
    #[error("name at least one cue, and each only once")]
    Cues,
    #[error("there is no cue `{0}`: choose from ild, itd, ccf, gfe and mfcc")]
    UnknownCue(String),
    #[error(
        "the window ({window}) must be from 2 to 65536 samples, and longer than the lag ({max_lag}); the hop ({hop}) from 1 to the window"
    )]
    Framing { window: usize, hop: usize, max_lag: usize },
    #[error("the pre-emphasis must be from 0 to 1, not {0}")]
    PreEmphasis(f32),
    #[error("the FFT size ({fft_size}) must be even, and from the window's length ({window}) to 65536")]
    FftSize { fft_size: usize, window: usize },
    #[error(
        "{coefficients} coefficients from {bands} bands: use 1 to 512 bands, and no more coefficients than bands"
    )]
    Counts { bands: usize, coefficients: usize },
    #[error(
        "bands from {low_hz:.0} to {high_hz:.0} Hz do not fit under the Nyquist frequency of {nyquist_hz} Hz"
    )]
    Bands { low_hz: f32, high_hz: f32, nyquist_hz: f32 },
    #[error(
        "pooling needs a window of 32 to 4096 samples in steps of 32, at least 4 equal bands, and 1 to 100 frames in a step and steps in memory"
    )]
    Pooling,
}
