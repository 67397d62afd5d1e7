use candle_core::{Tensor, backprop::GradStore};
use rand::Rng;
use soundward_core::{Random, seeded};

use crate::{Result, dropout::Mask, graph::WeightGradients};

/// One run through a network: whether it trains, and its dropout.
///
/// candle's `backward` on a loss from this pass gives every weight's gradient, as [`backward`](Self::backward)
/// does. Only the quicker pass from [`Trainer::pass`](crate::Trainer::pass) needs the latter.
pub struct Pass {
    training: bool,
    dropout: Option<Random>,
    pub(crate) weight_gradients: WeightGradients,
}

soundward_core::brief_debug!(Pass, training);

impl Pass {
    /// Stored statistics and no dropout.
    pub fn inference() -> Self {
        Self { training: false, dropout: None, weight_gradients: WeightGradients::default() }
    }

    /// Batch statistics, and dropout drawn from `seed`.
    pub fn training(seed: u64) -> Self {
        Self { dropout: Some(seeded(seed, "dropout", 0)), ..Self::training_without_dropout() }
    }

    /// Batch statistics alone.
    pub fn training_without_dropout() -> Self {
        Self { training: true, ..Self::inference() }
    }

    /// Zeroes a share `rate` of the values and scales up the rest, if this pass has dropout.
    pub fn dropout(&mut self, input: &Tensor, rate: f32) -> Result<Tensor> {
        Ok(match self.mask(rate) {
            #[cfg(feature = "cuda")]
            Some(mask) if input.device().is_cuda() => crate::cuda::dropout(input, mask)?,
            Some(mask) => input.contiguous()?.apply_op1(mask)?,
            None => input.clone(),
        })
    }

    /// The gradients of a loss that was computed in this pass.
    pub fn backward(self, loss: &Tensor) -> Result<GradStore> {
        let mut gradients = loss.backward()?;
        self.weight_gradients.move_into(&mut gradients)?;
        Ok(gradients)
    }

    pub(crate) fn is_training(&self) -> bool {
        self.training
    }

    pub(crate) fn mask(&mut self, rate: f32) -> Option<Mask> {
        let seed = self.dropout.as_mut().filter(|_| rate > 0.0)?.random();
        Some(Mask {
            seed,
            threshold: (f64::from(rate) * f64::from(u32::MAX)) as u32,
            gain: 1.0 / (1.0 - rate),
        })
    }
}
