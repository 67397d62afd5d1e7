//! The bins of a time step whose power rises, whitened for a diffuse field. They may hold a direct sound.

use std::sync::Arc;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use num_complex::Complex32;
use soundward_dsp::{
    PlaneWaves,
    vector::{LANES, Lanes, rough_log2},
};

use super::{
    channels::{StoredPair, load, normalise, powers, stored, whiten},
    lanes_of,
};
use crate::TrackerConfig;

/// Independent noise in the model of the diffuse field, which also allows for unequal microphones.
const NOISE_SHARE: f64 = 0.02;
/// Other backgrounds, as their noise share and their odds: independent noise, and a diffuse field with
/// hardly any. Whitened for the usual one, each favours some directions and would pass for a source there.
const OTHER_BACKGROUNDS: [(f64, f32); 2] = [(1e3, 0.1), (1e-3, 1.0)];
/// A bin rises if its power exceeds its mean over about this many frames.
const RECENT_FRAMES: f32 = 4.0;
/// The chance that a steady bin holds a direct sound. It grows with the square of the rise.
const STEADY_PRIOR: f32 = 0.04;

#[derive(Clone, Copy)]
pub(super) struct Onset<'a> {
    /// Of a wave against the likeliest background, before any direction is matched.
    pub odds: f32,
    pub log2_of_no_wave: f32,
    /// Real and imaginary parts. The first is real.
    pub channels: &'a [[f32; 2]],
}

#[derive(Clone)]
pub(super) struct Onsets {
    backgrounds: Arc<(Background, [Background; 2])>,
    /// The running mean power of each bin, and the frames in it.
    recent: Vec<Lanes>,
    frames: f32,
    /// Bins × `most_frames` places, each with the two numbers of an onset and then its channels.
    found: Vec<[f32; 2]>,
    counts: Vec<usize>,
    most_frames: usize,
    length: f32,
    white: Vec<StoredPair>,
}

impl Onsets {
    /// An onset's channels are scaled to `length`.
    pub fn new(config: &TrackerConfig, receiver: &PlaneWaves, length: f32) -> Self {
        let (field, bins, channels) = (
            receiver.diffuse_covariance(config.bin_hz(), config.bins()),
            config.bins().len(),
            receiver.channels(),
        );
        let background = |noise_share| Background::new(&field.roots(noise_share), channels);
        Self {
            backgrounds: Arc::new((
                background(NOISE_SHARE),
                OTHER_BACKGROUNDS.map(|(share, _)| background(share)),
            )),
            recent: Lanes::zeros(bins),
            frames: 0.0,
            found: vec![[0.0; 2]; bins * config.most_frames_per_step() * (1 + channels)],
            counts: vec![0; bins],
            most_frames: config.most_frames_per_step(),
            length,
            white: vec![StoredPair::default(); channels],
        }
    }

    pub fn bins(&self) -> usize {
        self.counts.len()
    }

    pub fn places(&self) -> usize {
        self.bins() * self.most_frames
    }

    /// A bin's onsets, each with its place.
    #[inline(always)]
    pub fn of(&self, bin: usize) -> impl Iterator<Item = (usize, Onset<'_>)> {
        let (first, width) = (bin * self.most_frames, 1 + self.white.len());
        (first..first + self.counts[bin]).map(move |place| {
            let (&[odds, log2_of_no_wave], channels) =
                self.found[place * width..][..width].split_first().expect("a width above zero");
            (place, Onset { odds, log2_of_no_wave, channels })
        })
    }

    /// Does to sixteen directions' waves what is done to an onset in that bin, but for its length.
    pub fn prepare_wave(&self, bin: usize, wave: &mut [StoredPair]) {
        let roots = self.backgrounds.0.roots(bin / LANES, wave.len());
        dispatch!(Level::new(), simd => {
            let channels = wave.len();
            let power = whiten(simd, wave, #[inline(always)] |row, column| {
                let [re, im] = &roots[row * channels + column];
                [f32x16::splat(simd, re.0[bin % LANES]), f32x16::splat(simd, im.0[bin % LANES])]
            });
            normalise(simd, wave, power, 1.0);
        });
    }

    /// `heard` is a frame: vectors of bins × channels.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, heard: &[StoredPair]) {
        let channels = self.white.len();
        self.frames = RECENT_FRAMES.min(self.frames + 1.0);
        for (vector, heard) in heard.chunks_exact(channels).enumerate() {
            let mut power = f32x16::splat(simd, 0.0);
            for part in heard.as_flattened() {
                power = part.load(simd).mul_add(part.load(simd), power);
            }
            let recent = self.recent[vector].load(simd);
            // The floor keeps silence from decaying into slow denormals.
            let recent = (recent + (power - recent) / self.frames).max(1e-14);
            self.recent[vector].store(recent);
            let rise = power / recent;
            let rising =
                rise.simd_gt(1.0).to_bitmask() & !(u64::MAX << LANES.min(self.bins() - vector * LANES));
            if rising == 0 {
                continue;
            }
            let prior = rise * rise * STEADY_PRIOR;
            let no_wave = -prior + 1.0;
            let odds = prior / (no_wave * (1.0 + channels as f32) * self.background(simd, vector, heard));
            let numbers = stored([odds, rough_log2(no_wave)]);
            for lane in lanes_of(rising) {
                let bin = vector * LANES + lane;
                let found = &mut self.found[(bin * self.most_frames + self.counts[bin]) * (1 + channels)..];
                for (found, [re, im]) in found.iter_mut().zip([&numbers].into_iter().chain(&self.white)) {
                    *found = [re.0[lane], im.0[lane]];
                }
                self.counts[bin] += 1;
            }
        }
    }

    /// Starts a new step.
    pub fn clear(&mut self) {
        self.counts.fill(0);
    }

    pub fn reset(&mut self) {
        self.clear();
        self.recent.fill(Lanes::default());
        self.frames = 0.0;
    }

    /// Leaves the prepared channels in `white`, and returns the likelihood ratio of their likeliest
    /// background to the usual one.
    #[inline(always)]
    fn background<S: Simd>(&mut self, simd: S, vector: usize, heard: &[StoredPair]) -> f32x16<S> {
        let (usual, others) = &*self.backgrounds;
        let mut misfits = [f32x16::splat(simd, 0.0); OTHER_BACKGROUNDS.len()];
        for (misfit, other) in misfits.iter_mut().zip(others) {
            *misfit = other.whiten(simd, vector, heard, &mut self.white) * other.volumes[vector].load(simd);
        }
        let power = usual.whiten(simd, vector, heard, &mut self.white);
        normalise(simd, &mut self.white, power, self.length);
        for misfit in &mut misfits {
            *misfit = power * usual.volumes[vector].load(simd) / *misfit;
        }
        let mut likeliest = f32x16::splat(simd, 1.0);
        for (ratio, (_, odds)) in powers(misfits, heard.len()).into_iter().zip(OTHER_BACKGROUNDS) {
            likeliest = likeliest.max(ratio * odds);
        }
        likeliest
    }
}

/// A field's covariance, for each vector of bins.
struct Background {
    /// Its Cholesky factor, conjugated: channels × channels.
    roots: Vec<StoredPair>,
    /// The geometric mean of its eigenvalues.
    volumes: Vec<Lanes>,
}

impl Background {
    fn new(roots: &[Vec<Complex32>], channels: usize) -> Self {
        let lanes = |bins: &[Vec<Complex32>], value: &dyn Fn(&[Complex32]) -> f32| {
            Lanes::from_fn(|lane| value(&bins[lane.min(bins.len() - 1)]))
        };
        let entry = |bins, at: usize| [lanes(bins, &|root| root[at].re), lanes(bins, &|root| -root[at].im)];
        let volume = |root: &[Complex32]| {
            (root.iter().step_by(channels + 1).map(|entry| 2.0 * entry.re.ln()).sum::<f32>()
                / channels as f32)
                .exp()
        };
        Self {
            roots: roots
                .chunks(LANES)
                .flat_map(|bins| (0..channels * channels).map(move |at| entry(bins, at)))
                .collect(),
            volumes: roots.chunks(LANES).map(|bins| lanes(bins, &volume)).collect(),
        }
    }

    #[inline(always)]
    fn roots(&self, vector: usize, channels: usize) -> &[StoredPair] {
        &self.roots[vector * channels * channels..]
    }

    #[inline(always)]
    fn whiten<S: Simd>(
        &self,
        simd: S,
        vector: usize,
        heard: &[StoredPair],
        white: &mut [StoredPair],
    ) -> f32x16<S> {
        let roots = self.roots(vector, heard.len());
        white.copy_from_slice(heard);
        whiten(
            simd,
            white,
            #[inline(always)]
            |row, column| load(simd, &roots[row * heard.len() + column]),
        )
    }
}
