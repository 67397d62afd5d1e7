//! Matches each bin against every direction's plane wave.

use std::{
    ops::{Add, Div, Mul, Sub},
    sync::Arc,
};

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use num_complex::{Complex, Complex32};
use soundward_dsp::{
    PlaneWaves,
    vector::{LANES, Lanes, flat, flat_mut, ln},
};

use super::{Evidence, Grid};
use crate::{Method, TrackerConfig, sources::MAX_SOURCES};

/// Independent noise in the model of the diffuse field, which also allows for unequal microphones.
const NOISE_SHARE: f64 = 0.02;
/// Other backgrounds, as their noise share and their odds: independent noise, and a diffuse field with
/// hardly any. Whitened for the usual one, each favours some directions and would pass for a source there.
const OTHER_BACKGROUNDS: [(f64, f32); 2] = [(1e3, 0.1), (1e-3, 1.0)];
/// A bin rises if its power exceeds its mean over about this many frames.
const RECENT_FRAMES: f32 = 4.0;
/// The chance that a steady bin holds a direct sound. It grows with the square of the rise.
const STEADY_PRIOR: f32 = 0.04;
/// SRP-PHAT counts only what exceeds the mean match by this share of the match of noise.
const POWER_MARGIN: f32 = 0.2;

#[derive(Clone)]
pub(super) struct Steered {
    /// Bins × vectors of directions × channels × real and imaginary parts. Each wave is prepared as
    /// a bin is.
    waves: Arc<[[Lanes; 2]]>,
    /// For each bin, the lower triangle that makes a diffuse field white. Empty for SRP-PHAT.
    whiteners: Arc<[Complex32]>,
    /// The same for each of the other backgrounds.
    others: [Arc<[Complex32]>; 2],
    scratch: Vec<Complex32>,
    channels: usize,
    /// The running mean power of each bin, and the frames in it.
    recent: Vec<f32>,
    frames: f32,
    scores: Vec<Lanes>,
}

impl Steered {
    pub fn new(config: &TrackerConfig, receiver: &PlaneWaves, grid: &Grid) -> Self {
        let (bins, channels, vectors) =
            (config.bins(), receiver.channels(), grid.directions.len().div_ceil(LANES));
        let field = (config.method == Method::Likelihood)
            .then(|| receiver.diffuse_covariance(config.bin_hz(), bins.clone()));
        let roots =
            |noise_share| field.as_ref().map_or(Vec::new(), |field| field.roots(noise_share).concat());
        let (whiteners, steering) =
            (roots(NOISE_SHARE), receiver.steering(&grid.directions, config.bin_hz(), bins.clone()));
        let mut waves = vec![[Lanes::default(); 2]; bins.len() * vectors * channels];
        let rows = steering.as_slice().expect("standard layout").chunks_exact(grid.directions.len());
        for (row, values) in rows.enumerate() {
            let (bin, channel) = (row / 2 / channels, row / 2 % channels);
            for (vector, values) in values.chunks(LANES).enumerate() {
                waves[(bin * vectors + vector) * channels + channel][row % 2].0[..values.len()]
                    .copy_from_slice(values);
            }
        }
        dispatch!(Level::new(), simd => {
            let mut wave = vec![Complex::new(f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0)); channels];
            for (index, stored) in waves.chunks_exact_mut(channels).enumerate() {
                wave.iter_mut().zip(&*stored).for_each(|(value, [re, im])| *value = Complex::new(re.load(simd), im.load(simd)));
                prepare(&mut wave, &whiteners, index / vectors);
                stored.iter_mut().zip(&wave).for_each(|(stored, value)| *stored = [Lanes(value.re.to_array()), Lanes(value.im.to_array())]);
            }
        });
        Self {
            waves: waves.into(),
            whiteners: whiteners.into(),
            others: OTHER_BACKGROUNDS.map(|(noise_share, _)| roots(noise_share).into()),
            scratch: vec![Complex32::ZERO; channels],
            channels,
            recent: vec![0.0; bins.len()],
            frames: 0.0,
            scores: vec![Lanes::default(); vectors],
        }
    }

    pub fn reset(&mut self) {
        self.recent.fill(0.0);
        self.frames = 0.0;
    }

    pub fn is_likelihood(&self) -> bool {
        !self.whiteners.is_empty()
    }

    /// `heard` is frames × bins × channels, and is used up. Each bin takes all its frames in turn,
    /// so that its waves stay in the cache.
    pub fn add_likelihoods(&mut self, heard: &mut [Complex32], sources: &[usize], evidence: &mut Evidence) {
        let (bins, channels) = (self.recent.len(), self.channels);
        dispatch!(Level::new(), simd => {
            for bin in 0..bins {
                for (frame, heard) in heard.chunks_exact_mut(channels).skip(bin).step_by(bins).enumerate() {
                    let power: f32 = heard.iter().map(Complex32::norm_sqr).sum();
                    self.recent[bin] += (power - self.recent[bin]) / RECENT_FRAMES.min(self.frames + (1 + frame) as f32);
                    let rise = power / self.recent[bin].max(1e-14);
                    if rise > 1.0 {
                        let background = self.background(bin, heard);
                        self.add_likelihood(simd, bin, heard, [rise, background], sources, evidence);
                    }
                }
            }
        });
        self.frames = RECENT_FRAMES.min(self.frames + (heard.len() / (bins * channels)) as f32);
    }

    /// The same for SRP-PHAT, into an empty map.
    pub fn add_powers(&mut self, heard: &mut [Complex32], map: &mut [Lanes]) {
        let (bins, channels) = (self.recent.len(), self.channels);
        dispatch!(Level::new(), simd => {
            for bin in 0..bins {
                for heard in heard.chunks_exact_mut(channels).skip(bin).step_by(bins) {
                    prepare(heard, &[], bin);
                    self.match_all(simd, bin, heard);
                    map.iter_mut().zip(&self.scores).for_each(|(sum, score)| sum.store(sum.load(simd) + score.load(simd)));
                }
            }
        });
        // Low frequencies match every direction alike, which is no evidence for any.
        let whole = flat(&map[..map.len() - 1]);
        let usual = whole.iter().sum::<f32>() / whole.len() as f32
            + POWER_MARGIN * (heard.len() / channels) as f32 / channels as f32;
        flat_mut(map).iter_mut().for_each(|sum| *sum = (*sum - usual) * channels as f32 / 4.0);
    }

    /// Prepares a bin, and returns the likelihood ratio of its likeliest background to the usual one.
    #[inline(always)]
    fn background(&mut self, bin: usize, heard: &mut [Complex32]) -> f32 {
        let mut powers = [0.0; OTHER_BACKGROUNDS.len()];
        for (power, roots) in powers.iter_mut().zip(&self.others) {
            self.scratch.copy_from_slice(heard);
            *power = whiten(&mut self.scratch, roots, bin);
        }
        let usual_power = prepare(heard, &self.whiteners, bin);
        let diagonal =
            (0..self.channels).map(|channel| (bin * self.channels + channel) * self.channels + channel);
        let mut likeliest = 1.0f32;
        for ((roots, power), (_, odds)) in self.others.iter().zip(powers).zip(OTHER_BACKGROUNDS) {
            let factor =
                |at: usize| f64::from((self.whiteners[at].re / roots[at].re).powi(2) * usual_power / power);
            likeliest = likeliest.max(odds * diagonal.clone().map(factor).product::<f64>() as f32);
        }
        likeliest
    }

    /// The share of the bin's power that lies along each direction's wave, from 0 to 1.
    #[inline(always)]
    fn match_all<S: Simd>(&mut self, simd: S, bin: usize, heard: &[Complex32]) {
        let waves = self.waves[bin * self.scores.len() * self.channels..].chunks_exact(self.channels);
        for (score, wave) in self.scores.iter_mut().zip(waves) {
            let mut sums = [f32x16::splat(simd, 0.0); 4];
            for ([re, im], value) in wave.iter().zip(heard) {
                let (re, im) = (re.load(simd), im.load(simd));
                sums = [
                    re.mul_add(value.re, sums[0]),
                    im.mul_add(value.im, sums[1]),
                    re.mul_add(value.im, sums[2]),
                    im.mul_add(value.re, sums[3]),
                ];
            }
            let (re, im) = (sums[0] + sums[1], sums[2] - sums[3]);
            score.store(re.mul_add(re, im * im));
        }
    }

    /// Adds the log-likelihood ratio of "this bin may be a plane wave over the diffuse field" to
    /// "it is the likeliest background", under a complex angular Gaussian model.
    #[inline(always)]
    fn add_likelihood<S: Simd>(
        &mut self,
        simd: S,
        bin: usize,
        heard: &[Complex32],
        [rise, background]: [f32; 2],
        sources: &[usize],
        evidence: &mut Evidence,
    ) {
        self.match_all(simd, bin, heard);
        // The wave is taken to be as strong as the diffuse field in all channels together.
        let (ratio, prior) = (self.channels as f32, STEADY_PRIOR * rise * rise);
        let (odds, smallest) =
            (prior / (1.0 - prior) / (1.0 + ratio) / background, 1e-30f32.powf(1.0 / self.channels as f32));
        for score in &mut self.scores {
            let rest = score.load(simd).mul_add(-ratio / (1.0 + ratio), 1.0).max(smallest);
            score.store(f32x16::splat(simd, odds) / powi(rest, self.channels));
        }
        let mut shares = [0.0; MAX_SOURCES];
        shares.iter_mut().zip(sources).for_each(|(share, &point)| *share = flat(&self.scores)[point]);
        let total = 1.0 + shares.iter().sum::<f32>();
        for score in &mut self.scores {
            score.store(ln((score.load(simd) + 1.0) * (1.0 - prior)));
        }
        let own = evidence.own.iter_mut().zip(shares).take(sources.len());
        for (map, share) in own.chain([(&mut evidence.unexplained, 0.0)]) {
            for (sum, score) in map.iter_mut().zip(&self.scores) {
                sum.store(score.load(simd).mul_add((1.0 + share) / total, sum.load(simd)));
            }
        }
    }
}

/// A number, or one for each of sixteen directions.
trait Real:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Mul<f32, Output = Self>
    + Div<Output = Self>
{
    /// The square root, but never zero.
    fn length(self) -> Self;
}

impl Real for f32 {
    #[inline(always)]
    fn length(self) -> Self {
        self.sqrt().max(1e-18)
    }
}

impl<S: Simd> Real for f32x16<S> {
    #[inline(always)]
    fn length(self) -> Self {
        self.sqrt().max(1e-18)
    }
}

/// Whitens a bin's channels, or with no whiteners keeps only their phases. Returns their power.
#[inline(always)]
fn whiten<T: Real>(values: &mut [Complex<T>], whiteners: &[Complex32], bin: usize) -> T {
    let (channels, mut power) = (values.len(), values[0].re * 0.0);
    for channel in 0..channels {
        let Complex { mut re, mut im } = values[channel];
        if whiteners.is_empty() {
            let length = (re * re + im * im).length();
            (re, im) = (re / length, im / length);
        } else {
            let row = &whiteners[(bin * channels + channel) * channels..][..=channel];
            for (entry, known) in row.iter().zip(&values[..channel]) {
                (re, im) = (
                    re - (known.re * entry.re - known.im * entry.im),
                    im - (known.re * entry.im + known.im * entry.re),
                );
            }
            (re, im) = (re * row[channel].re.recip(), im * row[channel].re.recip());
        }
        (values[channel], power) = (Complex::new(re, im), power + re * re + im * im);
    }
    power
}

/// The same, and then gives them a length of 1.
#[inline(always)]
fn prepare<T: Real>(values: &mut [Complex<T>], whiteners: &[Complex32], bin: usize) -> T {
    let power = whiten(values, whiteners, bin);
    let length = power.length();
    values.iter_mut().for_each(|value| *value = Complex::new(value.re / length, value.im / length));
    power
}

#[inline(always)]
fn powi<S: Simd>(base: f32x16<S>, exponent: usize) -> f32x16<S> {
    let mut power = base;
    for bit in (0..exponent.ilog2()).rev() {
        power *= if exponent >> bit & 1 == 1 { power * base } else { power };
    }
    power
}
