//! The tracker computes its own gradients, and the shared training loop does the rest.

use rand::Rng;
use rayon::prelude::*;
use soundward_core::{Fingerprint, seeded};
use soundward_nn::{
    FitConfig, Optimiser, Pass, Processor, Record, Schedule, Session, Task, Weights,
    candle::{self, Device, Tensor},
    fit,
};
use soundward_track::{Tally, TrackerNetwork};

use super::{
    model::{network_of, weights_of},
    scenes::Example,
};
use crate::{Error, TrackerBlueprint, TrackerModel, TrackerScenes, sounds::fingerprint};

/// One step in this many gives the gradient of the bins' weigher.
const WEIGHER_STRIDE: usize = 3;
/// A scene's gradient is cut down to this norm, so that no hopeless scene outweighs the others.
const MAX_GRADIENT_NORM: f32 = 15.0;
const MAX_VALIDATION_SCENES: usize = 200;

/// The built-in network's recipe.
pub fn tracker_recipe() -> FitConfig {
    FitConfig {
        steps: 8_000,
        batch_size: 4,
        optimiser: Optimiser::Muon { weight_decay: 0.02 },
        learning_rate: 5e-3,
        schedule: Schedule::HoldThenFall { hold: 0.3, end: 0.01 },
        validate_every: 1_000,
        patience: None,
        frozen: Vec::new(),
        seed: 0,
    }
}

/// Trains a network, from `start` if that has tensors. Returns the one with the fewest misses and false
/// rows on the validation scenes, or else the last, and the learning curves.
pub fn train_tracker(
    config: &FitConfig,
    scenes: &TrackerScenes,
    validation: Option<&TrackerScenes>,
    start: Weights,
    session: &mut Session,
) -> Result<(TrackerModel, Vec<Record>), Error> {
    if session.processor != Processor::Cpu {
        return Err(Error::Settings("the tracker trains on the CPU".into()));
    }
    let mut random = seeded(config.seed, "weights", 0);
    let mut first = weights_of(&mut TrackerNetwork::random(|| random.random_range(-1.0..1.0)))?;
    first.extend(start);
    let builder = config.builder(first.clone(), Processor::Cpu)?;
    for (name, tensor) in &first {
        builder.get(tensor.shape(), name).map_err(soundward_nn::Error::from)?;
    }
    let parameters = builder.finish()?;
    let task = Training { live: parameters.live().clone(), config, scenes, validation };
    let fitted = fit(&task, parameters, config, session)?;
    Ok((
        TrackerModel::new(TrackerBlueprint { trained_on: scenes.describe() }, fitted.weights)?,
        fitted.history,
    ))
}

struct Training<'a> {
    /// The tensors that are being trained.
    live: Weights,
    config: &'a FitConfig,
    scenes: &'a TrackerScenes,
    validation: Option<&'a TrackerScenes>,
}

impl Task for Training<'_> {
    type Batch = Vec<Example>;
    type Error = Error;

    fn identity(&self) -> String {
        soundward_nn::identity(&(self.scenes.describe(), self.validation.map(TrackerScenes::describe)))
    }

    fn fingerprint(&self) -> soundward_nn::Result<Option<Fingerprint>> {
        let sounds = [self.scenes].into_iter().chain(self.validation).map(|scenes| &*scenes.sounds);
        let heads = Vec::from_iter(self.scenes.heads.iter().map(|head| head.fingerprint()));
        Ok(Some(fingerprint(sounds, &heads)?))
    }

    fn batch(&self, step: usize) -> Result<Self::Batch, Error> {
        let size = self.config.batch_size;
        (step * size..(step + 1) * size).map(|index| self.scenes.training(index)).collect()
    }

    fn loss(&self, batch: Self::Batch, _: &mut Pass) -> Result<Tensor, Error> {
        let network = network_of(&self.live)?;
        let learn = |(mut learner, scene): Example| {
            let (outcome, mut gradient) =
                learner.learn(&network, &scene.audio, &scene.sources, WEIGHER_STRIDE)?;
            let steps = scene.sources.len() as f32;
            average_and_clip(&mut gradient, steps);
            Ok((outcome.loss / f64::from(steps), weights_of(&mut gradient)?))
        };
        let learnt = batch.into_par_iter().with_max_len(1).map(learn).collect::<Result<Vec<_>, Error>>()?;
        Ok(self.mean_loss(&learnt).map_err(soundward_nn::Error::from)?)
    }

    /// The misses and false rows, as a percentage of the steps that had to be reported.
    fn validate(&self) -> Result<Option<f32>, Error> {
        let Some(scenes) = self.validation else { return Ok(None) };
        let network = network_of(&self.live)?;
        let judge = |index: usize| {
            let (mut learner, scene) = scenes.validation(index)?;
            Ok(learner.judge(&network, &scene.audio, &scene.sources)?)
        };
        // A short run would otherwise spend most of its time here.
        let count = self.config.steps.clamp(4, MAX_VALIDATION_SCENES);
        let outcomes = (0..count).into_par_iter().map(judge).collect::<Result<Vec<Tally>, Error>>()?;
        let errors: usize =
            outcomes.iter().map(|outcome| outcome.required - outcome.hits + outcome.false_rows).sum();
        let required: usize = outcomes.iter().map(|outcome| outcome.required).sum();
        Ok(Some(100.0 * errors as f32 / required.max(1) as f32))
    }
}

impl Training<'_> {
    /// A tensor that has the scenes' mean loss as its value, and their mean gradient as its own.
    fn mean_loss(&self, learnt: &[(f64, Weights)]) -> candle::Result<Tensor> {
        let mut loss = Tensor::new(learnt.iter().map(|(loss, _)| loss).sum::<f64>() as f32, &Device::Cpu)?;
        for (name, weight) in &self.live {
            let gradients = Vec::from_iter(learnt.iter().map(|(_, gradient)| &gradient[name]));
            loss =
                (loss + ((weight - weight.detach())? * Tensor::stack(&gradients, 0)?.sum(0)?)?.sum_all()?)?;
        }
        loss / learnt.len() as f64
    }
}

fn average_and_clip(gradient: &mut TrackerNetwork, steps: f32) {
    let mut tensors = gradient.tensors_mut();
    let norm =
        tensors.iter().flat_map(|tensor| &*tensor.values).map(|value| value * value).sum::<f32>().sqrt();
    let scale = (MAX_GRADIENT_NORM / norm).min(1.0 / steps);
    tensors.iter_mut().flat_map(|tensor| &mut *tensor.values).for_each(|value| *value *= scale);
}
