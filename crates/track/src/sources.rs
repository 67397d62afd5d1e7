//! Starts, follows and ends sources, one time step at a time.
//!
//! Evidence is in units of log-likelihood. The thresholds were chosen on simulated rooms.

use soundward_core::Direction;
use soundward_dsp::vector::flat;

use crate::search::{Evidence, Grid};

/// The sources that are remembered, silent ones included.
pub(crate) const MAX_SOURCES: usize = 8;
/// The share of a candidate's evidence, or a source's strength, that outlives a step.
const KEPT: f32 = 0.7;
/// A new source needs this much evidence, and this share of the strongest's: echoes have less.
const BIRTH_EVIDENCE: f32 = 30.0;
const BIRTH_SHARE: f32 = 0.25;
/// A source is heard in a step that gives it this much, and this share of the best step's.
const HEARD_EVIDENCE: f32 = 14.0;
const HEARD_SHARE: f32 = 0.1;
/// It is still reported for this many steps after that, which bridges the gaps in speech.
const HELD_STEPS: usize = 2;
/// A silent source keeps its id for this many steps for each in which it was heard, up to a limit.
const MEMORY_PER_STEP: usize = 5;
const MAX_MEMORY_STEPS: usize = 100;
/// A direction rests on about this much evidence, so a clear source is followed quickly.
const SETTLED_EVIDENCE: f32 = 600.0;
/// How far from a source its evidence is looked for, and how far it may move in a step.
const HEARD_DEG: f32 = 9.0;
const MOVE_DEG: f32 = 15.0;
/// A source starts no nearer to another than the first, and is the same as one within the second.
const APART_DEG: f32 = 20.0;
const SAME_DEG: f32 = 15.0;
/// Of two that are the same the older stays, unless it is this new and has moved this much more: it has
/// then slid off its own sound. A source that has been followed for longer is really moving.
const UNSETTLED_STEPS: usize = 5;
const SLID_DEG: f32 = 5.0;

#[derive(Clone)]
pub(crate) struct Source {
    pub id: usize,
    pub direction: Direction,
    /// Its recent evidence per step.
    pub strength: f32,
    map: Vec<f32>,
    /// Its recent moves, summed.
    travel_deg: f32,
    heard_steps: usize,
    silent_steps: usize,
}

impl Source {
    fn has_slid_onto(&self, other: &Self) -> bool {
        self.heard_steps <= UNSETTLED_STEPS && self.travel_deg > other.travel_deg + SLID_DEG
    }
}

#[derive(Clone)]
pub(crate) struct Sources {
    /// The first `count` are in use. Each is older than those after it, or has taken such a one's place.
    slots: [Source; MAX_SOURCES],
    /// Where on the grid each is.
    points: [usize; MAX_SOURCES],
    count: usize,
    candidates: Vec<f32>,
    issued: usize,
}

impl Sources {
    pub fn new(grid: &Grid) -> Self {
        let map = vec![0.0; grid.directions.len()];
        let slot = Source {
            id: 0,
            direction: Direction::FRONT,
            strength: 0.0,
            map: map.clone(),
            travel_deg: 0.0,
            heard_steps: 0,
            silent_steps: 0,
        };
        Self {
            slots: std::array::from_fn(|_| slot.clone()),
            points: [0; MAX_SOURCES],
            count: 0,
            candidates: map,
            issued: 0,
        }
    }

    pub fn reset(&mut self) {
        self.count = 0;
        self.candidates.fill(0.0);
        self.issued = 0;
    }

    pub fn points(&self) -> &[usize] {
        &self.points[..self.count]
    }

    pub fn sounding(&self) -> impl Iterator<Item = &Source> {
        self.all().iter().filter(|source| source.silent_steps <= HELD_STEPS)
    }

    pub fn advance(&mut self, grid: &Grid, evidence: &Evidence) {
        self.follow(grid, evidence);
        for index in (0..self.count).rev() {
            let source = &self.slots[index];
            let twin = self.all()[..index]
                .iter()
                .position(|older| older.direction.angle_to_deg(source.direction) < SAME_DEG);
            match twin {
                Some(older) if self.slots[older].has_slid_onto(source) => {
                    self.slots.swap(older, index);
                    self.points.swap(older, index);
                    self.remove(index);
                }
                Some(_) => self.remove(index),
                None if source.silent_steps > MAX_MEMORY_STEPS.min(MEMORY_PER_STEP * source.heard_steps) => {
                    self.remove(index)
                }
                None => {}
            }
        }
        self.candidates
            .iter_mut()
            .zip(flat(&evidence.unexplained))
            .for_each(|(sum, fresh)| *sum = KEPT * *sum + fresh);
        if let Some(point) = self.newcomer(grid) {
            self.start(grid, point);
        }
    }

    fn all(&self) -> &[Source] {
        &self.slots[..self.count]
    }

    fn follow(&mut self, grid: &Grid, evidence: &Evidence) {
        let mut heard = [0.0; MAX_SOURCES];
        for ((heard, source), own) in heard.iter_mut().zip(self.all()).zip(&evidence.own) {
            *heard = grid
                .highest_near(flat(own), source.direction, HEARD_DEG)
                .map_or(0.0, |point| flat(own)[point].max(0.0));
        }
        let needed = heard.iter().fold(HEARD_EVIDENCE, |needed, heard| needed.max(HEARD_SHARE * heard));
        for (((source, point), own), heard) in
            self.slots[..self.count].iter_mut().zip(&mut self.points).zip(&evidence.own).zip(heard)
        {
            source.strength = KEPT * source.strength + (1.0 - KEPT) * heard;
            source.travel_deg *= KEPT;
            if heard < needed {
                source.silent_steps += 1;
                continue;
            }
            (source.silent_steps, source.heard_steps) = (0, source.heard_steps + 1);
            let kept = (SETTLED_EVIDENCE / (SETTLED_EVIDENCE + heard)).clamp(0.5, 0.9);
            source.map.iter_mut().zip(flat(own)).for_each(|(sum, fresh)| *sum = kept * *sum + fresh);
            *point = grid.highest_near(&source.map, source.direction, MOVE_DEG).unwrap_or(*point);
            let before = std::mem::replace(&mut source.direction, grid.refine(&source.map, *point));
            source.travel_deg += before.angle_to_deg(source.direction);
        }
    }

    fn newcomer(&self, grid: &Grid) -> Option<usize> {
        let needed = self
            .all()
            .iter()
            .fold(BIRTH_EVIDENCE, |needed, source| needed.max(BIRTH_SHARE * source.strength / (1.0 - KEPT)));
        let nearest = APART_DEG.to_radians().cos();
        let is_free = |point: &usize| {
            self.all().iter().all(|source| grid.folded[*point].dot(source.direction.vector()) <= nearest)
        };
        let (heights, points) = (&self.candidates, 0..self.candidates.len());
        let high = points.filter(|&point| heights[point] > needed).filter(is_free);
        let point = high.max_by(|&a, &b| heights[a].total_cmp(&heights[b]))?;
        // The flank of a known source's peak is no new one.
        is_free(&grid.highest_near(heights, grid.folded[point], HEARD_DEG)?).then_some(point)
    }

    fn start(&mut self, grid: &Grid, point: usize) {
        if self.count == MAX_SOURCES {
            self.remove((0..MAX_SOURCES).max_by_key(|&index| self.slots[index].silent_steps).unwrap_or(0));
        }
        let source = &mut self.slots[self.count];
        source.map.copy_from_slice(&self.candidates);
        (source.id, source.direction, source.strength) =
            (self.issued, grid.refine(&source.map, point), (1.0 - KEPT) * source.map[point]);
        (source.heard_steps, source.silent_steps, source.travel_deg) = (1, 0, 0.0);
        self.points[self.count] = point;
        self.count += 1;
        self.issued += 1;
        self.candidates.fill(0.0);
    }

    fn remove(&mut self, index: usize) {
        self.slots[index..].rotate_left(1);
        self.points[index..].rotate_left(1);
        self.count -= 1;
    }
}

#[cfg(test)]
mod tests {
    use soundward_core::MicArray;
    use soundward_dsp::vector::Lanes;

    use super::*;

    /// The ids that are left when a source goes from 0° through one that stands at `other_deg`.
    fn survivors(step_deg: f32, other_deg: f32) -> Vec<usize> {
        let grid = Grid::new(&MicArray::tau().into(), None).unwrap();
        let peak = |azimuth_deg: f32| {
            let centre = Direction::from_degrees(azimuth_deg, 0.0);
            let height =
                |direction: &Direction| 900.0 * (-(direction.angle_to_deg(centre) / 12.0).powi(2)).exp();
            let vector = |some: &[Direction]| Lanes::from_fn(|lane| some.get(lane).map_or(0.0, height));
            Vec::from_iter(grid.directions.chunks(16).map(vector))
        };
        let (mut sources, nothing) = (Sources::new(&grid), Lanes::zeros(grid.directions.len()));
        for step in 0..20u8 {
            let mut own = std::array::from_fn(|_| peak(other_deg));
            own[0] = peak(other_deg.min(step_deg * f32::from(step.saturating_sub(1))));
            let unexplained = if step < 2 { peak(other_deg * f32::from(step)) } else { nothing.clone() };
            sources.advance(&grid, &Evidence { unexplained, own });
        }
        sources.sounding().map(|source| source.id).collect()
    }

    #[test]
    fn a_new_source_that_slides_onto_another_ends_but_a_moving_one_goes_on() {
        assert_eq!(survivors(10.0, 30.0), [1]);
        assert_eq!(survivors(4.0, 60.0), [0]);
    }
}
