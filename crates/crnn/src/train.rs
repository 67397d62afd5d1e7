use ndarray::Array3;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use soundward_nn::{
    Builder, FitConfig, Optimiser, Pass, Record, Schedule, Session, Task, Weights,
    candle::{Device, Tensor},
    fit,
};

use crate::{Blueprint, Error, LossConfig, Model, Network, NetworkConfig, Targets, loss::Loss};

/// A chunk of a recording, with its truth.
#[derive(Clone, Debug)]
pub struct Example {
    /// Frames × channels × bins, from [`Input::extract`](crate::Input::extract).
    pub features: Array3<f32>,
    /// For the same stretch of time.
    pub targets: Targets,
}

/// Where training examples come from. They all have the same length, a whole number of steps.
pub trait Examples: Sync {
    /// Tells this data from other data, so that a checkpoint is not misused.
    fn identity(&self) -> String;

    /// The `index`-th example of the endless training sequence. It must depend on nothing else.
    fn training(&self, index: u64) -> Result<Example, Error>;

    /// The number of held-out examples, which may be 0.
    fn validation_count(&self) -> usize;

    /// One of those.
    fn validation(&self, index: usize) -> Result<Example, Error>;
}

/// How a network is trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// The optimiser and its schedule.
    pub fit: FitConfig,
    /// The loss.
    pub loss: LossConfig,
    /// The length of an example, in 100 ms frames.
    pub chunk_frames: usize,
}

impl Recipe {
    /// The steps in an epoch of TAU-NIGENS 2021: 42,000 chunks in batches of 32.
    const EPOCH_STEPS: usize = 1313;

    /// The derivative paper's: 70 epochs of Adam at 3e-4, falling to 1e-4 over the last 15.
    pub fn paper() -> Self {
        let fit = FitConfig {
            steps: 70 * Self::EPOCH_STEPS,
            batch_size: 32,
            optimiser: Optimiser::Adam { weight_decay: 0.0 },
            learning_rate: 3e-4,
            schedule: Schedule::HoldThenFall { hold: 55.0 / 70.0, end: 1.0 / 3.0 },
            validate_every: Self::EPOCH_STEPS,
            patience: None,
            frozen: Vec::new(),
            seed: 0,
        };
        Self { fit, loss: LossConfig::paper(), chunk_frames: 80 }
    }

    /// SALSA's: 50 epochs, the rate falling over the last 30% of them.
    pub fn salsa() -> Self {
        let fit = FitConfig {
            steps: 50 * Self::EPOCH_STEPS,
            schedule: Schedule::HoldThenFall { hold: 0.7, end: 1.0 / 3.0 },
            ..Self::paper().fit
        };
        Self { fit, loss: LossConfig::salsa(), ..Self::paper() }
    }

    /// The built-in model's: one cycle of AdamW on short chunks.
    pub fn compact() -> Self {
        let fit = FitConfig {
            steps: 9_000,
            batch_size: 16,
            optimiser: Optimiser::Adam { weight_decay: 0.05 },
            learning_rate: 2e-3,
            schedule: Schedule::OneCycle,
            validate_every: 1000,
            ..Self::paper().fit
        };
        Self { fit, loss: LossConfig::compact(), chunk_frames: 40 }
    }
}

/// Examples stacked into tensors.
#[derive(Clone, Debug)]
pub(crate) struct Batch {
    features: Tensor,
    activity: Tensor,
    motion: Tensor,
}

impl Batch {
    /// Stacks examples of one length.
    pub fn new(examples: &[Example], device: &Device) -> Result<Self, Error> {
        fn stack<D: ndarray::Dimension>(
            examples: &[Example],
            part: impl Fn(&Example) -> &ndarray::Array<f32, D> + Sync,
            device: &Device,
        ) -> Result<Tensor, Error> {
            let first = examples.first().map(&part).filter(|first| {
                !first.is_empty() && examples.iter().all(|other| part(other).shape() == first.shape())
            });
            let first =
                first.ok_or_else(|| Error::Settings("a batch needs examples, all of one length".into()))?;
            let mut values = soundward_dsp::zeroed(examples.len() * first.len());
            values.par_chunks_mut(first.len()).zip(examples).for_each(|(out, example)| {
                out.copy_from_slice(part(example).as_standard_layout().as_slice().expect("standard layout"));
            });
            Ok(soundward_nn::upload(values, &[&[examples.len()], first.shape()].concat(), device)?)
        }
        Ok(Self {
            features: stack(examples, |example| &example.features, device)?,
            activity: stack(examples, |example| &example.targets.activity, device)?,
            motion: stack(examples, |example| &example.targets.motion, device)?,
        })
    }
}

/// A network with its loss.
pub(crate) struct Learner {
    network: Network,
    loss: Loss,
}

impl Learner {
    /// For features of this many channels and bins a frame.
    pub fn new(
        builder: &mut Builder,
        network: &NetworkConfig,
        frame_shape: (usize, usize),
        loss: &LossConfig,
    ) -> Result<Self, Error> {
        Ok(Self { network: Network::new(builder, network, frame_shape)?, loss: Loss::new(builder, loss)? })
    }

    /// The loss on a batch.
    pub fn loss(&self, batch: &Batch, pass: &mut Pass) -> Result<Tensor, Error> {
        let outputs = self.network.forward(&batch.features, pass)?;
        Ok(self.loss.of(self.network.config(), &outputs, &batch.activity, &batch.motion)?)
    }
}

/// Trains a model, from `start` wherever that has a tensor of the same name. Returns the model whose
/// validation loss was lowest, and the learning curves.
pub fn train(
    blueprint: Blueprint,
    recipe: &Recipe,
    examples: &dyn Examples,
    start: Weights,
    session: &mut Session,
) -> Result<(Model, Vec<Record>), Error> {
    blueprint.validate()?;
    let per_step = blueprint.frames_per_step();
    if !recipe.chunk_frames.is_multiple_of(per_step)
        || recipe.chunk_frames <= blueprint.network.lookahead_frames
    {
        return Err(Error::Settings(format!(
            "chunks must be a multiple of the network's {} ms step, and outlast its look-ahead",
            100 * per_step
        )));
    }
    let mut builder = recipe.fit.builder(start, session.processor)?;
    let learner =
        Learner::new(&mut builder, &blueprint.network, blueprint.input.frame_shape(), &recipe.loss)?;
    let parameters = builder.finish()?;
    let task =
        Training { learner, blueprint: &blueprint, recipe, examples, device: parameters.device().clone() };
    let mut fitted = fit(&task, parameters, &recipe.fit, session)?;
    fitted.weights.remove(Loss::TENSOR);
    Ok((Model::new(blueprint, fitted.weights)?, fitted.history))
}

struct Training<'a> {
    learner: Learner,
    blueprint: &'a Blueprint,
    recipe: &'a Recipe,
    examples: &'a dyn Examples,
    device: Device,
}

impl Task for Training<'_> {
    type Batch = Batch;
    type Error = Error;

    fn identity(&self) -> String {
        let Blueprint { network, array, classes, .. } = self.blueprint;
        soundward_nn::identity(&(network, array, classes, self.recipe, self.examples.identity()))
    }

    fn batch(&self, step: usize) -> Result<Batch, Error> {
        let size = self.recipe.fit.batch_size;
        let examples = (step * size..(step + 1) * size)
            .into_par_iter()
            .map(|index| self.examples.training(index as u64));
        Batch::new(&examples.collect::<Result<Vec<_>, _>>()?, &self.device)
    }

    fn loss(&self, batch: Batch, pass: &mut Pass) -> Result<Tensor, Error> {
        self.learner.loss(&batch, pass)
    }

    fn validate(&self) -> Result<Option<f32>, Error> {
        let (count, size) = (self.examples.validation_count(), self.recipe.fit.batch_size);
        let judge = Learner { network: self.learner.network.clone(), loss: self.learner.loss.fixed() };
        let mut total = 0.0;
        for first in (0..count).step_by(size) {
            let examples =
                (first..count.min(first + size)).into_par_iter().map(|index| self.examples.validation(index));
            let examples = examples.collect::<Result<Vec<_>, _>>()?;
            total += judge
                .loss(&Batch::new(&examples, &self.device)?, &mut Pass::inference())?
                .to_scalar::<f32>()?
                * examples.len() as f32;
        }
        Ok((count > 0).then(|| total / count as f32))
    }
}
