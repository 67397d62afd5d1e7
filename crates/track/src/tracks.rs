//! Gives each step's peaks the ids of the sources that they continue.
//!
//! Distances are those of the [`Grid`], about radians.

use soundward_core::Direction;

use crate::{
    correction::{Correction, Fix},
    grid::Grid,
    peaks::{MAX_PEAKS, Peak},
};

/// The sources that are remembered, silent ones included.
const MAX_TRACKS: usize = 32;
/// A source that has been silent for long comes back within this distance: 20°.
const SEAT_GATE: f32 = 0.35;
/// One whose velocity is not known yet may have moved, by this much more for each step since.
const DRIFT_PER_STEP: f32 = 0.06;
/// A moving source is taken to go on for this many silent steps.
const COASTING_STEPS: u32 = 20;
/// The gate also widens by this share of the way that a source is taken to have gone.
const COASTING_DOUBT: f32 = 0.4;
/// The gains of the alpha-beta filter, once a track has settled.
const DIRECTION_GAIN: f32 = 0.35;
const VELOCITY_GAIN: f32 = 0.06;
/// What a track has to be nearer by, if it has long been silent, and if it has hardly been heard.
const SILENCE_COST: f32 = 0.25;
const NOVICE_COST: f32 = 0.5;

#[derive(Clone, Copy, Debug)]
struct Track {
    id: usize,
    direction: Direction,
    /// The axis of its motion, times the radians in a step.
    velocity: [f32; 3],
    correction: Correction,
    heard_steps: u32,
    /// 1 in the step after it was heard.
    steps_since: u32,
}

impl Track {
    /// Where it is if it has gone on, and how far that is.
    fn coasted(&self) -> (Direction, f32) {
        let Some(axis) = Direction::from_vector(self.velocity) else { return (self.direction, 0.0) };
        let angle_rad = axis.dot(self.velocity) * self.steps_since.min(COASTING_STEPS) as f32;
        (self.direction.rotated(axis, angle_rad.to_degrees()), angle_rad)
    }

    /// `None` if the peak cannot be this source.
    fn cost(&self, grid: &Grid, peak: Direction) -> Option<f32> {
        let (mut distance, mut gate) = (grid.distance(self.direction, peak), SEAT_GATE);
        if self.steps_since <= COASTING_STEPS {
            let (coasted, way) = self.coasted();
            let if_moving = grid.distance(grid.fold(coasted), peak);
            // Of two that cross, the one that was heading here is the likelier.
            distance = if_moving.min(distance + 0.2 * way);
            let youth = 8.0 / (7.0 + self.heard_steps as f32);
            gate += DRIFT_PER_STEP * youth * self.steps_since.min(6) as f32 + COASTING_DOUBT * way;
        }
        let silence = self.steps_since as f32 / (self.steps_since as f32 + 8.0);
        (distance < gate)
            .then(|| distance + SILENCE_COST * silence + NOVICE_COST / (self.heard_steps as f32).sqrt())
    }

    fn follow(&mut self, grid: &Grid, peak: Direction) {
        let coasted = grid.fold(self.coasted().0);
        let has_stopped = self.steps_since > COASTING_STEPS
            || (self.steps_since > 3 && grid.distance(self.direction, peak) < grid.distance(coasted, peak));
        let expected = if has_stopped { self.direction } else { coasted };
        self.heard_steps = self.heard_steps.saturating_add(1);
        // The first steps are averaged, and a pause leaves less to rely on.
        let (youth, steps) = (1.0 / self.heard_steps as f32, self.steps_since.min(COASTING_STEPS) as f32);
        let gain =
            if has_stopped { DIRECTION_GAIN } else { 1.0 - (1.0 - DIRECTION_GAIN).powf(steps) }.max(youth);
        let miss = expected.cross(peak.vector());
        let velocity_gain = (VELOCITY_GAIN + 0.3 * youth).min(0.5 / steps);
        self.velocity = [0, 1, 2]
            .map(|axis| if has_stopped { 0.0 } else { self.velocity[axis] + velocity_gain * miss[axis] });
        let between =
            [0, 1, 2].map(|axis| (1.0 - gain) * expected.vector()[axis] + gain * peak.vector()[axis]);
        self.direction = Direction::from_vector(between).unwrap_or(peak);
        self.steps_since = 0;
    }

    /// The least of these is forgotten first.
    fn worth(&self) -> f32 {
        self.heard_steps as f32 / (self.steps_since as f32).max(1e-9)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Tracks {
    tracks: [Option<Track>; MAX_TRACKS],
    issued: usize,
}

impl Tracks {
    pub fn new() -> Self {
        Self { tracks: [None; MAX_TRACKS], issued: 0 }
    }

    /// Takes a step's peaks, and reports each with its id, in the order of the ids.
    pub fn advance(
        &mut self,
        grid: &Grid,
        peaks: &[Peak],
        fixes: &[Option<Fix>],
        mut report: impl FnMut(usize, &Peak),
    ) {
        self.tracks
            .iter_mut()
            .flatten()
            .for_each(|track| track.steps_since = track.steps_since.saturating_add(1));
        let mut slots = [None; MAX_PEAKS];
        while let Some((slot, index)) = self.best_pair(grid, peaks, &slots) {
            self.tracks[slot].as_mut().expect("a pair has a track").follow(grid, peaks[index].direction);
            slots[index] = Some(slot);
        }
        let mut rows = [None; MAX_PEAKS];
        for ((row, &peak), slot) in rows.iter_mut().zip(peaks).zip(slots) {
            let slot = slot.unwrap_or_else(|| self.start(peak.direction));
            *row = self.tracks[slot].as_mut().map(|track| {
                (track.id, Peak { direction: track.correction.apply(grid, peak.direction, fixes), ..peak })
            });
        }
        rows.sort_unstable_by_key(|row| row.map(|(id, _)| id));
        rows.iter().flatten().for_each(|(id, peak)| report(*id, peak));
    }

    /// The cheapest of the tracks and peaks that are still free in this step.
    fn best_pair(&self, grid: &Grid, peaks: &[Peak], slots: &[Option<usize>]) -> Option<(usize, usize)> {
        let mut best = (None, f32::INFINITY);
        for (slot, track) in self.tracks.iter().enumerate() {
            let Some(track) = track.filter(|track| track.steps_since > 0) else { continue };
            for (index, peak) in peaks.iter().enumerate().filter(|(index, _)| slots[*index].is_none()) {
                if let Some(cost) = track.cost(grid, peak.direction).filter(|&cost| cost < best.1) {
                    best = (Some((slot, index)), cost);
                }
            }
        }
        best.0
    }

    /// Returns the new track's slot.
    fn start(&mut self, direction: Direction) -> usize {
        let worth = |slot: usize| self.tracks[slot].map_or(0.0, |track| track.worth());
        let slot = (0..MAX_TRACKS).min_by(|&a, &b| worth(a).total_cmp(&worth(b))).unwrap_or(0);
        let (id, correction) = (self.issued, Correction::default());
        self.tracks[slot] =
            Some(Track { id, direction, velocity: [0.0; 3], correction, heard_steps: 1, steps_since: 0 });
        self.issued += 1;
        slot
    }
}

#[cfg(test)]
mod tests {
    use soundward_core::Receiver;

    use super::*;
    use crate::TrackerConfig;

    /// The id of each azimuth in each step.
    fn ids(steps: impl Iterator<Item = Vec<f32>>) -> Vec<Vec<usize>> {
        let (grid, mut tracks) =
            (Grid::new(&TrackerConfig::new(Receiver::Ambisonic, 16_000)).unwrap(), Tracks::new());
        let step = |azimuths: Vec<f32>| {
            let peak = |(point, &azimuth)| Peak {
                point,
                direction: Direction::from_degrees(azimuth, 15.0),
                confidence: 1.0,
            };
            let mut ids = vec![0; azimuths.len()];
            tracks.advance(&grid, &Vec::from_iter(azimuths.iter().enumerate().map(peak)), &[], |id, peak| {
                ids[peak.point] = id
            });
            ids
        };
        steps.map(step).collect()
    }

    #[test]
    fn a_seat_keeps_its_id_for_an_hour_and_its_neighbour_gets_another() {
        let found = ids((0..36_002).map(|step| match step {
            0..20 => vec![10.0],
            36_000 => vec![45.0],
            36_001 => vec![45.0, 16.0],
            _ => vec![],
        }));
        assert_eq!(found[36_001], [1, 0]);
    }

    #[test]
    fn a_walker_keeps_an_id_through_a_pause_and_past_a_silent_seat() {
        let found = ids((0..90).map(|step| match step {
            0..20 | 89 => vec![200.0],
            45..57 | 80..89 => vec![],
            _ => vec![5.0 * (step - 20) as f32],
        }));
        assert!(found[20..80].iter().flatten().all(|&id| id == 1) && found[89] == [0], "{found:?}");
    }

    #[test]
    fn two_who_cross_keep_their_ids() {
        let at =
            |step: i32| if step.abs() < 3 { vec![0.0] } else { vec![4.0 * step as f32, -4.0 * step as f32] };
        assert_eq!(ids((-20..20).map(at))[39], [0, 1]);
    }
}
