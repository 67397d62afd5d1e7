//! Complex vectors and Hermitian matrices over a receiver's channels, sixteen at once. The lanes are
//! sixteen bins of the sound, or sixteen directions of a wave.

use fearless_simd::{f32x16, prelude::*};
use soundward_dsp::vector::Lanes;

/// Real and imaginary parts, in registers.
pub(crate) type Pair<S> = [f32x16<S>; 2];
/// The same in memory.
pub(crate) type StoredPair = [Lanes; 2];

/// Keeps the norm of silence a normal number.
const LEAST_POWER: f32 = 1e-30;

#[inline(always)]
pub(crate) fn zero<S: Simd>(simd: S) -> Pair<S> {
    [f32x16::splat(simd, 0.0); 2]
}

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, [re, im]: &StoredPair) -> Pair<S> {
    [re.load(simd), im.load(simd)]
}

/// One lane's value in all lanes.
#[inline(always)]
pub(crate) fn broadcast<S: Simd>(simd: S, [re, im]: &StoredPair, lane: usize) -> Pair<S> {
    [f32x16::splat(simd, re.0[lane]), f32x16::splat(simd, im.0[lane])]
}

#[inline(always)]
pub(crate) fn stored<S: Simd>([re, im]: Pair<S>) -> StoredPair {
    [Lanes(re.to_array()), Lanes(im.to_array())]
}

/// `sum + a × b`.
#[inline(always)]
pub(crate) fn add_product<S: Simd>(sum: Pair<S>, a: Pair<S>, b: Pair<S>) -> Pair<S> {
    [(-a[1]).mul_add(b[1], a[0].mul_add(b[0], sum[0])), a[0].mul_add(b[1], a[1].mul_add(b[0], sum[1]))]
}

/// `sum + a × conj(b)`.
#[inline(always)]
pub(crate) fn add_cross<S: Simd>(sum: Pair<S>, a: Pair<S>, b: Pair<S>) -> Pair<S> {
    [a[1].mul_add(b[1], a[0].mul_add(b[0], sum[0])), (-a[0]).mul_add(b[1], a[1].mul_add(b[0], sum[1]))]
}

#[inline(always)]
pub(crate) fn scaled<S: Simd>([re, im]: Pair<S>, gain: f32x16<S>) -> Pair<S> {
    [re * gain, im * gain]
}

#[inline(always)]
pub(crate) fn squared_magnitude<S: Simd>([re, im]: Pair<S>) -> f32x16<S> {
    re.mul_add(re, im * im)
}

/// The phase transform: only the angle is kept.
#[inline(always)]
pub(crate) fn phase<S: Simd>(value: Pair<S>) -> Pair<S> {
    scaled(value, squared_magnitude(value).max(LEAST_POWER).sqrt().recip())
}

/// The squared norm of a vector.
#[inline(always)]
pub(crate) fn power<S: Simd>(simd: S, vector: &[StoredPair]) -> f32x16<S> {
    let mut sum = f32x16::splat(simd, 0.0);
    for value in vector {
        sum += squared_magnitude(load(simd, value));
    }
    sum
}

/// `bᴴa`.
#[inline(always)]
pub(crate) fn inner<S: Simd>(simd: S, a: &[StoredPair], b: &[StoredPair]) -> Pair<S> {
    let mut sum = zero(simd);
    for (a, b) in a.iter().zip(b) {
        sum = add_cross(sum, load(simd, a), load(simd, b));
    }
    sum
}

/// Scales a vector to a norm of 1, and returns the power that it had.
#[inline(always)]
pub(crate) fn normalise<S: Simd>(simd: S, vector: &mut [StoredPair]) -> f32x16<S> {
    let power = power(simd, vector).max(LEAST_POWER);
    let gain = power.sqrt().recip();
    for value in vector {
        *value = stored(scaled(load(simd, value), gain));
    }
    power
}

/// Where a lower triangle that is stored row after row has an entry.
#[inline(always)]
pub(crate) fn triangle_index(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

/// The Cholesky factor L of a covariance for each of sixteen bins. Its diagonal is stored inverted.
#[derive(Clone, Debug)]
pub(crate) struct Cholesky(Vec<StoredPair>);

impl Cholesky {
    pub fn identity(channels: usize) -> Self {
        let mut factor = Self(vec![StoredPair::default(); triangle_index(channels, 0)]);
        (0..channels).for_each(|row| factor.0[triangle_index(row, row)][0] = Lanes::from_fn(|_| 1.0));
        factor
    }

    /// From each lane's `entry(lane, row, column)`.
    pub fn from_entries(channels: usize, entry: impl Fn(usize, usize, usize) -> [f32; 2]) -> Self {
        let stored = |row: usize, column: usize| {
            let part = |part: usize| Lanes::from_fn(|lane| entry(lane, row, column)[part]);
            if row == column { [Lanes(part(0).0.map(f32::recip)), part(1)] } else { [part(0), part(1)] }
        };
        Self((0..channels).flat_map(|row| (0..=row).map(move |column| stored(row, column))).collect())
    }

    /// Factors a lower triangle with `loading` added to its diagonal. Returns the log₂ of the determinant.
    #[inline(always)]
    pub fn factor<S: Simd>(
        &mut self,
        simd: S,
        covariance: &[StoredPair],
        channels: usize,
        loading: f32,
    ) -> f32x16<S> {
        let mut log_determinant = f32x16::splat(simd, 0.0);
        for row in 0..channels {
            for column in 0..=row {
                let (own, other) = (triangle_index(row, 0), triangle_index(column, 0));
                let known = inner(simd, &self.0[own..own + column], &self.0[other..other + column]);
                let [re, im] = load(simd, &covariance[own + column]);
                self.0[own + column] = stored(if column == row {
                    let pivot = (re - known[0] + loading).max(loading);
                    log_determinant += soundward_dsp::vector::rough_log2(pivot);
                    [pivot.sqrt().recip(), zero(simd)[1]]
                } else {
                    scaled([re - known[0], im - known[1]], self.0[other + column][0].load(simd))
                });
            }
        }
        log_determinant
    }

    /// x ← L⁻¹x, for a vector of the same bins.
    #[inline(always)]
    pub fn whiten<S: Simd>(&self, simd: S, vector: &mut [StoredPair]) {
        self.substitute(
            simd,
            vector,
            #[inline(always)]
            |entry| load(simd, entry),
        );
    }

    /// The same with one bin's factor, for a vector of sixteen directions.
    #[inline(always)]
    pub fn whiten_waves<S: Simd>(&self, simd: S, lane: usize, vector: &mut [StoredPair]) {
        self.substitute(
            simd,
            vector,
            #[inline(always)]
            |entry| broadcast(simd, entry, lane),
        );
    }

    /// x ← L⁻ᴴx.
    #[inline(always)]
    pub fn solve_adjoint<S: Simd>(&self, simd: S, vector: &mut [StoredPair]) {
        for column in (0..vector.len()).rev() {
            let mut known = zero(simd);
            for (row, later) in vector.iter().enumerate().skip(column + 1) {
                known = add_cross(known, load(simd, later), load(simd, &self.0[triangle_index(row, column)]));
            }
            let [re, im] = load(simd, &vector[column]);
            let gain = self.0[triangle_index(column, column)][0].load(simd);
            vector[column] = stored(scaled([re - known[0], im - known[1]], gain));
        }
    }

    #[inline(always)]
    fn substitute<S: Simd>(&self, simd: S, vector: &mut [StoredPair], read: impl Fn(&StoredPair) -> Pair<S>) {
        for row in 0..vector.len() {
            let entries = &self.0[triangle_index(row, 0)..][..=row];
            let mut known = zero(simd);
            for (earlier, entry) in vector[..row].iter().zip(entries) {
                known = add_product(known, load(simd, earlier), read(entry));
            }
            let [re, im] = load(simd, &vector[row]);
            vector[row] = stored(scaled([re - known[0], im - known[1]], read(&entries[row])[0]));
        }
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use num_complex::Complex32;

    use super::*;

    #[test]
    fn both_substitutions_together_invert_the_loaded_covariance() {
        let c = Complex32::new;
        let matrix = [
            [c(2.0, 0.0), c(0.5, -0.7), c(0.1, 0.3)],
            [c(0.5, 0.7), c(1.5, 0.0), c(-0.4, -0.2)],
            [c(0.1, -0.3), c(-0.4, 0.2), c(1.0, 0.0)],
        ];
        let wanted = [c(1.0, 2.0), c(-0.5, 0.1), c(0.3, -1.0)];
        let pair = |value: Complex32| [value.re, value.im].map(|part| Lanes::from_fn(|_| part));
        let triangle = Vec::from_iter((0..3).flat_map(|row| matrix[row][..=row].to_vec()).map(pair));
        let product = |row: usize| (0..3).map(|at| matrix[row][at] * wanted[at]).sum::<Complex32>();
        let mut vector = [0, 1, 2].map(|row| pair(product(row) + 0.25 * wanted[row]));
        let mut factor = Cholesky::identity(3);
        dispatch!(Level::new(), simd => {
            factor.factor(simd, &triangle, 3, 0.25);
            factor.whiten(simd, &mut vector);
            factor.solve_adjoint(simd, &mut vector);
        });
        for ([re, im], wanted) in vector.iter().zip(wanted) {
            assert!((c(re.0[5], im.0[5]) - wanted).norm() < 1e-5, "{} for {wanted}", c(re.0[5], im.0[5]));
        }
    }
}
