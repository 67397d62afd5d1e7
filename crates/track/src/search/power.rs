//! SRP-PHAT, from the covariance of a time step's phases.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use soundward_dsp::{
    PlaneWaves,
    vector::{LANES, Lanes, flat_mut},
};

use super::{
    Grid,
    channels::{StoredPair, add_cross, keep_phases, load, stored},
    waves::{TILE, WAVE_SCALE, Wave, Waves, Weigh},
};
use crate::TrackerConfig;

/// Only what exceeds the mean match by this share of the match of noise counts.
const MARGIN: f32 = 0.2;

#[derive(Clone)]
pub(super) struct Power {
    waves: Waves,
    /// Vectors of bins × each channel with each earlier one.
    covariance: Vec<StoredPair>,
    channels: usize,
    bins: usize,
    directions: usize,
    frames: usize,
}

impl Power {
    pub fn new(config: &TrackerConfig, receiver: &PlaneWaves, grid: &Grid) -> Self {
        let (channels, bins) = (receiver.channels(), config.bins().len());
        Self {
            waves: Waves::new(config, receiver, grid, |_, wave| {
                dispatch!(Level::new(), simd => keep_phases(simd, wave));
            }),
            covariance: vec![StoredPair::default(); bins.div_ceil(LANES) * pairs(channels)],
            channels,
            bins,
            directions: grid.directions.len(),
            frames: 0,
        }
    }

    /// `heard` is a frame: vectors of bins × channels.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, heard: &mut [StoredPair]) {
        keep_phases(simd, heard);
        let mut sums = self.covariance.iter_mut();
        for heard in heard.chunks_exact(self.channels) {
            for (channel, value) in heard.iter().enumerate() {
                for (earlier, sum) in heard[..channel].iter().zip(&mut sums) {
                    *sum = stored(add_cross(load(simd, sum), load(simd, value), load(simd, earlier)));
                }
            }
        }
        self.frames += 1;
    }

    pub fn close_step(&mut self, map: &mut [Lanes]) {
        map.fill(Lanes::default());
        self.waves.weigh(self, map.as_chunks_mut().0);
        // Low frequencies match every direction alike, which is no evidence for any.
        let map = &mut flat_mut(map)[..self.directions];
        let mean = map.iter().sum::<f32>() / map.len() as f32;
        let (gain, noise) =
            (0.5 / WAVE_SCALE.powi(2) / self.channels as f32, (self.frames * self.bins) as f32 / 4.0);
        map.iter_mut().for_each(|sum| *sum = (*sum - mean) * gain - MARGIN * noise);
        self.reset();
    }

    pub fn reset(&mut self) {
        self.covariance.fill(StoredPair::default());
        self.frames = 0;
    }
}

impl Weigh for Power {
    type Sums = [Lanes; TILE];

    /// The lower triangle of the quadratic form. Its diagonal is the same for every direction.
    #[inline(always)]
    fn add<S: Simd>(&self, simd: S, bin: usize, wave: &[Wave], sums: &mut Self::Sums) {
        let (mut entries, zero) = (
            &self.covariance[bin / LANES * pairs(wave.len())..][..pairs(wave.len())],
            f32x16::splat(simd, 0.0),
        );
        let mut totals = [zero; TILE];
        for (channel, own) in (1..).zip(&wave[1..]) {
            let mut row = [[zero; 2]; TILE];
            for (earlier, [re, im]) in wave[..channel].iter().zip(entries) {
                let entry = [f32x16::splat(simd, re.0[bin % LANES]), f32x16::splat(simd, -im.0[bin % LANES])];
                for (sum, earlier) in row.iter_mut().zip(earlier) {
                    *sum = add_cross(*sum, load(simd, earlier), entry);
                }
            }
            for ((total, [re, im]), own) in totals.iter_mut().zip(row).zip(own) {
                *total += re.mul_add(own[0].load(simd), im * own[1].load(simd));
            }
            entries = &entries[channel..];
        }
        for (sum, total) in sums.iter_mut().zip(totals) {
            sum.store(sum.load(simd) + total);
        }
    }
}

fn pairs(channels: usize) -> usize {
    channels * (channels - 1) / 2
}
