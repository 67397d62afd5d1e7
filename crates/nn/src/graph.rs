//! Joins the fused operations to candle's graph.
//!
//! A fused operation has many weights, and a custom operation of candle's at most three inputs. So the
//! operation takes one *anchor* for all its weights, and leaves their gradients in [`WeightGradients`].
//! Usually the anchor is the end of a chain of [`Link`]s, each of which then hands candle one gradient.
//! candle adds every gradient to a new tensor of zeros, which costs a small step more than its products
//! do, so a trainer's pass has no links and takes the gradients directly.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use candle_core::{
    CpuStorage, CudaStorage, CustomOp2, CustomOp3, DType, Layout, Result, Shape, Tensor, TensorId,
    backend::BackendStorage, backprop::GradStore, bail,
};

/// Where operations leave their weights' gradients.
#[derive(Clone, Default)]
pub(crate) struct WeightGradients(Arc<Mutex<Stores>>);

#[derive(Default)]
struct Stores {
    /// Weights with their gradients.
    fresh: Vec<(Tensor, Tensor)>,
    /// In a trainer's pass, the gradients of the step before by their weights' ids, to be written over.
    spent: Option<HashMap<TensorId, Tensor>>,
}

impl WeightGradients {
    /// For a trainer's pass. Nothing else may hold the `spent` gradients.
    pub fn direct(spent: HashMap<TensorId, Tensor>) -> Self {
        Self(Arc::new(Mutex::new(Stores { fresh: Vec::new(), spent: Some(spent) })))
    }

    /// The input that stands for these weights, if any of them needs a gradient.
    pub fn anchor<'a>(&self, weights: impl Iterator<Item = &'a Tensor>) -> Result<Option<Tensor>> {
        let tracked = Vec::from_iter(weights.filter(|weight| weight.track_op()));
        let Some(&first) = tracked.first() else { return Ok(None) };
        if self.lock().spent.is_some() && tracked.iter().all(|weight| weight.is_variable()) {
            return Ok(Some(first.clone()));
        }
        let start = Tensor::zeros((), DType::F32, first.device())?;
        tracked
            .into_iter()
            .try_fold(start, |chain, weight| chain.apply_op2(weight, Link(self.clone())))
            .map(Some)
    }

    pub fn add(&self, weight: &Tensor, gradient: Tensor) {
        self.lock().fresh.push((weight.clone(), gradient));
    }

    /// Room for a gradient in main memory, with arbitrary contents.
    pub fn room_for(&self, weight: &Tensor) -> Result<Tensor> {
        let spent = self.lock().spent.as_mut().and_then(|spent| spent.remove(&weight.id()));
        spent.map_or_else(|| weight.zeros_like(), Ok)
    }

    /// Adds the gradients that no link has taken.
    pub fn move_into(&self, gradients: &mut GradStore) -> Result<()> {
        for (weight, gradient) in self.lock().fresh.drain(..) {
            let total = match gradients.remove(&weight) {
                Some(earlier) => (earlier + gradient)?,
                None => gradient,
            };
            gradients.insert(&weight, total);
        }
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, Stores> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What an operation returns for its anchor. A link needs some gradient to be visited, and a weight must get none.
pub(crate) fn anchor_gradient(anchor: &Tensor) -> Result<Option<Tensor>> {
    (anchor.track_op() && !anchor.is_variable()).then(|| anchor.zeros_like()).transpose()
}

fn unchanged<S: BackendStorage>(storage: &S, layout: &Layout) -> Result<(S, Shape)> {
    Ok((storage.try_clone(layout)?, layout.shape().clone()))
}

/// Takes the chain so far, and one weight.
struct Link(WeightGradients);

impl CustomOp2 for Link {
    fn name(&self) -> &'static str {
        "weight-link"
    }

    fn cpu_fwd(
        &self,
        chain: &CpuStorage,
        layout: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        unchanged(chain, layout)
    }

    fn cuda_fwd(
        &self,
        chain: &CudaStorage,
        layout: &Layout,
        _: &CudaStorage,
        _: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        unchanged(chain, layout)
    }

    fn bwd(
        &self,
        chain: &Tensor,
        weight: &Tensor,
        _: &Tensor,
        _: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let fresh = &mut self.0.lock().fresh;
        let place = fresh.iter().position(|(owner, _)| owner.id() == weight.id());
        Ok((anchor_gradient(chain)?, place.map(|place| fresh.swap_remove(place).1)))
    }
}

/// From the output's gradient to the input's, if that is wanted.
type BackwardPass = Box<dyn FnOnce(&Tensor) -> crate::Result<Option<Tensor>> + Send>;

/// Puts an output that was computed outside the graph into it.
pub(crate) fn attach(
    output: &Tensor,
    input: &Tensor,
    anchor: &Tensor,
    backward: BackwardPass,
) -> Result<Tensor> {
    output.force_contiguous()?.apply_op3(input, anchor, Attached(Mutex::new(Some(backward))))
}

struct Attached(Mutex<Option<BackwardPass>>);

impl CustomOp3 for Attached {
    fn name(&self) -> &'static str {
        "body"
    }

    fn cpu_fwd(
        &self,
        output: &CpuStorage,
        layout: &Layout,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        unchanged(output, layout)
    }

    fn cuda_fwd(
        &self,
        output: &CudaStorage,
        layout: &Layout,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        unchanged(output, layout)
    }

    fn bwd(
        &self,
        _: &Tensor,
        _: &Tensor,
        anchor: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let Some(backward) = self.0.lock().unwrap_or_else(PoisonError::into_inner).take() else {
            bail!("a body's backward pass uses up its activations, and can run only once")
        };
        let of_input = backward(&gradient.contiguous()?).map_err(candle_core::Error::wrap)?;
        Ok((None, of_input, anchor_gradient(anchor)?))
    }
}
