use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{FitConfig, Record, Run};
use crate::{Error, ModelFile, Result, Weights};

const KIND: &str = "checkpoint";

/// Everything that a checkpoint holds but its tensors.
#[derive(Serialize, Deserialize)]
pub(super) struct State {
    config: FitConfig,
    identity: String,
    pub step: usize,
    /// Since the last record.
    pub loss_sum: f64,
    pub history: Vec<Record>,
}

impl State {
    pub fn new(config: &FitConfig, identity: String) -> Self {
        Self { config: config.clone(), identity, step: 0, loss_sum: 0.0, history: Vec::new() }
    }

    /// The number of validations since the best one.
    pub fn stale(&self) -> usize {
        let scores: Vec<f32> = self.history.iter().filter_map(|record| record.validation).collect();
        let best = (0..scores.len()).min_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        best.map_or(0, |best| scores.len() - 1 - best)
    }
}

impl Run {
    pub(super) fn save(&self, path: &Path) -> Result<()> {
        let groups =
            [("weights", &self.snapshot()?), ("moments", &self.trainer.moments), ("best", &self.best)];
        let tensors = groups.iter().flat_map(|(group, tensors)| {
            tensors.iter().map(move |(name, tensor)| (format!("{group}/{name}"), tensor.clone()))
        });
        ModelFile::save(path, KIND, &self.state, &tensors.collect())
    }

    /// Does nothing if there is no such file.
    pub(super) fn resume(&mut self, path: &Path) -> Result<()> {
        if !path.exists() {
            return Ok(());
        }
        let (state, mut stored): (State, Weights) = ModelFile::load(path)?.into_parts(KIND)?;
        let in_order = state.history.last().is_none_or(|record| record.step <= state.step);
        if state.config != self.state.config || state.identity != self.state.identity || !in_order {
            return Err(Error::OtherRun(path.into()));
        }
        for (group, tensors) in
            [("weights", self.trainer.parameters().live()), ("moments", &self.trainer.moments)]
        {
            for (name, tensor) in tensors {
                let value =
                    stored.remove(&format!("{group}/{name}")).ok_or_else(|| Error::OtherRun(path.into()))?;
                tensor.slice_set(&value.to_device(tensor.device())?, 0, 0)?;
            }
        }
        self.best = stored
            .into_iter()
            .filter_map(|(name, tensor)| Some((name.strip_prefix("best/")?.into(), tensor)))
            .collect();
        self.trainer.steps = state.step;
        self.state = state;
        Ok(())
    }
}
