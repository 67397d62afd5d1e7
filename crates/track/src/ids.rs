//! Gives estimates the ids of the sources that they continue.
//!
//! Distances are chords of the unit sphere, or those of the tracker's [`Grid`]: about radians.

use soundward_core::{Direction, Estimate};

use crate::{
    correction::{Correction, Fix},
    grid::{Grid, Place},
    peaks::{MAX_PEAKS, Peak},
};

/// An event that is silent for longer than this comes back as a new one.
const MAX_EVENT_PAUSE_S: f64 = 1.05;
/// So does one that turns up this far from where it was: the chord of 45°.
const MAX_EVENT_JUMP: f32 = 0.765_367;
/// The places that are remembered, silent ones included.
const MAX_PLACES: usize = 32;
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
/// A new track's velocity gain is higher by this, over the steps in which it has been heard.
const YOUNG_VELOCITY_GAIN: f32 = 0.3;
/// One step corrects the velocity by at most this share of the miss, spread over the steps since the last.
const MAX_VELOCITY_CORRECTION: f32 = 0.5;
/// After this many silent steps, a source that is nearer its last place than its coasted one has stopped.
const STOPPING_STEPS: u32 = 3;
/// The allowance for drift is halved once a source has been heard for this many more steps.
const SETTLING_STEPS: f32 = 8.0;
/// It stops growing after this many silent steps.
const DRIFTING_STEPS: u32 = 6;
/// Taking a moving source to have stood still costs this share of the way that it would have gone.
const STANDSTILL_COST: f32 = 0.2;
/// What a track has to be nearer by if it has long been silent.
const SILENCE_COST: f32 = 0.25;
/// Half of that applies after this many steps.
const HALF_SILENCE_STEPS: f32 = 8.0;
/// What it has to be nearer by if it has been heard only once.
const NOVICE_COST: f32 = 0.5;

/// What is remembered of one id.
#[derive(Clone, Copy, Debug)]
struct Source {
    id: usize,
    class: Option<usize>,
    direction: Direction,
    /// The axis of its motion, times the radians in a step.
    velocity: [f32; 3],
    correction: Correction,
    heard_steps: u32,
    /// 1 in the step after it was heard.
    steps_since: u32,
}

/// How directions are compared: on the tracker's grid, which knows what its array cannot tell apart, or else plainly.
#[derive(Clone, Copy)]
struct Space<'a>(Option<&'a Grid>);

impl Space<'_> {
    fn distance(self, a: Direction, b: Direction) -> f32 {
        self.0.map_or_else(|| Place(a.vector()).distance(Place(b.vector())), |grid| grid.distance(a, b))
    }

    fn fold(self, direction: Direction) -> Direction {
        self.0.map_or(direction, |grid| grid.fold(direction))
    }
}

impl Source {
    /// Where it is if it has gone on, and how far that is.
    fn coasted(&self) -> (Direction, f32) {
        let Some(axis) = Direction::from_vector(self.velocity) else { return (self.direction, 0.0) };
        let angle_rad = axis.dot(self.velocity) * self.steps_since.min(COASTING_STEPS) as f32;
        (self.direction.rotated(axis, angle_rad.to_degrees()), angle_rad)
    }

    /// `None` if the peak cannot be this source.
    fn cost(&self, space: Space, peak: Direction) -> Option<f32> {
        let mut distance = space.distance(self.direction, peak);
        let mut gate = SEAT_GATE;
        if self.steps_since <= COASTING_STEPS {
            let (coasted, way) = self.coasted();
            let if_moving = space.distance(space.fold(coasted), peak);
            // Of two that cross, the one that was heading here is the likelier.
            distance = if_moving.min(distance + STANDSTILL_COST * way);
            let youth = SETTLING_STEPS / (SETTLING_STEPS - 1.0 + self.heard_steps as f32);
            gate +=
                DRIFT_PER_STEP * youth * self.steps_since.min(DRIFTING_STEPS) as f32 + COASTING_DOUBT * way;
        }
        let silence = self.steps_since as f32 / (self.steps_since as f32 + HALF_SILENCE_STEPS);
        (distance < gate)
            .then(|| distance + SILENCE_COST * silence + NOVICE_COST / (self.heard_steps as f32).sqrt())
    }

    fn follow(&mut self, space: Space, peak: Direction) {
        let coasted = space.fold(self.coasted().0);
        let has_stopped = self.steps_since > COASTING_STEPS
            || (self.steps_since > STOPPING_STEPS
                && space.distance(self.direction, peak) < space.distance(coasted, peak));
        let expected = if has_stopped { self.direction } else { coasted };
        self.heard_steps = self.heard_steps.saturating_add(1);
        // The first steps are averaged, and a pause leaves less to rely on.
        let youth = 1.0 / self.heard_steps as f32;
        let steps = self.steps_since.min(COASTING_STEPS) as f32;
        let gain =
            if has_stopped { DIRECTION_GAIN } else { 1.0 - (1.0 - DIRECTION_GAIN).powf(steps) }.max(youth);
        let miss = expected.cross(peak.vector());
        let velocity_gain =
            (VELOCITY_GAIN + YOUNG_VELOCITY_GAIN * youth).min(MAX_VELOCITY_CORRECTION / steps);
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

/// What an id stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IdRule {
    /// A source in the room. It keeps its id through any pause if it stays put, and through 20 time
    /// steps if it moves.
    Places,
    /// One sound. A pause of over a second, or a jump of 45°, starts another.
    Events,
}

/// Makes tracks of the estimates of any method. Those of one time step get different ids, and an id keeps its class.
///
/// ```
/// use soundward_core::{Direction, Label};
/// use soundward_track::{IdRule, TrackIds};
///
/// let at = |frame, azimuth| Label { frame, class: 0, track: 0, direction: Direction::from_degrees(azimuth, 0.0) };
/// let mut estimates = [at(0, 10.0), at(0, 40.0), at(1, 38.0), at(1, 12.0)].map(|label| label.estimate());
/// TrackIds::new(IdRule::Places, 0.1).assign(&mut estimates);
/// assert_eq!(estimates.map(|estimate| estimate.track), [0, 1, 1, 0]);
/// ```
#[derive(Debug)]
pub struct TrackIds {
    rule: IdRule,
    step_s: f64,
    sources: Vec<Source>,
    issued: usize,
    last_time_s: f64,
}

/// A derived clone would lose the room that keeps the tracker from allocating.
impl Clone for TrackIds {
    fn clone(&self) -> Self {
        let mut sources = Vec::with_capacity(MAX_PLACES);
        sources.extend(&self.sources);
        Self { sources, ..*self }
    }
}

/// A class and a direction.
type Sighting = (Option<usize>, Direction);

/// A missing elevation counts as level. Estimates with no azimuth, as the elevation network's, all have one place.
fn place(estimate: &Estimate) -> Direction {
    let with_azimuth = |azimuth| Direction::from_degrees(azimuth, estimate.elevation_deg.unwrap_or(0.0));
    estimate.azimuth_deg.map_or(Direction::FRONT, with_azimuth)
}

impl TrackIds {
    /// For estimates whose time steps are `step_s` apart.
    pub fn new(rule: IdRule, step_s: f64) -> Self {
        Self { rule, step_s, sources: Vec::with_capacity(MAX_PLACES), issued: 0, last_time_s: 0.0 }
    }

    /// Fills in each estimate's `track`. They must be whole time steps, in the order of their times.
    pub fn assign(&mut self, estimates: &mut [Estimate]) {
        for step in estimates.chunk_by_mut(|a, b| a.time_s == b.time_s) {
            let elapsed_steps = ((step[0].time_s - self.last_time_s) / self.step_s).round().max(1.0);
            self.last_time_s = step[0].time_s;
            let mut slots = vec![None; step.len()];
            let sighting = |index: usize| (step[index].class, place(&step[index]));
            self.advance(Space(None), elapsed_steps as u32, sighting, &mut slots);
            for (estimate, slot) in step.iter_mut().zip(slots.into_iter().flatten()) {
                estimate.track = self.sources[slot].id;
            }
        }
    }

    /// Forgets every source, and counts from 0 again.
    pub fn reset(&mut self) {
        self.sources.clear();
        self.issued = 0;
        self.last_time_s = 0.0;
    }

    /// Takes a step's peaks, and reports each with its id, in the order of the ids.
    pub(crate) fn assign_peaks(
        &mut self,
        grid: &Grid,
        peaks: &[Peak],
        fixes: &[Option<Fix>],
        mut report: impl FnMut(usize, &Peak),
    ) {
        let mut slots = [None; MAX_PEAKS];
        self.advance(Space(Some(grid)), 1, |index| (None, peaks[index].direction), &mut slots[..peaks.len()]);
        let mut rows = [None; MAX_PEAKS];
        for ((row, &peak), slot) in rows.iter_mut().zip(peaks).zip(slots.into_iter().flatten()) {
            let source = &mut self.sources[slot];
            let direction = source.correction.apply(grid, peak.direction, fixes);
            *row = Some((source.id, Peak { direction, ..peak }));
        }
        rows.sort_unstable_by_key(|row| row.map(|(id, _)| id));
        rows.iter().flatten().for_each(|(id, peak)| report(*id, peak));
    }

    /// Fills `slots` with the place in `sources` of each of a step's sightings. The cheapest pairs are made first.
    fn advance(
        &mut self,
        space: Space,
        elapsed_steps: u32,
        sighting: impl Fn(usize) -> Sighting,
        slots: &mut [Option<usize>],
    ) {
        for source in &mut self.sources {
            source.steps_since = source.steps_since.saturating_add(elapsed_steps);
        }
        if self.rule == IdRule::Events {
            self.sources.retain(|source| f64::from(source.steps_since) * self.step_s <= MAX_EVENT_PAUSE_S);
        }
        while let Some((slot, index)) = self.cheapest_pair(space, &sighting, slots) {
            let source = &mut self.sources[slot];
            let (_, direction) = sighting(index);
            match self.rule {
                IdRule::Places => source.follow(space, direction),
                IdRule::Events => *source = Source { direction, steps_since: 0, ..*source },
            }
            slots[index] = Some(slot);
        }
        for (index, slot) in slots.iter_mut().enumerate().filter(|(_, slot)| slot.is_none()) {
            *slot = Some(self.start(sighting(index)));
        }
    }

    /// Of the sources and sightings that are still free in this step.
    fn cheapest_pair(
        &self,
        space: Space,
        sighting: impl Fn(usize) -> Sighting,
        slots: &[Option<usize>],
    ) -> Option<(usize, usize)> {
        let mut cheapest = None;
        let mut least_cost = f32::INFINITY;
        for index in (0..slots.len()).filter(|&index| slots[index].is_none()) {
            let (class, direction) = sighting(index);
            let free = self.sources.iter().enumerate();
            for (slot, source) in free.filter(|(_, source)| source.steps_since > 0 && source.class == class) {
                let cost = match self.rule {
                    IdRule::Places => source.cost(space, direction),
                    IdRule::Events => Some(space.distance(source.direction, direction))
                        .filter(|&jump| jump <= MAX_EVENT_JUMP),
                };
                if let Some(cost) = cost.filter(|&cost| cost < least_cost) {
                    cheapest = Some((slot, index));
                    least_cost = cost;
                }
            }
        }
        cheapest
    }

    /// Returns the new source's slot.
    fn start(&mut self, (class, direction): Sighting) -> usize {
        let source = Source {
            id: self.issued,
            class,
            direction,
            velocity: [0.0; 3],
            correction: Correction::default(),
            heard_steps: 1,
            steps_since: 0,
        };
        self.issued += 1;
        let is_full = self.rule == IdRule::Places && self.sources.len() >= MAX_PLACES;
        let silent = (0..self.sources.len()).filter(|&slot| is_full && self.sources[slot].steps_since > 0);
        match silent.min_by(|&a, &b| self.sources[a].worth().total_cmp(&self.sources[b].worth())) {
            Some(slot) => {
                self.sources[slot] = source;
                slot
            }
            None => {
                self.sources.push(source);
                self.sources.len() - 1
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use soundward_core::Label;

    use super::*;

    fn estimate(frame: usize, class: usize, azimuth_deg: f32) -> Estimate {
        Label { frame, class, track: 9, direction: Direction::from_degrees(azimuth_deg, 15.0) }.estimate()
    }

    /// The id of each azimuth in each step.
    fn ids(steps: impl Iterator<Item = Vec<f32>>) -> Vec<Vec<usize>> {
        let mut ids = TrackIds::new(IdRule::Places, 0.1);
        let step = |(frame, azimuths): (usize, Vec<f32>)| {
            let mut estimates = Vec::from_iter(azimuths.iter().map(|&azimuth| estimate(frame, 0, azimuth)));
            ids.assign(&mut estimates);
            estimates.iter().map(|estimate| estimate.track).collect()
        };
        steps.enumerate().map(step).collect()
    }

    #[test]
    fn another_class_a_long_pause_or_a_jump_starts_an_event() {
        let mut estimates = [
            estimate(0, 0, 0.0),
            estimate(0, 1, 0.0),
            estimate(1, 0, 4.0),
            estimate(2, 0, 120.0),
            estimate(3, 0, 8.0),
            estimate(30, 0, 8.0),
        ];
        TrackIds::new(IdRule::Events, 0.1).assign(&mut estimates);
        assert_eq!(estimates.map(|estimate| estimate.track), [0, 1, 0, 2, 0, 3]);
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
        assert!(found[20..80].iter().flatten().all(|&id| id == 1), "{found:?}");
        assert!(found[89] == [0], "{found:?}");
    }

    #[test]
    fn two_who_cross_keep_their_ids() {
        let at =
            |step: i32| if step.abs() < 3 { vec![0.0] } else { vec![4.0 * step as f32, -4.0 * step as f32] };
        assert_eq!(ids((-20..20).map(at))[39], [0, 1]);
    }
}
