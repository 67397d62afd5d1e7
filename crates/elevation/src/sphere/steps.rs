//! Decides how far back each step's summary reaches, and keeps those that wait for the network.

use std::collections::VecDeque;

use soundward_binaural::interaural::{Config, Pool};
use soundward_core::Orientation;

use super::rotation::Turns;
use crate::Error;

/// After this many silent steps, what follows is heard afresh.
const PAUSE_STEPS: usize = 2;
/// An ear with less than this share of the other's energy over a whole stream is dead.
const DEAD: f64 = 1e-5;

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub index: usize,
    pub energy: f32,
    /// The most energy of any step that is pooled with it.
    pub loudest: f32,
    pub is_audible: bool,
    pub ends_sound: bool,
    pub orientation: Option<Orientation>,
}

#[derive(Default)]
pub(super) struct Steps {
    pub turns: Turns,
    pub fresh: Vec<Step>,
    /// For each audible one of those: its own summary, and that of the sound up to it.
    pub summaries: [Vec<f32>; 2],
    count: usize,
    silent: usize,
    /// Of the steps since the last pause, latest first.
    energies: VecDeque<f32>,
    ear_energies: [f64; 2],
}

impl Steps {
    pub fn add(&mut self, features: &Config, pool: &Pool, is_audible: bool) {
        let [left, right] = pool.step_energies();
        self.silent = if is_audible { 0 } else { self.silent + 1 };
        self.energies.push_front(left + right);
        self.energies.truncate(if self.silent >= PAUSE_STEPS { 0 } else { features.memory_steps });
        let (reach, orientation) = self.turns.steady(self.count, self.energies.len(), features.step_s());
        if is_audible {
            self.ear_energies =
                [self.ear_energies[0] + f64::from(left), self.ear_energies[1] + f64::from(right)];
            for (summaries, steps) in self.summaries.iter_mut().zip([1, reach]) {
                let start = summaries.len();
                summaries.resize(start + features.width(), 0.0);
                pool.summarise(steps, &mut summaries[start..]);
            }
        }
        self.fresh.push(Step {
            index: self.count,
            energy: left + right,
            loudest: self.energies.iter().copied().fold(0.0, f32::max),
            is_audible,
            ends_sound: self.silent == PAUSE_STEPS,
            orientation,
        });
        self.count += 1;
    }

    /// Forgets all but the turns.
    pub fn reset(&mut self) {
        *self = Self { turns: std::mem::take(&mut self.turns), ..Self::default() };
    }

    pub fn check_ears(&self) -> Result<(), Error> {
        let dead = (0..2).find(|&ear| self.ear_energies[ear] < DEAD * self.ear_energies[1 - ear]);
        dead.map_or(Ok(()), |ear| Err(Error::DeadEar(["left", "right"][ear])))
    }
}
