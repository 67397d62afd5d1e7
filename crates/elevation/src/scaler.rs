use nalgebra::DMatrix;
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use soundward_nn::{
    Linear, Pass, Weights,
    candle::{Device, Tensor},
    candle_nn::VarBuilder,
};

use crate::Error;

/// Keeps whitening from amplifying directions with under this share of a feature's variance.
const RIDGE: f64 = 1e-4;

/// What is done to the features before the network. Each is a fixed affine map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scaling {
    /// Nothing, as in the paper.
    None,
    /// Each feature gets a mean of 0 and a variance of 1.
    Standard,
    /// The features are also decorrelated, which brings out the small differences between the ears.
    Whiten,
}

impl Scaling {
    /// The tensors `scaler.weight` and `scaler.bias` for frames × features.
    pub(crate) fn fit(self, frames: ArrayView2<f32>) -> Result<Weights, Error> {
        let (count, width) = frames.dim();
        let mut data = DMatrix::from_fn(count, width, |row, column| f64::from(frames[[row, column]]));
        if count < 2 || !data.iter().all(|value| value.is_finite()) {
            return Err(Error::Scaler);
        }
        let mean = data.row_mean() * f64::from(self != Self::None);
        let mut map = DMatrix::identity(width, width);
        if self != Self::None {
            map.set_diagonal(
                &data
                    .row_variance()
                    .transpose()
                    .map(|variance| if variance > 0.0 { variance.sqrt().recip() } else { 1.0 }),
            );
        }
        if self == Self::Whiten {
            data.row_iter_mut().for_each(|mut row| row -= &mean);
            let correlation =
                &map * data.tr_mul(&data) * &map / count as f64 + DMatrix::identity(width, width) * RIDGE;
            let mut eigen = correlation.symmetric_eigen();
            eigen.eigenvalues.apply(|value| *value = value.sqrt().recip());
            map *= eigen.recompose();
        }
        let tensor = |values: &[f64], shape: &[usize]| {
            Tensor::from_iter(values.iter().map(|&value| value as f32), &Device::Cpu)?.reshape(shape)
        };
        Ok(Weights::from([
            ("scaler.weight".into(), tensor(map.transpose().as_slice(), &[width, width])?),
            ("scaler.bias".into(), tensor((-mean * &map).as_slice(), &[width])?),
        ]))
    }
}

/// A fitted [`Scaling`].
#[derive(Clone, Debug)]
pub(crate) struct Scaler {
    layer: Linear,
    width: usize,
    device: Device,
}

impl Scaler {
    pub fn new(weights: &VarBuilder, width: usize) -> soundward_nn::Result<Self> {
        Ok(Self {
            layer: Linear::new(weights, "scaler", width, width)?,
            width,
            device: weights.device().clone(),
        })
    }

    pub fn apply(&self, frames: ArrayView2<f32>) -> soundward_nn::Result<Tensor> {
        if frames.ncols() != self.width {
            return Err(soundward_nn::Error::Width { expected: self.width, found: frames.ncols() });
        }
        let values = Tensor::from_slice(
            frames.as_standard_layout().as_slice().expect("standard layout"),
            frames.dim(),
            &self.device,
        )?;
        self.layer.forward(&values, &Pass::inference())
    }
}
