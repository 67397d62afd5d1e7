//! Training runs, from files to a saved model, in one call each.

mod crnn;
mod ears;
mod elevation;
mod kept;
mod output;
mod running;
mod tracker;

use std::path::{Path, PathBuf};

pub use crnn::{CrnnData, CrnnTraining};
pub use ears::EarsTraining;
pub use elevation::ElevationTraining;
pub(crate) use kept::KeptModel;
pub use output::ModelOutput;
pub use running::{Monitor, Running};
use soundward_io::{Notice, RunLock};
use soundward_nn::{Architecture, FitConfig, Model, Optimiser, Session};
pub use tracker::TrackerTraining;

use crate::{Error, FolderSounds};

/// Changes to a preset's recipe. A setting that is `None` stays the preset's.
#[derive(Clone, Debug, Default)]
pub struct FitChanges {
    /// The most steps to take.
    pub steps: Option<usize>,
    /// Examples in a step.
    pub batch_size: Option<usize>,
    /// The highest learning rate.
    pub learning_rate: Option<f32>,
    /// The update rule. A preset that has the same rule keeps its own weight decay.
    pub optimiser: Option<Optimiser>,
    /// Steps between validations and lines of the log.
    pub validate_every: Option<usize>,
    /// Stops after this many validations that are no better.
    pub patience: Option<usize>,
}

/// What every network's training takes.
#[derive(Clone, Debug, Default)]
pub struct TrainingRun {
    /// Where the model goes. Its checkpoint and log are kept beside it.
    pub output: ModelOutput,
    /// Held-out sounds, which choose the best weights and allow early stopping.
    pub validation: Option<PathBuf>,
    /// Only these class folders of the sounds, unless there are none.
    pub classes: Vec<String>,
    /// Changes to the recipe.
    pub fit: FitChanges,
    /// A model's name or file, whose features and weights are started from.
    pub from: Option<PathBuf>,
    /// The layers of that model that are left as they are, by how their names start.
    pub freeze: Vec<String>,
    /// Decides the first weights and the data.
    pub seed: u64,
    /// How the run is carried out.
    pub running: Running,
}

impl TrainingRun {
    /// The defaults, for a model file that must not exist yet.
    pub fn new(out: impl Into<PathBuf>) -> Self {
        Self { output: ModelOutput { path: out.into(), force: false }, ..Self::default() }
    }

    /// Fails now if the run could not end well.
    fn begin<'a>(&'a self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<RunLock, Error> {
        if self.from.is_none() && !self.freeze.is_empty() {
            return Err(Error::Settings(
                "the setting `freeze` needs the setting `from`: the layers would stay random".into(),
            ));
        }
        self.running.device.device()?;
        self.output.claim(inputs.into_iter().chain(&self.from))
    }

    fn adjust(&self, preset: FitConfig) -> Result<FitConfig, Error> {
        let changes = &self.fit;
        let steps = changes.steps.unwrap_or(preset.steps);
        let is_other_rule =
            |rule: &Optimiser| std::mem::discriminant(rule) != std::mem::discriminant(&preset.optimiser);
        let config = FitConfig {
            steps,
            batch_size: changes.batch_size.unwrap_or(preset.batch_size),
            learning_rate: changes.learning_rate.unwrap_or(preset.learning_rate),
            optimiser: changes.optimiser.filter(is_other_rule).unwrap_or(preset.optimiser),
            validate_every: changes.validate_every.unwrap_or(preset.validate_every.min(steps.div_ceil(4))),
            patience: changes.patience.or(preset.patience),
            frozen: self.freeze.clone(),
            seed: self.seed,
            ..preset
        };
        config.validate()?;
        Ok(config)
    }

    /// The training sounds and any validation sounds, with or without their classes.
    fn sounds(
        &self,
        folder: &Path,
        open: impl Fn(&Path, &[String]) -> Result<FolderSounds, Error>,
    ) -> Result<(FolderSounds, Option<FolderSounds>), Error> {
        let validation = self.validation.as_ref().map(|folder| open(folder, &self.classes));
        Ok((open(folder, &self.classes)?, validation.transpose()?))
    }

    /// Runs `train`, saves its model, and only then drops the checkpoint.
    fn finish<A: Architecture<Error: Into<Error>>>(
        &self,
        has_validation: bool,
        monitor: Monitor,
        train: impl FnOnce(&mut Session) -> Result<Model<A>, Error>,
    ) -> Result<Model<A>, Error> {
        if !has_validation {
            if self.fit.patience.is_some() {
                return Err(Error::Settings("the setting `patience` needs validation data".into()));
            }
            (monitor.notify)(Notice::Note(
                "there is no validation data, so the last weights are kept".into(),
            ));
        }
        let mut session = self.running.session(&self.output.path, monitor);
        let model = train(&mut session)?;
        self.output.save(&model)?;
        session.discard_checkpoint();
        Ok(model)
    }
}
