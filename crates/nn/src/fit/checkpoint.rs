use std::path::Path;

use serde::{Deserialize, Serialize};
use soundward_core::Fingerprint;

use super::{FitConfig, Record, Run, Session};
use crate::{Error, ModelFile, Result, Weights, fingerprint};

const KIND: &str = ModelFile::CHECKPOINT;
/// Release 0.1.0 could learn the weights of the CRNN's loss, in this tensor.
const LEARNED_LOSS_WEIGHTS: &str = "loss.log_scales";

/// An [`identity`](super::identity) that an earlier release stored, as this one would write it.
pub fn upgraded_identity(stored: &str) -> String {
    stored.replace(r#","learn_weights":false"#, "").replace(r#","learn_weights":true"#, "")
}

/// Everything that a checkpoint holds but its tensors.
#[derive(Serialize, Deserialize)]
pub(super) struct State {
    config: FitConfig,
    identity: String,
    /// Release 0.1.0 did not store it.
    #[serde(default)]
    data: Option<Fingerprint>,
    pub step: usize,
    /// Since the last record.
    pub loss_sum: f64,
    pub history: Vec<Record>,
}

impl State {
    pub fn new(config: &FitConfig, identity: String, data: Option<Fingerprint>) -> Self {
        Self { config: config.clone(), identity, data, step: 0, loss_sum: 0.0, history: Vec::new() }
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

    /// Does nothing if the session has no checkpoint yet.
    pub(super) fn resume(&mut self, session: &mut Session) -> Result<()> {
        let path = session.checkpoints.as_ref().map(|checkpoints| checkpoints.path.clone());
        let Some(path) = path.as_deref().filter(|path| path.exists()) else { return Ok(()) };
        let (mut state, mut stored): (State, Weights) = ModelFile::load(path)?.into_parts(KIND)?;
        state.identity = upgraded_identity(&state.identity);
        if self.drop_learned_loss_weights(&mut state, &mut stored)? {
            session.warn(format!(
                "{}: its loss had learned weights, and goes on with the fixed ones",
                path.display()
            ));
        }
        let is_in_order = state.history.last().is_none_or(|record| record.step <= state.step);
        let has_other_data = state.data.is_some() && state.data != self.state.data;
        if state.config != self.state.config
            || state.identity != self.state.identity
            || has_other_data
            || !is_in_order
        {
            return Err(Error::OtherRun(path.into()));
        }
        if state.data != self.state.data {
            session.warn(format!(
                "{}: it records only the size of its data, which is taken to be the same",
                path.display()
            ));
            state.data = self.state.data.take();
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

    /// Returns whether there were any. They started at zero, and were part of the first weights' fingerprint.
    fn drop_learned_loss_weights(&self, state: &mut State, stored: &mut Weights) -> Result<bool> {
        let Some(learned) = stored.get(&format!("weights/{LEARNED_LOSS_WEIGHTS}")) else { return Ok(false) };
        let first = self.trainer.parameters().live();
        let mut with_learned = first.clone();
        with_learned.insert(LEARNED_LOSS_WEIGHTS.into(), learned.zeros_like()?);
        state.identity = state.identity.replace(&fingerprint(&with_learned)?, &fingerprint(first)?);
        stored.retain(|name, _| !name.ends_with(LEARNED_LOSS_WEIGHTS));
        Ok(true)
    }
}
