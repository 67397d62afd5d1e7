//! From a pool's sums to what a network reads.

use std::{f32::consts::TAU, sync::Arc};

use soundward_dsp::{
    peak_offset,
    vector::{LANES, Lanes},
};

use super::{
    Config,
    pool::{ONSETS, PLAIN, SUMS},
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
const CORRELATION: usize = 12;
const DELAY: usize = 13;
const MAX_LAG_S: f32 = 1e-3;
const TINY: f32 = 1e-30;

/// Turns a summary into that of the same sound with the ears swapped.
pub fn mirror(summary: &mut [f32]) {
    let bands = summary.as_chunks_mut::<BAND_VALUES>().0;
    for band in 0..bands.len() {
        for value in [0, 1, WEIGHTING_VALUES, WEIGHTING_VALUES + 1, DELAY] {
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
    config: Config,
    /// Bins × lags: the cosines, and then the sines.
    turns: Arc<[Vec<f32>; 2]>,
}

impl Summariser {
    pub fn new(config: &Config) -> Self {
        let lags = config.bands();
        let angle = |index: usize| {
            TAU * (1 + index / lags) as f32 * config.bin_hz() * lag_s((index % lags) as f32, lags)
        };
        let turns = [f32::cos, f32::sin].map(|part| (0..config.bins() * lags).map(angle).map(part).collect());
        Self { config: config.clone(), turns: turns.into() }
    }

    #[inline(always)]
    pub fn write(&self, sums: &[[Lanes; SUMS]], summary: &mut [f32]) {
        let sum = |bin: usize, which: usize| sums[bin / LANES][which].0[bin % LANES];
        let bands = summary.as_chunks_mut::<BAND_VALUES>().0;
        let correlation = self.correlate(sum);
        let peak = (0..bands.len()).max_by(|&a, &b| correlation[a].total_cmp(&correlation[b])).unwrap_or(0);
        let around = correlation.get(peak.wrapping_sub(1)..peak + 2).and_then(|three| three.try_into().ok());
        let delay_s = lag_s(peak as f32 + around.map_or(0.0, peak_offset), bands.len());
        let (step_sin, step_cos) = (TAU * self.config.bin_hz() * delay_s).sin_cos();
        let (mut cos, mut sin) = (1.0, 0.0);
        for (index, band) in bands.iter_mut().enumerate() {
            let mut totals = [[0.0; ONSETS]; 2];
            for bin in index * self.config.band_bins..(index + 1) * self.config.band_bins {
                (cos, sin) = (cos * step_cos - sin * step_sin, sin * step_cos + cos * step_sin);
                for (totals, first) in totals.iter_mut().zip([PLAIN, ONSETS]) {
                    let [left, right, re, im, root] = [
                        sum(bin, first),
                        sum(bin, first + 1),
                        sum(bin, first + 2),
                        sum(bin, first + 3),
                        sum(bin, first + 4),
                    ];
                    let turned = [left, right, re * cos + im * sin, im * cos - re * sin, root];
                    totals.iter_mut().zip(turned).for_each(|(total, value)| *total += value);
                }
            }
            let (plain, onsets) = (describe(totals[0]), describe(totals[1]));
            band[..WEIGHTING_VALUES].copy_from_slice(&plain);
            band[WEIGHTING_VALUES..CORRELATION].copy_from_slice(&onsets);
            let onset_weight = totals[1][0] + totals[1][1] + TINY;
            band[WEIGHTING_VALUES + 4] = 0.7 * (onset_weight / self.config.band_bins as f32 + 1e-3).ln();
            band[WEIGHTING_VALUES + 5] /= onset_weight;
            (band[CORRELATION], band[DELAY]) = (4.0 * correlation[index], 2.0 * delay_s / MAX_LAG_S);
        }
        for (value, exponent) in [(4, 1.0), (5, 4.0), (WEIGHTING_VALUES + 5, 4.0)] {
            as_relative_levels(bands, value, exponent);
        }
    }

    /// Each bin counts by how coherent its onsets and its plain sums are.
    #[inline(always)]
    fn correlate(&self, sum: impl Fn(usize, usize) -> f32) -> Vec<f32> {
        let mut correlation = vec![0.0; self.config.bands()];
        let [cosines, sines] = self.turns.each_ref().map(|turns| turns.chunks_exact(correlation.len()));
        for (bin, (cosines, sines)) in cosines.zip(sines).enumerate() {
            let coherence = |first: usize, part: usize| {
                sum(bin, first + part) / (sum(bin, first).sqrt() * sum(bin, first + 1).sqrt() + TINY)
            };
            // Low frequencies say which period is meant, so they weigh more.
            let weight = 0.01 / (1.0 + bin as f32 * self.config.bin_hz() / 1500.0);
            let both = |part: usize| weight * (coherence(PLAIN, part) + coherence(ONSETS, part));
            let (re, im) = (both(2), both(3));
            for ((total, cos), sin) in correlation.iter_mut().zip(cosines).zip(sines) {
                *total += re * cos + im * sin;
            }
        }
        correlation
    }
}

fn lag_s(index: f32, lags: usize) -> f32 {
    MAX_LAG_S * (2.0 * index / (lags - 1) as f32 - 1.0)
}

/// The covariance's principal component, which noise of equal power in both ears does not bias.
/// The last two values are still a power and a sum of roots.
#[inline(always)]
fn describe([left, right, re, im, root]: [f32; ONSETS]) -> [f32; WEIGHTING_VALUES] {
    let power = left + right + TINY;
    let [difference, re, im] = [left - right, 2.0 * re, 2.0 * im].map(|value| value / power);
    let cross = (re * re + im * im).sqrt() + 1e-4;
    let coherent = (difference * difference + cross * cross).sqrt();
    let level_difference = ((difference.abs() + coherent) / cross).ln().copysign(difference);
    [
        coherent * level_difference,
        2.0 * coherent * im / cross,
        coherent * re / cross,
        -0.7 * (1.02 - coherent).ln() - 1.0,
        coherent * power,
        root,
    ]
}

/// Replaces one value of each band by the logarithm of its power, less the mean over the bands.
#[inline(always)]
fn as_relative_levels(bands: &mut [[f32; BAND_VALUES]], value: usize, exponent: f32) {
    const RANGE_NEPERS: f32 = 18.0;
    let highest = bands.iter().fold(TINY, |highest, band| highest.max(band[value]));
    bands
        .iter_mut()
        .for_each(|band| band[value] = (exponent * (band[value] / highest).ln()).max(-RANGE_NEPERS));
    let mean = bands.iter().map(|band| band[value]).sum::<f32>() / bands.len() as f32;
    bands.iter_mut().for_each(|band| band[value] = 0.5 * (band[value] - mean));
}
