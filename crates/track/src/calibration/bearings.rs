//! The places that sound has come from, each with its mean leads at the microphones.

use super::vector::{Vector, dot, scaled, sum};

const MAX_BEARINGS: usize = 16;
/// Leads that differ by less than this (root mean square) are from the same place.
const SAME_PLACE: f32 = 0.06;
/// A place counts half with this many onsets, and never more than fully: its echoes stay the same.
const HALF_WEIGHT_ONSETS: f32 = 120.0;
/// Beyond this many from one place, all that was heard fades.
const MOST_ONSETS: f32 = 3_000.0;
/// Echoes and mixtures of two sources make false places. So a place needs this share of the busiest
/// one's onsets, and the second share of those of any place whose leads are within the third.
const LEAST_SHARE: f32 = 0.15;
const LEAST_NEARBY_SHARE: f32 = 0.6;
const NEARBY: f32 = 0.25;

/// What was heard from one place.
#[derive(Clone, Debug)]
pub(super) struct Bearing {
    pub leads: Vec<f32>,
    onsets: f32,
    /// For a flat array or a line, only the part along it.
    pub direction: Vector,
    /// In the fit.
    pub weight: f32,
}

impl Bearing {
    pub fn new(microphones: usize) -> Self {
        Self { leads: vec![0.0; microphones], onsets: 0.0, direction: [0.0; 3], weight: 0.0 }
    }

    fn difference(&self, leads: &[f32]) -> f32 {
        root_mean_square(self.leads.iter().zip(leads).map(|(a, b)| a - b))
    }

    /// Turns the direction to fit the leads better, and returns how far they are still off.
    pub fn aim(&mut self, positions: &[Vector], is_unit: bool) -> f32 {
        let curvature: f32 = positions.iter().map(|&position| dot(position, position)).sum();
        let miss = |direction: Vector, microphone: usize| {
            self.leads[microphone] - dot(direction, positions[microphone])
        };
        let mut direction = self.direction;
        for _ in 0..3 {
            let pulls = (0..positions.len())
                .map(|index| scaled(positions[index], miss(direction, index) / curvature));
            direction = pulls.fold(direction, sum);
            let length = dot(direction, direction).sqrt();
            direction = scaled(direction, 1.0 / length.max(if is_unit { 1e-6 } else { 1.0 }));
        }
        let misfit = root_mean_square((0..positions.len()).map(|index| miss(direction, index)));
        self.direction = direction;
        misfit
    }
}

#[derive(Clone, Debug)]
pub(super) struct Bearings(pub [Bearing; MAX_BEARINGS]);

impl Bearings {
    pub fn new(microphones: usize) -> Self {
        Self(std::array::from_fn(|_| Bearing::new(microphones)))
    }

    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(|bearing| (bearing.onsets, bearing.weight) = (0.0, 0.0));
    }

    /// Adds a measurement to its place, or puts it in that of the faintest.
    pub fn add(&mut self, Bearing { leads, direction, .. }: &Bearing, onsets: f32) {
        let heard = self.0.iter_mut().filter(|bearing| bearing.onsets > 0.0);
        let nearest = heard.min_by(|a, b| a.difference(leads).total_cmp(&b.difference(leads)));
        if let Some(bearing) = nearest.filter(|bearing| bearing.difference(leads) < SAME_PLACE) {
            bearing.onsets += onsets;
            let share = onsets / bearing.onsets;
            let kept = (MOST_ONSETS / bearing.onsets).min(1.0);
            bearing.leads.iter_mut().zip(leads).for_each(|(mean, lead)| *mean += share * (lead - *mean));
            self.0.iter_mut().for_each(|bearing| bearing.onsets *= kept);
        } else if let Some(faintest) = self.0.iter_mut().min_by(|a, b| a.onsets.total_cmp(&b.onsets)) {
            faintest.leads.copy_from_slice(leads);
            (faintest.direction, faintest.onsets) = (*direction, onsets);
        }
    }

    /// How much each place counts, from 0 to 1.
    pub fn worths(&self) -> [f32; MAX_BEARINGS] {
        self.0.each_ref().map(|bearing| {
            let outweighs = |other: &Bearing| {
                let share =
                    if bearing.difference(&other.leads) < NEARBY { LEAST_NEARBY_SHARE } else { LEAST_SHARE };
                bearing.onsets < share * other.onsets
            };
            let worth = bearing.onsets.powi(2) / (bearing.onsets.powi(2) + HALF_WEIGHT_ONSETS.powi(2));
            if self.0.iter().any(outweighs) { 0.0 } else { worth }
        })
    }
}

fn root_mean_square(values: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = values.len() as f32;
    (values.map(|value| value * value).sum::<f32>() / count).sqrt()
}
