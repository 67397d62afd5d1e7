use serde::{Deserialize, Serialize};
use soundward_nn::{
    Builder, Init,
    candle::{Result, Tensor},
};

use crate::{Error, NetworkConfig, Outputs};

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
    /// Learns a further factor `exp(-s)` for each weight, at a price of `s` times the weight
    /// (Kendall, Gal and Cipolla).
    pub learn_weights: bool,
}

impl LossConfig {
    /// Equations 4 and 5 of the derivative paper, and the activity head beside them.
    pub fn paper() -> Self {
        Self {
            distance: Distance::Squared,
            activity_weight: 0.3,
            motion_weights: [0.5; 3],
            learn_weights: false,
        }
    }

    /// SALSA's loss.
    pub fn salsa() -> Self {
        Self { distance: Distance::Absolute, motion_weights: [0.7; 3], ..Self::paper() }
    }

    /// The built-in model's loss.
    pub fn compact() -> Self {
        Self {
            distance: Distance::Length,
            activity_weight: 3.0,
            motion_weights: [1.0, 0.3, 0.1],
            learn_weights: false,
        }
    }
}

pub(crate) struct Loss {
    config: LossConfig,
    log_scales: Option<Tensor>,
}

impl Loss {
    /// The name of the learned weights, which are no part of a model.
    pub const TENSOR: &str = "loss.log_scales";

    pub fn new(builder: &mut Builder, config: &LossConfig) -> std::result::Result<Self, Error> {
        let log_scales = config
            .learn_weights
            .then(|| builder.parameter(Self::TENSOR, &[4], Init::Constant(0.0)))
            .transpose()?;
        Ok(Self { config: config.clone(), log_scales })
    }

    /// Without the learned factors, so that values compare over a run.
    pub fn fixed(&self) -> Self {
        Self { config: self.config.clone(), log_scales: None }
    }

    /// `active` is batch × frames × classes, and `motion` batch × frames × orders × axes × classes.
    pub fn of(
        &self,
        network: &NetworkConfig,
        outputs: &Outputs,
        active: &Tensor,
        motion: &Tensor,
    ) -> Result<Tensor> {
        let ((batch, frames, classes), delay) = (active.dims3()?, network.lookahead_frames);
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
        let mut total =
            self.weigh(0, self.config.activity_weight, (softplus - (&logits * &active)?)?.mean_all()?)?;

        for (order, output) in outputs.motion.iter().enumerate() {
            let gain = if order == 0 { 1.0 } else { f64::from(network.derivative_gain) };
            let target = (motion.narrow(1, 0, kept)?.narrow(2, order, 1)?.squeeze(2)? * gain)?;
            let error = (align(output)?.reshape((batch, kept, 3, classes))? - target)?;
            let length = (error.sqr()?.sum(2)? + 1e-6)?.sqrt()?;
            let distance = match self.config.distance {
                Distance::Squared => error.sqr()?.sum(2)?,
                Distance::Absolute => error.abs()?.sum(2)?,
                Distance::Length => length.clone(),
            };
            total = (total
                + self.weigh(
                    1 + order,
                    self.config.motion_weights[order],
                    (distance * &share)?.sum_all()?,
                )?)?;
            if let Some(log_spreads) = outputs.log_spreads.as_ref().filter(|_| order < 2) {
                // The likelihood of an exponential error, less its least value. It trains only its own head.
                let surprise = (length.detach().log()?
                    - align(log_spreads)?.narrow(2, order * classes, classes)?)?
                .minimum(10.0)?;
                total = (total + (((((surprise.exp()? - surprise)? - 1.0)? * &share)?.sum_all()?) * 0.1)?)?;
            }
        }
        Ok(total)
    }

    fn weigh(&self, index: usize, weight: f32, term: Tensor) -> Result<Tensor> {
        let Some(log_scales) = &self.log_scales else { return term * f64::from(weight) };
        let log_scale = log_scales.get(index)?;
        ((term * log_scale.neg()?.exp()?)? + log_scale)? * f64::from(weight)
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
        Loss { config, log_scales: None }
            .of(&NetworkConfig::paper(1, 1), &outputs, &active, &motion)
            .unwrap()
            .to_scalar()
            .unwrap()
    }

    #[test]
    fn the_losses_have_their_worked_values() {
        let activity = 0.3 * 2f32.ln();
        assert!((loss(LossConfig::paper(), [1.0, 0.0]) - (activity + 0.5 * 0.25 + 0.5 * 0.01)).abs() < 1e-6);
        assert!((loss(LossConfig::salsa(), [1.0, 1.0]) - (activity + 0.7 * 0.7 + 0.7 * 0.1)).abs() < 1e-6);
    }

    #[test]
    fn a_batch_with_no_source_costs_only_its_activity() {
        assert!((loss(LossConfig::salsa(), [0.0, 0.0]) - 0.3 * 2f32.ln()).abs() < 1e-6);
    }
}
