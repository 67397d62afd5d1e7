//! From the network's outputs to the sources of one step.

use soundward_core::Direction;
use soundward_dsp::vector::Lanes;

use crate::grid::Grid;

/// The most peaks that are looked at in a step.
pub(crate) const MAX_PEAKS: usize = 6;
/// Added to a density's logit, so that an untrained network expects about one source in all.
const DENSITY_OFFSET: f32 = -6.0;
/// A peak needs this expected number of sources.
const LEAST_MASS: f32 = 0.03;
/// A peak's direction is the centroid of the density within this distance, tapered towards the rim.
const CENTROID_RADIUS: f32 = 0.3;
/// It takes the density within this distance away from later peaks.
const CLAIMED_RADIUS: f32 = 0.32;

/// The network answers for two steps at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Moment {
    /// The step before the one that it has just heard. This is what the tracker reports.
    Previous,
    /// The step that it has just heard: for the next step's cues, and for the end of a stream.
    Latest,
}

impl Moment {
    pub fn density_lane(self) -> usize {
        2 * self as usize
    }

    pub fn confidence_lane(self) -> usize {
        self.density_lane() + 1
    }

    /// The expected number of sources at each point.
    pub fn densities(self, outputs: &[[Lanes; 1]], densities: &mut [f32]) {
        for (density, [output]) in densities.iter_mut().zip(outputs) {
            *density = sigmoid(output.0[self.density_lane()] + DENSITY_OFFSET);
        }
    }
}

/// Never quite 0 or 1, so that both have logarithms and make no denormals.
pub(crate) fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit.clamp(-20.0, 15.0)).exp())
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Peak {
    pub point: usize,
    pub direction: Direction,
    pub confidence: f32,
}

#[derive(Debug)]
pub(crate) struct Peaks {
    /// The most confident first.
    pub found: Vec<Peak>,
    densities: Vec<f32>,
}

/// A derived clone would lose the spare room, and allocate on the stream.
impl Clone for Peaks {
    fn clone(&self) -> Self {
        let mut found = Vec::with_capacity(MAX_PEAKS);
        found.extend_from_slice(&self.found);
        Self { found, densities: self.densities.clone() }
    }
}

impl Peaks {
    pub fn new(grid: &Grid) -> Self {
        Self { found: Vec::with_capacity(MAX_PEAKS), densities: vec![0.0; grid.len()] }
    }

    pub fn find(&mut self, grid: &Grid, outputs: &[[Lanes; 1]], moment: Moment) {
        moment.densities(outputs, &mut self.densities);
        self.found.clear();
        while self.found.len() < MAX_PEAKS {
            let point = self.densest(grid);
            let mut direction = grid.directions[point];
            for _ in 0..2 {
                let tapered = |(point, square): (usize, f32)| (point, self.densities[point] * taper(square));
                let weights = grid.around(grid.place(direction), CENTROID_RADIUS).map(tapered);
                direction = grid.centroid(weights).unwrap_or(direction);
            }
            let claimed = grid.around(grid.place(direction), CLAIMED_RADIUS);
            let mass: f32 = claimed.map(|(point, _)| std::mem::take(&mut self.densities[point])).sum();
            if mass < LEAST_MASS {
                break;
            }
            let confidence = sigmoid(outputs[point][0].0[moment.confidence_lane()] + 2.0 * mass.ln());
            self.found.push(Peak { point, direction, confidence });
        }
        self.found.sort_unstable_by(|a, b| b.confidence.total_cmp(&a.confidence));
    }

    /// The point with the most density at and around it.
    fn densest(&self, grid: &Grid) -> usize {
        let mut best = (0, 0.0);
        // A peak of the least mass has some point with this much.
        for point in (0..grid.len()).filter(|&point| self.densities[point] > LEAST_MASS / 20.0) {
            let around =
                grid.near[point].iter().map(|&(other, weight)| weight * self.densities[usize::from(other)]);
            let height = self.densities[point] + 2.0 * around.sum::<f32>();
            if height > best.1 {
                best = (point, height);
            }
        }
        best.0
    }
}

/// The weight in a centroid of a point at a squared distance.
pub(crate) fn taper(squared_distance: f32) -> f32 {
    (1.0 - (squared_distance / CENTROID_RADIUS.powi(2)).powi(3)).max(0.0)
}
