use serde::{Deserialize, Serialize};
use soundward_nn::candle::{Result, Tensor};

use crate::{NetworkConfig, Outputs};

/// The weight of the predicted errors' own loss, which trains only their head.
const SPREAD_WEIGHT: f64 = 0.1;
/// Keeps the gradient of a length finite at zero.
const LEAST_SQUARED_LENGTH: f64 = 1e-6;
/// An error counts as at most the exponential of this, times its predicted size.
const MAX_LOG_RATIO: f64 = 10.0;

/// How an error vector is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Distance {
    /// The sum of squares over the axes, as in the derivative paper.
    Squared,
    /// The sum of absolute values, as in SALSA.
    Absolute,
    /// The length, which favours no axis.
    Length,
}

/// The loss. Directions and derivatives count only in active cells, and are averaged over those.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LossConfig {
    /// The measure of directions and derivatives.
    pub distance: Distance,
    /// The weight of the activity's mean cross-entropy.
    pub activity_weight: f32,
    /// The weights of the direction and its two derivatives.
    pub motion_weights: [f32; 3],
}

impl LossConfig {
    /// Equations 4 and 5 of the derivative paper, and the activity head beside them.
    pub fn paper() -> Self {
        Self { distance: Distance::Squared, activity_weight: 0.3, motion_weights: [0.5; 3] }
    }

    /// SALSA's loss.
    pub fn salsa() -> Self {
        Self { distance: Distance::Absolute, motion_weights: [0.7; 3], ..Self::paper() }
    }

    /// The built-in model's loss.
    pub fn compact() -> Self {
        Self { distance: Distance::Length, activity_weight: 3.0, motion_weights: [1.0, 0.3, 0.1] }
    }

    /// `active` is batch × frames × classes, and `motion` batch × frames × orders × axes × classes.
    pub(crate) fn of(
        &self,
        network: &NetworkConfig,
        outputs: &Outputs,
        active: &Tensor,
        motion: &Tensor,
    ) -> Result<Tensor> {
        let (batch, frames, classes) = active.dims3()?;
        let delay = network.lookahead_frames;
        let kept = frames.saturating_sub(delay);
        // Repeats each step up to the labels' rate, and lines it up with the frame that it is about.
        let align = |steps: &Tensor| {
            let (_, count, width) = steps.dims3()?;
            let repeated = if count == frames {
                steps.clone()
            } else {
                steps
                    .unsqueeze(2)?
                    .broadcast_as((batch, count, frames / count, width))?
                    .reshape((batch, frames, width))?
            };
            repeated.narrow(1, delay, kept)
        };
        let active = active.narrow(1, 0, kept)?.contiguous()?;
        let share = active.broadcast_div(&active.sum_all()?.maximum(1.0)?)?;

        let logits = align(&outputs.activity)?;
        // Written with the constant max(z, 0), whose own gradient cancels.
        let peak = logits.detach().relu()?;
        let softplus = (((&logits - &peak)?.exp()? + peak.neg()?.exp()?)?.log()? + peak)?;
        let cross_entropy = (softplus - (&logits * &active)?)?.mean_all()?;
        let mut total = (cross_entropy * f64::from(self.activity_weight))?;

        for (order, output) in outputs.motion.iter().enumerate() {
            let gain = if order == 0 { 1.0 } else { f64::from(network.derivative_gain) };
            let target = (motion.narrow(1, 0, kept)?.narrow(2, order, 1)?.squeeze(2)? * gain)?;
            let error = (align(output)?.reshape((batch, kept, 3, classes))? - target)?;
            let length = (error.sqr()?.sum(2)? + LEAST_SQUARED_LENGTH)?.sqrt()?;
            let distance = match self.distance {
                Distance::Squared => error.sqr()?.sum(2)?,
                Distance::Absolute => error.abs()?.sum(2)?,
                Distance::Length => length.clone(),
            };
            total = (total + ((distance * &share)?.sum_all()? * f64::from(self.motion_weights[order]))?)?;
            if let Some(log_spreads) = outputs.log_spreads.as_ref().filter(|_| order < 2) {
                // The negative log likelihood of an exponentially distributed error, less its least value.
                let log_spread = align(log_spreads)?.narrow(2, order * classes, classes)?;
                let log_ratio = (length.detach().log()? - log_spread)?.minimum(MAX_LOG_RATIO)?;
                let deviance = ((log_ratio.exp()? - log_ratio)? - 1.0)?;
                total = (total + ((deviance * &share)?.sum_all()? * SPREAD_WEIGHT)?)?;
            }
        }
        Ok(total)
    }
}

#[cfg(test)]
mod tests {
    use soundward_nn::candle::{DType, Device};

    use super::*;

    /// One class and one step for two frames, of which `active` says which count.
    fn loss(config: LossConfig, active: [f32; 2]) -> f32 {
        let row = |values: &[f32]| Tensor::new(values, &Device::Cpu).unwrap().reshape((1, 1, ())).unwrap();
        let outputs = Outputs {
            activity: row(&[0.0]),
            motion: vec![row(&[0.3, 0.4, 0.0]), row(&[0.0, 0.0, 0.1])],
            log_spreads: None,
        };
        let motion = Tensor::zeros((1, 2, 3, 3, 1), DType::F32, &Device::Cpu).unwrap();
        let active = row(&active).reshape((1, 2, 1)).unwrap();
        config.of(&NetworkConfig::paper(1, 1), &outputs, &active, &motion).unwrap().to_scalar().unwrap()
    }

    #[test]
    fn the_losses_have_their_worked_values() {
        let activity = 0.3 * 2f32.ln();
        assert!((loss(LossConfig::paper(), [1.0, 0.0]) - (activity + 0.5 * 0.25 + 0.5 * 0.01)).abs() < 1e-6);
        assert!((loss(LossConfig::salsa(), [1.0, 1.0]) - (activity + 0.7 * 0.7 + 0.7 * 0.1)).abs() < 1e-6);
    }

    #[test]
    fn the_default_loss_has_its_worked_value() {
        let row = |values: &[f32]| Tensor::new(values, &Device::Cpu).unwrap().reshape((1, 1, ())).unwrap();
        let outputs = Outputs {
            activity: row(&[3f32.ln()]),
            motion: vec![row(&[0.7, 0.4, 0.0]), row(&[0.0, 0.3, 0.0]), row(&[0.0, 0.0, 0.2])],
            log_spreads: Some(row(&[0.25f32.ln(), 0.2f32.ln()])),
        };
        // The source is in front, and moves left by 0.01 a frame, which the head gives ten times over.
        let motion = row(&[1.0, 0.0, 0.0, 0.0, 0.01, 0.0, 0.0, 0.0, 0.0]).reshape((1, 1, 3, 3, 1)).unwrap();
        let loss =
            LossConfig::compact().of(&NetworkConfig::compact(1, 1), &outputs, &row(&[1.0]), &motion).unwrap();

        let activity = 3.0 * -(0.75f32.ln());
        let lengths = 0.5 + 0.3 * 0.2 + 0.1 * 0.2;
        // The direction errs by twice its predicted size, and the derivative by just its own.
        let spreads = 0.1 * (2.0 - 2f32.ln() - 1.0);
        assert!((loss.to_scalar::<f32>().unwrap() - (activity + lengths + spreads)).abs() < 1e-5, "{loss}");
    }

    #[test]
    fn a_batch_with_no_source_costs_only_its_activity() {
        assert!((loss(LossConfig::salsa(), [0.0, 0.0]) - 0.3 * 2f32.ln()).abs() < 1e-6);
    }
}
