#![doc = include_str!("../README.md")]

mod augment;
pub mod check;
mod config;
mod detector;
mod fusion;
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
pub use config::{FrequencyPooling, NetworkConfig};
pub use detector::{Detection, Detector};
pub use fusion::{Fuser, Fusion, Kalman, Observation};
pub use import::{SalsaVariant, import_salsa, translate_salsa_weights};
pub use input::{Bands, BandsConfig, Input};
pub use locator::EventLocator;
pub use loss::{Distance, LossConfig};
pub use masked::MasksConfig;
pub use model::{Blueprint, Crnn, Model};
pub use ndarray;
pub use network::{Network, Outputs};
pub use predictor::{Prediction, Predictor};
pub use soundward_core::{Audio, Estimate, Locator, MicArray};
pub use targets::Targets;
pub use train::{Example, Recipe, train};

/// Why a model could not be built or trained.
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
    #[error("the model is for microphones at {model:?} m, not at {array:?} m: train one for this array")]
    OtherArray { model: Vec<[f32; 3]>, array: Vec<[f32; 3]> },
}

impl From<soundward_nn::candle::Error> for Error {
    fn from(error: soundward_nn::candle::Error) -> Self {
        Self::Network(error.into())
    }
}
