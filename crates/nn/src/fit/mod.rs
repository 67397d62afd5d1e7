//! The training loop that every model shares.

mod checkpoint;
mod muon;
mod optimiser;
mod schedule;

use std::{
    ops::ControlFlow,
    path::PathBuf,
    time::{Duration, Instant},
};

use candle_core::Tensor;
use checkpoint::State;
#[cfg(feature = "cuda")]
pub(crate) use optimiser::{AdamStep, BETAS};
pub use optimiser::{Optimiser, Trainer};
use rand::Rng;
pub use schedule::Schedule;
use serde::{Deserialize, Serialize};
use soundward_core::seeded;

use crate::{Builder, Error, Parameters, Pass, Processor, Result, Weights};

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

/// What is being learnt.
pub trait Task: Sync {
    /// The examples of one step.
    type Batch: Send;
    /// What can go wrong.
    type Error: From<Error> + Send;

    /// Tells this run's network and data from another's, so that a checkpoint is not misused.
    fn identity(&self) -> String;

    /// The batch for a step. It must depend on nothing else, for a resumed run to end the same.
    /// It is made while the step before it runs.
    fn batch(&self, step: usize) -> std::result::Result<Self::Batch, Self::Error>;

    /// The scalar to minimise.
    fn loss(&self, batch: Self::Batch, pass: &mut Pass) -> std::result::Result<Tensor, Self::Error>;

    /// A score on held-out data, lower being better, or `None` if there is no such data.
    fn validate(&self) -> std::result::Result<Option<f32>, Self::Error>;
}

/// Settings as text, for [`Task::identity`].
pub fn identity(settings: &impl Serialize) -> String {
    serde_json::to_string(settings).unwrap_or_default()
}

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
    /// Called after each step. `Break` saves a checkpoint and ends with [`Error::Interrupted`].
    #[allow(clippy::type_complexity)]
    pub on_progress: Option<Box<dyn FnMut(Progress) -> ControlFlow<()> + Send + 'a>>,
}

impl Session<'_> {
    /// Removes the checkpoint, once the model is safely stored. One that stays does no harm.
    pub fn discard_checkpoint(&self) {
        if let Some(checkpoints) = &self.checkpoints {
            let _ = std::fs::remove_file(&checkpoints.path);
        }
    }
}

/// The outcome of a run.
#[derive(Clone, Debug)]
pub struct Fitted {
    /// The weights that validated best, or the last ones if there was no validation data.
    pub weights: Weights,
    /// The learning curves.
    pub history: Vec<Record>,
}

/// Trains `parameters` on a task. On the CPU, the same seed and number of threads give the same
/// weights, however often the run is stopped and resumed.
pub fn fit<T: Task>(
    task: &T,
    parameters: Parameters,
    config: &FitConfig,
    session: &mut Session,
) -> std::result::Result<Fitted, T::Error> {
    let identity = format!("{} from {}", task.identity(), crate::fingerprint(parameters.live())?);
    let mut run = Run {
        trainer: Trainer::new(parameters, config.optimiser)?,
        state: State::new(config, identity),
        best: Weights::new(),
    };
    if let Some(checkpoints) = &session.checkpoints {
        run.resume(&checkpoints.path)?;
    }
    // Inside the pool, handing work to another thread needs no waking of the first.
    rayon::scope(|_| run.train(task, config, session))?;
    let weights = if run.best.is_empty() { run.snapshot()? } else { run.best };
    Ok(Fitted { weights, history: run.state.history })
}

struct Run {
    trainer: Trainer,
    state: State,
    best: Weights,
}

impl Run {
    fn train<T: Task>(
        &mut self,
        task: &T,
        config: &FitConfig,
        session: &mut Session,
    ) -> std::result::Result<(), T::Error> {
        let (mut next, mut saved_at) = (None, Instant::now());
        while self.state.step < config.steps
            && config.patience.is_none_or(|patience| self.state.stale() < patience.max(1))
        {
            let step = self.state.step;
            let batch = next.take().unwrap_or_else(|| task.batch(step))?;
            let learning_rate = config.learning_rate * config.schedule.factor(step, config.steps);
            let learn = || {
                let mut pass = Pass::training(seeded(config.seed, "step", step as u64).random());
                let loss = task.loss(batch, &mut pass)?;
                Ok::<_, T::Error>(self.trainer.step(pass, &loss, learning_rate)?)
            };
            let loss;
            (loss, next) = rayon::join(learn, || (step + 1 < config.steps).then(|| task.batch(step + 1)));
            let loss = loss?;
            self.state.step += 1;
            self.state.loss_sum += f64::from(loss);
            if self.state.step.is_multiple_of(config.validate_every) || self.state.step == config.steps {
                self.validate(task, learning_rate)?;
            }
            let progress =
                Progress { step: self.state.step, steps: config.steps, loss, history: &self.state.history };
            let stop = session.on_progress.as_mut().is_some_and(|report| report(progress).is_break());
            if let Some(checkpoints) = session
                .checkpoints
                .as_ref()
                .filter(|checkpoints| stop || saved_at.elapsed() >= checkpoints.every)
            {
                self.save(&checkpoints.path)?;
                saved_at = Instant::now();
            }
            if stop {
                return Err(Error::Interrupted(self.state.step).into());
            }
        }
        Ok(())
    }

    fn validate<T: Task>(&mut self, task: &T, learning_rate: f32) -> std::result::Result<(), T::Error> {
        let (weights, step) = (self.snapshot()?, self.state.step);
        let validation = task.validate()?;
        if validation.is_some_and(|score| !score.is_finite()) {
            return Err(Error::Diverged { step, what: "the validation score".into() }.into());
        }
        let steps = step - self.state.history.last().map_or(0, |record| record.step);
        let loss = (std::mem::take(&mut self.state.loss_sum) / steps as f64) as f32;
        self.state.history.push(Record { step, learning_rate, loss, validation });
        if validation.is_some() && self.state.stale() == 0 {
            self.best = weights;
        }
        Ok(())
    }

    fn snapshot(&self) -> Result<Weights> {
        self.trainer.parameters().snapshot().map_err(|error| match error {
            Error::TensorValues(name) => {
                Error::Diverged { step: self.state.step, what: format!("the tensor `{name}`") }
            }
            other => other,
        })
    }
}
