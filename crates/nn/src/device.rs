use std::str::FromStr;

use candle_core::{Device, Tensor};

use crate::{Error, Result};

/// Where a network runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Processor {
    /// rayon's threads.
    #[default]
    Cpu,
    /// The first NVIDIA GPU. Needs the `cuda` feature.
    Cuda,
}

impl Processor {
    /// Opens the device, or says why it is not there.
    pub fn device(self) -> Result<Device> {
        match self {
            Self::Cpu => Ok(Device::Cpu),
            #[cfg(feature = "cuda")]
            Self::Cuda => crate::cuda::device().map_err(|error| {
                Error::NoCuda(format!("no usable GPU was found ({})", crate::error::first_line(error)))
            }),
            #[cfg(not(feature = "cuda"))]
            Self::Cuda => Err(Error::NoCuda("this build lacks the feature `cuda`".into())),
        }
    }

    /// The most memory that a GPU has set aside for tensors.
    pub fn peak_bytes(self) -> Option<u64> {
        #[cfg(feature = "cuda")]
        if self == Self::Cuda {
            return crate::cuda::peak_bytes().ok();
        }
        None
    }
}

impl FromStr for Processor {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda),
            _ => Err(Error::Settings(format!("there is no device `{name}`: choose cpu or cuda"))),
        }
    }
}

/// Makes a tensor of a batch. On a GPU the copy runs beside the step before it.
pub fn upload(values: Vec<f32>, shape: &[usize], device: &Device) -> Result<Tensor> {
    #[cfg(feature = "cuda")]
    if device.is_cuda() {
        return Ok(crate::cuda::upload(&values, shape)?);
    }
    Ok(Tensor::from_vec(values, shape, device)?)
}
