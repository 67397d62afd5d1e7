use std::ops::Range;

use nalgebra::DMatrix;
use num_complex::{Complex32, Complex64};
use soundward_core::Direction;

use crate::PlaneWaves;

const DIRECTIONS: usize = 300;

/// The channels' covariance in a diffuse field, for each of some bins.
pub struct DiffuseCovariance(Vec<DMatrix<Complex64>>);

soundward_core::brief_debug!(DiffuseCovariance);

impl PlaneWaves {
    /// At the frequencies of [`steering`](Self::steering).
    pub fn diffuse_covariance(&self, bin_hz: f64, bins: Range<usize>) -> DiffuseCovariance {
        let channels = self.channels();
        let directions =
            Vec::from_iter((0..DIRECTIONS).map(|index| Direction::on_lattice(index, DIRECTIONS)));
        let covariance = |waves: ndarray::ArrayView3<f32>| {
            // At low frequencies all channels hear the same, and single precision would lose the difference.
            let parts = waves
                .mapv(f64::from)
                .into_shape_with_order((2 * channels, DIRECTIONS))
                .expect("standard layout");
            let sums = parts.dot(&parts.t()) / DIRECTIONS as f64;
            DMatrix::from_fn(channels, channels, |a, b| {
                Complex64::new(
                    sums[[2 * a, 2 * b]] + sums[[2 * a + 1, 2 * b + 1]],
                    sums[[2 * a + 1, 2 * b]] - sums[[2 * a, 2 * b + 1]],
                )
            })
        };
        DiffuseCovariance(self.steering(&directions, bin_hz, bins).outer_iter().map(covariance).collect())
    }
}

impl DiffuseCovariance {
    /// Each bin's Cholesky factor (the lower triangle, row after row), with `noise_share` of
    /// independent noise on top.
    pub fn cholesky_factors(&self, noise_share: f64) -> Vec<Vec<Complex32>> {
        let factor = |covariance: &DMatrix<Complex64>| {
            // With no noise at all, the matrix can be singular.
            let channels = covariance.nrows();
            let noise = DMatrix::identity(channels, channels)
                * (covariance.trace() * noise_share.max(1e-9) / channels as f64 + 1e-30);
            let factor = (covariance + noise)
                .cholesky()
                .expect("a covariance with noise is positive definite")
                .unpack();
            factor.transpose().iter().map(|entry| Complex32::new(entry.re as f32, entry.im as f32)).collect()
        };
        self.0.iter().map(factor).collect()
    }
}
