//! The two classical methods, to compare with.

mod correlation;
mod power;

use correlation::Correlation;
use power::Power;
use soundward_dsp::{
    PlaneWaves,
    vector::{Lanes, flat},
};

use crate::{
    Algorithm, TrackerConfig,
    grid::Grid,
    peaks::{MAX_PEAKS, Peak},
    spectra::Spectra,
};

/// The share of the smoothed map that outlives a step.
const KEPT: f32 = 0.6;
/// The height of a peak whose confidence is a half.
const EVEN_HEIGHT: f32 = 10.0;
/// A peak needs this share of the highest, since echoes and side lobes have less.
const LEAST_SHARE: f32 = 0.5;
/// A peak's direction is the centroid of what stands above the rim of a cap with this radius.
const CAP_RADIUS: f32 = 0.3;

#[derive(Clone, Debug)]
enum Engine {
    Power(Power),
    Correlation(Correlation),
}

#[derive(Clone, Debug)]
pub(crate) struct Baseline {
    engine: Engine,
    map: Vec<Lanes>,
    smoothed: Vec<f32>,
}

impl Baseline {
    pub fn new(config: &TrackerConfig, waves: &PlaneWaves, grid: &Grid) -> Self {
        let engine = if config.method == Algorithm::GccPhat {
            Engine::Correlation(Correlation::new(config, waves, grid))
        } else {
            Engine::Power(Power::new(config, waves, grid))
        };
        Self { engine, map: Lanes::zeros(grid.len()), smoothed: vec![0.0; grid.len()] }
    }

    pub fn reset(&mut self) {
        self.smoothed.fill(0.0);
    }

    /// Takes a step's spectra, and leaves its peaks with the highest first.
    pub fn advance(&mut self, grid: &Grid, spectra: &Spectra, peaks: &mut Vec<Peak>) {
        let most_peaks = match &mut self.engine {
            Engine::Power(engine) => {
                engine.weigh(spectra, &mut self.map);
                MAX_PEAKS
            }
            Engine::Correlation(engine) => {
                engine.weigh(spectra, &mut self.map);
                1
            }
        };
        for (smoothed, fresh) in self.smoothed.iter_mut().zip(flat(&self.map)) {
            // The offset keeps silence from decaying into slow denormals.
            *smoothed = KEPT * *smoothed + (1.0 - KEPT) * fresh + 1e-20;
        }
        let heights = &self.smoothed;
        let is_summit = |point: &usize| {
            grid.wide[*point].iter().all(|&(other, _)| heights[usize::from(other)] < heights[*point])
        };
        let mut least = 0.0;
        let mut below = f32::INFINITY;
        peaks.clear();
        while peaks.len() < most_peaks {
            let summits = (0..grid.len()).filter(|&point| least < heights[point] && heights[point] < below);
            let Some(point) = summits.filter(is_summit).max_by(|&a, &b| heights[a].total_cmp(&heights[b]))
            else {
                return;
            };
            below = heights[point];
            least = least.max(LEAST_SHARE * below);
            peaks.push(Peak {
                point,
                direction: self.refine(grid, point),
                confidence: below / (below + EVEN_HEIGHT),
            });
        }
    }

    fn refine(&self, grid: &Grid, point: usize) -> soundward_core::Direction {
        let mut direction = grid.directions[point];
        for _ in 0..3 {
            let cap = || grid.around(grid.place(direction), CAP_RADIUS);
            let rim = cap().map(|(point, _)| self.smoothed[point]).fold(f32::MAX, f32::min);
            // The taper keeps it from mattering which points happen to fall inside.
            let weight = |(point, square): (usize, f32)| {
                (point, (self.smoothed[point] - rim).powi(2) * (CAP_RADIUS.powi(2) - square))
            };
            direction = grid.centroid(cap().map(weight)).unwrap_or(direction);
        }
        direction
    }
}
