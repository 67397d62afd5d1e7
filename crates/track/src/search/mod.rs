//! Evidence for each direction, from the frames of a stream.

mod channels;
mod correlation;
mod grid;
mod likelihood;
mod onsets;
mod power;
#[cfg(test)]
mod twins;
mod waves;

use channels::StoredPair;
use correlation::Correlation;
use fearless_simd::{Level, dispatch};
pub(crate) use grid::Grid;
use likelihood::Likelihood;
use power::Power;
use soundward_dsp::{
    Frame, PlaneWaves, Spectrum,
    vector::{LANES, Lanes},
    window,
};

use crate::{Method, TrackerConfig, sources::MAX_SOURCES};

/// What the last time step gave for each direction of the grid.
#[derive(Clone)]
pub(crate) struct Evidence {
    /// From the sound that no known source explains.
    pub unexplained: Vec<Lanes>,
    /// For each known source, from the sound that no other explains.
    pub own: [Vec<Lanes>; MAX_SOURCES],
}

impl Evidence {
    pub fn clear(&mut self) {
        self.own.iter_mut().chain([&mut self.unexplained]).for_each(|map| map.fill(Lanes::default()));
    }
}

#[derive(Clone)]
enum Engine {
    Likelihood(Likelihood),
    Power(Power),
    Correlation(Correlation),
}

#[derive(Clone)]
pub(crate) struct Search {
    spectrum: Spectrum,
    /// A frame: vectors of bins × channels.
    heard: Vec<StoredPair>,
    channels: usize,
    engine: Engine,
    pub evidence: Evidence,
}

impl Search {
    pub fn new(config: &TrackerConfig, waves: &PlaneWaves, grid: &Grid) -> Self {
        let (size, channels) = (config.window(), waves.channels());
        let spectrum = Spectrum::new(&window::hann(size), size, config.bins(), channels);
        let map = Lanes::zeros(grid.tiles() * waves::TILE_DIRECTIONS);
        Self {
            heard: vec![StoredPair::default(); spectrum.vectors() * channels],
            spectrum,
            channels,
            engine: match config.method {
                Method::Likelihood => Engine::Likelihood(Likelihood::new(config, waves, grid)),
                Method::SrpPhat => Engine::Power(Power::new(config, waves, grid)),
                Method::GccPhat => Engine::Correlation(Correlation::new(config, waves, grid)),
            },
            evidence: Evidence { own: std::array::from_fn(|_| map.clone()), unexplained: map },
        }
    }

    pub fn add(&mut self, frame: Frame) {
        dispatch!(Level::new(), simd => {
            self.spectrum.transform(frame);
            for (vector, heard) in self.heard.chunks_exact_mut(self.channels).enumerate() {
                for (channel, heard) in heard.iter_mut().enumerate() {
                    *heard = self.spectrum.stored_bins(simd, channel, vector);
                }
            }
            match &mut self.engine {
                Engine::Likelihood(engine) => engine.add(simd, &self.heard),
                Engine::Power(engine) => engine.add(simd, &mut self.heard),
                Engine::Correlation(engine) => engine.add(simd, &mut self.heard),
            }
        });
    }

    /// Weighs the frames of a time step. `sources` has the grid point of each known source.
    pub fn close_step(&mut self, sources: &[usize]) {
        let Evidence { unexplained, own } = &mut self.evidence;
        match &mut self.engine {
            Engine::Likelihood(engine) => return engine.close_step(sources, &mut self.evidence),
            Engine::Power(engine) => engine.close_step(unexplained),
            Engine::Correlation(engine) => engine.close_step(unexplained),
        }
        // With these methods, no source claims its share.
        own.iter_mut().take(sources.len()).for_each(|own| own.copy_from_slice(unexplained));
    }

    pub fn reset(&mut self) {
        match &mut self.engine {
            Engine::Likelihood(engine) => engine.reset(),
            Engine::Power(engine) => engine.reset(),
            Engine::Correlation(engine) => engine.reset(),
        }
    }
}

/// The lanes that a mask's bits name.
#[inline(always)]
fn lanes_of(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize % LANES);
        bits &= bits.wrapping_sub(1);
        lane
    })
}
