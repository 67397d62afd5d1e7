use std::{ops::ControlFlow, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use crate::Processor;

/// Where and how often a run saves itself.
#[derive(Clone, Debug)]
pub struct Checkpoints {
    /// A run resumes from this file if it exists.
    pub path: PathBuf,
    /// The time between saves.
    pub every: Duration,
}

/// What a run has reached.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// Steps done.
    pub step: usize,
    /// The most there will be.
    pub steps: usize,
    /// The last step's loss.
    pub loss: f32,
    /// Every validation so far, those before a resumption too.
    pub history: &'a [Record],
}

/// One point of the learning curves.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Steps done.
    pub step: usize,
    /// The rate of the last step.
    pub learning_rate: f32,
    /// The mean training loss since the record before.
    pub loss: f32,
    /// The task's validation score.
    pub validation: Option<f32>,
}

/// The circumstances of a run, which do not change what is learnt.
#[derive(Default)]
pub struct Session<'a> {
    /// Where the network runs.
    pub processor: Processor,
    /// Without these, an interrupted run is lost.
    pub checkpoints: Option<Checkpoints>,
    /// Called after each step. `Break` saves a checkpoint and ends with [`Error::Interrupted`](crate::Error::Interrupted).
    #[allow(clippy::type_complexity)]
    pub on_progress: Option<Box<dyn FnMut(Progress) -> ControlFlow<()> + Send + 'a>>,
    /// Called with what the user should know of how the run starts.
    pub on_warning: Option<Box<dyn FnMut(String) + Send + 'a>>,
}

soundward_core::brief_debug!(Session<'_>, processor, checkpoints);

impl Session<'_> {
    pub(super) fn warn(&mut self, warning: String) {
        if let Some(on_warning) = &mut self.on_warning {
            on_warning(warning);
        }
    }

    /// Removes the checkpoint, once the model is safely stored. One that stays does no harm.
    pub fn discard_checkpoint(&self) {
        if let Some(checkpoints) = &self.checkpoints {
            let _ = std::fs::remove_file(&checkpoints.path);
        }
    }
}
