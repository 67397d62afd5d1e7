//! Training clips and tests for the full-sphere binaural model.

mod clips;
mod evaluation;
mod listener;
mod measured;
mod stage;

pub use clips::HeadClips;
pub use evaluation::{Condition, Trial, Trials, evaluate, leave_out};
