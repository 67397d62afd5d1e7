//! Decides how far back each step's summary reaches, and keeps those that wait for the network.

use std::collections::VecDeque;

use soundward_binaural::interaural::{InterauralConfig, PooledStatistics};
use soundward_core::Orientation;

use super::rotation::Orientations;

/// After this many silent steps, what follows is heard afresh.
const PAUSE_STEPS: usize = 2;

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
    pub orientations: Orientations,
    pub fresh: Vec<Step>,
    /// For each audible one of those, the summary of that step alone.
    pub own_summaries: Vec<f32>,
    /// And that of the sound up to it.
    pub pooled_summaries: Vec<f32>,
    count: usize,
    silent: usize,
    /// Of the steps since the last pause, latest first.
    energies: VecDeque<f32>,
}

impl Steps {
    pub fn add(&mut self, features: &InterauralConfig, pool: &PooledStatistics, is_audible: bool) {
        let [left, right] = pool.step_energies();
        self.silent = if is_audible { 0 } else { self.silent + 1 };
        self.energies.push_front(left + right);
        self.energies.truncate(if self.silent >= PAUSE_STEPS { 0 } else { features.memory_steps });
        let (reach, orientation) =
            self.orientations.steady(self.count, self.energies.len(), features.step_s());
        if is_audible {
            for (summaries, steps) in [(&mut self.own_summaries, 1), (&mut self.pooled_summaries, reach)] {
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
}
