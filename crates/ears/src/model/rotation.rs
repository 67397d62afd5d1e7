//! What a turning head learns: a source stays put in the room, and its mirror image does not.

use std::collections::VecDeque;

use soundward_core::{Direction, Error, Orientation};

use super::{Bearing, Ears, ears::Posterior};

/// Sound is pooled only while the head stays within this angle.
const STEADY_DEG: f32 = 8.0;
/// The share of each posterior that is moved to its mirror image, so that a turn can overrule it.
const DOUBT: f32 = 0.2;
/// Relative to an even spread, the least probability that one posterior can give a direction.
const FLOOR: f32 = 0.02;
/// The evidence is a mean over about this many steps.
const MEMORY_STEPS: f32 = 20.0;
/// After this much of a turn the head has had a second view, and the evidence counts twice.
const NEW_VIEW_DEG: f32 = 25.0;
/// Directions whose leftward parts differ by less are equally far to the side.
const SAME_SIDE: f32 = 0.15;
/// What is this many nats less likely than the source so far is another one.
const NEW_SOURCE: f32 = 4.5;

/// The head's orientation over time.
#[derive(Default)]
pub(super) struct Orientations(VecDeque<(f64, Orientation)>);

impl Orientations {
    pub fn add(&mut self, time_s: f64, orientation: Orientation) -> Result<(), Error> {
        if !time_s.is_finite() || self.0.back().is_some_and(|last| time_s < last.0) {
            return Err(Error::OrientationTime(time_s));
        }
        self.0.push_back((time_s, orientation));
        Ok(())
    }

    /// For how many of the `most` steps up to `step` the head has been steady, and how it was turned.
    pub fn steady(&mut self, step: usize, most: usize, step_s: f64) -> (usize, Option<Orientation>) {
        let time_s = |steps_back: f64| (step as f64 + 0.5 - steps_back) * step_s;
        while self.0.get(1).is_some_and(|second| second.0 < time_s(most as f64)) {
            self.0.pop_front();
        }
        let Some(now) = self.at(time_s(0.0)) else { return (most, None) };
        let is_near = |&back: &usize| {
            self.at(time_s(back as f64)).is_some_and(|then| then.angle_to_deg(now) <= STEADY_DEG)
        };
        let steps = 1 + (1..most).take_while(is_near).count();
        (steps, self.at(time_s((steps - 1) as f64 / 2.0)))
    }

    fn at(&self, time_s: f64) -> Option<Orientation> {
        let next = self.0.partition_point(|entry| entry.0 <= time_s);
        match (self.0.get(next.wrapping_sub(1)), self.0.get(next)) {
            (Some(from), Some(to)) => {
                Some(from.1.towards(to.1, ((time_s - from.0) / (to.0 - from.0)) as f32))
            }
            (from, to) => from.or(to).map(|entry| entry.1),
        }
    }
}

/// The mean log probability of each direction in the room. A mean rather than a sum, since the
/// errors of one head and one sound repeat from step to step.
#[derive(Default)]
pub(super) struct Evidence {
    logs: Vec<f32>,
    steps: f32,
    /// How the head was turned at first, and the furthest that it has been from there.
    first: Option<Orientation>,
    turned_deg: f32,
}

impl Evidence {
    /// `heard` is where the posterior alone puts the source, as the head sees it.
    pub fn add(
        &mut self,
        model: &Ears,
        posterior: &Posterior,
        heard: Direction,
        head: Orientation,
    ) -> Bearing {
        let lattice = &model.lattice;
        self.logs.resize(lattice.len(), 0.0);
        // There is little doubt how far to the side a sound is. If nothing so far is likely, it is a new source.
        let left = head.to_room(Direction::LEFT);
        let is_alike = |index: usize| (left.dot(lattice.vector(index)) - heard.vector()[1]).abs() < SAME_SIDE;
        let likeliest = |allowed: &dyn Fn(usize) -> bool| {
            (0..lattice.len())
                .filter(|&index| allowed(index))
                .fold(f32::MIN, |top, index| top.max(self.logs[index]))
        };
        if likeliest(&is_alike) < likeliest(&|_| true) - NEW_SOURCE {
            self.steps = 0.0;
        }
        let mut probabilities = vec![FLOOR / lattice.len() as f32; lattice.len()];
        for &([x, y, z], weight) in &posterior.points {
            for (point, share) in [([x, y, z], 1.0 - DOUBT), ([-x, y, z], DOUBT)] {
                lattice.add_bump(head.apply(point), share * weight, &mut probabilities);
            }
        }
        self.steps = MEMORY_STEPS.min(self.steps + 1.0);
        self.logs
            .iter_mut()
            .zip(&probabilities)
            .for_each(|(log, new)| *log += (new.ln() - *log) / self.steps);
        if self.steps == 1.0 {
            self.first = Some(head);
            self.turned_deg = 0.0;
        }
        self.turned_deg = self.turned_deg.max(self.first.map_or(0.0, |first| first.angle_to_deg(head)));
        let sharpness = 1.0 + (self.turned_deg / NEW_VIEW_DEG).min(1.0);
        probabilities.iter_mut().zip(&self.logs).for_each(|(value, log)| *value = sharpness * log);
        soundward_nn::softmax(&mut probabilities);
        model.bearing(
            &Posterior { points: lattice.likely(&probabilities), has_source: true },
            head.to_room(Direction::FRONT),
        )
    }
}
