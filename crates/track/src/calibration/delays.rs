//! Measures when one source's sound reaches each microphone, whatever the declared positions say.

use std::{f32::consts::TAU, ops::Range};

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use soundward_dsp::vector::{LANES, Lanes};

use crate::{
    TrackerConfig,
    complex::{StoredPair, add_cross, add_product, load, phase, squared_magnitude, stored, zero},
    spectra::{FRAMES, Spectra},
};

/// In each round the delays may still be off by this share of the time that sound takes to cross the
/// array. Frequencies at which that is over a radian would mislead, and count less.
const DOUBTS: [f32; 7] = [0.12, 0.12, 0.07, 0.07, 0.04, 0.02, 0.02];
/// Bins of other sounds agree a little with any delays, and would slow the rounds down.
const OVER_RELAXATION: f32 = 1.3;

/// How well a step's onsets agree with some delays.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Agreement {
    /// About how many more do than would by chance.
    pub onsets: f32,
    /// 1 if all do, and 0 by chance.
    pub share: f32,
}

#[derive(Clone, Debug)]
pub(super) struct Delays {
    bins: Range<usize>,
    bin_hz: f32,
    crossing_s: f32,
    /// For each channel: the wave in the current band, its rotation to the next, and a frame aligned by it.
    waves: Vec<[StoredPair; 3]>,
    moments: Vec<Lanes>,
}

impl Delays {
    pub fn new(config: &TrackerConfig) -> Self {
        let channels = config.receiver.channels();
        Self {
            bins: config.bins(),
            bin_hz: config.bin_hz() as f32,
            crossing_s: config.crossing_s(),
            waves: vec![Default::default(); channels],
            moments: vec![Lanes::default(); channels],
        }
    }

    /// Moves `leads_s`, each microphone's lead over the centre, to the nearest that the step's onsets
    /// agree on.
    pub fn refine(
        &mut self,
        spectra: &Spectra,
        onsets: &[[Lanes; FRAMES]],
        leads_s: &mut [f32],
    ) -> Agreement {
        let mut agreement = Agreement::default();
        for doubt in DOUBTS {
            self.start_waves(leads_s);
            let inertia;
            (agreement, inertia) =
                dispatch!(Level::new(), simd => self.sum_moments(simd, spectra, onsets, doubt));
            for (lead_s, moment) in leads_s.iter_mut().zip(&self.moments) {
                *lead_s += OVER_RELAXATION * moment.0.iter().sum::<f32>() / inertia.max(1.0);
            }
        }
        agreement
    }

    fn start_waves(&mut self, leads_s: &[f32]) {
        for ([wave, rotation, _], lead_s) in self.waves.iter_mut().zip(leads_s) {
            let phasor = |bin: usize| num_complex::Complex32::cis(TAU * self.bin_hz * bin as f32 * lead_s);
            let mut value = phasor(self.bins.start);
            let step = phasor(1);
            let band_step = phasor(LANES);
            for lane in 0..LANES {
                (wave[0].0[lane], wave[1].0[lane]) = (value.re, value.im);
                value *= step;
            }
            *rotation = [band_step.re, band_step.im].map(|part| Lanes([part; LANES]));
        }
    }

    /// One round of weighted least squares on the phases that the waves leave over. A bin's weight is
    /// how well its channels agree. Also returns the sum of weight × ω².
    #[inline(always)]
    fn sum_moments<S: Simd>(
        &mut self,
        simd: S,
        spectra: &Spectra,
        onsets: &[[Lanes; FRAMES]],
        doubt: f32,
    ) -> (Agreement, f32) {
        let channels = spectra.channels as f32;
        let [mut agreeing, mut heard_onsets, mut inertia] = [f32x16::splat(simd, 0.0); 3];
        self.moments.fill(Lanes::default());
        for (band, onsets) in onsets.iter().enumerate() {
            let first_bin = self.bins.start + band * LANES;
            let omega = f32x16::from_fn(simd, |lane| (first_bin + lane) as f32) * (TAU * self.bin_hz);
            let doubt_rad = omega * (doubt * self.crossing_s);
            let trust = (doubt_rad * doubt_rad).mul_add(doubt_rad * doubt_rad, 1.0).recip();
            // Under about half a wave across the array, reverberation agrees with any direction.
            let is_telling = (omega * (self.crossing_s / 3.0)).min(1.0);
            let trust = trust * is_telling * is_telling;
            for (heard, onsets) in spectra.band(band).chunks_exact(spectra.channels).zip(onsets) {
                if onsets.load(simd).reduce_max() == 0.0 {
                    continue;
                }
                let mut sum = zero(simd);
                for ([wave, _, aligned], value) in self.waves.iter_mut().zip(heard) {
                    let own = add_cross(zero(simd), phase(load(simd, value)), load(simd, wave));
                    (*aligned, sum) = (stored(own), [sum[0] + own[0], sum[1] + own[1]]);
                }
                let coherence = squared_magnitude(sum) / (channels * channels);
                let square = coherence * coherence;
                let counted = onsets.load(simd) * trust;
                let weight = square * square * counted;
                agreeing += weight;
                heard_onsets += counted;
                inertia += weight * omega * omega;
                let common = phase(sum);
                for (moment, [_, _, aligned]) in self.moments.iter_mut().zip(&self.waves) {
                    let residual = add_cross(zero(simd), load(simd, aligned), common)[1];
                    moment.store(residual.mul_add(weight * omega, moment.load(simd)));
                }
            }
            for [wave, rotation, _] in &mut self.waves {
                *wave = stored(add_product(zero(simd), load(simd, wave), load(simd, rotation)));
            }
        }
        let by_chance = chance(channels) * heard_onsets.reduce_sum();
        let onsets = agreeing.reduce_sum() - by_chance;
        (
            Agreement { onsets, share: onsets / (heard_onsets.reduce_sum() - by_chance).max(1e-6) },
            inertia.reduce_sum(),
        )
    }
}

/// A little over the mean weight of a bin with random phases.
fn chance(channels: f32) -> f32 {
    0.05 + 1.2 / (channels * channels)
}
