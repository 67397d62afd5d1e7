use ndarray::Array2;
use serde::{Deserialize, Serialize};
use soundward_core::Fingerprint;
use soundward_nn::{
    Builder, Examples, FitConfig, Optimiser, Pass, Record, Schedule, Session, Task, Weights, candle::Tensor,
    fit,
};

use crate::{ElevationBlueprint, Error, Mlp, Model, Scaling, scaler::Scaler};

/// The scaler is fitted to this many training frames.
const SCALER_FRAMES: usize = 50_000;

/// Frames with their true elevations.
#[derive(Clone, Debug, Default)]
pub struct Frames {
    /// Frames × features.
    pub cues: Array2<f32>,
    /// One for each frame.
    pub elevations_deg: Vec<f32>,
}

/// What is minimised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    /// The mean squared error.
    Squared,
    /// The mean absolute error, which is also what is scored.
    Absolute,
}

impl Loss {
    /// The loss of estimates against the truth, both in degrees. It is in degrees too, or their square.
    pub fn of(self, estimates: &Tensor, truth: &Tensor) -> Result<Tensor, Error> {
        let errors = (estimates - truth)?;
        Ok(if self == Self::Squared { errors.sqr() } else { errors.abs() }?.mean_all()?)
    }
}

/// How a network is trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ElevationRecipe {
    /// The optimiser and its schedule.
    pub fit: FitConfig,
    /// The loss.
    pub loss: Loss,
    /// What is done to the features first.
    pub scaling: Scaling,
}

impl ElevationRecipe {
    /// The paper's: SGD at 8e-6 in batches of 60, for 250 epochs or until 16 bring no improvement.
    pub fn paper(epoch_frames: usize) -> Self {
        let epoch = epoch_frames.div_ceil(60);
        let fit = FitConfig {
            steps: 250 * epoch,
            batch_size: 60,
            optimiser: Optimiser::Sgd,
            learning_rate: 8e-6,
            schedule: Schedule::Constant,
            validate_every: epoch,
            patience: Some(16),
            frozen: Vec::new(),
            seed: 0,
        };
        Self { fit, loss: Loss::Squared, scaling: Scaling::None }
    }

    /// The built-in model's: whitened features, the absolute error, and one cycle of Adam.
    pub fn tuned() -> Self {
        let fit = FitConfig {
            steps: 30_000,
            batch_size: 512,
            optimiser: Optimiser::Adam { weight_decay: 0.01 },
            learning_rate: 1.5e-3,
            schedule: Schedule::OneCycle,
            validate_every: 1000,
            patience: None,
            ..Self::paper(1).fit
        };
        Self { fit, loss: Loss::Absolute, scaling: Scaling::Whiten }
    }
}

/// Trains a model, from `start` (its scaler too) wherever that has a tensor of the same name. Returns
/// the model whose mean error on the validation frames was lowest, and the learning curves.
pub fn train_elevation(
    blueprint: ElevationBlueprint,
    recipe: &ElevationRecipe,
    examples: &dyn Examples<Frames>,
    start: Weights,
    session: &mut Session,
) -> Result<(Model, Vec<Record>), Error> {
    blueprint.cues.validate()?;
    let mut fixed = recipe.scaling.fit(examples.training(0..SCALER_FRAMES)?.cues.view())?;
    fixed.iter_mut().for_each(|(name, tensor)| *tensor = start.get(name).unwrap_or(tensor).clone());
    let builder = recipe.fit.builder(start, session.processor)?;
    let scaler =
        Scaler::new(&Builder::loading(fixed.clone(), builder.device().clone()), blueprint.cues.width())?;
    let network = Mlp::new(&builder, &blueprint.network, blueprint.cues.width())?;
    let task = Training { scaler, network, blueprint: &blueprint, recipe, examples };
    let fitted = fit(&task, builder.finish()?, &recipe.fit, session)?;
    fixed.extend(fitted.weights);
    Ok((Model::new(blueprint, fixed)?, fitted.history))
}

struct Training<'a> {
    scaler: Scaler,
    network: Mlp,
    blueprint: &'a ElevationBlueprint,
    recipe: &'a ElevationRecipe,
    examples: &'a dyn Examples<Frames>,
}

impl Training<'_> {
    /// The scaled cues, and the true elevations.
    fn tensors(&self, frames: &Frames) -> Result<(Tensor, Tensor), Error> {
        let scaled = self.scaler.apply(frames.cues.view())?;
        let truth = Tensor::new(&frames.elevations_deg[..], scaled.device())?;
        Ok((scaled, truth))
    }
}

impl Task for Training<'_> {
    type Batch = (Tensor, Tensor);
    type Error = Error;

    fn identity(&self) -> String {
        soundward_nn::identity(&(
            &self.blueprint.cues,
            &self.blueprint.network,
            self.recipe,
            self.examples.identity(),
        ))
    }

    fn fingerprint(&self) -> soundward_nn::Result<Option<Fingerprint>> {
        self.examples.fingerprint().map(Some)
    }

    fn batch(&self, step: usize) -> Result<Self::Batch, Error> {
        let size = self.recipe.fit.batch_size;
        self.tensors(&self.examples.training(step * size..(step + 1) * size)?)
    }

    fn loss(&self, (scaled, truth): Self::Batch, pass: &mut Pass) -> Result<Tensor, Error> {
        self.recipe.loss.of(&self.network.forward(&scaled, pass)?, &truth)
    }

    fn validate(&self) -> Result<Option<f32>, Error> {
        const BATCH: usize = 1024;
        let count = self.examples.validation_count();
        let mut total = 0.0;
        for first in (0..count).step_by(BATCH) {
            let (scaled, truth) =
                self.tensors(&self.examples.validation(first..count.min(first + BATCH))?)?;
            let estimates = self.network.forward(&scaled, &Pass::inference())?;
            total += Loss::Absolute.of(&estimates, &truth)?.to_scalar::<f32>()? * truth.elem_count() as f32;
        }
        Ok((count > 0).then(|| total / count as f32))
    }
}
