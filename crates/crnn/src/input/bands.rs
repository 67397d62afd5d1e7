use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use soundward_core::{MicArray, check_format};
use soundward_dsp::{
    Frame, Framer, Framing, Padding, Spectrum,
    vector::{LANES, Lanes, flat, ln},
    window,
};

use super::HARMONICS;
use crate::Error;

/// The covariance has the square of this many terms.
const MAX_MICROPHONES: usize = 16;
const FLOOR_POWER: f32 = 1e-12;
/// A band's harmonics are scaled by its power over the mean of about this many transforms. Onsets, which
/// arrive before their echoes, then count most, and decaying reverberation least.
const RECENT_TRANSFORMS: f32 = 5.0;
/// Levels are relative to the mean of about this many, so the recording's gain does not matter.
const LOUDNESS_TRANSFORMS: f32 = 160.0;
/// Nothing further below that mean (50 dB) is told apart.
const LEVEL_RANGE: f32 = 1e-5;

/// The settings of [`Bands`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BandsConfig {
    /// From 2 to 16.
    pub microphones: usize,
    /// The rate that the features are computed at.
    pub sample_rate_hz: u32,
    /// The length of the Hann window and the transform.
    pub fft_size: usize,
    /// Samples from one transform to the next.
    pub hop: usize,
    /// Consecutive transforms that make up one frame. Each has its own channel of levels.
    pub stack: usize,
    /// The first bin of each band, and then the end of the last.
    pub edges: Vec<usize>,
}

impl BandsConfig {
    /// 16 kHz, and 64 bands up to 7.4 kHz that are single bins at first and then widen.
    /// A frame stacks two transforms, and there are 40 frames a second.
    pub fn new(microphones: usize) -> Self {
        let mut edges = vec![1];
        for bands_left in (1..=64).rev() {
            let start = edges[edges.len() - 1];
            let even_ratio = start as f64 * (178.0 / start as f64).powf(1.0 / f64::from(bands_left));
            edges.push((even_ratio.round() as usize).max(start + 1));
        }
        Self { microphones, sample_rate_hz: 16_000, fft_size: 384, hop: 200, stack: 2, edges }
    }

    pub(super) fn frame_shape(&self) -> (usize, usize) {
        (self.stack + HARMONICS, self.edges.len() - 1)
    }

    pub(super) fn bins(&self) -> Range<usize> {
        self.edges[0]..self.edges[self.edges.len() - 1]
    }

    fn validate(&self) -> Result<(), Error> {
        check_format(self.microphones, self.sample_rate_hz)?;
        if !(2..=MAX_MICROPHONES).contains(&self.microphones) {
            return Err(Error::Settings(format!(
                "band features take 2 to {MAX_MICROPHONES} microphones, not {}: choose some with `channels` in the array file",
                self.microphones
            )));
        }
        let framed = self.fft_size.is_multiple_of(2)
            && self.fft_size <= 65_536
            && (1..=self.fft_size).contains(&self.hop)
            && (1..=16).contains(&self.stack);
        if framed
            && self.edges.len() > 1
            && self.edges.is_sorted_by(|a, b| a < b)
            && self.bins().end <= self.fft_size / 2
        {
            return Ok(());
        }
        Err(Error::Settings("band features need an even FFT size, a hop within it, a stack of 1 to 16, and rising edges within half the FFT size".into()))
    }
}

/// Features that do the geometry for the network. Each band has log levels, and then the first- and
/// second-order spherical harmonics of where its sound comes from. The first three of those are a
/// vector that points at the source.
///
/// SALSA leaves a network to learn what phase differences mean. Here a map fitted to the array's
/// own response does that, so a far smaller network trains in minutes.
#[derive(Clone, Debug, PartialEq)]
pub struct Bands {
    config: BandsConfig,
    steering: Array2<f32>,
}

impl Bands {
    /// Fits the features to an array.
    pub fn new(config: BandsConfig, array: &MicArray) -> Result<Self, Error> {
        config.validate()?;
        if array.positions_m().len() != config.microphones {
            return Err(Error::Microphones {
                features: config.microphones,
                array: array.positions_m().len(),
            });
        }
        Ok(Self { steering: super::steering::fit(&config, array)?, config })
    }

    pub(super) fn with_steering(config: BandsConfig, steering: Array2<f32>) -> Result<Self, Error> {
        config.validate()?;
        let expected = vec![HARMONICS * config.microphones.pow(2), config.bins().len()];
        if steering.shape() != expected {
            return Err(soundward_nn::Error::TensorShape {
                name: "input.steering".into(),
                found: steering.shape().into(),
                expected,
            }
            .into());
        }
        Ok(Self { config, steering })
    }

    /// The settings.
    pub fn config(&self) -> &BandsConfig {
        &self.config
    }

    pub(super) fn steering(&self) -> ArrayView2<'_, f32> {
        self.steering.view()
    }
}

#[derive(Clone)]
pub(crate) struct BandsStream {
    framer: Framer,
    analyser: Analyser,
}

#[derive(Clone)]
struct Analyser {
    config: BandsConfig,
    spectrum: Spectrum,
    /// Vectors of bins × terms × harmonics.
    steering: Vec<[Lanes; HARMONICS]>,
    /// Each microphone's real and imaginary parts, for one vector of bins.
    spectra: Vec<[Lanes; 2]>,
    /// The power and then each harmonic, as rows of bins.
    per_bin: Vec<Lanes>,
    /// The frame so far, and the transforms in it.
    frame: Vec<f32>,
    stacked: usize,
    /// The running mean power of each band, and of all.
    recent: Vec<f32>,
    loudness: f32,
    transforms: f32,
}

impl BandsStream {
    pub fn new(Bands { config, steering }: &Bands) -> Self {
        let spectrum =
            Spectrum::new(&window::hann(config.fft_size), config.fft_size, config.bins(), config.microphones);
        let (vectors, terms) = (spectrum.vectors(), config.microphones.pow(2));
        let lanes = |index: usize| {
            std::array::from_fn(|harmonic| {
                Lanes::from_fn(|lane| {
                    *steering
                        .get((index % terms * HARMONICS + harmonic, index / terms * LANES + lane))
                        .unwrap_or(&0.0)
                })
            })
        };
        Self {
            framer: Framer::new(
                Framing { window: config.fft_size, hop: config.hop, padding: Padding::Reflect },
                config.microphones,
            ),
            analyser: Analyser {
                config: config.clone(),
                spectrum,
                steering: (0..vectors * terms).map(lanes).collect(),
                spectra: vec![Default::default(); config.microphones],
                per_bin: vec![Lanes::default(); (1 + HARMONICS) * vectors],
                frame: vec![0.0; config.frame_shape().0 * config.frame_shape().1],
                stacked: 0,
                recent: vec![0.0; config.edges.len() - 1],
                loudness: 0.0,
                transforms: 0.0,
            },
        }
    }

    /// `None` ends the stream.
    pub fn advance(&mut self, block: Option<&[f32]>, values: &mut Vec<f32>) -> Result<(), Error> {
        let analyse = |frame: Frame| {
            dispatch!(Level::new(), simd => {
                self.analyser.steer(simd, frame);
                self.analyser.sum_bands(simd);
            });
            if self.analyser.stacked == self.analyser.config.stack {
                values.extend_from_slice(&self.analyser.frame);
                self.analyser.start_frame();
            }
        };
        let Some(block) = block else {
            self.framer.finish(analyse);
            self.analyser.reset();
            return Ok(());
        };
        Ok(self.framer.push(block, analyse)?)
    }
}

impl Analyser {
    #[inline(always)]
    fn steer<S: Simd>(&mut self, simd: S, frame: Frame) {
        let microphones = self.config.microphones;
        self.spectrum.transform(frame);
        for (vector, steering) in self.steering.chunks_exact(microphones * microphones).enumerate() {
            for (microphone, [stored_re, stored_im]) in self.spectra.iter_mut().enumerate() {
                let (re, im) = self.spectrum.bins(simd, microphone, vector);
                stored_re.store(re);
                stored_im.store(im);
            }
            let mut sums = [f32x16::splat(simd, 0.0); 1 + HARMONICS];
            for (a, ([re_a, im_a], steering)) in
                self.spectra.iter().zip(steering.chunks_exact(microphones)).enumerate()
            {
                let (re_a, im_a) = (re_a.load(simd), im_a.load(simd));
                sums[0] += re_a.mul_add(re_a, im_a * im_a);
                for (b, ([re_b, im_b], weights)) in self.spectra.iter().zip(steering).enumerate() {
                    let (re_b, im_b) = (re_b.load(simd), im_b.load(simd));
                    let term = if a <= b {
                        re_a.mul_add(re_b, im_a * im_b)
                    } else {
                        im_a.mul_sub(re_b, re_a * im_b)
                    };
                    for (sum, weights) in sums[1..].iter_mut().zip(weights) {
                        *sum = term.mul_add(weights.load(simd), *sum);
                    }
                }
            }
            for (row, sum) in sums.into_iter().enumerate() {
                self.per_bin[row * self.spectrum.vectors() + vector].store(sum);
            }
        }
    }

    #[inline(always)]
    fn sum_bands<S: Simd>(&mut self, simd: S) {
        let (edges, stride) = (&self.config.edges, self.spectrum.vectors() * LANES);
        let (bands, per_bin) = (edges.len() - 1, flat(&self.per_bin));
        let (levels, harmonics) = self.frame.split_at_mut(self.config.stack * bands);
        let out = &mut levels[self.stacked * bands..];
        self.stacked += 1;
        self.transforms += 1.0;
        // Until a memory has filled, it is the plain mean.
        let [recent_rate, loudness_rate] =
            [RECENT_TRANSFORMS, LOUDNESS_TRANSFORMS].map(|span| 1.0 / self.transforms.min(span));
        for ((band, edge), recent) in edges.windows(2).enumerate().zip(&mut self.recent) {
            let mut sums = [0.0; 1 + HARMONICS];
            for bin in edge[0] - edges[0]..edge[1] - edges[0] {
                sums.iter_mut().enumerate().for_each(|(row, sum)| *sum += per_bin[row * stride + bin]);
            }
            out[band] = sums[0] + FLOOR_POWER;
            *recent += recent_rate * (out[band] - *recent);
            let scale = 1.0 / (*recent * self.config.stack as f32);
            sums[1..].iter().enumerate().for_each(|(row, sum)| harmonics[row * bands + band] += sum * scale);
        }
        self.loudness += loudness_rate * (out[..bands].iter().sum::<f32>() / bands as f32 - self.loudness);
        for powers in out[..bands].chunks_mut(LANES) {
            let relative = f32x16::from_fn(simd, |lane| *powers.get(lane).unwrap_or(&0.0))
                .mul_add(1.0 / self.loudness, LEVEL_RANGE);
            // Ordinary levels come out between about -1 and 1.
            powers.copy_from_slice(&ln(relative).mul_add(0.2, 0.6).as_slice()[..powers.len()]);
        }
    }

    fn start_frame(&mut self) {
        self.frame.fill(0.0);
        self.stacked = 0;
    }

    fn reset(&mut self) {
        self.start_frame();
        self.recent.fill(0.0);
        (self.loudness, self.transforms) = (0.0, 0.0);
    }
}
