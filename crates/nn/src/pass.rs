use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use candle_core::{CpuStorage, CustomOp1, Layout, Shape, Tensor, TensorId, Var, backprop::GradStore};
use fearless_simd::{Level, dispatch, f32x16, prelude::*, u32x16};
use rand::Rng;
use soundward_core::{Random, seeded};

use crate::{Result, cpu};

type Backward = Box<dyn FnOnce(&Tensor, &mut GradStore) -> Result<()> + Send>;

/// One run through a network: whether it trains, its dropout, and its way back.
pub struct Pass {
    training: bool,
    dropout: Option<Random>,
    deferred: Vec<(Tensor, Backward)>,
    pub(crate) weight_gradients: WeightGradients,
}

impl Pass {
    /// Stored statistics and no dropout.
    pub fn inference() -> Self {
        Self {
            training: false,
            dropout: None,
            deferred: Vec::new(),
            weight_gradients: WeightGradients::default(),
        }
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
        for (output, backward) in self.deferred.into_iter().rev() {
            if let Some(gradient) = gradients.remove(&output) {
                backward(&gradient, &mut gradients)?;
            }
        }
        for (weight, gradient) in self.weight_gradients.lock().fresh.drain(..) {
            let total = match gradients.remove(&weight) {
                Some(earlier) => (earlier + gradient)?,
                None => gradient,
            };
            gradients.insert(&weight, total);
        }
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

    /// Makes `output` a leaf of candle's graph, whose gradient `backward` carries further.
    ///
    /// candle adds each gradient to a fresh tensor of zeros, on one thread. For the largest
    /// activations that costs more than their convolutions, so the body has its own way back.
    pub(crate) fn defer(&mut self, output: &Tensor, backward: Backward) -> Result<Tensor> {
        let leaf = Var::from_tensor(output)?.into_inner();
        self.deferred.push((leaf.clone(), backward));
        Ok(leaf)
    }
}

/// Where operations leave their weights' gradients, which spares them candle's sum with zeros too.
#[derive(Clone, Default)]
pub(crate) struct WeightGradients(Arc<Mutex<Stores>>);

#[derive(Default)]
struct Stores {
    /// Weights with their gradients.
    fresh: Vec<(Tensor, Tensor)>,
    spent: HashMap<TensorId, Tensor>,
}

impl WeightGradients {
    pub fn add(&self, weight: &Tensor, gradient: Tensor) {
        self.lock().fresh.push((weight.clone(), gradient));
    }

    /// Offers each weight's gradient of an earlier step, which nothing else holds, to be written over.
    pub fn recycle(&self, spent: HashMap<TensorId, Tensor>) {
        self.lock().spent = spent;
    }

    /// Room for a gradient in main memory, with arbitrary contents. New pages would cost a small step
    /// more than its products do.
    pub fn room_for(&self, weight: &Tensor) -> candle_core::Result<Tensor> {
        self.lock().spent.remove(&weight.id()).map_or_else(|| weight.zeros_like(), Ok)
    }

    fn lock(&self) -> MutexGuard<'_, Stores> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A dropout mask that is a hash of each value's index, so it is never stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mask {
    pub seed: u32,
    pub threshold: u32,
    pub gain: f32,
}

impl Mask {
    /// What the sixteen values from `index` on are multiplied by.
    #[inline(always)]
    pub fn factors<S: Simd>(self, simd: S, index: u32) -> f32x16<S> {
        let mut hash = ((u32x16::from_fn(simd, |lane| lane as u32) + index) * 0x9E37_79B1) ^ self.seed;
        hash = (hash ^ (hash >> 16)) * 0x85EB_CA6B;
        hash = (hash ^ (hash >> 13)) * 0xC2B2_AE35;
        hash.simd_ge(self.threshold).select(f32x16::splat(simd, self.gain), f32x16::splat(simd, 0.0))
    }
}

impl CustomOp1 for Mask {
    fn name(&self) -> &'static str {
        "dropout"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> candle_core::Result<(CpuStorage, Shape)> {
        let mut masked = cpu::slice(storage, layout)?.to_vec();
        dispatch!(Level::new(), simd => {
            for (values, index) in masked.chunks_mut(16).zip((0..).step_by(16)) {
                values.iter_mut().zip(self.factors(simd, index).to_array()).for_each(|(value, factor)| *value *= factor);
            }
        });
        Ok((CpuStorage::F32(masked), layout.shape().clone()))
    }

    fn bwd(&self, _: &Tensor, _: &Tensor, gradient: &Tensor) -> candle_core::Result<Option<Tensor>> {
        gradient.contiguous()?.apply_op1_no_bwd(self).map(Some)
    }
}
