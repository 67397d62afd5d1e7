use nalgebra::{DMatrix, DVector};
use num_complex::{Complex32, Complex64};
use soundward_core::Direction;

use crate::PlaneWaves;

const DIRECTIONS: usize = 300;

impl PlaneWaves {
    /// For each bin of a transform, the Cholesky factor (lower triangle, row after row) of the
    /// channels' covariance in a diffuse field, with `noise_share` of independent noise on top.
    pub fn diffuse_roots(&self, size: usize, noise_share: f64) -> Vec<Vec<Complex32>> {
        let channels = self.channels();
        let (mut covariances, mut heard) =
            (vec![DMatrix::<Complex64>::zeros(channels, channels); size / 2 + 1], DVector::zeros(channels));
        for index in 0..DIRECTIONS {
            let spectra = self.spectra(Direction::on_lattice(index, DIRECTIONS), size);
            for (bin, covariance) in covariances.iter_mut().enumerate() {
                heard.iter_mut().zip(&spectra).for_each(|(value, spectrum)| {
                    *value = Complex64::new(spectrum[bin].re.into(), spectrum[bin].im.into())
                });
                covariance.hegerc((1.0 / DIRECTIONS as f64).into(), &heard, &heard, Complex64::ONE);
            }
        }
        let root = |covariance: DMatrix<Complex64>| {
            // At low frequencies all channels hear the same, so with no noise at all the matrix is singular.
            let noise = DMatrix::identity(channels, channels)
                * (covariance.trace() * noise_share.max(1e-9) / channels as f64 + 1e-30);
            let root = (covariance + noise)
                .cholesky()
                .expect("a covariance with noise is positive definite")
                .unpack();
            root.transpose().iter().map(|entry| Complex32::new(entry.re as f32, entry.im as f32)).collect()
        };
        covariances.into_iter().map(root).collect()
    }
}
