use ndarray::Array2;
use serde::{Deserialize, Serialize};
use soundward_nn::{
    Builder, FitConfig, Optimiser, Pass, Record, Schedule, Session, Task, Weights, candle::Tensor, fit,
};

use crate::{Blueprint, Error, Model, Network, Scaling, scaler::Scaler};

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

/// Where training frames come from.
pub trait Examples: Sync {
    /// Tells this data from other data, so that a checkpoint is not misused.
    fn identity(&self) -> String;

    /// `count` frames of the endless, shuffled training sequence, from the `first`-th on.
    /// They must depend on nothing else.
    fn training(&self, first: usize, count: usize) -> Result<Frames, Error>;

    /// Held-out frames, of which there may be none.
    fn validation(&self) -> &Frames;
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
pub struct Recipe {
    /// The optimiser and its schedule.
    pub fit: FitConfig,
    /// The loss.
    pub loss: Loss,
    /// What is done to the features first.
    pub scaling: Scaling,
}

impl Recipe {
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
pub fn train(
    blueprint: Blueprint,
    recipe: &Recipe,
    examples: &dyn Examples,
    start: Weights,
    session: &mut Session,
) -> Result<(Model, Vec<Record>), Error> {
    blueprint.cues.validate()?;
    let mut fixed = recipe.scaling.fit(examples.training(0, SCALER_FRAMES)?.cues.view())?;
    fixed.iter_mut().for_each(|(name, tensor)| *tensor = start.get(name).unwrap_or(tensor).clone());
    let mut builder = recipe.fit.builder(start, session.processor)?;
    let scaler =
        Scaler::new(&mut Builder::loading(fixed.clone(), builder.device().clone()), blueprint.cues.width())?;
    let network = Network::new(&mut builder, &blueprint.network, blueprint.cues.width())?;
    let task = Training { scaler, network, blueprint: &blueprint, recipe, examples };
    let fitted = fit(&task, builder.finish()?, &recipe.fit, session)?;
    fixed.extend(fitted.weights);
    Ok((Model::new(blueprint, fixed)?, fitted.history))
}

struct Training<'a> {
    scaler: Scaler,
    network: Network,
    blueprint: &'a Blueprint,
    recipe: &'a Recipe,
    examples: &'a dyn Examples,
}

impl Training<'_> {
    fn tensors(
        &self,
        cues: ndarray::ArrayView2<f32>,
        elevations_deg: &[f32],
    ) -> Result<(Tensor, Tensor), Error> {
        let scaled = self.scaler.apply(cues)?;
        let truth = Tensor::new(elevations_deg, scaled.device())?;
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

    fn batch(&self, step: usize) -> Result<Self::Batch, Error> {
        let frames = self.examples.training(step * self.recipe.fit.batch_size, self.recipe.fit.batch_size)?;
        self.tensors(frames.cues.view(), &frames.elevations_deg)
    }

    fn loss(&self, (scaled, truth): Self::Batch, pass: &mut Pass) -> Result<Tensor, Error> {
        self.recipe.loss.of(&self.network.forward(&scaled, pass)?, &truth)
    }

    fn validate(&self) -> Result<Option<f32>, Error> {
        const BATCH: usize = 1024;
        let (frames, mut total) = (self.examples.validation(), 0.0);
        for (cues, elevations_deg) in
            frames.cues.axis_chunks_iter(ndarray::Axis(0), BATCH).zip(frames.elevations_deg.chunks(BATCH))
        {
            let (scaled, truth) = self.tensors(cues, elevations_deg)?;
            total += Loss::Absolute
                .of(&self.network.forward(&scaled, &Pass::inference())?, &truth)?
                .to_scalar::<f32>()?
                * elevations_deg.len() as f32;
        }
        Ok((!frames.elevations_deg.is_empty()).then(|| total / frames.elevations_deg.len() as f32))
    }
}
