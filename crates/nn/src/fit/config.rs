use serde::{Deserialize, Serialize};

use super::{Optimiser, Schedule};
use crate::{Builder, Error, Processor, Result, Weights};

/// How to train.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FitConfig {
    /// The most steps to take.
    pub steps: usize,
    /// Examples in a step.
    pub batch_size: usize,
    /// The update rule.
    pub optimiser: Optimiser,
    /// The highest learning rate.
    pub learning_rate: f32,
    /// How the rate changes.
    pub schedule: Schedule,
    /// Steps between validations. There is also one at the end.
    pub validate_every: usize,
    /// Stops after this many validations in a row that are no better.
    pub patience: Option<usize>,
    /// Tensors whose names start with one of these are not trained.
    pub frozen: Vec<String>,
    /// Decides the first weights and the dropout.
    pub seed: u64,
}

impl FitConfig {
    /// Checks the settings against their limits.
    pub fn validate(&self) -> Result<()> {
        let rate_is_sane = self.learning_rate > 0.0 && self.learning_rate.is_finite();
        if self.steps == 0
            || !(1..=65_536).contains(&self.batch_size)
            || self.validate_every == 0
            || !rate_is_sane
        {
            return Err(Error::Settings("the steps, the validation interval and the learning rate must be above 0, and the batch size from 1 to 65536".into()));
        }
        Ok(())
    }

    /// A builder for the network to train, from new weights or from `start` where it has them.
    pub fn builder(&self, start: Weights, processor: Processor) -> Result<Builder> {
        self.validate()?;
        Ok(Builder::training(self.seed, processor.device()?).starting_from(start).freezing(&self.frozen))
    }
}
