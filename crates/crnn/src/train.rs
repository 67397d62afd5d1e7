use ndarray::Array3;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use soundward_core::Fingerprint;
use soundward_nn::{
    Examples, FitConfig, Optimiser, Pass, Record, Schedule, Session, Task, Weights,
    candle::{Device, Tensor},
    fit,
};

use crate::{Blueprint, Error, LossConfig, Model, Network, Targets};

/// A chunk of a recording, with its truth. Those of one run have the same length, a whole number of steps.
#[derive(Clone, Debug)]
pub struct Example {
    /// Frames × channels × bins, from [`Input::extract`](crate::Input::extract).
    pub features: Array3<f32>,
    /// For the same stretch of time.
    pub targets: Targets,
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

    pub fn loss(&self, network: &Network, loss: &LossConfig, pass: &mut Pass) -> Result<Tensor, Error> {
        let outputs = network.forward(&self.features, pass)?;
        Ok(loss.of(network.config(), &outputs, &self.activity, &self.motion)?)
    }
}

/// Trains a model, from `start` wherever that has a tensor of the same name. Returns the model whose
/// validation loss was lowest, and the learning curves.
pub fn train(
    blueprint: Blueprint,
    recipe: &Recipe,
    examples: &dyn Examples<Vec<Example>>,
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
    let builder = recipe.fit.builder(start, session.processor)?;
    let network = Network::new(&builder, &blueprint.network, blueprint.input.frame_shape())?;
    let task =
        Training { network, blueprint: &blueprint, recipe, examples, device: builder.device().clone() };
    let fitted = fit(&task, builder.finish()?, &recipe.fit, session)?;
    Ok((Model::new(blueprint, fitted.weights)?, fitted.history))
}

struct Training<'a> {
    network: Network,
    blueprint: &'a Blueprint,
    recipe: &'a Recipe,
    examples: &'a dyn Examples<Vec<Example>>,
    device: Device,
}

impl Task for Training<'_> {
    type Batch = Batch;
    type Error = Error;

    fn identity(&self) -> String {
        let Blueprint { network, array, classes, .. } = self.blueprint;
        soundward_nn::identity(&(network, array, classes, self.recipe, self.examples.identity()))
    }

    fn fingerprint(&self) -> soundward_nn::Result<Option<Fingerprint>> {
        self.examples.fingerprint().map(Some)
    }

    fn batch(&self, step: usize) -> Result<Batch, Error> {
        let size = self.recipe.fit.batch_size;
        Batch::new(&self.examples.training(step * size..(step + 1) * size)?, &self.device)
    }

    fn loss(&self, batch: Batch, pass: &mut Pass) -> Result<Tensor, Error> {
        batch.loss(&self.network, &self.recipe.loss, pass)
    }

    fn validate(&self) -> Result<Option<f32>, Error> {
        let count = self.examples.validation_count();
        let size = self.recipe.fit.batch_size;
        let mut total = 0.0;
        for first in (0..count).step_by(size) {
            let examples = self.examples.validation(first..count.min(first + size))?;
            let loss = self.loss(Batch::new(&examples, &self.device)?, &mut Pass::inference())?;
            total += loss.to_scalar::<f32>()? * examples.len() as f32;
        }
        Ok((count > 0).then(|| total / count as f32))
    }
}
