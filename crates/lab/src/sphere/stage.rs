//! A sound and its reverberation as spectra, which many heads then hear at little cost.

use std::f32::consts::TAU;

use fearless_simd::{Level, dispatch, prelude::*};
use num_complex::Complex32;
use rand::Rng;
use soundward_binaural::interaural::{Config, EarBins, Pool};
use soundward_core::{Direction, Random, seeded};
use soundward_dsp::{
    Convolver, Framer, Spectrum, played_at,
    vector::{LANES, Lanes},
    window,
};
use soundward_sim::{Sounds, Span};

use super::{
    listener::{Listener, read, wander},
    measured::POINT_HZ,
};
use crate::{
    Error,
    signals::{decaying_noise, excerpt, with_energy},
};

/// The signals of a stage. `SLOPE` is the dry sound under the window's derivative: with it, a product
/// of spectra follows a convolution to first order in the response's length. `TAILS` is two.
const DRY: usize = 0;
const SLOPE: usize = 1;
const TAILS: usize = 2;
/// An early reflection, or another sound.
const STRAY: usize = 4;
const SIGNALS: usize = 5;
/// A stage lasts this many of the model's memories.
const LENGTH: f32 = 1.6;
const MAX_TAIL_S: f32 = 0.6;

/// Frames × vectors of bins × real and imaginary parts.
type Spectra = Vec<[Lanes; 2]>;

fn transform(signal: &[f32], window: &[f32], config: &Config) -> Result<Spectra, Error> {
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

/// The spectra of white noise with a power of 1, to take excerpts from.
pub(super) fn noise(config: &Config) -> Result<Spectra, Error> {
    let length = 8 * config.memory_steps * config.step_frames * config.window / 2 + config.window;
    transform(&white(length, &mut seeded(0, "stage noise", 0)), &window::hann(config.window), config)
}

/// An audible excerpt with a power of 1, played a little faster or slower.
fn source(sounds: &dyn Sounds, length: usize, random: &mut Random) -> Result<Vec<f32>, Error> {
    if random.random_bool(0.06) {
        return Ok(white(length, random));
    }
    let speed = if random.random_bool(0.3) { 1.0 } else { Span(0.88, 1.14).draw(random) };
    let sound = excerpt(sounds, (length as f32 * speed) as usize + 4, true, random)?;
    Ok(with_energy(played_at(&sound, speed, length), length as f32))
}

pub(super) struct Stage<'a> {
    config: &'a Config,
    noise: &'a Spectra,
    signals: [Spectra; SIGNALS],
    has_reflection: bool,
    /// The dry sound's power in each frame, and its mean in each bin.
    frame_powers: Vec<f32>,
    bin_powers: Vec<f32>,
}

/// How each ear takes one vector of bins from the signals, and from two noises.
#[derive(Clone, Copy, Default)]
struct Mixer {
    signals: [[[Lanes; 2]; SIGNALS]; 2],
    noises: [[Lanes; 2]; 2],
}

impl<'a> Stage<'a> {
    pub fn new(
        config: &'a Config,
        noise: &'a Spectra,
        sounds: &dyn Sounds,
        random: &mut Random,
    ) -> Result<Self, Error> {
        let rate_hz = config.sample_rate_hz as f32;
        let length = (LENGTH * (config.memory_steps * config.step_frames * config.window / 2) as f32)
            as usize
            + config.window;
        let t60_s = 0.15 * 8f32.powf(random.random());
        let taps = (rate_hz * (0.6 * t60_s).min(MAX_TAIL_S)) as usize;
        let dry = source(sounds, taps + length, random)?;
        let (convolver, gap) =
            (Convolver::new(&dry, taps), (rate_hz * Span(0.002, 0.02).draw(random)) as usize);
        let responses = [(); 2].map(|()| decaying_noise(taps - gap, t60_s * rate_hz, random));
        let mut tails = [(); 2].map(|()| vec![0.0; dry.len()]);
        convolver.add_each_to(&responses, &mut tails, gap);
        let has_reflection = random.random_bool(0.7);
        let delay = (rate_hz * Span(0.0015, 0.012).draw(random)) as usize;
        let stray = if has_reflection {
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
            transform(&stray, &hann, config)?,
        ];
        let frames = signals[DRY].chunks_exact(config.bins() / LANES);
        let (mut frame_powers, mut bin_powers) = (vec![0.0; frames.len()], vec![0.0; config.bins()]);
        // White noise with a power of 1 then has a power of 1 in each bin.
        let unit = 1.0 / (0.375 * config.window as f32 * frames.len() as f32);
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
    pub fn perform(
        &self,
        listener: &Listener,
        pool: &mut Pool,
        summary: &mut [f32],
        random: &mut Random,
    ) -> Option<Direction> {
        let Config { step_frames, memory_steps, .. } = *self.config;
        let steps = if random.random_bool(0.8) {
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
        let first = starts.into_iter().find(|first| power(first) > 0.1 * typical);
        let has_source = first.is_some() && random.random_bool(0.97);
        dispatch!(Level::new(), simd => {
            let (mixers, direction) = self.mixers(listener, has_source, random);
            pool.reset();
            self.play(simd, &mixers, first.unwrap_or(0), count, pool, random);
            pool.summarise(steps, summary);
            has_source.then_some(direction)
        })
    }

    #[inline(always)]
    fn mixers(&self, listener: &Listener, has_source: bool, random: &mut Random) -> (Vec<Mixer>, Direction) {
        let (config, sharp) = (self.config, random.random_bool(0.5));
        let (direct, direction) = listener.hear(listener.draw_place(random), sharp, config);
        let mut level = |share: f32, low_db: f32, high_db: f32| {
            if random.random_bool(share.into()) {
                10f32.powf(Span(low_db, high_db).draw(random) / 20.0)
            } else {
                0.0
            }
        };
        let (tail, floor) = (level(0.5, -12.0, 6.0), level(1.0, -90.0, -50.0));
        let (hiss, ambience) = (level(0.5, -36.0, -10.0).max(floor), level(0.2, -35.0, -5.0));
        let stray = if self.has_reflection { level(0.2, -16.0, -3.0) } else { level(0.2, -25.0, -8.0) };
        let stray_response =
            (stray > 0.0).then(|| listener.hear(listener.draw_place(random), true, config).0);
        let (colour, top_hz) =
            (wander(0.8 * random.random::<f32>(), 10, random), Span(3000.0, 8000.0).draw(random));
        let (is_cut, tilt) = (random.random_bool(0.08), Span(-0.6, 0.6).draw(random));
        let (tail_colour, tail_tilt) = (wander(0.3, 14, random), Span(-0.9, 0.2).draw(random));
        let (ambience_colour, ambience_slope) = (wander(0.8, 10, random), Span(0.0, 1.2).draw(random));
        let (mut mixers, mut power, mut ambience_power) =
            (vec![Mixer::default(); config.bins() / LANES], 0.0, 0.0);
        // What is smooth is worked out once for a band.
        for first in (0..config.bins()).step_by(config.band_bins) {
            let hz = (first as f32 + (config.band_bins + 1) as f32 / 2.0) * config.bin_hz();
            let (point, height, (field, coherence)) = (hz / POINT_HZ, hz / 8000.0, listener.field(hz));
            let cut = if is_cut { ((hz - top_hz) / 60.0).clamp(0.0, 8.0) } else { 0.0 };
            let gain = f32::from(has_source) * (read(&colour, point) + tilt * height - cut).exp();
            let tail = gain * tail * (read(&tail_colour, point) + tail_tilt * height).exp();
            let shape = (read(&ambience_colour, point) - ambience_slope * (0.2 + hz / 500.0).ln()).exp();
            // Two independent signals, as their sum and difference, get the field's coherence.
            let (alike, unlike) = ((0.5 + 0.5 * coherence).sqrt(), (0.5 - 0.5 * coherence).sqrt());
            for (bin, ear) in (first..first + config.band_bins).flat_map(|bin| [(bin, 0), (bin, 1)]) {
                let (mixer, lane, side) = (&mut mixers[bin / LANES], bin % LANES, 1.0 - 2.0 * ear as f32);
                let mut weights = [Complex32::ZERO; SIGNALS];
                weights[DRY] = direct[bin + 1][ear] * gain;
                weights[SLOPE] = (direct[bin + 2][ear] - direct[bin][ear]) * Complex32::new(0.0, 0.5 * gain);
                weights[TAILS].re = tail * field[ear] * alike;
                weights[TAILS + 1].re = tail * field[ear] * unlike * side;
                weights[STRAY] = stray_response
                    .as_ref()
                    .map_or(Complex32::ZERO, |response| response[bin + 1][ear] * gain * stray);
                for ([re, im], weight) in mixer.signals[ear].iter_mut().zip(weights) {
                    (re.0[lane], im.0[lane]) = (weight.re, weight.im);
                }
                power += self.bin_powers[bin] * (weights[DRY].norm_sqr() + (tail * field[ear]).powi(2));
                ambience_power += (shape * field[ear]).powi(2);
                mixer.noises[ear][0].0[lane] = shape * field[ear] * alike;
                mixer.noises[ear][1].0[lane] = shape * field[ear] * unlike * side;
            }
        }
        let power = if has_source { power } else { 1.0 };
        let (hiss_power, ambience_scale) =
            (hiss * hiss * power / (4 * config.bins()) as f32, ambience * ambience * power / ambience_power);
        for weight in
            mixers.iter_mut().flat_map(|mixer| mixer.noises.as_flattened_mut()).flat_map(|lanes| &mut lanes.0)
        {
            *weight = (*weight * *weight * ambience_scale + hiss_power).sqrt().copysign(*weight);
        }
        (mixers, direction)
    }

    #[inline(always)]
    fn play<S: Simd>(
        &self,
        simd: S,
        mixers: &[Mixer],
        first: usize,
        count: usize,
        pool: &mut Pool,
        random: &mut Random,
    ) {
        let (vectors, half) = (mixers.len(), self.noise.len() / mixers.len() / 2);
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
