//! What Soundward's networks need and candle lacks: fast layers with checked gradients, seeded
//! randomness, a fit loop that resumes, and the model file.
//!
//! A network is built once from a [`Builder`], and the same `forward` serves a training [`Pass`] and
//! an inference one.
//!
//! ```
//! use soundward_nn::{Builder, Linear, Pass, candle::{Device, Tensor}};
//!
//! let mut builder = Builder::training(1, Device::Cpu);
//! let layer = Linear::new(&mut builder, "layer", 3, 2)?;
//! let pass = Pass::training(1);
//! let output = layer.forward(&Tensor::new(&[[1f32, 2.0, 3.0]], &Device::Cpu)?, &pass)?;
//! let gradients = pass.backward(&output.sum_all()?)?;
//! assert_eq!(builder.finish()?.gradients(&gradients).len(), 2);
//! # Ok::<(), soundward_nn::Error>(())
//! ```

mod body;
pub mod check;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod device;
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
pub use error::{Error, Result};
pub use file::{FORMAT_VERSION, ModelFile, read_foreign_weights};
pub use fit::{
    Checkpoints, FitConfig, Fitted, Optimiser, Progress, Record, Schedule, Session, Task, Trainer, fit,
    identity,
};
pub use gru::{Gru, GruState};
pub use linear::Linear;
pub use parameters::{Builder, Init, Parameters, Weights};
pub use pass::Pass;
