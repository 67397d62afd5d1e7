//! Elementary functions on sixteen lanes at once.

use std::f32::consts::{FRAC_PI_2, LN_2, PI};

use fearless_simd::{Level, dispatch, f32x16, i32x16, prelude::*};
use num_complex::Complex32;

/// The number of values in a vector.
pub const LANES: usize = 16;

/// A vector as it is stored: in one cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Lanes(pub [f32; LANES]);

impl Lanes {
    /// Enough zeroed vectors for this many values.
    pub fn zeros(values: usize) -> Vec<Self> {
        vec![Self::default(); values.div_ceil(LANES)]
    }

    /// From each lane's index.
    pub fn from_fn(value: impl FnMut(usize) -> f32) -> Self {
        Self(std::array::from_fn(value))
    }

    /// Into a register.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    /// From a register.
    #[inline(always)]
    pub fn store<S: Simd>(&mut self, value: f32x16<S>) {
        value.store_array(&mut self.0);
    }
}

/// Vectors as their values.
#[inline(always)]
pub fn flat(vectors: &[Lanes]) -> &[f32] {
    bytemuck::cast_slice(vectors)
}

/// Vectors as their values.
#[inline(always)]
pub fn flat_mut(vectors: &mut [Lanes]) -> &mut [f32] {
    bytemuck::cast_slice_mut(vectors)
}

/// Loads the vector that starts at `values[at]`.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &values[at..at + LANES])
}

/// Evaluates a polynomial, given its highest coefficient first.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: f32x16<S>, coefficients: [f32; N]) -> f32x16<S> {
    let mut sum = f32x16::splat(x.simd, coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// The natural logarithm of positive, normal numbers, to about one unit in the last place.
#[inline(always)]
pub fn ln<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // Split x into 2^exponent and a mantissa between √½ and √2.
    const SQRT_HALF_BITS: i32 = 0x3F35_04F3;
    let bits: i32x16<S> = x.bitcast();
    let exponent = (bits - SQRT_HALF_BITS) >> 23;
    let mantissa: f32x16<S> = (bits - (exponent << 23)).bitcast();
    // ln m = 2 atanh((m - 1) / (m + 1)), whose series converges quickly here.
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let series = polynomial(ratio * ratio, [2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    f32x16::float_from(exponent).mul_add(LN_2, ratio * series)
}

/// The binary logarithm of positive, normal numbers, to within 1.4e-4. It needs no division.
#[inline(always)]
pub fn rough_log2<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // A float's bits, as an integer, are a line through its logarithm. This fits the rest, less the bias.
    const FIT: [f32; 5] = [-0.082_130_59, 0.649_711_1, -2.134_133_5, 3.086_381_7, -1.519_828_8 - 127.0];
    let bits: i32x16<S> = x.bitcast();
    let mantissa: f32x16<S> = ((bits & 0x007F_FFFF) | 0x3F80_0000).bitcast();
    f32x16::float_from(bits).mul_add(1.0 / 8_388_608.0, polynomial(mantissa, FIT))
}

/// The angle of (x, y) in radians, from -π to π, to within 1e-6. It is 0 at the origin.
#[inline(always)]
pub fn atan2<S: Simd>(y: f32x16<S>, x: f32x16<S>) -> f32x16<S> {
    // A minimax fit of atan(t) / t on 0..1, in powers of t².
    const FIT: [f32; 8] = [
        -0.004_054_058,
        0.021_861_23,
        -0.055_909_887,
        0.096_420_04,
        -0.139_085_34,
        0.199_465_36,
        -0.333_298_56,
        0.999_999_3,
    ];
    let (across, up) = (x.abs(), y.abs());
    let tangent = across.min(up) / across.max(up).max(f32::MIN_POSITIVE);
    let octant = tangent * polynomial(tangent * tangent, FIT);
    let quadrant = up.simd_gt(across).select(-octant + FRAC_PI_2, octant);
    x.simd_lt(0.0).select(-quadrant + PI, quadrant).copysign(y)
}

/// Adds `signal` times `gain` to `sum`, as far as both reach.
pub fn add_scaled(sum: &mut [f32], signal: &[f32], gain: f32) {
    dispatch!(Level::new(), _ => sum.iter_mut().zip(signal).for_each(|(sum, sample)| *sum += gain * sample));
}

/// The products of two spectra, as far as all three reach.
pub(crate) fn multiply(a: &[Complex32], b: &[Complex32], products: &mut [Complex32]) {
    dispatch!(Level::new(), _ => {
        for ((product, a), b) in products.iter_mut().zip(a).zip(b) {
            *product = a * b;
        }
    });
}

/// The sum of products of two slices whose common length is a multiple of [`LANES`].
#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let mut sum = f32x16::splat(simd, 0.0);
    for (a, b) in a.as_chunks().0.iter().zip(b.as_chunks().0) {
        sum = f32x16::load_array_ref(simd, a).mul_add(f32x16::load_array_ref(simd, b), sum);
    }
    sum.reduce_sum()
}

/// The sum of `weights[i] * rows[i]`, for each of `N` sets of weights.
#[inline(always)]
pub fn weighted_sums<S: Simd, const N: usize>(
    simd: S,
    weights: [&[f32]; N],
    rows: &[Lanes],
) -> [f32x16<S>; N] {
    // Four sums each hide the latency of the multiply-add.
    let mut sums = [[f32x16::splat(simd, 0.0); 4]; N];
    let (quads, rest) = rows.as_chunks::<4>();
    let weight_quads = weights.map(|weights| &weights.as_chunks::<4>().0[..quads.len()]);
    for (index, quad) in quads.iter().enumerate() {
        for (sums, weights) in sums.iter_mut().zip(weight_quads) {
            for i in 0..4 {
                sums[i] = quad[i].load(simd).mul_add(weights[index][i], sums[i]);
            }
        }
    }
    let mut totals = [f32x16::splat(simd, 0.0); N];
    for ((total, sums), weights) in totals.iter_mut().zip(sums).zip(weights) {
        *total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        for (row, &weight) in rest.iter().zip(&weights[4 * quads.len()..]) {
            *total = row.load(simd).mul_add(weight, *total);
        }
    }
    totals
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logarithms_and_atan2_match_the_standard_library() {
        let noise = crate::noise(32_000, 1);
        for level in [Level::new(), Level::baseline()] {
            for [a, b] in noise.as_chunks::<LANES>().0.as_chunks().0 {
                let wide = a.map(|value| (value * 60.0).exp());
                let logs = dispatch!(level, simd => ln(load(simd, &wide, 0)).to_array());
                let angles = dispatch!(level, simd => atan2(load(simd, a, 0), load(simd, b, 0)).to_array());
                let rough = dispatch!(level, simd => rough_log2(load(simd, &wide, 0)).to_array());
                for i in 0..LANES {
                    assert!((rough[i] - wide[i].log2()).abs() < 1.4e-4);
                    assert!((logs[i] - wide[i].ln()).abs() <= 3e-7 * logs[i].abs().max(1.0));
                    assert!((angles[i] - a[i].atan2(b[i])).abs() < 1e-6);
                }
            }
            let origin = [0.0; LANES];
            assert_eq!(
                dispatch!(level, simd => atan2(load(simd, &origin, 0), load(simd, &origin, 0)).to_array()),
                origin
            );
        }
    }
}
