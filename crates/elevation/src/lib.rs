#![doc = include_str!("../README.md")]

mod locator;
mod model;
mod network;
mod scaler;
pub mod sphere;
mod train;

pub use locator::ElevationLocator;
pub use model::{Blueprint, Model};
pub use ndarray;
pub use network::{Network, NetworkConfig};
pub use scaler::Scaling;
pub use soundward_core::{Audio, Direction, Estimate, Orientation};
pub use soundward_track::Locator;
pub use train::{Examples, Frames, Loss, Recipe, train};

/// Why a model could not be built, trained or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Audio(#[from] soundward_core::Error),
    #[error(transparent)]
    Features(#[from] soundward_binaural::Error),
    #[error(transparent)]
    Network(#[from] soundward_nn::Error),
    #[error("a network needs at most 16 hidden layers, each 1 to 4096 wide, not {0:?}")]
    Layers(Vec<usize>),
    #[error(
        "patches of {patch_bands} bands must divide the {bands} bands, and the directions ({directions}) be from 100 to 20000"
    )]
    Sphere { bands: usize, patch_bands: usize, directions: usize },
    #[error("the head's orientations must come in the order of their times, and {0} s does not")]
    TurnTime(f64),
    #[error("the {0} ear is dead: it is 50 dB under the other")]
    DeadEar(&'static str),
    #[error("the model reads {expected} features a frame, not {found}")]
    Width { expected: usize, found: usize },
    #[error("the training frames are too few, or not finite, to fit a scaler to")]
    Scaler,
    #[error("the network's output is not finite: its weights are unusable")]
    NotFinite,
    #[error(transparent)]
    Examples(Box<dyn std::error::Error + Send + Sync>),
}

impl From<soundward_nn::candle::Error> for Error {
    fn from(error: soundward_nn::candle::Error) -> Self {
        Self::Network(error.into())
    }
}

fn check_length(samples: usize, needed: usize) -> Result<(), Error> {
    if samples < needed {
        Err(soundward_binaural::Error::TooShort { samples, needed }.into())
    } else {
        Ok(())
    }
}
