//! Evidence for each direction, from the frames of a stream.

mod correlation;
mod grid;
mod steered;

use correlation::Correlation;
use fearless_simd::{Level, dispatch, prelude::*};
pub(crate) use grid::Grid;
use num_complex::Complex32;
use soundward_core::LABEL_RATE_HZ;
use soundward_dsp::{
    Frame, PlaneWaves, Spectrum,
    vector::{LANES, Lanes},
    window,
};
use steered::Steered;

use crate::{Method, TrackerConfig, sources::MAX_SOURCES};

/// What one time step adds for each direction of the grid.
#[derive(Clone)]
pub(crate) struct Evidence {
    /// From the sound that no known source explains.
    pub unexplained: Vec<Lanes>,
    /// For each known source, from the sound that no other explains.
    pub own: [Vec<Lanes>; MAX_SOURCES],
}

#[derive(Clone)]
enum Engine {
    Steered(Steered),
    Correlation(Correlation),
}

#[derive(Clone)]
pub(crate) struct Search {
    spectrum: Spectrum,
    /// The frames of this time step × bins × channels.
    heard: Vec<Complex32>,
    frames: usize,
    frame_length: usize,
    channels: usize,
    engine: Engine,
    pub evidence: Evidence,
}

impl Search {
    pub fn new(config: &TrackerConfig, waves: &PlaneWaves, grid: &Grid) -> Self {
        let (size, bins, channels) = (config.window(), config.bins(), waves.channels());
        let most_frames = 2 + config.sample_rate_hz as usize / LABEL_RATE_HZ / (size / 2);
        let map = Lanes::zeros(grid.directions.len());
        Self {
            spectrum: Spectrum::new(&window::hann(size), size, bins.clone(), channels),
            heard: vec![Complex32::ZERO; most_frames * bins.len() * channels],
            frames: 0,
            frame_length: bins.len() * channels,
            channels,
            engine: match config.method {
                Method::GccPhat => Engine::Correlation(Correlation::new(config, waves, grid)),
                _ => Engine::Steered(Steered::new(config, waves, grid)),
            },
            evidence: Evidence { own: std::array::from_fn(|_| map.clone()), unexplained: map },
        }
    }

    pub fn add(&mut self, frame: Frame) {
        let heard = &mut self.heard[self.frames * self.frame_length..][..self.frame_length];
        self.frames += 1;
        dispatch!(Level::new(), simd => {
            self.spectrum.transform(frame);
            for (vector, heard) in heard.chunks_mut(LANES * self.channels).enumerate() {
                for channel in 0..self.channels {
                    let (re, im) = self.spectrum.bins(simd, channel, vector);
                    for ((bin, &re), &im) in heard.chunks_exact_mut(self.channels).zip(re.as_slice()).zip(im.as_slice()) {
                        bin[channel] = Complex32::new(re, im);
                    }
                }
            }
        });
    }

    /// Weighs the frames of a time step. `sources` has the grid point of each known source.
    pub fn close_step(&mut self, sources: &[usize]) {
        let heard = &mut self.heard[..std::mem::take(&mut self.frames) * self.frame_length];
        let Evidence { unexplained, own } = &mut self.evidence;
        match &mut self.engine {
            Engine::Steered(engine) if engine.is_likelihood() => {
                return engine.add_likelihoods(heard, sources, &mut self.evidence);
            }
            Engine::Steered(engine) => engine.add_powers(heard, unexplained),
            Engine::Correlation(engine) => {
                heard.chunks_exact(self.frame_length).for_each(|frame| engine.add(frame));
                engine.close_step(unexplained);
            }
        }
        // With these methods, no source claims its share.
        own.iter_mut().take(sources.len()).for_each(|own| own.copy_from_slice(unexplained));
    }

    pub fn open_step(&mut self) {
        self.evidence
            .own
            .iter_mut()
            .chain([&mut self.evidence.unexplained])
            .for_each(|map| map.fill(Lanes::default()));
    }

    pub fn reset(&mut self) {
        self.frames = 0;
        self.open_step();
        if let Engine::Steered(engine) = &mut self.engine {
            engine.reset();
        }
    }
}

/// The phase transform: only the angle is kept.
fn unit(value: Complex32) -> Complex32 {
    value / value.norm_sqr().sqrt().max(1e-18)
}
