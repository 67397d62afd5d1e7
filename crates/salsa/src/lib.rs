//! SALSA-Lite and SALSA-IPD (Nguyen et al., 2022), for any number of microphones.
//!
//! For M microphones a frame has 2M - 1 channels: M log-power spectra in dB, then the phase of
//! microphones 1.. against microphone 0. A microphone that hears a sound later than microphone 0
//! gets a negative value.
//!
//! ```
//! use soundward_salsa::{Audio, Config, Salsa};
//!
//! let audio = Audio::new(vec![0.0; 4 * 24_000], 4, 24_000)?;
//! let mut salsa = Salsa::new(Config::lite(4))?;
//! assert_eq!(salsa.extract(&audio)?.dim(), (7, 81, 191));
//!
//! // The same frames from a stream, with no allocation.
//! let mut frames = 0;
//! for block in audio.samples().chunks(4 * 128) {
//!     salsa.push(block, |_channels_by_bins| frames += 1)?;
//! }
//! salsa.finish(|_| frames += 1);
//! assert_eq!(frames, 81);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod config;
mod extractor;
mod frame;
mod scaler;

pub use config::{Config, Kind};
pub use extractor::Salsa;
pub use ndarray;
pub use scaler::{Scaler, ScalerFit};
pub use soundward_core::Audio;

/// The log power of digital silence.
pub const FLOOR_DB: f32 = -100.0;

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
    #[error("the audio is too short: {samples} samples, where one frame needs {needed}")]
    TooShort { samples: usize, needed: usize },
    #[error("the scaler is for {scaler:?} microphones and bins, but the features have {features:?}")]
    ScalerShape { scaler: (usize, usize), features: (usize, usize) },
    #[error("a scaler needs finite means and deviations, from at least one frame")]
    ScalerValues,
}
