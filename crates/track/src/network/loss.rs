//! What the network's outputs should have been, and how far they are from it.

use soundward_core::{Direction, Truth};
use soundward_dsp::vector::Lanes;

use super::Tally;
use crate::{
    grid::{Grid, Place},
    peaks::{Moment, Peaks, taper},
};

/// A peak within this distance of a source is right: 20°.
const HIT_DISTANCE: f32 = 0.347;
/// The density within this distance of a source that need not be reported is not judged.
const IGNORED_DISTANCE: f32 = 0.4;
/// The standard deviation of a source's bump, in steps of the grid and at least.
const BUMP_SPACINGS: f32 = 0.5;
const LEAST_BUMP_WIDTH: f32 = 0.05;
/// The share of the loss that the answer without look-ahead gets.
const LATEST_WEIGHT: f32 = 0.3;
/// The weight of a peak's confidence, beside the density.
const CONFIDENCE_WEIGHT: f32 = 1.5;

pub(super) struct Loss<'a> {
    grid: &'a Grid,
    peaks: Peaks,
    densities: Vec<f32>,
    /// Negative where the density is not judged.
    targets: Vec<f32>,
    pub outcome: Tally,
}

impl<'a> Loss<'a> {
    pub fn new(grid: &'a Grid) -> Self {
        let (densities, targets) = (vec![0.0; grid.len()], vec![0.0; grid.len()]);
        Self { grid, peaks: Peaks::new(grid), densities, targets, outcome: Tally::default() }
    }

    /// Adds the cross-entropies of one moment's density and confidences, and writes their gradients.
    pub fn add(
        &mut self,
        moment: Moment,
        sources: &[Truth],
        outputs: &[[Lanes; 1]],
        gradients: &mut [[Lanes; 1]],
    ) {
        let weight = if moment == Moment::Previous { 1.0 } else { LATEST_WEIGHT };
        let folded = |source: &Truth| Truth { direction: self.grid.fold(source.direction), ..*source };
        let mut sources = Vec::from_iter(sources.iter().map(folded));
        self.set_targets(&sources);
        moment.densities(outputs, &mut self.densities);
        for ((&density, &target), [gradient]) in self.densities.iter().zip(&self.targets).zip(&mut *gradients)
        {
            if target >= 0.0 {
                self.outcome.loss += f64::from(weight * divergence(density, target));
                gradient.0[moment.density_lane()] = weight * (density - target);
            }
        }

        let counts = usize::from(moment == Moment::Previous);
        self.outcome.required += counts * sources.iter().filter(|source| source.is_required).count();
        self.peaks.find(self.grid, outputs, moment);
        for peak in &self.peaks.found {
            let distance = |index: &usize| self.grid.distance(sources[*index].direction, peak.direction);
            let near = (0..sources.len()).filter(|index| distance(index) < HIT_DISTANCE);
            let source = near
                .min_by(|a, b| distance(a).total_cmp(&distance(b)))
                .map(|index| sources.swap_remove(index));
            if source.is_some_and(|source| !source.is_required) {
                continue;
            }
            let target = f32::from(source.is_some());
            self.outcome.loss += f64::from(weight * CONFIDENCE_WEIGHT * divergence(peak.confidence, target));
            gradients[peak.point][0].0[moment.confidence_lane()] =
                weight * CONFIDENCE_WEIGHT * (peak.confidence - target);
            if peak.confidence >= 0.5 {
                *if source.is_some() { &mut self.outcome.hits } else { &mut self.outcome.false_rows } +=
                    counts;
            }
        }
    }

    fn set_targets(&mut self, sources: &[Truth]) {
        self.targets.fill(0.0);
        for source in sources.iter().filter(|source| !source.is_required) {
            let around = self.grid.around(self.grid.place(source.direction), IGNORED_DISTANCE);
            around.for_each(|(point, _)| self.targets[point] = -1.0);
        }
        for source in sources.iter().filter(|source| source.is_required) {
            for (point, share) in bump(self.grid, source.direction) {
                self.targets[point] = (self.targets[point].max(0.0) + share).min(1.0);
            }
        }
    }
}

/// A Gaussian that sums to 1. It is shifted until its centroid is the direction, which an uneven grid
/// or its edge would otherwise move.
fn bump(grid: &Grid, direction: Direction) -> Vec<(usize, f32)> {
    const SHIFTS: usize = 4;
    let truth = grid.place(direction);
    let width = (BUMP_SPACINGS * grid.spacing_rad).max(LEAST_BUMP_WIDTH);
    let points = Vec::from_iter(grid.around(truth, 3.2 * width));
    let shares = |centre: Place| {
        let height =
            |point: usize| (-0.5 * grid.places[point].squared_distance(centre) / width.powi(2)).exp();
        let total: f32 = points.iter().map(|&(point, _)| height(point)).sum();
        Vec::from_iter(points.iter().map(|&(point, _)| (point, height(point) / total.max(1e-30))))
    };
    let mut centre = truth;
    for _ in 0..SHIFTS {
        let tapered = shares(centre)
            .into_iter()
            .zip(&points)
            .map(|((point, share), (_, square))| (point, share * taper(*square)));
        let found = grid.centroid(tapered).map_or(truth, |found| grid.place(found));
        centre = Place([0, 1, 2].map(|axis| centre.0[axis] + truth.0[axis] - found.0[axis]));
    }
    shares(centre)
}

/// The cross-entropy of a probability, less the target's own entropy.
fn divergence(probability: f32, target: f32) -> f32 {
    let term =
        |target: f32, probability: f32| if target > 0.0 { target * (target / probability).ln() } else { 0.0 };
    // Nearly every point has no source and a tiny density, and needs no logarithm.
    if target == 0.0 && probability < 1e-3 {
        return probability;
    }
    term(target, probability) + term(1.0 - target, 1.0 - probability)
}
