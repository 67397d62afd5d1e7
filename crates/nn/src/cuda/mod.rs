//! The kernels for an NVIDIA GPU: cuDNN's convolutions, and fused kernels compiled by NVRTC.
//!
//! All work goes into one stream, in order, so a buffer may be freed as soon as its last kernel is queued.
#![allow(unsafe_code)]

mod body;
mod cudnn;
mod driver;
mod operations;

pub use body::Cuda;
pub use driver::{device, has_bf16, peak_bytes, upload};
pub use operations::{adam, dropout, recur};
