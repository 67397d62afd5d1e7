//! The log-likelihood ratio of "this bin may be a plane wave over the diffuse field" to "it is the
//! likeliest background", under a complex angular Gaussian model.

use std::f32::consts::LN_2;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use soundward_dsp::{
    PlaneWaves,
    vector::{LANES, Lanes, rough_log2},
};

use super::{
    Evidence, Grid,
    channels::{StoredPair, add_cross, load, powers},
    onsets::{Onset, Onsets},
    waves::{TILE, WAVE_SCALE, Wave, Waves, Weigh},
};
use crate::{TrackerConfig, sources::MAX_SOURCES};

/// A tile's evidence for each known source, and after those for none.
type Sums = [[Lanes; TILE]; MAX_SOURCES + 1];

#[derive(Clone)]
pub(super) struct Likelihood {
    waves: Waves,
    onsets: Onsets,
    /// For each place of an onset, how much of it each of the sums gets.
    claims: Vec<Lanes>,
    sources: usize,
    source_waves: Vec<Wave>,
    /// Keeps a power of the unmatched share a normal number.
    least_rest: f32,
    sums: Vec<Sums>,
}

impl Likelihood {
    pub fn new(config: &TrackerConfig, receiver: &PlaneWaves, grid: &Grid) -> Self {
        let channels = receiver.channels();
        // The wave is taken to be as strong as the diffuse field in all channels together.
        let wave_share = channels as f32 / (1.0 + channels as f32);
        let onsets = Onsets::new(config, receiver, wave_share.sqrt() / WAVE_SCALE);
        Self {
            waves: Waves::new(config, receiver, grid, |bin, wave| onsets.prepare_wave(bin, wave)),
            claims: vec![Lanes::default(); onsets.places()],
            onsets,
            sources: 0,
            source_waves: vec![Wave::default(); channels],
            least_rest: 1e-30f32.powf(1.0 / channels as f32),
            sums: vec![Sums::default(); grid.tiles()],
        }
    }

    /// `heard` is a frame: vectors of bins × channels.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, heard: &[StoredPair]) {
        self.onsets.add(simd, heard);
    }

    /// `sources` has the grid point of each known source.
    pub fn close_step(&mut self, sources: &[usize], evidence: &mut Evidence) {
        self.sources = sources.len();
        let mut sums = std::mem::take(&mut self.sums);
        let offsets = dispatch!(Level::new(), simd => self.claim(simd, sources));
        for tile in &mut sums {
            tile.iter_mut().zip(offsets).for_each(|(sums, offset)| *sums = [Lanes([offset; LANES]); TILE]);
        }
        self.waves.weigh(self, &mut sums);
        let maps = evidence.own.iter_mut().take(sources.len()).chain([&mut evidence.unexplained]);
        for (index, map) in maps.enumerate() {
            map.as_chunks_mut().0.iter_mut().zip(&sums).for_each(|(map, tile)| *map = tile[index]);
        }
        self.sums = sums;
        self.onsets.clear();
    }

    pub fn reset(&mut self) {
        self.onsets.reset();
    }

    /// Shares each onset among the known sources, by their odds. Returns the part of each sum that is
    /// the same for every direction.
    #[inline(always)]
    fn claim<S: Simd>(&mut self, simd: S, sources: &[usize]) -> [f32; LANES] {
        let known = f32x16::from_fn(simd, |lane| f32::from(lane < sources.len()));
        let mut offsets = f32x16::splat(simd, 0.0);
        for bin in 0..self.onsets.bins() {
            self.waves.gather(simd, bin, sources, &mut self.source_waves);
            for (place, onset) in self.onsets.of(bin) {
                let odds = self.rarity(simd, onset, &self.source_waves)[0] * onset.odds * known;
                let claims = (odds + 1.0) * (LN_2 / (1.0 + odds.reduce_sum()));
                offsets = claims.mul_add(onset.log2_of_no_wave, offsets);
                self.claims[place].store(claims);
            }
        }
        offsets.to_array()
    }

    /// How much likelier the onset is with each direction's wave than without, but for a constant.
    #[inline(always)]
    fn rarity<S: Simd>(&self, simd: S, onset: Onset, wave: &[Wave]) -> [f32x16<S>; TILE] {
        let mut matches = [[f32x16::splat(simd, 0.0); 2]; TILE];
        for (sum, first) in matches.iter_mut().zip(&wave[0]) {
            sum[0] = first[0].load(simd) * onset.channels[0][0];
        }
        for (wave, &[re, im]) in wave[1..].iter().zip(&onset.channels[1..wave.len()]) {
            let heard = [f32x16::splat(simd, re), f32x16::splat(simd, im)];
            for (sum, wave) in matches.iter_mut().zip(wave) {
                *sum = add_cross(*sum, load(simd, wave), heard);
            }
        }
        let mut rests = [f32x16::splat(simd, 1.0); TILE];
        for (rest, [re, im]) in rests.iter_mut().zip(matches) {
            *rest = (-re).mul_add(re, (-im).mul_add(im, *rest)).max(self.least_rest);
        }
        let mut powers = powers(rests, wave.len());
        for power in &mut powers {
            *power = power.approximate_recip();
        }
        powers
    }
}

impl Weigh for Likelihood {
    type Sums = Sums;

    #[inline(always)]
    fn add<S: Simd>(&self, simd: S, bin: usize, wave: &[Wave], sums: &mut Sums) {
        for (place, onset) in self.onsets.of(bin) {
            let mut scores = self.rarity(simd, onset, wave);
            for score in &mut scores {
                *score = rough_log2(score.mul_add(onset.odds, 1.0));
            }
            for (sums, &claim) in sums[..=self.sources].iter_mut().zip(&self.claims[place].0) {
                for (sum, score) in sums.iter_mut().zip(scores) {
                    sum.store(score.mul_add(claim, sum.load(simd)));
                }
            }
        }
    }
}
