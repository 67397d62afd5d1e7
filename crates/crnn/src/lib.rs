#![doc = include_str!("../README.md")]

mod augment;
pub mod check;
mod config;
mod detector;
mod head;
mod import;
mod input;
mod locator;
mod loss;
mod masked;
mod model;
mod network;
mod predictor;
mod targets;
mod train;

pub use augment::augment;
pub use config::NetworkConfig;
pub use detector::{Detection, Detector};
pub use import::translate_salsa_weights;
pub use input::{Bands, BandsConfig, Input};
pub use locator::EventLocator;
pub use loss::{Distance, LossConfig};
pub use masked::MasksConfig;
pub use model::{Blueprint, Model};
pub use ndarray;
pub use network::{Network, Outputs};
pub use predictor::{Prediction, Predictor};
pub use soundward_core::{Audio, Estimate, MicArray};
pub use soundward_track::{Fusion, Kalman, Locator, Observation};
pub use targets::Targets;
pub use train::{Example, Examples, Recipe, train};

/// Why a model could not be built, trained or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Audio(#[from] soundward_core::Error),
    #[error(transparent)]
    Features(#[from] soundward_salsa::Error),
    #[error(transparent)]
    Network(#[from] soundward_nn::Error),
    #[error("{0}")]
    Settings(String),
    #[error("the network has {classes} classes, but {names} names are given")]
    ClassNames { classes: usize, names: usize },
    #[error("a label has class {class}, but the network has {classes} classes")]
    Class { class: usize, classes: usize },
    #[error("the features are for {features} microphones, but the array has {array}")]
    Microphones { features: usize, array: usize },
    #[error(
        "the model is for microphones at {model:?} m, not at {array:?} m: `soundward train crnn` makes one for any array"
    )]
    OtherArray { model: Vec<[f32; 3]>, array: Vec<[f32; 3]> },
    #[error("the audio is too short: {seconds:.3} s, where the network needs {needed:.3} s")]
    TooShort { seconds: f64, needed: f64 },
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
