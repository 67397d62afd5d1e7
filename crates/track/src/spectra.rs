//! The spectra of one time step's frames.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use soundward_core::{LABEL_RATE_HZ, Receiver};
use soundward_dsp::{Framer, Framing, Padding, Spectrum, vector::LANES, window};

use crate::{
    TrackerConfig,
    complex::{StoredPair, scaled, stored},
    survey::Survey,
};

/// The frames in a step. At a rate that is no multiple of 100 Hz, and at the start, there can be fewer.
pub(crate) const FRAMES: usize = 10;

/// Bins come in bands of sixteen. The last band may end in meaningless, finite values.
#[derive(Clone)]
pub(crate) struct Spectra {
    framer: Framer,
    spectrum: Spectrum,
    /// Bands × frames × channels.
    values: Vec<StoredPair>,
    pub frames: usize,
    pub channels: usize,
    pub bins: usize,
    /// What each channel is multiplied by.
    pub gains: Vec<f32>,
    pub survey: Survey,
}

impl Spectra {
    pub fn new(config: &TrackerConfig) -> Self {
        let size = config.window();
        let channels = Receiver::channels(&config.receiver);
        let hop = (config.sample_rate_hz as usize).div_ceil(FRAMES * LABEL_RATE_HZ);
        let spectrum = Spectrum::new(&window::hann(size), size, config.bins(), channels);
        Self {
            framer: Framer::new(Framing { window: size, hop, padding: Padding::None }, channels),
            values: vec![StoredPair::default(); spectrum.vectors() * FRAMES * channels],
            spectrum,
            frames: 0,
            channels,
            bins: config.bins().len(),
            gains: vec![1.0; channels],
            survey: Survey::new(config),
        }
    }

    /// Takes interleaved samples of the microphones, up to the end of the step.
    pub fn push(&mut self, samples: &[f32]) -> Result<(), soundward_core::Error> {
        self.framer.push(samples, |frame| {
            dispatch!(Level::new(), simd => {
                self.spectrum.transform(frame);
                for (band, frames) in self.values.chunks_exact_mut(FRAMES * self.channels).enumerate() {
                    let values = frames[self.frames * self.channels..].iter_mut();
                    for (channel, (value, &gain)) in values.zip(&self.gains).enumerate() {
                        let (re, im) = self.spectrum.bins(simd, channel, band);
                        *value = stored(scaled([re, im], f32x16::splat(simd, gain)));
                    }
                }
            });
            self.survey.add(frame);
            self.frames += 1;
        })
    }

    /// 1 in the lanes of a band that are bins, and 0 in the rest.
    #[inline(always)]
    pub fn used_lanes<S: Simd>(&self, simd: S, band: usize) -> f32x16<S> {
        f32x16::from_fn(simd, |lane| f32::from(band * LANES + lane < self.bins))
    }

    /// Frames × channels.
    #[inline(always)]
    pub fn band(&self, band: usize) -> &[StoredPair] {
        &self.values[band * FRAMES * self.channels..][..self.frames * self.channels]
    }

    pub fn start_step(&mut self) {
        self.frames = 0;
    }

    pub fn reset(&mut self) {
        self.framer.reset();
        self.gains.fill(1.0);
        self.survey.reset();
        self.start_step();
    }
}
