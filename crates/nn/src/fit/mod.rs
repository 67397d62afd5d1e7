//! The training loop that every model shares.

mod checkpoint;
mod config;
mod muon;
mod optimiser;
mod schedule;
mod session;
mod task;

use std::time::Instant;

use checkpoint::State;
pub use checkpoint::upgraded_identity;
pub use config::FitConfig;
#[cfg(feature = "cuda")]
pub(crate) use optimiser::{AdamStep, BETAS};
pub use optimiser::{Optimiser, Trainer};
use rand::Rng;
pub use schedule::Schedule;
pub use session::{Checkpoints, Progress, Record, Session};
use soundward_core::seeded;
pub use task::{Examples, Task, identity};

use crate::{Error, Parameters, Result, Weights};

/// The outcome of a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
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
    let afresh = Vec::from_iter(parameters.layers_started_afresh());
    if !afresh.is_empty() {
        session.warn(format!(
            "these layers start afresh, since the starting model has none that fit: {}",
            afresh.join(", ")
        ));
    }
    let identity = format!("{} from {}", task.identity(), crate::fingerprint(parameters.live())?);
    let data = if session.checkpoints.is_some() { task.fingerprint()? } else { None };
    let mut run = Run {
        trainer: Trainer::new(parameters, config.optimiser)?,
        state: State::new(config, identity, data),
        best: Weights::new(),
    };
    run.resume(session)?;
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
        let mut next = None;
        let mut saved_at = Instant::now();
        while self.state.step < config.steps
            && config.patience.is_none_or(|patience| self.state.stale() < patience.max(1))
        {
            let step = self.state.step;
            let batch = next.take().unwrap_or_else(|| task.batch(step))?;
            let learning_rate = config.learning_rate * config.schedule.factor(step, config.steps);
            let learn = || {
                let mut pass = self.trainer.pass(seeded(config.seed, "step", step as u64).random());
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
        let weights = self.snapshot()?;
        let step = self.state.step;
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
