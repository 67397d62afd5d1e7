use ndarray::Array2;
use soundward_core::Direction;
use soundward_nn::{
    FitConfig, Optimiser, Pass, Record, Schedule, Session, Task, Weights, candle::Tensor, cross_entropy, fit,
    upload,
};

use super::{Blueprint, Calibration, Model, Verdict, calibration::calibrate, network::Network};
use crate::Error;

/// Summaries of sound, with the truth about each.
#[derive(Clone, Debug, Default)]
pub struct Clips {
    /// Clips × values.
    pub summaries: Array2<f32>,
    /// `None` where there is only noise.
    pub directions: Vec<Option<Direction>>,
}

/// Where training clips come from.
pub trait Examples: Sync {
    /// Tells this data from other data, so that a checkpoint is not misused.
    fn identity(&self) -> String;

    /// `count` clips of the endless training sequence, from the `first`-th on. They must depend on
    /// nothing else.
    fn training(&self, first: usize, count: usize) -> Result<Clips, Error>;

    /// Held-out clips, which choose the best weights and calibrate the confidence.
    fn validation(&self) -> &Clips;
}

/// How a network is trained.
#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    /// The optimiser and its schedule.
    pub fit: FitConfig,
}

impl Recipe {
    /// The built-in model's: one cycle of AdamW, over 40,000 batches of 512.
    pub fn any_head() -> Self {
        let fit = FitConfig {
            steps: 40_000,
            batch_size: 512,
            optimiser: Optimiser::Adam { weight_decay: 0.1 },
            learning_rate: 2e-3,
            schedule: Schedule::OneCycle,
            validate_every: 2000,
            patience: None,
            frozen: Vec::new(),
            seed: 0,
        };
        Self { fit }
    }

    /// The same, but shorter.
    pub fn one_head() -> Self {
        Self { fit: FitConfig { steps: 10_000, ..Self::any_head().fit } }
    }
}

/// Trains a model, from `start` wherever that has a tensor of the same name. Returns the one whose
/// mean error of elevation on the validation clips was lowest, and the learning curves.
pub fn train(
    mut blueprint: Blueprint,
    Recipe { fit: config }: &Recipe,
    examples: &dyn Examples,
    start: Weights,
    session: &mut Session,
) -> Result<(Model, Vec<Record>), Error> {
    blueprint.features.validate()?;
    blueprint.calibration = Calibration::default();
    let mut builder = config.builder(start, session.processor)?;
    let network = Network::new(&mut builder, &blueprint.network, &blueprint.features)?;
    let parameters = builder.finish()?;
    let live = Model::build(blueprint.clone(), parameters.live().clone(), parameters.device().clone())?;
    let task = Training { network, live, config, examples };
    let fitted = fit(&task, parameters, config, session)?;
    blueprint.calibration =
        calibrate(&judge(&Model::new(blueprint.clone(), fitted.weights.clone())?, examples.validation())?);
    Ok((Model::new(blueprint, fitted.weights)?, fitted.history))
}

/// The verdict and the truth of each clip that has a source.
fn judge(model: &Model, clips: &Clips) -> Result<Vec<(Verdict, Direction)>, Error> {
    if clips.directions.is_empty() {
        return Ok(Vec::new());
    }
    let pairs = model.predict(clips.summaries.view())?.into_iter().zip(&clips.directions);
    Ok(pairs.filter_map(|(verdict, truth)| Some((verdict, (*truth)?))).collect())
}

struct Training<'a> {
    network: Network,
    /// Shares the tensors that are being trained.
    live: Model,
    config: &'a FitConfig,
    examples: &'a dyn Examples,
}

impl Task for Training<'_> {
    type Batch = (Tensor, Tensor);
    type Error = Error;

    fn identity(&self) -> String {
        soundward_nn::identity(&(self.live.blueprint(), self.examples.identity()))
    }

    fn batch(&self, step: usize) -> Result<Self::Batch, Error> {
        let (size, outputs) = (self.config.batch_size, self.live.lattice.len() + 1);
        let clips = self.examples.training(step * size, size)?;
        let mut targets = vec![0.0; size * outputs];
        for (row, direction) in targets.chunks_exact_mut(outputs).zip(clips.directions) {
            match direction {
                Some(direction) => self.live.lattice.add_bump(direction.vector(), 1.0, row),
                None => row[outputs - 1] = 1.0,
            }
            let total = ndarray::aview1(row).sum();
            row.iter_mut().for_each(|target| *target /= total);
        }
        let summaries = clips.summaries.as_standard_layout().into_owned().into_raw_vec_and_offset().0;
        let shape = [size, self.live.blueprint().features.width()];
        Ok((
            upload(summaries, &shape, &self.live.device)?,
            upload(targets, &[size, outputs], &self.live.device)?,
        ))
    }

    fn loss(&self, (summaries, targets): Self::Batch, pass: &mut Pass) -> Result<Tensor, Error> {
        Ok(cross_entropy(&self.network.forward(&summaries, pass)?, &targets)?)
    }

    fn validate(&self) -> Result<Option<f32>, Error> {
        let judged = judge(&self.live, self.examples.validation())?;
        let errors = judged
            .iter()
            .map(|(verdict, truth)| (verdict.direction.elevation_deg() - truth.elevation_deg()).abs());
        Ok((!judged.is_empty()).then(|| errors.sum::<f32>() / judged.len() as f32))
    }
}
