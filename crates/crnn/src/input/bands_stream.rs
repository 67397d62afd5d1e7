use super::{Bands, BandsConfig, HARMONICS};
use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use soundward_core::Error;
use soundward_dsp::{
    Frame, Framer, Framing, Padding, Spectrum,
    vector::{LANES, Lanes, flat, ln},
    window,
};

const FLOOR_POWER: f32 = 1e-12;
/// A band's harmonics are scaled by its power over the mean of about this many transforms. Onsets, which
/// arrive before their echoes, then count most, and decaying reverberation least.
const RECENT_TRANSFORMS: f32 = 5.0;
/// Levels are relative to the mean of about this many, so the recording's gain does not matter.
const LOUDNESS_TRANSFORMS: f32 = 160.0;
/// Nothing further below that mean (50 dB) is told apart.
const LEVEL_RANGE: f32 = 1e-5;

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
    pub fn new(bands: &Bands) -> Self {
        let (config, steering) = (bands.config(), bands.steering());
        let spectrum =
            Spectrum::new(&window::hann(config.fft_size), config.fft_size, config.bins(), config.microphones);
        let vectors = spectrum.vectors();
        let terms = config.microphones.pow(2);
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
        self.framer.push(block, analyse)
    }
}

impl Analyser {
    #[inline(always)]
    fn steer<S: Simd>(&mut self, simd: S, frame: Frame) {
        let microphones = self.config.microphones;
        self.spectrum.transform(frame);
        for (vector, steering) in self.steering.chunks_exact(microphones * microphones).enumerate() {
            for (microphone, stored) in self.spectra.iter_mut().enumerate() {
                *stored = self.spectrum.stored_bins(simd, microphone, vector);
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
        let edges = &self.config.edges;
        let stride = self.spectrum.vectors() * LANES;
        let bands = edges.len() - 1;
        let per_bin = flat(&self.per_bin);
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
        self.loudness = 0.0;
        self.transforms = 0.0;
    }
}
