#![doc = include_str!("../README.md")]

mod body;
pub mod check;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod device;
mod entropy;
mod error;
mod file;
mod fit;
mod gru;
mod linear;
mod parameters;
mod pass;
#[cfg(test)]
mod twins;

pub use body::{Body, BodyConfig, BodyStream, StageConfig};
pub use candle_core as candle;
pub use device::{Processor, upload};
pub use entropy::{cross_entropy, softmax};
pub use error::{Error, Result};
pub use file::{FORMAT_VERSION, ModelFile, read_foreign_weights};
pub use fit::{
    Checkpoints, FitConfig, Fitted, Optimiser, Progress, Record, Schedule, Session, Task, Trainer, fit,
    identity,
};
pub use gru::{Gru, GruState};
pub use linear::Linear;
pub use parameters::{Builder, Init, Parameters, Weights, fingerprint};
pub use pass::Pass;
