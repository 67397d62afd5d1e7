use ndarray::Array2;
use soundward_core::{Direction, Fingerprint};
use soundward_nn::{
    Architecture, Examples, FitConfig, Optimiser, Pass, Record, Result, Schedule, Session, Task, Weights,
    candle::Tensor, cross_entropy, fit, upload,
};

use super::{Bearing, ConfidenceCalibration, Ears, EarsBlueprint, Model, calibration::calibrate};

/// Summaries of sound, with the truth about each.
#[derive(Clone, Debug, Default)]
pub struct Clips {
    /// Clips × values.
    pub summaries: Array2<f32>,
    /// `None` where there is only noise.
    pub directions: Vec<Option<Direction>>,
}

/// The built-in model's recipe: one cycle of AdamW, over 40,000 batches of 512.
pub fn any_head_recipe() -> FitConfig {
    FitConfig {
        steps: 40_000,
        batch_size: 512,
        optimiser: Optimiser::Adam { weight_decay: 0.1 },
        learning_rate: 2e-3,
        schedule: Schedule::OneCycle,
        validate_every: 2000,
        patience: None,
        frozen: Vec::new(),
        seed: 0,
    }
}

/// The same, but shorter.
pub fn one_head_recipe() -> FitConfig {
    FitConfig { steps: 10_000, ..any_head_recipe() }
}

/// Trains a model, from `start` wherever that has a tensor of the same name. Returns the one whose mean error of
/// elevation on the validation clips was lowest, with its confidence calibrated on them, and the learning curves.
pub fn train_ears(
    mut blueprint: EarsBlueprint,
    config: &FitConfig,
    examples: &dyn Examples<Clips>,
    start: Weights,
    session: &mut Session,
) -> std::result::Result<(Model, Vec<Record>), crate::Error> {
    blueprint.calibration = ConfidenceCalibration::default();
    let builder = config.builder(start, session.processor)?;
    let task = Training { ears: Ears::build(blueprint.clone(), &builder)?, config, examples };
    let fitted = fit(&task, builder.finish()?, config, session)?;
    let uncalibrated = Model::new(blueprint.clone(), fitted.weights.clone())?;
    blueprint.calibration = calibrate(&judge(&uncalibrated, examples)?);
    Ok((Model::new(blueprint, fitted.weights)?, fitted.history))
}

/// The bearing and the truth of each validation clip that has a source.
fn judge(network: &Ears, examples: &dyn Examples<Clips>) -> Result<Vec<(Bearing, Direction)>> {
    const BATCH: usize = 2048;
    let mut judged = Vec::new();
    for first in (0..examples.validation_count()).step_by(BATCH) {
        let clips = examples.validation(first..examples.validation_count().min(first + BATCH))?;
        let pairs = network.predict(clips.summaries.view())?.into_iter().zip(clips.directions);
        judged.extend(pairs.filter_map(|(bearing, truth)| Some((bearing, truth?))));
    }
    Ok(judged)
}

struct Training<'a> {
    ears: Ears,
    config: &'a FitConfig,
    examples: &'a dyn Examples<Clips>,
}

impl Task for Training<'_> {
    type Batch = (Tensor, Tensor);
    type Error = soundward_nn::Error;

    fn identity(&self) -> String {
        soundward_nn::identity(&(&self.ears.blueprint, self.examples.identity()))
    }

    fn fingerprint(&self) -> Result<Option<Fingerprint>> {
        self.examples.fingerprint().map(Some)
    }

    fn batch(&self, step: usize) -> Result<Self::Batch> {
        let size = self.config.batch_size;
        let outputs = self.ears.lattice.len() + 1;
        let clips = self.examples.training(step * size..(step + 1) * size)?;
        let mut targets = vec![0.0; size * outputs];
        for (row, direction) in targets.chunks_exact_mut(outputs).zip(clips.directions) {
            match direction {
                Some(direction) => self.ears.lattice.add_bump(direction.vector(), 1.0, row),
                None => row[outputs - 1] = 1.0,
            }
            let total = ndarray::aview1(row).sum();
            row.iter_mut().for_each(|target| *target /= total);
        }
        let summaries = clips.summaries.as_standard_layout().into_owned().into_raw_vec_and_offset().0;
        let shape = [size, self.ears.blueprint.features.width()];
        Ok((
            upload(summaries, &shape, &self.ears.device)?,
            upload(targets, &[size, outputs], &self.ears.device)?,
        ))
    }

    fn loss(&self, (summaries, targets): Self::Batch, pass: &mut Pass) -> Result<Tensor> {
        cross_entropy(&self.ears.network.forward(&summaries, pass)?, &targets)
    }

    fn validate(&self) -> Result<Option<f32>> {
        let judged = judge(&self.ears, self.examples)?;
        let errors = judged
            .iter()
            .map(|(bearing, truth)| (bearing.direction.elevation_deg() - truth.elevation_deg()).abs());
        Ok((!judged.is_empty()).then(|| errors.sum::<f32>() / judged.len() as f32))
    }
}
