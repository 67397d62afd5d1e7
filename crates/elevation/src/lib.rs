#![doc = include_str!("../README.md")]

mod locator;
mod model;
mod network;
mod scaler;
mod train;

pub use locator::ElevationLocator;
pub use model::{Elevation, ElevationBlueprint, Model};
pub use ndarray;
pub use network::{Mlp, MlpConfig};
pub use scaler::Scaling;
pub use soundward_core::{Audio, Direction, Estimate, Locator};
/// The README of release 0.1.0 finds the model `binaural` here.
#[doc(hidden)]
pub use soundward_ears as sphere;
pub use train::{ElevationRecipe, Frames, Loss, train_elevation};

/// Why a model could not be built or trained.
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
    #[error("the training frames are too few, or not finite, to fit a scaler to")]
    Scaler,
}

impl From<soundward_nn::candle::Error> for Error {
    fn from(error: soundward_nn::candle::Error) -> Self {
        Self::Network(error.into())
    }
}
