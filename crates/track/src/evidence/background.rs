//! What sixteen bins sound like without a source: the diffuse field, and the steady noise in it.

use fearless_simd::{f32x16, prelude::*};
use soundward_dsp::vector::Lanes;

use crate::complex::{Cholesky, StoredPair, add_cross, load, power, scaled, stored, triangle_index, zero};

/// A quiet step's share of the noise's covariance.
const LEARNING_RATE: f32 = 0.2;
/// A step is quiet within this level of the floor: 4 dB.
const QUIET_LEVEL: f32 = 1.33;
/// Added to the covariance's diagonal, whose mean is 1. It bounds the depth of a null.
const LOADING: f32 = 0.02;
/// More channels need more, since their covariance is estimated from no more frames.
const LOADING_PER_CHANNEL: f32 = 0.005;

#[derive(Clone, Debug)]
pub(super) struct Background {
    pub diffuse: Cholesky,
    /// Of the steady noise, after whitening for the diffuse field. It is as of the last `refactor`.
    pub noise: Cholesky,
    /// The log₂ of the arithmetic over the geometric mean of that covariance's eigenvalues.
    pub directivity: Lanes,
    covariance: Vec<StoredPair>,
    channels: usize,
}

impl Background {
    pub fn new(diffuse: Cholesky, channels: usize) -> Self {
        let mut background = Self {
            diffuse,
            noise: Cholesky::identity(channels),
            directivity: Lanes::default(),
            covariance: vec![StoredPair::default(); triangle_index(channels, 0)],
            channels,
        };
        background.reset();
        background
    }

    /// Takes the noise to be diffuse, from the next `refactor` on.
    pub fn reset(&mut self) {
        self.covariance.fill(StoredPair::default());
        for row in 0..self.channels {
            self.covariance[triangle_index(row, row)][0] = Lanes::from_fn(|_| 1.0);
        }
    }

    /// Learns from the bins in which a step is quiet. `frames` has unit vectors, and `shares` each
    /// one's share of the step's power.
    #[inline(always)]
    pub fn learn<S: Simd>(
        &mut self,
        simd: S,
        frames: &[StoredPair],
        shares: &[Lanes],
        over_floor: f32x16<S>,
    ) {
        let channels = self.channels;
        // Digital silence has no unit vectors, and says nothing of the noise.
        let has_sound = power(simd, frames).simd_gt(0.5);
        let rate = (over_floor.simd_lt(QUIET_LEVEL) & has_sound)
            .select(f32x16::splat(simd, LEARNING_RATE), zero(simd)[0]);
        let mut entries = self.covariance.iter_mut();
        for row in 0..channels {
            for (column, entry) in (0..=row).zip(&mut entries) {
                let mut sum = zero(simd);
                for (frame, share) in frames.chunks_exact(channels).zip(shares) {
                    let weighted = scaled(load(simd, &frame[row]), share.load(simd));
                    sum = add_cross(sum, weighted, load(simd, &frame[column]));
                }
                for (part, sum) in entry.iter_mut().zip(sum) {
                    // The offset keeps silence from decaying into slow denormals.
                    let target = sum.mul_add(channels as f32, 1e-12);
                    part.store((target - part.load(simd)).mul_add(rate, part.load(simd)));
                }
            }
        }
    }

    #[inline(always)]
    pub fn refactor<S: Simd>(&mut self, simd: S) {
        let loading = LOADING + LOADING_PER_CHANNEL * self.channels as f32;
        let log_determinant = self.noise.factor(simd, &self.covariance, self.channels, loading);
        self.directivity.store(log_determinant / -(self.channels as f32));
    }
}

/// Leaves the principal eigenvector of the frames' covariance, and returns its share of the power.
/// `frames` has unit vectors, and `shares` each one's share of their power.
#[inline(always)]
pub(super) fn principal<S: Simd>(
    simd: S,
    frames: &[StoredPair],
    shares: &[Lanes],
    vector: &mut [StoredPair],
) -> f32x16<S> {
    const POWER_ITERATIONS: usize = 2;
    let channels = vector.len();
    let mut largest = f32x16::splat(simd, -1.0);
    for (frame, share) in frames.chunks_exact(channels).zip(shares) {
        let is_larger = share.load(simd).simd_gt(largest);
        largest = largest.max(share.load(simd));
        for (part, own) in vector.as_flattened_mut().iter_mut().zip(frame.as_flattened()) {
            part.store(is_larger.select(own.load(simd), part.load(simd)));
        }
    }
    let mut eigenvalue = largest;
    for _ in 0..POWER_ITERATIONS {
        let mut weights = [zero(simd); crate::spectra::FRAMES];
        for ((weight, frame), share) in weights.iter_mut().zip(frames.chunks_exact(channels)).zip(shares) {
            *weight = scaled(crate::complex::inner(simd, frame, vector), share.load(simd));
        }
        for (channel, value) in vector.iter_mut().enumerate() {
            let mut sum = zero(simd);
            for (frame, &weight) in frames.chunks_exact(channels).zip(&weights) {
                sum = add_cross(sum, load(simd, &frame[channel]), weight);
            }
            *value = stored(sum);
        }
        eigenvalue = crate::complex::normalise(simd, vector).sqrt();
    }
    eigenvalue
}
