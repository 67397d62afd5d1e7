use nalgebra::DMatrix;
use ndarray::Array2;
use soundward_core::{Direction, MicArray, Receiver};
use soundward_dsp::PlaneWaves;

use super::BandsConfig;
use crate::Error;

/// The spherical harmonics of the first and second order.
pub(crate) const HARMONICS: usize = 8;
const DIRECTIONS: usize = 400;
/// The ridge penalty. It limits how far the tiny differences of low frequencies are amplified.
const RIDGE: f64 = 3e-4;

/// x, y and z, and then five products of them that have the same mean square over the sphere.
fn harmonics(direction: Direction) -> [f64; HARMONICS] {
    let [x, y, z] = direction.vector().map(f64::from);
    let norm = 5f64.sqrt();
    [
        x,
        y,
        z,
        norm * x * y,
        norm * y * z,
        norm * z * x,
        norm / 2.0 * (x * x - y * y),
        norm / 12f64.sqrt() * (3.0 * z * z - 1.0),
    ]
}

/// For each bin, the linear map that best takes a plane wave's covariance, over its total power, to
/// its direction's harmonics. Where the array aliases no such map exists, and the fit fades to zero: that is the
/// cut-off, and it follows from the geometry.
///
/// Rows are the covariance's terms × the harmonics, and columns the bins. Term `(a, b)` is the real
/// part of `X[a] conj(X[b])` for `a <= b`, and otherwise the imaginary part.
pub(super) fn fit(config: &BandsConfig, array: &MicArray) -> Result<Array2<f32>, Error> {
    let waves = PlaneWaves::new(&Receiver::Array(array.clone()), config.sample_rate_hz)?;
    let directions: Vec<_> = (0..DIRECTIONS).map(|index| Direction::on_lattice(index, DIRECTIONS)).collect();
    let spectra: Vec<_> =
        directions.iter().map(|&direction| waves.spectra(direction, config.fft_size)).collect();
    let wanted =
        DMatrix::from_fn(DIRECTIONS, HARMONICS, |row, harmonic| harmonics(directions[row])[harmonic]);
    let microphones = config.microphones;
    let terms = config.microphones.pow(2);
    let mut steering = Array2::zeros((HARMONICS * terms, config.bins().len()));
    for (bin, mut column) in config.bins().zip(steering.columns_mut()) {
        let powers: Vec<f32> =
            spectra.iter().map(|heard| heard.iter().map(|spectrum| spectrum[bin].norm_sqr()).sum()).collect();
        let covariances = DMatrix::from_fn(DIRECTIONS, terms, |row, term| {
            let (a, b) = (term / microphones, term % microphones);
            let product = spectra[row][a][bin] * spectra[row][b][bin].conj() / powers[row].max(1e-20);
            f64::from(if a <= b { product.re } else { product.im })
        });
        let penalty = DMatrix::identity(terms, terms) * (RIDGE * DIRECTIONS as f64);
        let normal = (covariances.tr_mul(&covariances) + penalty)
            .cholesky()
            .expect("the penalty makes it positive definite");
        let map = normal.solve(&covariances.tr_mul(&wanted));
        column
            .iter_mut()
            .enumerate()
            .for_each(|(row, weight)| *weight = map[(row / HARMONICS, row % HARMONICS)] as f32);
    }
    Ok(steering)
}
