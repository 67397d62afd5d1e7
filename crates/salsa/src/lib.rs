#![doc = include_str!("../README.md")]

mod config;
mod extractor;
mod frame;
mod scaler;

pub use config::{Config, Kind};
pub use extractor::Salsa;
pub use ndarray;
pub use scaler::{Scaler, ScalerFit};
pub use soundward_core::Audio;

/// Why features could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Audio(#[from] soundward_core::Error),
    #[error("SALSA needs at least 2 microphones, not {0}")]
    Microphones(usize),
    #[error(
        "the FFT size ({fft_size}) must be even and from 16 to 65536, and the hop ({hop}) from 1 to that size"
    )]
    Framing { fft_size: usize, hop: usize },
    #[error(
        "the frequencies must rise by at least a bin from the lowest ({min_hz} Hz) to the phase cut-off ({phase_max_hz} Hz), which cannot exceed the highest ({max_hz} Hz)"
    )]
    Frequencies { min_hz: f32, phase_max_hz: f32, max_hz: f32 },
    #[error("the scaler is for {scaler:?} microphones and bins, but the features have {features:?}")]
    ScalerShape { scaler: (usize, usize), features: (usize, usize) },
    #[error("a scaler needs finite means and deviations, from at least one frame")]
    ScalerValues,
}
