//! Dropout, the GRU's recurrence, and Adam.

use candle_core::{
    CpuStorage, CudaStorage, CustomOp3, DType, Layout, Result, Shape, Storage, Tensor,
    backend::BackendStorage, bail,
};

use super::driver::{empty, launch};
use crate::{
    dropout::Mask,
    fit::{AdamStep, BETAS},
    gru::Sizes,
};

pub fn dropout(input: &Tensor, mask: Mask) -> Result<Tensor> {
    let factors = empty(input.dims(), DType::F32)?;
    // SAFETY: a thread for each factor.
    unsafe {
        launch(
            "mask",
            factors.elem_count(),
            &[Some(&factors)],
            &[mask.seed as usize, mask.threshold as usize],
            &[mask.gain],
        )?
    };
    input * factors
}

pub fn adam(weight: &Tensor, gradient: &Tensor, moments: &Tensor, step: AdamStep) -> Result<()> {
    // SAFETY: the gradient is as large as the weight, and the moments twice that.
    unsafe {
        launch(
            "adam",
            weight.elem_count(),
            &[weight, gradient, moments].map(Some),
            &[],
            &[BETAS[0], BETAS[1], step.keep, step.rate, step.epsilon],
        )
    }
}

/// A launch for each step, with the recurrent product and the gates of both directions in it.
pub fn recur(sizes: Sizes, [input, weight, bias, initial]: [&Tensor; 4]) -> Result<Tensor> {
    let Sizes { batch, steps, directions, hidden } = sizes;
    let output = empty(&[batch, steps, directions * hidden], DType::F32)?;
    let saved = empty(&[5, batch * steps, directions, hidden], DType::F32)?;
    let input = input.contiguous()?;
    for iteration in 0..steps {
        // SAFETY: every tensor has the shape that `sizes` gives it.
        unsafe {
            launch(
                "gru_step",
                batch * directions * hidden,
                &[&input, weight, bias, initial, &output, &saved].map(Some),
                &[steps, directions, hidden, iteration],
                &[],
            )?
        };
    }
    input.apply_op3(weight, bias, Recurred { sizes, output, saved })
}

/// Puts a finished recurrence into candle's graph.
struct Recurred {
    sizes: Sizes,
    output: Tensor,
    saved: Tensor,
}

impl CustomOp3 for Recurred {
    fn name(&self) -> &'static str {
        "gru"
    }

    fn cpu_fwd(
        &self,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        bail!("this recurrence ran on the GPU")
    }

    fn cuda_fwd(
        &self,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        let (storage, layout) = self.output.storage_and_layout();
        let Storage::Cuda(storage) = &*storage else { bail!("the output is not on the GPU") };
        Ok((storage.try_clone(layout)?, layout.shape().clone()))
    }

    fn bwd(
        &self,
        input: &Tensor,
        weight: &Tensor,
        _: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let Sizes { batch, steps, directions, hidden } = self.sizes;
        let gradient = gradient.contiguous()?;
        let transposed = weight.detach().t()?.contiguous()?;
        let threads = batch * directions * hidden;
        let of_state = empty(&[threads], DType::F32)?;
        let of_input = empty(input.dims(), DType::F32)?;
        let of_recurrent = empty(&[batch * steps, directions, 3 * hidden], DType::F32)?;
        for iteration in (0..steps).rev() {
            let tensors =
                [&gradient, &transposed, &self.saved, &of_state, &of_input, &of_recurrent].map(Some);
            // SAFETY: every tensor has the shape that `sizes` gives it.
            unsafe {
                launch("gru_step_back", threads, &tensors, &[steps, directions, hidden, iteration], &[])?
            };
        }
        let previous = self.saved.get(0)?.permute((1, 2, 0))?.contiguous()?;
        let of_weight = previous.matmul(&of_recurrent.transpose(0, 1)?.contiguous()?)?;
        Ok((Some(of_input), Some(of_weight), Some(of_recurrent.sum(0)?)))
    }
}
