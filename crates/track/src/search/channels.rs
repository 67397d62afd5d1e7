//! What is done to a bin's channels before they are matched: the same to the sound as to each wave.
//! The lanes are sixteen bins of the one, or sixteen directions of the other.

use fearless_simd::{f32x16, prelude::*};
use soundward_dsp::vector::Lanes;

/// Real and imaginary parts.
pub(super) type Pair<S> = [f32x16<S>; 2];
pub(super) type StoredPair = [Lanes; 2];

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, [re, im]: &StoredPair) -> Pair<S> {
    [re.load(simd), im.load(simd)]
}

#[inline(always)]
pub(super) fn stored<S: Simd>([re, im]: Pair<S>) -> StoredPair {
    [Lanes(re.to_array()), Lanes(im.to_array())]
}

/// `sum + a × conj(b)`.
#[inline(always)]
pub(super) fn add_cross<S: Simd>(sum: Pair<S>, a: Pair<S>, b: Pair<S>) -> Pair<S> {
    [a[1].mul_add(b[1], a[0].mul_add(b[0], sum[0])), a[0].mul_add(-b[1], a[1].mul_add(b[0], sum[1]))]
}

/// The phase transform: only the angle is kept.
#[inline(always)]
pub(super) fn phase<S: Simd>([re, im]: Pair<S>) -> Pair<S> {
    let gain = re.mul_add(re, im * im).sqrt().max(1e-18).recip();
    [re * gain, im * gain]
}

/// Solves a lower triangle, whose `entry(row, column)` is conjugated and has a real diagonal.
/// Returns the power of the result.
#[inline(always)]
pub(super) fn whiten<S: Simd>(
    simd: S,
    values: &mut [StoredPair],
    entry: impl Fn(usize, usize) -> Pair<S>,
) -> f32x16<S> {
    let zero = f32x16::splat(simd, 0.0);
    let mut power = zero;
    for row in 0..values.len() {
        let mut known = [zero; 2];
        for (column, earlier) in values[..row].iter().enumerate() {
            known = add_cross(known, load(simd, earlier), entry(row, column));
        }
        let ([re, im], gain) = (load(simd, &values[row]), entry(row, row)[0].recip());
        let (re, im) = ((re - known[0]) * gain, (im - known[1]) * gain);
        values[row] = stored([re, im]);
        power = re.mul_add(re, im.mul_add(im, power));
    }
    power
}

/// Scales values of that `power` to a `length`, and turns them so that the first is real.
/// No match depends on the turn, and it saves three of the first channel's four products.
#[inline(always)]
pub(super) fn normalise<S: Simd>(simd: S, values: &mut [StoredPair], power: f32x16<S>, length: f32) {
    let (gain, [re, im]) = (power.sqrt().max(1e-18).recip(), load(simd, &values[0]));
    let [re, im] = phase([re.mul_add(gain, 1e-15), im * gain]);
    let turn = [re * gain * length, im * gain * length];
    for value in values {
        *value = stored(add_cross([f32x16::splat(simd, 0.0); 2], load(simd, value), turn));
    }
}

/// The phase transform of each value.
#[inline(always)]
pub(super) fn keep_phases<S: Simd>(simd: S, values: &mut [StoredPair]) {
    for value in values {
        *value = stored(phase(load(simd, value)));
    }
}

/// Each base to the same power.
#[inline(always)]
pub(super) fn powers<S: Simd, const N: usize>(bases: [f32x16<S>; N], exponent: usize) -> [f32x16<S>; N] {
    let mut powers = bases;
    for bit in (0..exponent.ilog2()).rev() {
        for power in &mut powers {
            *power *= *power;
        }
        if exponent >> bit & 1 == 1 {
            for (power, base) in powers.iter_mut().zip(bases) {
                *power *= base;
            }
        }
    }
    powers
}
