//! The features that a network reads.

mod bands;
mod bands_stream;
mod steering;

pub use bands::{Bands, BandsConfig};
use bands_stream::BandsStream;
use ndarray::{Array2, Array3, ArrayView2, ArrayViewMut3};
use serde::{Deserialize, Serialize};
use soundward_core::{Audio, LABEL_RATE_HZ};
use soundward_dsp::resample;
use soundward_nn::{
    Weights,
    candle::{Device, Tensor},
};
use soundward_salsa::{self as salsa, Salsa, Scaler};
pub(crate) use steering::HARMONICS;

use crate::Error;

/// A kind of features, with all that is needed to compute them.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// SALSA-Lite or SALSA-IPD, standardised.
    Salsa(salsa::Config, Scaler),
    /// Levels and spherical harmonics in bands.
    Bands(Bands),
}

/// How a model file describes an [`Input`]. Its arrays are tensors named `input.*`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(Debug)]
#[doc(hidden)]
pub enum StoredInput {
    Salsa(salsa::Config),
    Bands(BandsConfig),
}

impl Input {
    /// The number of microphones.
    pub fn microphones(&self) -> usize {
        match self {
            Self::Salsa(config, _) => config.microphones,
            Self::Bands(bands) => bands.config().microphones,
        }
    }

    /// The rate that the features are computed at.
    pub fn sample_rate_hz(&self) -> u32 {
        match self {
            Self::Salsa(config, _) => config.sample_rate_hz,
            Self::Bands(bands) => bands.config().sample_rate_hz,
        }
    }

    /// The channels and bins of a frame.
    pub fn frame_shape(&self) -> (usize, usize) {
        match self {
            Self::Salsa(config, _) => (config.channels(), config.bins()),
            Self::Bands(bands) => bands.config().frame_shape(),
        }
    }

    /// Samples from one frame to the next.
    pub fn hop(&self) -> usize {
        match self {
            Self::Salsa(config, _) => config.hop,
            Self::Bands(bands) => bands.config().hop * bands.config().stack,
        }
    }

    /// The features of a clip's whole 100 ms frames: frames × channels × bins.
    pub fn extract(&self, audio: &Audio) -> Result<Array3<f32>, Error> {
        audio.expect_channels(self.microphones())?;
        let audio = resample(audio, self.sample_rate_hz())?;
        let label_length = self.sample_rate_hz() as usize / LABEL_RATE_HZ;
        let (channels, bins) = self.frame_shape();
        let frames = audio.frames() / label_length * label_length / self.hop();
        let mut stream = self.stream()?;
        let mut values = Vec::with_capacity((frames + 1) * channels * bins);
        stream.push(audio.samples(), &mut values)?;
        stream.finish(&mut values)?;
        values.resize(frames * channels * bins, 0.0);
        Ok(Array3::from_shape_vec((frames, channels, bins), values).expect("sized to the shape"))
    }

    pub(crate) fn stream(&self) -> Result<InputStream, Error> {
        Ok(match self {
            Self::Salsa(config, scaler) => {
                scaler.check(config)?;
                InputStream::Salsa(Box::new(Salsa::new(config.clone())?), scaler.clone())
            }
            Self::Bands(bands) => InputStream::Bands(Box::new(BandsStream::new(bands))),
        })
    }

    pub(crate) fn store(&self, weights: &mut Weights) -> soundward_nn::Result<StoredInput> {
        let (stored, arrays) = match self {
            Self::Salsa(config, scaler) => (
                StoredInput::Salsa(config.clone()),
                vec![("mean", scaler.mean()), ("deviation", scaler.deviation())],
            ),
            Self::Bands(bands) => {
                (StoredInput::Bands(bands.config().clone()), vec![("steering", bands.steering())])
            }
        };
        for (name, array) in arrays {
            weights.insert(
                format!("input.{name}"),
                Tensor::from_iter(array.iter().copied(), &Device::Cpu)?.reshape(array.dim())?,
            );
        }
        Ok(stored)
    }

    pub(crate) fn restore(stored: StoredInput, weights: &mut Weights) -> Result<Self, Error> {
        let mut take = |name: &str| {
            let name = format!("input.{name}");
            let tensor = weights.remove(&name).ok_or(soundward_nn::Error::MissingTensor(name))?;
            Ok::<_, Error>(
                Array2::from_shape_vec(tensor.dims2()?, tensor.flatten_all()?.to_vec1()?)
                    .expect("the tensor's own shape"),
            )
        };
        Ok(match stored {
            StoredInput::Salsa(config) => {
                Self::Salsa(config, Scaler::new(take("mean")?, take("deviation")?)?)
            }
            StoredInput::Bands(config) => Self::Bands(Bands::with_steering(config, take("steering")?)?),
        })
    }
}

/// Appends frames of channels × bins to a buffer.
#[derive(Clone)]
pub(crate) enum InputStream {
    Salsa(Box<Salsa>, Scaler),
    Bands(Box<BandsStream>),
}

impl InputStream {
    pub fn push(&mut self, block: &[f32], values: &mut Vec<f32>) -> Result<(), soundward_core::Error> {
        self.advance(Some(block), values)
    }

    pub fn finish(&mut self, values: &mut Vec<f32>) -> Result<(), soundward_core::Error> {
        self.advance(None, values)
    }

    fn advance(&mut self, block: Option<&[f32]>, values: &mut Vec<f32>) -> Result<(), soundward_core::Error> {
        let (salsa, scaler) = match self {
            Self::Bands(stream) => return stream.advance(block, values),
            Self::Salsa(salsa, scaler) => (salsa, scaler),
        };
        let start = values.len();
        let channels = salsa.config().channels();
        let bins = salsa.config().bins();
        let append = |frame: ArrayView2<f32>| {
            frame
                .rows()
                .into_iter()
                .for_each(|row| values.extend_from_slice(row.as_slice().expect("rows are contiguous")))
        };
        match block {
            Some(block) => salsa.push(block, append)?,
            None => salsa.finish(append),
        }
        let shape = ((values.len() - start) / (channels * bins), channels, bins);
        let frames = ArrayViewMut3::from_shape(shape, &mut values[start..]).expect("whole frames");
        scaler.apply(frames.permuted_axes([1, 0, 2])).expect("the scaler was checked against the settings");
        Ok(())
    }
}
