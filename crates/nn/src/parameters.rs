use std::collections::BTreeMap;

use candle_core::{Device, Tensor, Var, backprop::GradStore};
use rand::Rng;
use soundward_core::{Random, seeded};

use crate::{Error, Result};

/// A network's tensors by name.
pub type Weights = BTreeMap<String, Tensor>;

/// How a new tensor is filled.
#[derive(Clone, Copy, Debug)]
pub enum Init {
    /// With one value.
    Constant(f32),
    /// Uniformly, within this bound of zero.
    Uniform(f32),
}

impl Init {
    /// Xavier's uniform rule, with gain 1.
    pub fn xavier(fan_in: usize, fan_out: usize) -> Self {
        Self::Uniform((6.0 / (fan_in + fan_out) as f32).sqrt())
    }
}

/// Hands layers their tensors: stored ones, or new ones drawn from a seed.
pub struct Builder {
    stored: Weights,
    /// `None` for inference.
    random: Option<Random>,
    frozen: Vec<String>,
    /// Whether a GPU may keep activations in `bf16`.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub(crate) mixed_precision: bool,
    parameters: Parameters,
}

impl Builder {
    /// For inference: the weights must fit the network exactly.
    pub fn loading(weights: Weights, device: Device) -> Self {
        Self {
            stored: weights,
            random: None,
            frozen: Vec::new(),
            mixed_precision: false,
            parameters: Parameters { all: Weights::new(), device },
        }
    }

    /// For training from new weights.
    pub fn training(seed: u64, device: Device) -> Self {
        Self {
            random: Some(seeded(seed, "weights", 0)),
            mixed_precision: true,
            ..Self::loading(Weights::new(), device)
        }
    }

    /// Starts from these tensors wherever the network has one of the same name.
    pub fn starting_from(self, weights: Weights) -> Self {
        Self { stored: weights, ..self }
    }

    /// Leaves the tensors whose names start with one of these untrained.
    pub fn freezing(self, prefixes: &[String]) -> Self {
        Self { frozen: prefixes.into(), ..self }
    }

    /// Keeps a GPU's convolutions in `f32`, as inference does. They train in `bf16` otherwise.
    pub fn in_full_precision(self) -> Self {
        Self { mixed_precision: false, ..self }
    }

    /// Where the tensors go.
    pub fn device(&self) -> &Device {
        &self.parameters.device
    }

    /// A tensor that the optimiser moves, unless it is frozen.
    pub fn parameter(&mut self, name: &str, shape: &[usize], init: Init) -> Result<Tensor> {
        let trained = self.random.is_some() && !self.frozen.iter().any(|prefix| name.starts_with(prefix));
        let mut tensor = self.statistic(name, shape, init)?;
        if trained {
            tensor = Var::from_tensor(&tensor)?.into_inner();
            self.parameters.all.insert(name.into(), tensor.clone());
        }
        Ok(tensor)
    }

    /// A tensor that has no gradient.
    pub fn statistic(&mut self, name: &str, shape: &[usize], init: Init) -> Result<Tensor> {
        let tensor = match (self.stored.remove(name), &mut self.random) {
            (Some(stored), _) if stored.dims() != shape => {
                return Err(Error::TensorShape {
                    name: name.into(),
                    found: stored.dims().into(),
                    expected: shape.into(),
                });
            }
            (Some(stored), None) => stored.contiguous()?,
            // Training writes in place, which must not reach the model that it started from.
            (Some(stored), Some(_)) => stored.force_contiguous()?,
            (None, None) => return Err(Error::MissingTensor(name.into())),
            (None, Some(random)) => {
                let draw = |_| match init {
                    Init::Constant(value) => value,
                    Init::Uniform(bound) => bound * random.random_range(-1.0..1.0),
                };
                Tensor::from_vec((0..shape.iter().product()).map(draw).collect(), shape, &Device::Cpu)?
            }
        };
        let tensor = tensor.to_device(self.device())?;
        self.parameters.all.insert(name.into(), tensor.clone());
        Ok(tensor)
    }

    /// The tensors handed out, once the whole network is built.
    pub fn finish(mut self) -> Result<Parameters> {
        if let (None, Some((name, _))) = (&self.random, self.stored.pop_first()) {
            return Err(Error::ExtraTensor(name));
        }
        let unused = |prefix: &String| !self.parameters.all.keys().any(|name| name.starts_with(prefix));
        self.frozen
            .into_iter()
            .find(unused)
            .map_or(Ok(self.parameters), |prefix| Err(Error::NothingToFreeze(prefix)))
    }
}

/// The live tensors of a network.
pub struct Parameters {
    all: Weights,
    device: Device,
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

    /// The gradients of the trained tensors, by name.
    pub fn gradients(&self, store: &GradStore) -> Weights {
        let trained = self.all.iter().filter(|(_, tensor)| tensor.is_variable());
        trained.filter_map(|(name, tensor)| Some((name.clone(), store.get(tensor)?.clone()))).collect()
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
