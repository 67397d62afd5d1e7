//! A sound and its reverberation as spectra, which many heads then hear at little cost.

use std::f32::consts::TAU;

use fearless_simd::{Level, dispatch, prelude::*};
use rand::Rng;
use soundward_binaural::interaural::{EarBins, InterauralConfig, PooledStatistics};
use soundward_core::{Direction, Random, seeded};
use soundward_dsp::{
    Convolver, Framer, Spectrum, played_at,
    vector::{LANES, Lanes},
    window,
};

use super::{
    Listener,
    mixing::{Conditions, Mixer},
};
use crate::{
    Error, Sounds, Span,
    signals::{decaying_noise, random_stretch, with_energy},
};

/// The signals of a scene. `SLOPE` is the dry sound under the window's derivative: with it, a product
/// of spectra follows a convolution to first order in the response's length. `TAILS` is two.
pub(super) const DRY: usize = 0;
pub(super) const SLOPE: usize = 1;
pub(super) const TAILS: usize = 2;
/// An early reflection, or another sound.
pub(super) const INTERFERER: usize = 4;
pub(super) const SIGNALS: usize = 5;
/// A scene lasts this many of the model's memories.
const LENGTH: f32 = 1.6;
const MAX_TAIL_S: f32 = 0.6;
/// A tail is kept for this share of its T60, by when it is 36 dB down.
const TAIL_SHARE_OF_T60: f32 = 0.6;
/// The T60 is log-uniform from this to [`T60_RANGE_RATIO`] times it.
const SHORTEST_T60_S: f32 = 0.15;
const T60_RANGE_RATIO: f32 = 8.0;
const TAIL_DELAY_S: Span = Span(0.002, 0.02);
const REFLECTION_DELAY_S: Span = Span(0.0015, 0.012);
const SPEED: Span = Span(0.88, 1.14);
/// The shares of the scenes with white noise for their sound, with its own speed, and with a reflection as interferer.
const WHITE_NOISE_SHARE: f64 = 0.06;
const OWN_SPEED_SHARE: f64 = 0.3;
const REFLECTION_SHARE: f64 = 0.7;
/// The shares of the clips that fill the model's memory, and that have a source if the sound is audible.
const FULL_LENGTH_SHARE: f64 = 0.8;
const SOURCE_SHARE: f64 = 0.97;
/// A clip is audible with this share of the sound's mean power.
const AUDIBLE_POWER_SHARE: f32 = 0.1;
const HANN_MEAN_SQUARE: f32 = 0.375;

/// Frames × vectors of bins × real and imaginary parts.
type Spectra = Vec<[Lanes; 2]>;

fn transform(signal: &[f32], window: &[f32], config: &InterauralConfig) -> Result<Spectra, Error> {
    let mut spectrum = Spectrum::new(window, config.window, 1..config.bins() + 1, 1);
    let mut spectra = Vec::with_capacity(config.framing().frames(signal.len()) * spectrum.vectors());
    Framer::new(config.framing(), 1).push(signal, |frame| {
        dispatch!(Level::new(), simd => {
            spectrum.transform(frame);
            for vector in 0..spectrum.vectors() {
                spectra.push(spectrum.stored_bins(simd, 0, vector));
            }
        })
    })?;
    Ok(spectra)
}

/// With a power of 1.
fn white(length: usize, random: &mut Random) -> Vec<f32> {
    with_energy(decaying_noise(length, f32::INFINITY, random), length as f32)
}

/// The spectra of white noise with a power of 1, which every scene takes its noise from.
#[derive(Debug)]
pub struct SpectralNoise(Spectra);

impl SpectralNoise {
    /// Enough for eight clips.
    pub fn new(config: &InterauralConfig) -> Result<Self, Error> {
        let length = 8 * config.memory_steps * config.step_frames * config.window / 2 + config.window;
        let noise = white(length, &mut seeded(0, "stage noise", 0));
        transform(&noise, &window::hann(config.window), config).map(Self)
    }
}

/// An audible stretch with a power of 1, played a little faster or slower.
fn source(sounds: &dyn Sounds, length: usize, random: &mut Random) -> Result<Vec<f32>, Error> {
    if random.random_bool(WHITE_NOISE_SHARE) {
        return Ok(white(length, random));
    }
    let speed = if random.random_bool(OWN_SPEED_SHARE) { 1.0 } else { SPEED.draw(random) };
    let sound = random_stretch(sounds, (length as f32 * speed) as usize + 4, true, random)?;
    Ok(with_energy(played_at(&sound[1..], speed, length), length as f32))
}

/// A sound, its reverberation and an interferer, ready to be heard by any head.
#[derive(Debug)]
pub struct SpectralScene<'a> {
    config: &'a InterauralConfig,
    noise: &'a Spectra,
    signals: [Spectra; SIGNALS],
    has_reflection: bool,
    /// The dry sound's power in each frame, and its mean in each bin.
    frame_powers: Vec<f32>,
    bin_powers: Vec<f32>,
}

impl<'a> SpectralScene<'a> {
    /// Draws a sound and a room.
    pub fn new(
        config: &'a InterauralConfig,
        SpectralNoise(noise): &'a SpectralNoise,
        sounds: &dyn Sounds,
        random: &mut Random,
    ) -> Result<Self, Error> {
        let rate_hz = config.sample_rate_hz as f32;
        let length = (LENGTH * (config.memory_steps * config.step_frames * config.window / 2) as f32)
            as usize
            + config.window;
        let t60_s = SHORTEST_T60_S * T60_RANGE_RATIO.powf(random.random());
        let taps = (rate_hz * (TAIL_SHARE_OF_T60 * t60_s).min(MAX_TAIL_S)) as usize;
        let dry = source(sounds, taps + length, random)?;
        let convolver = Convolver::new(&dry, taps);
        let gap = (rate_hz * TAIL_DELAY_S.draw(random)) as usize;
        let responses = [(); 2].map(|()| decaying_noise(taps - gap, t60_s * rate_hz, random));
        let mut tails = [(); 2].map(|()| vec![0.0; dry.len()]);
        convolver.add_each_to(&responses, &mut tails, gap);
        let has_reflection = random.random_bool(REFLECTION_SHARE);
        let delay = (rate_hz * REFLECTION_DELAY_S.draw(random)) as usize;
        let interferer = if has_reflection {
            dry[taps - delay..][..length].to_vec()
        } else {
            source(sounds, length, random)?
        };
        let hann = window::hann(config.window);
        let slope: Vec<_> =
            (0..config.window).map(|n| 0.5 * (TAU * n as f32 / config.window as f32).sin()).collect();
        let signals = [
            transform(&dry[taps..], &hann, config)?,
            transform(&dry[taps..], &slope, config)?,
            transform(&tails[0][taps..], &hann, config)?,
            transform(&tails[1][taps..], &hann, config)?,
            transform(&interferer, &hann, config)?,
        ];
        let frames = signals[DRY].chunks_exact(config.bins() / LANES);
        let mut frame_powers = vec![0.0; frames.len()];
        let mut bin_powers = vec![0.0; config.bins()];
        // White noise with a power of 1 then has a power of 1 in each bin.
        let unit = 1.0 / (HANN_MEAN_SQUARE * config.window as f32 * frames.len() as f32);
        for (frame, total) in frames.zip(&mut frame_powers) {
            for ([re, im], sums) in frame.iter().zip(bin_powers.chunks_exact_mut(LANES)) {
                let powers = Lanes::from_fn(|lane| unit * (re.0[lane].powi(2) + im.0[lane].powi(2))).0;
                sums.iter_mut().zip(powers).for_each(|(sum, power)| *sum += power);
                *total += powers.iter().sum::<f32>();
            }
        }
        Ok(Self { config, noise, signals, has_reflection, frame_powers, bin_powers })
    }

    /// Summarises some of the sound from a random direction, in random reverberation and noise.
    /// Returns that direction, or `None` for a clip of noise alone.
    pub fn summarise_clip(
        &self,
        listener: &Listener,
        pool: &mut PooledStatistics,
        summary: &mut [f32],
        random: &mut Random,
    ) -> Option<Direction> {
        let InterauralConfig { step_frames, memory_steps, .. } = *self.config;
        let steps = if random.random_bool(FULL_LENGTH_SHARE) {
            memory_steps
        } else {
            random.random_range(1..=memory_steps as u32) as usize
        };
        // Half of the clips start in the middle of a stream, where the pool knows what came before.
        let run_up = if random.random() { step_frames } else { 0 };
        let count = run_up + steps * step_frames;
        let power = |&first: &usize| self.frame_powers[first + run_up..first + count].iter().sum::<f32>();
        let typical =
            self.frame_powers.iter().sum::<f32>() * (count - run_up) as f32 / self.frame_powers.len() as f32;
        let starts = [(); 8]
            .map(|()| random.random_range(0..=self.frame_powers.len().saturating_sub(count) as u32) as usize);
        let first = starts.into_iter().find(|first| power(first) > AUDIBLE_POWER_SHARE * typical);
        let has_source = first.is_some() && random.random_bool(SOURCE_SHARE);
        dispatch!(Level::new(), simd => {
            let conditions = Conditions::draw(listener, self.config, self.has_reflection, random);
            let mixers = conditions.mixers(has_source, &self.bin_powers);
            pool.reset();
            self.mix_frames(simd, &mixers, first.unwrap_or(0), count, pool, random);
            pool.summarise(steps, summary);
            has_source.then_some(conditions.direction)
        })
    }

    #[inline(always)]
    fn mix_frames<S: Simd>(
        &self,
        simd: S,
        mixers: &[Mixer],
        first: usize,
        count: usize,
        pool: &mut PooledStatistics,
        random: &mut Random,
    ) {
        let vectors = mixers.len();
        let half = self.noise.len() / mixers.len() / 2;
        let noise_starts =
            [0, half].map(|start| start + random.random_range(0..(half - count) as u32) as usize);
        let mut bins = vec![EarBins::default(); vectors];
        for frame in 0..count.min(self.frame_powers.len()) {
            for (vector, (mixer, ears)) in mixers.iter().zip(&mut bins).enumerate() {
                let mut sums = [[Lanes::default().load(simd); 2]; 2];
                for (noise, start) in noise_starts.iter().enumerate() {
                    let [a, b] = &self.noise[(start + frame) * vectors + vector];
                    for ([re, im], weights) in sums.iter_mut().zip(&mixer.noises) {
                        *re = a.load(simd).mul_add(weights[noise].load(simd), *re);
                        *im = b.load(simd).mul_add(weights[noise].load(simd), *im);
                    }
                }
                for (signal, spectra) in self.signals.iter().enumerate() {
                    let [a, b] = &spectra[(first + frame) * vectors + vector];
                    let (a, b) = (a.load(simd), b.load(simd));
                    for ([re, im], weights) in sums.iter_mut().zip(&mixer.signals) {
                        let (cos, sin) = (weights[signal][0].load(simd), weights[signal][1].load(simd));
                        *re = a.mul_add(cos, (-b).mul_add(sin, *re));
                        *im = a.mul_add(sin, b.mul_add(cos, *im));
                    }
                }
                ears.as_flattened_mut()
                    .iter_mut()
                    .zip(sums.as_flattened())
                    .for_each(|(out, &sum)| out.store(sum));
            }
            pool.add(simd, &bins);
        }
    }
}
