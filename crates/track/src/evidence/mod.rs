//! The physics of the tracker: how likely each direction makes each bin, and the cues to its worth.

mod background;
mod cues;
mod levels;
mod matches;
mod snapshots;

use background::Background;
pub(crate) use cues::CUES;
use cues::{BandCues, Cue};
use fearless_simd::{Level, dispatch, f32x16, prelude::*};
pub(crate) use levels::Broadband;
use levels::{BandLevels, Levels};
use matches::BinWaves;
pub(crate) use matches::{Matches, ROWS, linear_score, log_score};
use snapshots::{LOUD_LEVEL, Previous, Snapshots};
use soundward_dsp::{
    PlaneWaves,
    vector::{LANES, Lanes},
};

use crate::{
    TrackerConfig,
    complex::{Cholesky, StoredPair, inner, normalise, power, squared_magnitude},
    grid::Grid,
    spectra::{FRAMES, Spectra},
    waves::{PositionS, Waves},
};

/// Independent noise in the model of the diffuse field, which also allows for unequal microphones.
const NOISE_SHARE: f64 = 0.03;
/// A wave is allowed to miss by this much, and by more where neighbouring directions differ much.
const LEAST_MISMATCH: f32 = 0.05;
const GRID_MISMATCH: [f32; 2] = [0.2, 0.3];
/// The noise's covariance is put to use in a quarter of the bands at each step.
const REFACTOR_STEPS: usize = 4;

/// Takes the matches of each bin.
pub(crate) trait Sink {
    fn add<S: Simd>(&mut self, simd: S, matches: &Matches);

    /// If not, the step only moves the history on.
    fn wants_matches(&self) -> bool {
        true
    }
}

#[derive(Clone, Debug)]
struct Band {
    background: Background,
    previous: Previous,
    /// Bins × vectors of directions.
    noise_gains: Vec<Lanes>,
    sharpness: Lanes,
    receiver_cues: BandCues,
}

#[derive(Clone, Debug)]
pub(crate) struct Evidence {
    waves: Waves,
    bands: Vec<Band>,
    levels: Levels,
    snapshots: Snapshots,
    matches: Matches,
    wave: Vec<StoredPair>,
    steps: usize,
    /// For each band and frame of the last step, 1 in the bins that are loud and rising.
    pub onsets: Vec<[Lanes; FRAMES]>,
}

impl Evidence {
    pub fn new(config: &TrackerConfig, receiver: &PlaneWaves, grid: &Grid) -> Self {
        let channels = receiver.channels();
        let bins = config.bins();
        let factors =
            receiver.diffuse_covariance(config.bin_hz(), bins.clone()).cholesky_factors(NOISE_SHARE);
        let band = |factors: &[Vec<num_complex::Complex32>]| {
            let diffuse = Cholesky::from_entries(channels, |lane, row, column| {
                let entry = factors[lane.min(factors.len() - 1)][row * channels + column];
                [entry.re, entry.im]
            });
            Band {
                background: Background::new(diffuse, channels),
                previous: Previous::new(channels),
                noise_gains: Lanes::zeros(factors.len() * grid.len()),
                sharpness: Lanes::default(),
                receiver_cues: BandCues::default(),
            }
        };
        let bands = Vec::from_iter(factors.chunks(LANES).map(band));
        let mut evidence = Self {
            waves: Waves::new(config, receiver, grid),
            levels: Levels::new(bands.len()),
            snapshots: Snapshots::new(channels),
            matches: Matches::new(grid.vectors(), channels),
            wave: vec![StoredPair::default(); channels],
            steps: 0,
            onsets: vec![Default::default(); bands.len()],
            bands,
        };
        evidence.whiten_waves();
        for (index, bin) in bins.enumerate() {
            let resolution = evidence.resolution(grid, index);
            let hz = (bin as f32 * config.bin_hz() as f32).clamp(100.0, 8_000.0);
            let band = &mut evidence.bands[index / LANES];
            let lane = index % LANES;
            band.sharpness.0[lane] =
                1.0 - LEAST_MISMATCH - (GRID_MISMATCH[0] + GRID_MISMATCH[1] * resolution) * resolution;
            for (cue, value) in [
                (Cue::Frequency, 0.7 * (hz / 2_000.0).log2()),
                (Cue::Resolution, 0.4 * (resolution.max(1e-3) / 0.05).log2()),
                (Cue::FewChannels, few_channels(channels)),
                (Cue::One, 1.0),
            ] {
                band.receiver_cues.0[cue as usize].0[lane] = value;
            }
        }
        evidence.reset();
        evidence
    }

    /// Forgets the stream, but not the geometry.
    pub fn reset(&mut self) {
        self.levels.reset();
        self.steps = 0;
        for band in &mut self.bands {
            band.background.reset();
            band.previous.reset();
        }
    }

    /// Uses other positions for an array in free air.
    pub fn steer(&mut self, grid: &Grid, positions_s: &[PositionS]) {
        self.waves.steer(grid, positions_s);
        self.whiten_waves();
        self.steps = 0;
    }

    /// Of the last step.
    pub fn broadband(&self) -> Broadband {
        self.levels.broadband
    }

    /// Gives each bin of a step to `sink`. `known` is the density of the sources in the step before.
    pub fn weigh(&mut self, spectra: &Spectra, known: &[Lanes], sink: &mut impl Sink) {
        self.onsets.fill(Default::default());
        if spectra.frames == 0 {
            return;
        }
        dispatch!(Level::new(), simd => self.levels.measure(simd, spectra));
        for index in 0..self.bands.len() {
            if self.steps == 0 || (self.steps + index).is_multiple_of(REFACTOR_STEPS) {
                dispatch!(Level::new(), simd => self.refactor(simd, index));
            }
            dispatch!(Level::new(), simd => self.take_snapshots(simd, spectra, index));
            if sink.wants_matches() {
                dispatch!(Level::new(), simd => self.match_band(simd, spectra, index, known, sink));
            }
        }
        self.steps += 1;
    }

    #[inline(always)]
    fn take_snapshots<S: Simd>(&mut self, simd: S, spectra: &Spectra, index: usize) {
        let band = &mut self.bands[index];
        let snapshots = &mut self.snapshots;
        snapshots.step_cues = band.receiver_cues;
        let levels =
            self.levels.describe(simd, spectra, index, &mut snapshots.cues, &mut snapshots.step_cues);
        snapshots.take(simd, spectra.band(index), &levels, &mut band.background, &mut band.previous);
        mark_onsets(
            simd,
            &levels,
            spectra.used_lanes(simd, index),
            &mut self.onsets[index][..spectra.frames],
        );
    }

    #[inline(always)]
    fn match_band<S: Simd>(
        &mut self,
        simd: S,
        spectra: &Spectra,
        index: usize,
        known: &[Lanes],
        sink: &mut impl Sink,
    ) {
        let band = &self.bands[index];
        for (lane, noise_gains) in band.noise_gains.chunks_exact(known.len()).enumerate() {
            let waves = self.waves.of(index * LANES + lane);
            self.matches.gather(&self.snapshots, spectra.frames, lane % LANES);
            self.matches.compare(
                simd,
                &BinWaves { waves, noise_gains, sharpness: band.sharpness.0[lane] },
                known,
            );
            sink.add(simd, &self.matches);
        }
    }

    #[inline(always)]
    fn refactor<S: Simd>(&mut self, simd: S, index: usize) {
        let band = &mut self.bands[index];
        band.background.refactor(simd);
        for (lane, gains) in band.noise_gains.chunks_exact_mut(self.matches.likelihoods.len()).enumerate() {
            for (gain, wave) in
                gains.iter_mut().zip(self.waves.of(index * LANES + lane).chunks_exact(self.wave.len()))
            {
                self.wave.copy_from_slice(wave);
                band.background.noise.whiten_waves(simd, lane % LANES, &mut self.wave);
                gain.store(power(simd, &self.wave).max(1e-6).recip());
            }
        }
    }

    fn whiten_waves(&mut self) {
        dispatch!(Level::new(), simd => {
            for (bin, waves) in self.waves.bins_mut().enumerate() {
                for wave in waves.chunks_exact_mut(self.wave.len()) {
                    self.bands[bin / LANES].background.diffuse.whiten_waves(simd, bin % LANES, wave);
                    normalise(simd, wave);
                }
            }
        });
    }

    /// How much a bin's waves differ between neighbouring directions: the mean of 1 - q over a sample.
    fn resolution(&self, grid: &Grid, bin: usize) -> f32 {
        let waves = self.waves.of(bin);
        let channels = self.wave.len();
        let sample: [usize; LANES] = std::array::from_fn(|lane| (2 * lane + 1) * grid.len() / (2 * LANES));
        let neighbours = sample.map(|point| usize::from(grid.near[point][2].0));
        let [own, other] = [sample, neighbours].map(|points| {
            let part = |channel: usize, part: usize| {
                Lanes(points.map(|point| waves[point / LANES * channels + channel][part].0[point % LANES]))
            };
            Vec::from_iter((0..channels).map(|channel| [part(channel, 0), part(channel, 1)]))
        });
        1.0 - dispatch!(Level::new(), simd => squared_magnitude(inner(simd, &own, &other)).reduce_sum())
            / LANES as f32
    }
}

/// A cue to the number of channels: 1 for two, 0 for four, and no lower than for sixteen.
pub(crate) fn few_channels(channels: usize) -> f32 {
    1.5 * (4.0 / channels.min(16) as f32).sqrt() - 1.5 + 0.4 * f32::from(channels == 2)
}

#[inline(always)]
fn mark_onsets<S: Simd>(simd: S, levels: &BandLevels, used: f32x16<S>, onsets: &mut [Lanes]) {
    /// 4.5 dB over the recent mean. A sound that comes in every step is its own floor, so 12 dB does alone.
    const RISE: f32 = 1.5;
    const LEAP: f32 = 4.0;
    for (frame, onsets) in onsets.iter_mut().enumerate() {
        let is_loud = levels.over_floor[frame].load(simd).simd_gt(LOUD_LEVEL);
        let is_rising = levels.over_recent_mean[frame].load(simd).simd_gt(RISE);
        let is_leaping = levels.over_recent_mean[frame].load(simd).simd_gt(LEAP);
        onsets.store(((is_loud & is_rising) | is_leaping).select(used, f32x16::splat(simd, 0.0)));
    }
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use num_complex::Complex32;
    use rand::Rng;
    use soundward_core::{MicArray, SPEED_OF_SOUND_M_PER_S, seeded};

    use super::*;

    impl Sink for Vec<Matches> {
        fn add<S: Simd>(&mut self, _: S, matches: &Matches) {
            self.push(matches.clone());
        }
    }

    /// q for two microphones, whose diffuse coherence is a sinc, and two delays of the second one.
    fn reference_match(hz: f32, spacing_s: f32, delays_s: [f32; 2]) -> f32 {
        let coherence = (TAU * hz * spacing_s).sin() / (TAU * hz * spacing_s);
        // aᴴΓ⁻¹b, but for the determinant.
        let product = |a: Complex32, b: Complex32| {
            (1.0 + NOISE_SHARE as f32) * (1.0 + a.conj() * b) - coherence * (a.conj() + b)
        };
        let [a, b] = delays_s.map(|delay_s| Complex32::cis(-TAU * hz * delay_s));
        product(a, b).norm_sqr() / (product(a, a).re * product(b, b).re)
    }

    #[test]
    fn the_likelihoods_of_a_plane_wave_match_the_formula() {
        let config = TrackerConfig::new(MicArray::new(vec![[0.0; 3], [0.0, 0.1, 0.0]]).unwrap(), 16_000);
        let grid = Grid::new(&config).unwrap();
        let mut spectra = Spectra::new(&config);
        let mut evidence = Evidence::new(&config, &config.plane_waves().unwrap(), &grid);
        let mut random = seeded(0, "noise", 0);
        let sound = Vec::from_iter((0..1_601).map(|_| random.random_range(-0.1..0.1)));
        spectra.push(&Vec::from_iter(sound.windows(2).flat_map(|pair| [pair[1], pair[0]]))).unwrap();
        let mut bins = Vec::new();
        evidence.weigh(&spectra, &Lanes::zeros(grid.len()), &mut bins);

        let spacing_s = 0.1 / SPEED_OF_SOUND_M_PER_S;
        assert_eq!(bins.len(), 118);
        for (index, matches) in bins.iter().enumerate() {
            let hz = 62.5 * (config.bins().start + index) as f32;
            for (point, direction) in grid.directions.iter().enumerate() {
                let expected =
                    reference_match(hz, spacing_s, [1.0 / 16e3, -spacing_s * direction.vector()[1]]);
                for row in [ROWS - 2, ROWS - 1] {
                    let likelihood = matches.likelihoods[point / LANES][row].0[point % LANES];
                    let found = (1.0 - likelihood.powf(-0.25))
                        / evidence.bands[index / LANES].sharpness.0[index % LANES];
                    assert!(
                        (found - expected).abs() < 0.05,
                        "{hz} Hz, {direction:?}: {found} for {expected}"
                    );
                }
            }
        }
    }
}
