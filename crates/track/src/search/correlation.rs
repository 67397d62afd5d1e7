//! GCC-PHAT: the delay of each channel against the first, and the direction that fits them best.

use std::{f32::consts::TAU, sync::Arc};

use num_complex::Complex32;
use soundward_core::{Receiver, SPEED_OF_SOUND_M_PER_S};
use soundward_dsp::{
    PlaneWaves,
    vector::{Lanes, flat_mut},
};

use super::{Grid, unit};
use crate::{Error, TrackerConfig};

/// Delays are tried this far apart, and refined with a parabola.
const STEP_S: f32 = 20e-6;
/// No head delays one ear by more.
const HEAD_REACH_S: f32 = 1e-3;
/// A direction whose delays miss by this share of the largest delay gets no evidence.
const TOLERANCE: f32 = 0.3;
/// Peaks of independent noise stay under this many times the root of the bins summed.
const NOISE_PEAK: f32 = 3.0;

#[derive(Clone)]
pub(super) struct Correlation {
    /// Delays × bins.
    turns: Arc<[Complex32]>,
    /// Directions × the channels after the first, in steps.
    delays: Arc<[f32]>,
    /// The channels after the first × bins.
    sums: Vec<Complex32>,
    found: Vec<f32>,
    frames: usize,
}

impl Correlation {
    pub fn new(config: &TrackerConfig, waves: &PlaneWaves, grid: &Grid) -> Result<Self, Error> {
        let reach_s = match &config.receiver {
            Receiver::Array(array) => {
                array.aperture_m() / SPEED_OF_SOUND_M_PER_S
                    * if array.sphere_radius_m().is_some() { 1.6 } else { 1.0 }
            }
            Receiver::Head(_) => HEAD_REACH_S,
            Receiver::Ambisonic => return Err(Error::NoDelays),
        };
        let (reach, bins, bin_hz) = (
            (reach_s / STEP_S) as i32 + 2,
            config.bins(),
            config.sample_rate_hz as f32 / config.window() as f32,
        );
        let turns: Arc<[_]> = (-reach..=reach)
            .flat_map(|delay| {
                bins.clone().map(move |bin| Complex32::cis(TAU * bin as f32 * bin_hz * delay as f32 * STEP_S))
            })
            .collect();
        let mut delays = Vec::new();
        for &direction in &grid.directions {
            let spectra = waves.spectra(direction, config.window());
            for spectrum in &spectra[1..] {
                delays.push(
                    peak(
                        &turns,
                        &bins
                            .clone()
                            .map(|bin| unit(spectrum[bin] * spectra[0][bin].conj()))
                            .collect::<Vec<_>>(),
                    )
                    .0,
                );
            }
        }
        let others = waves.channels() - 1;
        Ok(Self {
            turns,
            delays: delays.into(),
            sums: vec![Complex32::ZERO; others * bins.len()],
            found: vec![0.0; others],
            frames: 0,
        })
    }

    /// `heard` is bins × channels.
    pub fn add(&mut self, heard: &[Complex32]) {
        let (channels, bins) = (self.found.len() + 1, self.sums.len() / self.found.len());
        for (channel, sums) in (1..).zip(self.sums.chunks_exact_mut(bins)) {
            sums.iter_mut()
                .zip(heard.chunks_exact(channels))
                .for_each(|(sum, bin)| *sum += unit(bin[channel]) * unit(bin[0]).conj());
        }
        self.frames += 1;
    }

    pub fn close_step(&mut self, map: &mut [Lanes]) {
        let (others, bins) = (self.found.len(), self.sums.len() / self.found.len());
        let mut strength = -NOISE_PEAK * ((self.frames * bins) as f32).sqrt();
        for (found, sums) in self.found.iter_mut().zip(self.sums.chunks_exact(bins)) {
            let height;
            (*found, height) = peak(&self.turns, sums);
            strength += height / others as f32;
        }
        let allowed = others as f32 * (TOLERANCE * (self.turns.len() / bins / 2) as f32).powi(2);
        for (evidence, delays) in flat_mut(map).iter_mut().zip(self.delays.chunks_exact(others)) {
            let miss: f32 =
                delays.iter().zip(&self.found).map(|(delay, found)| (delay - found).powi(2)).sum();
            *evidence = strength.max(0.0) * (1.0 - miss / allowed).max(0.0);
        }
        self.sums.fill(Complex32::ZERO);
        self.frames = 0;
    }
}

/// The place, in steps, and the height of a cross-spectrum's highest correlation.
fn peak(turns: &[Complex32], spectrum: &[Complex32]) -> (f32, f32) {
    let at = |delay: usize| {
        turns[delay * spectrum.len()..]
            .iter()
            .zip(spectrum)
            .map(|(turn, value)| turn.re * value.re - turn.im * value.im)
            .sum::<f32>()
    };
    let heights = (1..turns.len() / spectrum.len() - 1).map(|delay| (delay, at(delay)));
    let (delay, height) = heights.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((1, 0.0));
    (delay as f32 + soundward_dsp::peak_offset([at(delay - 1), height, at(delay + 1)]), height)
}
