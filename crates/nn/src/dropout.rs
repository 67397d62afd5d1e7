use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use candle_core::{CpuStorage, CustomOp1, Layout, Shape, Tensor};
use fearless_simd::{Level, dispatch, f32x16, prelude::*, u32x16};
use rand::Rng;
use soundward_core::seeded;

use crate::{Pass, cpu};

/// Makes the passes of a layer that is run as a candle-nn module, which brings no seed. The dropout then
/// depends on the layer's name and on how often it has been run.
#[derive(Clone, Debug)]
pub(crate) struct ModulePasses {
    layer: Arc<str>,
    count: Arc<AtomicU64>,
}

impl ModulePasses {
    pub fn new(layer: &str) -> Self {
        Self { layer: layer.into(), count: Arc::default() }
    }

    pub fn next(&self, train: bool) -> Pass {
        if !train {
            return Pass::inference();
        }
        Pass::training(seeded(0, &self.layer, self.count.fetch_add(1, Ordering::Relaxed)).random())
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
