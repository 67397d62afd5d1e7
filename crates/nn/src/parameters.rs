use std::collections::{BTreeMap, BTreeSet};

use candle_core::{Device, Tensor, Var, backprop::GradStore};

use crate::{Error, Result};

/// A network's tensors by name.
pub type Weights = BTreeMap<String, Tensor>;

/// The live tensors of a network.
#[derive(Debug)]
pub struct Parameters {
    pub(crate) all: Weights,
    /// The names of those that the optimiser moves.
    pub(crate) trained: BTreeSet<String>,
    /// The names of those that were drawn at random.
    pub(crate) drawn: BTreeSet<String>,
    pub(crate) device: Device,
}

impl Parameters {
    /// The tensors themselves, which training changes in place.
    pub fn live(&self) -> &Weights {
        &self.all
    }

    /// Where they are.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// A copy in main memory. Fails if a value is not finite.
    pub fn snapshot(&self) -> Result<Weights> {
        let copy = |(name, tensor): (&String, &Tensor)| {
            let copy = tensor.detach().to_device(&Device::Cpu)?.copy()?;
            check_finite(name, &copy)?;
            Ok((name.clone(), copy))
        };
        self.all.iter().map(copy).collect()
    }

    /// The trained tensors in the order of their names, for one of candle-nn's optimisers.
    pub fn variables(&self) -> Result<Vec<Var>> {
        self.trained.iter().map(|name| Ok(Var::from_tensor(&self.all[name])?)).collect()
    }

    /// Each trained tensor's gradient by name, or the error that it got none.
    pub fn gradients(&self, store: &GradStore) -> BTreeMap<String, Result<Tensor>> {
        let gradient = |name: &String| {
            store.get(&self.all[name]).cloned().ok_or_else(|| Error::NoGradient(name.clone()))
        };
        self.trained.iter().map(|name| (name.clone(), gradient(name))).collect()
    }

    /// The same, failing at the first that got none.
    pub fn all_gradients(&self, store: &GradStore) -> Result<Weights> {
        self.gradients(store).into_iter().map(|(name, gradient)| Ok((name, gradient?))).collect()
    }

    /// The layers that start at random although others were given, by the first two parts of their names.
    pub(crate) fn layers_started_afresh(&self) -> BTreeSet<String> {
        let layer = |name: &String| {
            let layer = name.rsplit_once('.').map_or(&**name, |(layer, _)| layer);
            Vec::from_iter(layer.split('.').take(2)).join(".")
        };
        self.drawn.iter().filter(|_| self.drawn.len() < self.all.len()).map(layer).collect()
    }
}

/// A short hash of tensors' values, for telling one set of weights from another.
pub fn fingerprint(weights: &Weights) -> Result<String> {
    let mut hash = 0u64;
    for tensor in weights.values() {
        let values = tensor.detach().to_device(&Device::Cpu)?.contiguous()?;
        hash = crate::cpu::read(&values)?.iter().fold(hash, |hash, value| {
            (hash.rotate_left(5) ^ u64::from(value.to_bits())).wrapping_mul(0x9E37_79B9_7F4A_7C15)
        });
    }
    Ok(format!("{hash:016x}"))
}

pub(crate) fn check_finite(name: &str, tensor: &Tensor) -> Result<()> {
    let finite =
        crate::cpu::read(&tensor.contiguous()?)?.iter().fold(true, |all, value| all & value.is_finite());
    if finite { Ok(()) } else { Err(Error::TensorValues(name.into())) }
}
