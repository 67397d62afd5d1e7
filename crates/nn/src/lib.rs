#![doc = include_str!("../README.md")]

mod body;
mod builder;
pub mod check;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod device;
mod dropout;
mod entropy;
mod error;
mod file;
mod fit;
mod foreign;
mod graph;
mod gru;
pub mod init;
mod linear;
mod model;
mod parameters;
mod pass;
#[cfg(test)]
mod tests;

pub use body::{Body, BodyConfig, BodyStream, StageConfig};
pub use builder::Builder;
pub use candle_core as candle;
pub use candle_nn;
pub use device::{Processor, upload};
pub use entropy::{cross_entropy, softmax};
pub use error::{Error, Result};
pub use file::{FORMAT_VERSION, MODEL_FILE, ModelFile};
pub use fit::{
    Checkpoints, Examples, FitConfig, Fitted, Optimiser, Progress, Record, Schedule, Session, Task, Trainer,
    fit, identity, upgraded_identity,
};
pub use foreign::{ForeignCheckpoint, read_foreign_weights};
pub use gru::{Gru, GruState};
pub use linear::Linear;
pub use model::{Architecture, Model, Stored};
pub use parameters::{Parameters, Weights, fingerprint};
pub use pass::Pass;
