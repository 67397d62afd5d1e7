use std::ops::Range;

use candle_core::Tensor;
use serde::Serialize;
use soundward_core::Fingerprint;

use crate::{Error, Pass, Result};

/// What is being learnt.
pub trait Task: Sync {
    /// The examples of one step.
    type Batch: Send;
    /// What can go wrong.
    type Error: From<Error> + Send;

    /// Tells this run's network and data from another's, so that a checkpoint is not misused.
    fn identity(&self) -> String;

    /// The contents of its data, if they can change under the same [`identity`](Self::identity).
    fn fingerprint(&self) -> Result<Option<Fingerprint>> {
        Ok(None)
    }

    /// The batch for a step. It must depend on nothing else, for a resumed run to end the same.
    /// It is made while the step before it runs.
    fn batch(&self, step: usize) -> std::result::Result<Self::Batch, Self::Error>;

    /// The scalar to minimise.
    fn loss(&self, batch: Self::Batch, pass: &mut Pass) -> std::result::Result<Tensor, Self::Error>;

    /// A score on held-out data, lower being better, or `None` if there is no such data.
    fn validate(&self) -> std::result::Result<Option<f32>, Self::Error>;
}

/// Settings as text, for [`Task::identity`]. Checkpoints store it, so a field that is renamed or dropped
/// needs a step in [`upgraded_identity`](crate::upgraded_identity).
pub fn identity(settings: &impl Serialize) -> String {
    serde_json::to_string(settings).unwrap_or_default()
}

/// Where a network's training data comes from, in batches of type `B`.
pub trait Examples<B>: Sync {
    /// How the data is made, so that a checkpoint is not misused.
    fn identity(&self) -> String;

    /// The contents that it is made from, for the same purpose.
    fn fingerprint(&self) -> Result<Fingerprint>;

    /// Some of the endless, shuffled training sequence. They must depend on nothing but their indices.
    fn training(&self, indices: Range<usize>) -> Result<B>;

    /// The number of held-out examples, which may be 0.
    fn validation_count(&self) -> usize;

    /// Some of those.
    fn validation(&self, indices: Range<usize>) -> Result<B>;
}
