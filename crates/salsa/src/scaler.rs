use ndarray::{Array2, ArrayView2, ArrayView3, ArrayViewMut3, Axis, Zip, s};

use crate::{Config, Error};

/// A bin that varies by less than this many dB is centred but not scaled.
const MIN_DEVIATION_DB: f32 = 1e-3;

/// Standardises each microphone's log power per bin. Spatial channels pass through as they are.
#[derive(Clone, Debug, PartialEq)]
pub struct Scaler {
    mean: Array2<f32>,
    deviation: Array2<f32>,
}

impl Scaler {
    /// From means and standard deviations in dB, each microphones × bins.
    pub fn new(mean: Array2<f32>, mut deviation: Array2<f32>) -> Result<Self, Error> {
        if mean.dim() != deviation.dim() {
            return Err(Error::ScalerShape { scaler: deviation.dim(), features: mean.dim() });
        }
        if !mean.iter().all(|value| value.is_finite())
            || !deviation.iter().all(|value| value.is_finite() && *value >= 0.0)
        {
            return Err(Error::ScalerValues);
        }
        deviation.mapv_inplace(|value| if value < MIN_DEVIATION_DB { 1.0 } else { value });
        Ok(Self { mean, deviation })
    }

    /// Microphones × bins, in dB.
    pub fn mean(&self) -> ArrayView2<'_, f32> {
        self.mean.view()
    }

    /// Microphones × bins, in dB.
    pub fn deviation(&self) -> ArrayView2<'_, f32> {
        self.deviation.view()
    }

    /// Fails unless the scaler suits features with these settings.
    pub fn check(&self, config: &Config) -> Result<(), Error> {
        check_shape(self.mean.dim(), (config.channels(), 0, config.bins()))
    }

    /// Standardises channels × frames × bins in place.
    pub fn apply(&self, mut features: ArrayViewMut3<f32>) -> Result<(), Error> {
        check_shape(self.mean.dim(), features.dim())?;
        Zip::from(features.slice_mut(s![..self.mean.nrows(), .., ..]))
            .and_broadcast(self.mean.view().insert_axis(Axis(1)))
            .and_broadcast(self.deviation.view().insert_axis(Axis(1)))
            .for_each(|value, mean, deviation| *value = (*value - mean) / deviation);
        Ok(())
    }
}

/// Gathers the statistics for a [`Scaler`], in constant memory. Show it training data only.
#[derive(Clone, Debug)]
pub struct ScalerFit {
    /// Sums of the values and of their squares.
    sums: Array2<[f64; 2]>,
    frames: usize,
}

impl ScalerFit {
    /// Starts with no frames.
    pub fn new(config: &Config) -> Self {
        Self { sums: Array2::default((config.microphones, config.bins())), frames: 0 }
    }

    /// Counts channels × frames × bins in.
    pub fn add(&mut self, features: ArrayView3<f32>) -> Result<(), Error> {
        check_shape(self.sums.dim(), features.dim())?;
        for frame in features.slice(s![..self.sums.nrows(), .., ..]).axis_iter(Axis(1)) {
            self.sums.zip_mut_with(&frame, |[sum, squares], &value| {
                *sum += f64::from(value);
                *squares += f64::from(value).powi(2);
            });
            self.frames += 1;
        }
        Ok(())
    }

    /// Counts in all that another has seen.
    pub fn merge(&mut self, other: &Self) -> Result<(), Error> {
        if self.sums.dim() != other.sums.dim() {
            return Err(Error::ScalerShape { scaler: self.sums.dim(), features: other.sums.dim() });
        }
        self.sums.zip_mut_with(&other.sums, |sums, more| *sums = [sums[0] + more[0], sums[1] + more[1]]);
        self.frames += other.frames;
        Ok(())
    }

    /// The means and population deviations of all frames so far.
    pub fn finish(&self) -> Result<Scaler, Error> {
        let count = self.frames as f64;
        Scaler::new(
            self.sums.mapv(|[sum, _]| (sum / count) as f32),
            self.sums.mapv(|[sum, squares]| (squares / count - (sum / count).powi(2)).max(0.0).sqrt() as f32),
        )
    }
}

fn check_shape(scaler: (usize, usize), (channels, _, bins): (usize, usize, usize)) -> Result<(), Error> {
    if (channels + 1, bins) == (2 * scaler.0, scaler.1) {
        Ok(())
    } else {
        Err(Error::ScalerShape { scaler, features: (channels.div_ceil(2), bins) })
    }
}
