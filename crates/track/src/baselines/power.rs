//! SRP-PHAT, from the covariance of a time step's phases.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use soundward_dsp::{
    PlaneWaves,
    vector::{LANES, Lanes, flat_mut},
};

use crate::{
    TrackerConfig,
    complex::{StoredPair, add_cross, add_product, broadcast, load, phase, stored, zero},
    grid::Grid,
    spectra::Spectra,
    waves::Waves,
};

/// Only what exceeds the mean match by this share of the match of noise counts.
const MARGIN: f32 = 0.2;

#[derive(Clone, Debug)]
pub(super) struct Power {
    waves: Waves,
    /// One band's: each channel with each earlier one.
    covariance: Vec<StoredPair>,
    phases: Vec<StoredPair>,
}

impl Power {
    pub fn new(config: &TrackerConfig, receiver: &PlaneWaves, grid: &Grid) -> Self {
        let mut waves = Waves::new(config, receiver, grid);
        let channels = receiver.channels();
        dispatch!(Level::new(), simd => {
            for value in waves.bins_mut().flatten() {
                *value = stored(phase(load(simd, value)));
            }
        });
        let room = |length| vec![StoredPair::default(); length];
        Self { waves, covariance: room(channels * (channels - 1) / 2), phases: room(channels) }
    }

    pub fn weigh(&mut self, spectra: &Spectra, map: &mut [Lanes]) {
        map.fill(Lanes::default());
        dispatch!(Level::new(), simd => {
            for bin in 0..spectra.bins {
                if bin % LANES == 0 {
                    self.correlate(simd, spectra.band(bin / LANES));
                }
                for (sum, wave) in map.iter_mut().zip(self.waves.of(bin).chunks_exact(spectra.channels)) {
                    sum.store(sum.load(simd) + self.quadratic_form(simd, bin % LANES, wave));
                }
            }
        });
        // Low frequencies match every direction alike, which is no evidence for any.
        let map = flat_mut(map);
        let mean = map.iter().sum::<f32>() / map.len() as f32;
        let gain = 0.5 / spectra.channels as f32;
        let noise = (spectra.frames * spectra.bins) as f32 / 4.0;
        map.iter_mut().for_each(|sum| *sum = (*sum - mean) * gain - MARGIN * noise);
    }

    #[inline(always)]
    fn correlate<S: Simd>(&mut self, simd: S, frames: &[StoredPair]) {
        self.covariance.fill(StoredPair::default());
        for heard in frames.chunks_exact(self.phases.len()) {
            let mut sums = self.covariance.iter_mut();
            for (channel, value) in heard.iter().enumerate() {
                let own = phase(load(simd, value));
                self.phases[channel] = stored(own);
                for (earlier, sum) in self.phases[..channel].iter().zip(&mut sums) {
                    *sum = stored(add_cross(load(simd, sum), own, load(simd, earlier)));
                }
            }
        }
    }

    /// Its lower triangle. The diagonal is the same for every direction.
    #[inline(always)]
    fn quadratic_form<S: Simd>(&self, simd: S, lane: usize, wave: &[StoredPair]) -> f32x16<S> {
        let mut entries = self.covariance.iter();
        let mut total = f32x16::splat(simd, 0.0);
        for (channel, [re, im]) in wave.iter().enumerate().skip(1) {
            let mut row = zero(simd);
            for (earlier, entry) in wave[..channel].iter().zip(&mut entries) {
                row = add_product(row, load(simd, earlier), broadcast(simd, entry, lane));
            }
            total += row[0].mul_add(re.load(simd), row[1] * im.load(simd));
        }
        total
    }
}
