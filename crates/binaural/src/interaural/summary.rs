//! From a pool's sums to what a network reads.

use std::{f32::consts::TAU, sync::Arc};

use fearless_simd::{f32x16, prelude::*};
use soundward_dsp::{
    peak_offset,
    vector::{LANES, Lanes, flat, ln, weighted_sums},
};

use super::{
    InterauralConfig,
    statistics::{CROSS_IMAGINARY, CROSS_REAL, LEFT_POWER, ONSETS, PLAIN, POWER_ROOT, RIGHT_POWER, SUMS},
};

/// The values for each band of a summary, in this order:
///
/// - Twice, plainly and then for onsets: the level difference, the sine and cosine of the phase
///   difference that the time difference leaves over, how coherent the ears are, how strong the band
///   is, and its typical level.
/// - The ears' correlation at one lag: over all bands, these run from -1 ms to 1 ms.
/// - The time difference, the same in every band: 2 if the left ear leads by a millisecond.
///
/// The level difference is in nepers, and the others are scaled to suit a network.
pub const BAND_VALUES: usize = 14;
const WEIGHTING_VALUES: usize = 6;
/// The places of some values within the six of one weighting.
const LEVEL_DIFFERENCE: usize = 0;
const PHASE_SINE: usize = 1;
const STRENGTH: usize = 4;
const TYPICAL_LEVEL: usize = 5;
const CORRELATION: usize = 12;
const DELAY: usize = 13;
const MAX_LAG_S: f32 = 1e-3;
const TINY: f32 = 1e-30;
/// These bring the onsets' strength, the correlation and the delay to the other values' range.
const ONSET_STRENGTH_GAIN: f32 = 0.7;
const CORRELATION_GAIN: f32 = 4.0;
const DELAY_GAIN: f32 = 2.0 / MAX_LAG_S;
/// A typical level is a mean of fourth roots, and this power undoes them.
const ROOT_EXPONENT: f32 = 4.0;
/// A bin's weight in the correlation is this at 0 Hz, and half of it at [`HALF_WEIGHT_HZ`].
const BIN_WEIGHT: f32 = 0.01;
const HALF_WEIGHT_HZ: f32 = 1500.0;
/// Coherence is given as -ln(this - coherence), which spreads the values near 1 and stays finite there.
const COHERENCE_POLE: f32 = 1.02;
const COHERENCE_GAIN: f32 = 0.7;

/// Turns a summary into that of the same sound with the ears swapped.
pub fn mirror(summary: &mut [f32]) {
    let bands = summary.as_chunks_mut::<BAND_VALUES>().0;
    for band in 0..bands.len() {
        for value in [
            LEVEL_DIFFERENCE,
            PHASE_SINE,
            WEIGHTING_VALUES + LEVEL_DIFFERENCE,
            WEIGHTING_VALUES + PHASE_SINE,
            DELAY,
        ] {
            bands[band][value] *= -1.0;
        }
        let opposite = bands.len() - 1 - band;
        if band < opposite {
            (bands[band][CORRELATION], bands[opposite][CORRELATION]) =
                (bands[opposite][CORRELATION], bands[band][CORRELATION]);
        }
    }
}

#[derive(Clone)]
pub(super) struct Summariser {
    config: InterauralConfig,
    /// Vectors of lags × the cosine for each bin, and then the sine.
    phasors: Arc<[Lanes]>,
}

impl Summariser {
    pub fn new(config: &InterauralConfig) -> Self {
        let (lags, bins) = (config.bands(), config.bins());
        let phasor = |index: usize| {
            let first_lag = index / (2 * bins) * LANES;
            let is_sine = index / bins % 2 == 1;
            let bin = index % bins;
            // Low frequencies say which period is meant, so they weigh more.
            let weight = BIN_WEIGHT / (1.0 + bin as f32 * config.bin_hz() / HALF_WEIGHT_HZ);
            Lanes::from_fn(|lane| {
                let angle = TAU * (1 + bin) as f32 * config.bin_hz() * lag_s((first_lag + lane) as f32, lags);
                weight * if is_sine { angle.sin() } else { angle.cos() }
            })
        };
        Self { config: config.clone(), phasors: (0..lags.div_ceil(LANES) * 2 * bins).map(phasor).collect() }
    }

    #[inline(always)]
    pub fn write<S: Simd>(&self, simd: S, sums: &[[Lanes; SUMS]], summary: &mut [f32]) {
        let bands = self.config.bands();
        let vectors = bands.div_ceil(LANES);
        // The work is done on a row for each value, with a lane for each band, and transposed at the end.
        let mut rows = vec![Lanes::default(); BAND_VALUES * vectors];
        let row = |value: usize| value * vectors..(value + 1) * vectors;

        let delay_s = self.correlate(simd, sums, &mut rows[row(CORRELATION)]);
        for (vector, totals) in self.band_totals(sums, delay_s).iter().enumerate() {
            let weightings =
                [describe(simd, &totals[..ONSETS]), self.describe_onsets(simd, &totals[ONSETS..])];
            for (value, &lanes) in weightings.as_flattened().iter().enumerate() {
                rows[row(value)][vector].store(lanes);
            }
        }
        as_relative_levels(simd, &mut rows[row(STRENGTH)], bands, 1.0);
        as_relative_levels(simd, &mut rows[row(TYPICAL_LEVEL)], bands, ROOT_EXPONENT);
        as_relative_levels(simd, &mut rows[row(WEIGHTING_VALUES + TYPICAL_LEVEL)], bands, ROOT_EXPONENT);

        let rows = flat(&rows);
        for (index, band) in summary.as_chunks_mut::<BAND_VALUES>().0.iter_mut().enumerate() {
            *band = std::array::from_fn(|value| rows[value * vectors * LANES + index]);
            band[CORRELATION] *= CORRELATION_GAIN;
            band[DELAY] = DELAY_GAIN * delay_s;
        }
    }

    /// The onsets' powers are normalised, so their sum tells how many onsets there were and not how loud.
    #[inline(always)]
    fn describe_onsets<S: Simd>(&self, simd: S, sums: &[Lanes]) -> [f32x16<S>; WEIGHTING_VALUES] {
        let mut values = describe(simd, sums);
        let weight = sums[LEFT_POWER].load(simd) + sums[RIGHT_POWER].load(simd) + TINY;
        values[STRENGTH] = ln(weight / self.config.band_bins as f32 + 1e-3) * ONSET_STRENGTH_GAIN;
        values[TYPICAL_LEVEL] /= weight;
        values
    }

    /// Each bin counts by how coherent its onsets and its plain sums are. Returns the peak's lag.
    #[inline(always)]
    fn correlate<S: Simd>(&self, simd: S, sums: &[[Lanes; SUMS]], correlation: &mut [Lanes]) -> f32 {
        let mut coherences = vec![Lanes::default(); 2 * sums.len()];
        for (vector, sums) in sums.iter().enumerate() {
            for first in [PLAIN, ONSETS] {
                let size = sums[first + LEFT_POWER].load(simd).sqrt()
                    * sums[first + RIGHT_POWER].load(simd).sqrt()
                    + TINY;
                for (part, coherence) in
                    coherences[vector..].iter_mut().step_by(self.config.bins() / LANES).enumerate()
                {
                    coherence.store(coherence.load(simd) + sums[first + CROSS_REAL + part].load(simd) / size);
                }
            }
        }
        for (sum, phasors) in correlation.iter_mut().zip(self.phasors.chunks_exact(2 * self.config.bins())) {
            sum.store(weighted_sums(simd, [flat(&coherences)], phasors)[0]);
        }
        let heights = &flat(correlation)[..self.config.bands()];
        let peak = (0..heights.len()).max_by(|&a, &b| heights[a].total_cmp(&heights[b])).unwrap_or(0);
        let around = heights.get(peak.wrapping_sub(1)..peak + 2).and_then(|three| three.try_into().ok());
        lag_s(peak as f32 + around.map_or(0.0, peak_offset), heights.len())
    }

    /// The sums over each band's bins, with the delay taken out of the cross-spectra.
    #[inline(always)]
    fn band_totals(&self, sums: &[[Lanes; SUMS]], delay_s: f32) -> Vec<[Lanes; SUMS]> {
        let mut totals = vec![[Lanes::default(); SUMS]; self.config.bands().div_ceil(LANES)];
        let (step_sin, step_cos) = (TAU * self.config.bin_hz() * delay_s).sin_cos();
        let (mut cos, mut sin) = (1.0, 0.0);
        for band in 0..self.config.bands() {
            let mut total = [0.0; SUMS];
            for bin in band * self.config.band_bins..(band + 1) * self.config.band_bins {
                (cos, sin) = (cos * step_cos - sin * step_sin, sin * step_cos + cos * step_sin);
                let mut values: [f32; SUMS] =
                    std::array::from_fn(|which| sums[bin / LANES][which].0[bin % LANES]);
                for cross in [PLAIN + CROSS_REAL, ONSETS + CROSS_REAL] {
                    let re = values[cross];
                    let im = values[cross + 1];
                    (values[cross], values[cross + 1]) = (re * cos + im * sin, im * cos - re * sin);
                }
                total.iter_mut().zip(values).for_each(|(total, value)| *total += value);
            }
            totals[band / LANES]
                .iter_mut()
                .zip(total)
                .for_each(|(lanes, total)| lanes.0[band % LANES] = total);
        }
        totals
    }
}

fn lag_s(index: f32, lags: usize) -> f32 {
    MAX_LAG_S * (2.0 * index / (lags - 1) as f32 - 1.0)
}

/// The covariance's principal component, which noise of equal power in both ears does not bias.
/// The last two values are still a power and a sum of fourth roots.
#[inline(always)]
fn describe<S: Simd>(simd: S, sums: &[Lanes]) -> [f32x16<S>; WEIGHTING_VALUES] {
    let (left, right) = (sums[LEFT_POWER].load(simd), sums[RIGHT_POWER].load(simd));
    let power = left + right + TINY;
    let difference = (left - right) / power;
    let re = sums[CROSS_REAL].load(simd) * 2.0 / power;
    let im = sums[CROSS_IMAGINARY].load(simd) * 2.0 / power;
    let cross = (re * re + im * im).sqrt() + 1e-4;
    let coherent = (difference * difference + cross * cross).sqrt();
    let level_difference = ln((difference.abs() + coherent) / cross).copysign(difference);
    [
        coherent * level_difference,
        coherent * 2.0 * im / cross,
        coherent * re / cross,
        ln(-coherent + COHERENCE_POLE) * -COHERENCE_GAIN - 1.0,
        coherent * power,
        sums[POWER_ROOT].load(simd),
    ]
}

/// Replaces each band's value by the logarithm of its power, less the mean over the bands.
#[inline(always)]
fn as_relative_levels<S: Simd>(simd: S, values: &mut [Lanes], bands: usize, exponent: f32) {
    const RANGE_NEPERS: f32 = 18.0;
    let highest = flat(values)[..bands].iter().fold(TINY, |highest, &value| highest.max(value));
    for value in &mut *values {
        value.store((ln((value.load(simd) / highest).max(TINY)) * exponent).max(-RANGE_NEPERS));
    }
    let mean = flat(values)[..bands].iter().sum::<f32>() / bands as f32;
    for value in values {
        value.store((value.load(simd) - mean) * 0.5);
    }
}
