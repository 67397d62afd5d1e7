use std::ops::Range;

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use soundward_core::{MicArray, check_format};

use super::HARMONICS;
use crate::Error;

/// The covariance has the square of this many terms.
const MAX_MICROPHONES: usize = 16;
/// The settings of [`Bands`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BandsConfig {
    /// From 2 to 16.
    pub microphones: usize,
    /// The rate that the features are computed at.
    pub sample_rate_hz: u32,
    /// The length of the Hann window and the transform, in samples.
    pub fft_size: usize,
    /// Samples from one transform to the next.
    pub hop: usize,
    /// Consecutive transforms that make up one frame. Each has its own channel of levels.
    pub stack: usize,
    /// The first bin of each band, and then the end of the last.
    pub edges: Vec<usize>,
}

impl BandsConfig {
    /// 16 kHz, and 64 bands up to 7.4 kHz that are single bins at first and then widen.
    /// A frame stacks two transforms, and there are 40 frames a second.
    pub fn new(microphones: usize) -> Self {
        let mut edges = vec![1];
        for bands_left in (1..=64).rev() {
            let start = edges[edges.len() - 1];
            let even_ratio = start as f64 * (178.0 / start as f64).powf(1.0 / f64::from(bands_left));
            edges.push((even_ratio.round() as usize).max(start + 1));
        }
        Self { microphones, sample_rate_hz: 16_000, fft_size: 384, hop: 200, stack: 2, edges }
    }

    pub(super) fn frame_shape(&self) -> (usize, usize) {
        (self.stack + HARMONICS, self.edges.len() - 1)
    }

    pub(super) fn bins(&self) -> Range<usize> {
        self.edges[0]..self.edges[self.edges.len() - 1]
    }

    fn validate(&self) -> Result<(), Error> {
        check_format(self.microphones, self.sample_rate_hz)?;
        if !(2..=MAX_MICROPHONES).contains(&self.microphones) {
            return Err(Error::Settings(format!(
                "band features take 2 to {MAX_MICROPHONES} microphones, not {}: choose some with `channels` in the array file",
                self.microphones
            )));
        }
        let framed = self.fft_size.is_multiple_of(2)
            && self.fft_size <= 65_536
            && (1..=self.fft_size).contains(&self.hop)
            && (1..=16).contains(&self.stack);
        if framed
            && self.edges.len() > 1
            && self.edges.is_sorted_by(|a, b| a < b)
            && self.bins().end <= self.fft_size / 2
        {
            return Ok(());
        }
        Err(Error::Settings("band features need an even FFT size, a hop within it, a stack of 1 to 16, and rising edges within half the FFT size".into()))
    }
}

/// Features that do the geometry for the network. Each band has log levels, and then the first- and
/// second-order spherical harmonics of where its sound comes from. The first three of those are a
/// vector that points at the source.
///
/// SALSA leaves a network to learn what phase differences mean. Here a map fitted to the array's
/// own response does that, so a far smaller network trains in minutes.
#[derive(Clone, Debug, PartialEq)]
pub struct Bands {
    config: BandsConfig,
    steering: Array2<f32>,
}

impl Bands {
    /// Fits the features to an array.
    pub fn new(config: BandsConfig, array: &MicArray) -> Result<Self, Error> {
        config.validate()?;
        if array.positions_m().len() != config.microphones {
            return Err(Error::Microphones {
                features: config.microphones,
                array: array.positions_m().len(),
            });
        }
        Ok(Self { steering: super::steering::fit(&config, array)?, config })
    }

    pub(super) fn with_steering(config: BandsConfig, steering: Array2<f32>) -> Result<Self, Error> {
        config.validate()?;
        let expected = vec![HARMONICS * config.microphones.pow(2), config.bins().len()];
        if steering.shape() != expected {
            return Err(soundward_nn::Error::TensorShape {
                name: "input.steering".into(),
                found: steering.shape().into(),
                expected,
            }
            .into());
        }
        Ok(Self { config, steering })
    }

    /// The settings.
    pub fn config(&self) -> &BandsConfig {
        &self.config
    }

    pub(super) fn steering(&self) -> ArrayView2<'_, f32> {
        self.steering.view()
    }
}
