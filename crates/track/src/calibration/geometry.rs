//! Learns where the microphones really are, from the delays of the sources that were found.
//!
//! A source in the direction u leads by u·p at the position p. The fit finds a size for the declared
//! array, a shift for each microphone and a direction for each source, with priors on the first two.
//! Lengths are in units of the declared aperture.

use soundward_core::{Ambiguity, Direction};
use soundward_dsp::vector::Lanes;

use super::{
    bearings::{Bearing, Bearings},
    delays::{Agreement, Delays},
    vector::{Vector, dot, scaled, sum},
};
use crate::{
    TrackerConfig, Warning,
    correction::Fix,
    peaks::{MAX_PEAKS, Peak},
    spectra::{FRAMES, Spectra},
    waves::{PositionS, free_air_positions_s},
};

/// A peak is measured from this confidence up, and counts if this many onsets agree with it.
const LEAST_CONFIDENCE: f32 = 0.4;
const LEAST_ONSETS: f32 = 4.0;
/// A sound starts to count as clean if the first share of its onsets agree, and does fully from the second.
const CLEAN_SHARES: [f32; 2] = [0.65, 0.85];
/// Standard deviations: of a place's leads, of the array's size, and of a microphone's shift.
const LEAD_SPREAD: f32 = 0.008;
const SIZE_SPREAD: f32 = 0.12;
const SHIFT_SPREAD: f32 = 0.012;
/// The array is never taken to be further off than this.
const SIZE_RATIOS: [f32; 2] = [0.7, 1.4];
const MAX_SHIFT: f32 = 0.1;
const ROUNDS: usize = 24;
const FIT_STEPS: usize = 3;
/// How far the microphones move on average: for the declared array to be left, and for the one in use
/// to be replaced.
const LEAST_CORRECTION: f32 = 0.02;
const LEAST_CHANGE: f32 = 0.006;
/// A warning needs either of these: a weight over all places, and how far the microphones move. One
/// place's echoes can make a right array seem a tenth smaller.
const CLEARLY_OFF: [(f32, f32); 2] = [(0.85, 0.07), (1.6, 0.044)];
/// No array within the limits fits, if the places have the first worth and the fit keeps less than this share of it.
const MISFIT_WORTH: f32 = 0.85;
const LEAST_EXPLAINED_SHARE: f32 = 0.5;

#[derive(Clone, Debug)]
pub(crate) struct Geometry {
    /// The positions in use.
    pub positions_s: Vec<PositionS>,
    /// The directions of the last step's clean sounds.
    pub fixes: [Option<Fix>; MAX_PEAKS],
    in_use: Vec<Vector>,
    declared: Vec<Vector>,
    fitted: Vec<Vector>,
    size_ratio: f32,
    /// Of all places, at the last fit.
    worth: f32,
    crossing_s: f32,
    ambiguity: Ambiguity,
    delays: Delays,
    latest: Bearing,
    bearings: Bearings,
    /// Since the first measurement that is not yet in the fit.
    waiting_steps: usize,
}

impl Geometry {
    /// `None` unless the receiver is an array in free air.
    pub fn new(config: &TrackerConfig) -> Option<Self> {
        let positions_s = free_air_positions_s(&config.receiver)?;
        let crossing_s = config.crossing_s();
        let declared = Vec::from_iter(positions_s.iter().map(|&position| scaled(position, 1.0 / crossing_s)));
        Some(Self {
            positions_s: declared.iter().map(|&position| scaled(position, crossing_s)).collect(),
            fixes: [None; MAX_PEAKS],
            in_use: declared.clone(),
            fitted: declared.clone(),
            declared,
            size_ratio: 1.0,
            worth: 0.0,
            crossing_s,
            ambiguity: config.receiver.ambiguity(),
            delays: Delays::new(config),
            bearings: Bearings::new(positions_s.len()),
            latest: Bearing::new(positions_s.len()),
            waiting_steps: 0,
        })
    }

    /// Returns whether the positions have changed.
    pub fn reset(&mut self) -> bool {
        self.bearings.clear();
        self.fixes.fill(None);
        self.fitted.copy_from_slice(&self.declared);
        self.size_ratio = 1.0;
        self.worth = 0.0;
        self.waiting_steps = 0;
        self.adopt()
    }

    /// Takes a step with its sources. Returns whether the positions have changed.
    pub fn learn(&mut self, spectra: &Spectra, onsets: &[[Lanes; FRAMES]], peaks: &[Peak]) -> bool {
        self.waiting_steps += usize::from(self.waiting_steps > 0);
        self.fixes.fill(None);
        for (index, peak) in peaks.iter().enumerate().filter(|(_, peak)| peak.confidence >= LEAST_CONFIDENCE)
        {
            let agreement = self.measure(spectra, onsets, peak.direction);
            if agreement.onsets < LEAST_ONSETS {
                continue;
            }
            self.bearings.add(&self.latest, agreement.onsets * peak.confidence);
            self.waiting_steps = self.waiting_steps.max(1);
            let cleanness = (agreement.share - CLEAN_SHARES[0]) / (CLEAN_SHARES[1] - CLEAN_SHARES[0]);
            if cleanness > 0.0 {
                let clean_onsets = agreement.onsets * cleanness.min(1.0).powi(2);
                self.fixes[index] =
                    self.aim_latest(peak.direction).map(|direction| Fix { direction, clean_onsets });
            }
        }
        if self.waiting_steps < FIT_STEPS {
            return false;
        }
        self.waiting_steps = 0;
        self.fit();
        self.adopt()
    }

    /// If there is little doubt that the declared array is wrong.
    pub fn warning(&self) -> Option<Warning> {
        let weight: f32 = self.bearings.0.iter().map(|bearing| bearing.weight).sum();
        if weight < LEAST_EXPLAINED_SHARE * self.worth
            || SIZE_RATIOS.iter().any(|limit| (limit - self.size_ratio).abs() < 0.01)
        {
            return (self.worth > MISFIT_WORTH).then_some(Warning::Misfit);
        }
        let shift = mean_distance(&self.fitted, &self.declared);
        let is_clear = CLEARLY_OFF
            .iter()
            .any(|&(least_weight, least_shift)| weight > least_weight && shift > least_shift);
        is_clear.then_some(Warning::Geometry { size_ratio: self.size_ratio })
    }

    /// Leaves the leads of the source near a direction in `latest`.
    fn measure(&mut self, spectra: &Spectra, onsets: &[[Lanes; FRAMES]], direction: Direction) -> Agreement {
        let leads = &mut self.latest.leads;
        for (lead_s, &position_s) in leads.iter_mut().zip(&self.positions_s) {
            *lead_s = direction.dot(position_s);
        }
        let agreement = self.delays.refine(spectra, onsets, leads);
        let mean_s = leads.iter().sum::<f32>() / leads.len() as f32;
        leads.iter_mut().for_each(|lead| *lead = (*lead - mean_s) / self.crossing_s);
        self.latest.direction = sum(direction.vector(), scaled(self.unheard_part(direction), -1.0));
        agreement
    }

    /// The direction that fits the latest leads best, on the side of `near`.
    fn aim_latest(&mut self, near: Direction) -> Option<Direction> {
        for _ in 0..ROUNDS {
            self.latest.aim(&self.in_use, self.ambiguity == Ambiguity::None);
        }
        let heard = self.latest.direction;
        let side = Direction::from_vector(self.unheard_part(near)).map_or([0.0; 3], Direction::vector);
        Direction::from_vector(sum(heard, scaled(side, (1.0 - dot(heard, heard)).max(0.0).sqrt())))
    }

    /// The part of a direction that changes no delay.
    fn unheard_part(&self, direction: Direction) -> Vector {
        let along = |axis: Direction| scaled(axis.vector(), axis.dot(direction.vector()));
        match self.ambiguity {
            Ambiguity::None => [0.0; 3],
            Ambiguity::Mirror { normal } => along(normal),
            Ambiguity::Cone { axis } => sum(direction.vector(), scaled(along(axis), -1.0)),
        }
    }

    /// Alternating least squares, from the declared array. A flat array that is smaller than declared
    /// sounds as if its sources were higher, so it stays as it is.
    fn fit(&mut self) {
        self.fitted.copy_from_slice(&self.declared);
        self.size_ratio = 1.0;
        let worths = self.bearings.worths();
        self.worth = worths.iter().sum();
        self.bearings.0.iter_mut().for_each(|bearing| bearing.weight = 0.0);
        for round in 0..ROUNDS {
            for (bearing, worth) in self.bearings.0.iter_mut().zip(worths).filter(|(_, worth)| *worth > 0.0) {
                // Once the fit is near, a place that still does not fit is an echo or a mixture.
                let tolerance = LEAD_SPREAD * if round < ROUNDS / 3 { 12.0 } else { 3.0 };
                let misfit = bearing.aim(&self.fitted, self.ambiguity == Ambiguity::None) / tolerance;
                bearing.weight = worth / (1.0 + misfit * misfit);
            }
            self.fit_size();
            self.fit_shifts();
        }
    }

    fn fit_size(&mut self) {
        let prior = (LEAD_SPREAD / SIZE_SPREAD).powi(2);
        let mut slope = prior * (1.0 - self.size_ratio);
        let mut curvature = prior;
        for bearing in self.bearings.0.iter().filter(|bearing| bearing.weight > 0.0) {
            for ((lead, &fitted), &declared) in bearing.leads.iter().zip(&self.fitted).zip(&self.declared) {
                let declared_lead = dot(bearing.direction, declared);
                slope += bearing.weight * declared_lead * (lead - dot(bearing.direction, fitted));
                curvature += bearing.weight * declared_lead * declared_lead;
            }
        }
        let change =
            (self.size_ratio + slope / curvature).clamp(SIZE_RATIOS[0], SIZE_RATIOS[1]) - self.size_ratio;
        self.size_ratio += change;
        for (fitted, &declared) in self.fitted.iter_mut().zip(&self.declared) {
            *fitted = sum(*fitted, scaled(declared, change));
        }
    }

    /// One step down the gradient, short enough for any directions.
    fn fit_shifts(&mut self) {
        let prior = (LEAD_SPREAD / SHIFT_SPREAD).powi(2);
        let curvature = prior + self.bearings.0.iter().map(|bearing| bearing.weight).sum::<f32>();
        for (microphone, (fitted, &declared)) in self.fitted.iter_mut().zip(&self.declared).enumerate() {
            let sized = scaled(declared, self.size_ratio);
            let shift = sum(*fitted, scaled(sized, -1.0));
            let pull = |bearing: &Bearing| {
                scaled(
                    bearing.direction,
                    bearing.weight * (bearing.leads[microphone] - dot(bearing.direction, *fitted)),
                )
            };
            let slope = self.bearings.0.iter().map(pull).fold(scaled(shift, -prior), sum);
            let shift = sum(shift, scaled(slope, 1.0 / curvature));
            *fitted = sum(sized, scaled(shift, (MAX_SHIFT / dot(shift, shift).sqrt()).min(1.0)));
        }
    }

    /// Uses the fit, or the declared array while that is within the fit's own errors.
    fn adopt(&mut self) -> bool {
        let is_right = mean_distance(&self.fitted, &self.declared) < LEAST_CORRECTION;
        let (wanted, least) = if is_right { (&self.declared, 1e-5) } else { (&self.fitted, LEAST_CHANGE) };
        let changes = mean_distance(wanted, &self.in_use) > least;
        if changes {
            self.in_use.copy_from_slice(wanted);
            for (position_s, &position) in self.positions_s.iter_mut().zip(wanted) {
                *position_s = scaled(position, self.crossing_s);
            }
        }
        changes
    }
}

fn mean_distance(positions: &[Vector], others: &[Vector]) -> f32 {
    let gaps = positions.iter().zip(others).map(|(&a, &b)| sum(a, scaled(b, -1.0)));
    gaps.map(|gap| dot(gap, gap).sqrt()).sum::<f32>() / positions.len() as f32
}
