use std::{
    collections::BTreeSet,
    ops::Deref,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use candle_core::{DType, Device, Shape, Tensor, Var};
use candle_nn::{Init, VarBuilder, init::NormalOrUniform, var_builder::SimpleBackend};
use rand::Rng;
use rand_distr::StandardNormal;
use soundward_core::{Random, seeded};

use crate::{Error, Parameters, Result, Weights};

/// The last parts of the names of tensors that a layer updates itself: this crate's, and candle-nn's.
const STATISTICS: [&str; 4] = ["mean", "variance", "running_mean", "running_var"];

/// A [`VarBuilder`] that hands layers stored tensors, or new ones drawn from a seed, which candle's own cannot.
/// It serves this crate's layers and candle-nn's alike.
///
/// ```
/// use soundward_nn::{Builder, Linear, candle::Device, candle_nn};
///
/// let builder = Builder::training(7, Device::Cpu);
/// let fast = Linear::new(&builder, "hidden", 3, 8)?.with_relu();
/// let network = candle_nn::seq().add(fast).add(candle_nn::linear(8, 1, builder.pp("output"))?);
/// assert_eq!(builder.finish()?.variables()?.len(), 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Builder {
    weights: VarBuilder<'static>,
    store: SharedStore,
}

soundward_core::brief_debug!(Builder);

#[derive(Clone)]
struct SharedStore(Arc<Mutex<Store>>);

#[derive(Default)]
struct Store {
    stored: Weights,
    /// `None` for inference.
    random: Option<Random>,
    frozen: Vec<String>,
    handed_out: Weights,
    trained: BTreeSet<String>,
    drawn: BTreeSet<String>,
}

impl Builder {
    /// For inference: the weights must fit the network exactly.
    pub fn loading(weights: Weights, device: Device) -> Self {
        Self::new(Store { stored: weights, ..Store::default() }, DType::F32, device)
    }

    /// For training from new weights.
    pub fn training(seed: u64, device: Device) -> Self {
        let activations = if device.is_cuda() { DType::BF16 } else { DType::F32 };
        Self::new(Store { random: Some(seeded(seed, "weights", 0)), ..Store::default() }, activations, device)
    }

    fn new(store: Store, activations: DType, device: Device) -> Self {
        let store = SharedStore(Arc::new(Mutex::new(store)));
        Self { weights: VarBuilder::from_backend(Box::new(store.clone()), activations, device), store }
    }

    /// Starts from these tensors wherever the network has one of the same name.
    pub fn starting_from(self, weights: Weights) -> Self {
        self.store.lock().stored = weights;
        self
    }

    /// Leaves the tensors whose names start with one of these untrained. They must be among those started from.
    pub fn freezing(self, prefixes: &[String]) -> Self {
        self.store.lock().frozen = prefixes.into();
        self
    }

    /// Keeps a GPU's convolutions in `f32`, as inference does. They train in `bf16` otherwise.
    pub fn in_full_precision(self) -> Self {
        Self { weights: self.weights.to_dtype(DType::F32), ..self }
    }

    /// The tensors handed out, once the whole network is built.
    pub fn finish(self) -> Result<Parameters> {
        let Store { mut stored, random, frozen, handed_out, trained, drawn } =
            std::mem::take(&mut *self.store.lock());
        if let (None, Some((name, _))) = (random, stored.pop_first()) {
            return Err(Error::ExtraTensor(name));
        }
        let is_unused = |prefix: &String| !handed_out.keys().any(|name| name.starts_with(prefix));
        match frozen.into_iter().find(is_unused) {
            Some(prefix) => Err(Error::NothingToFreeze(prefix)),
            None => Ok(Parameters { all: handed_out, trained, drawn, device: self.device().clone() }),
        }
    }
}

impl Deref for Builder {
    type Target = VarBuilder<'static>;

    fn deref(&self) -> &Self::Target {
        &self.weights
    }
}

impl SharedStore {
    fn lock(&self) -> MutexGuard<'_, Store> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Weights are `f32` whatever type is asked for: that only sets the type of a body's activations.
impl SimpleBackend for SharedStore {
    fn get(
        &self,
        shape: Shape,
        name: &str,
        init: Init,
        _: DType,
        device: &Device,
    ) -> candle_core::Result<Tensor> {
        // This is the one kind of candle's errors from which ours can be taken back whole.
        self.lock().hand_out(name, &shape, init, device).map_err(|error| candle_core::Error::WrappedContext {
            context: error.to_string(),
            wrapped: Box::new(error),
        })
    }

    fn get_unchecked(&self, name: &str, dtype: DType, device: &Device) -> candle_core::Result<Tensor> {
        let shape = self.lock().known(name).map(|tensor| tensor.shape().clone());
        let shape = shape.ok_or_else(|| candle_core::Error::CannotFindTensor { path: name.into() })?;
        self.get(shape, name, Init::default(), dtype, device)
    }

    fn contains_tensor(&self, name: &str) -> bool {
        self.lock().known(name).is_some()
    }
}

impl Store {
    fn known(&self, name: &str) -> Option<&Tensor> {
        self.handed_out.get(name).or(self.stored.get(name))
    }

    fn hand_out(&mut self, name: &str, shape: &Shape, init: Init, device: &Device) -> Result<Tensor> {
        if let Some(known) = self.known(name).filter(|known| known.shape() != shape) {
            let (found, expected) = (known.dims().into(), shape.dims().into());
            return Err(Error::TensorShape { name: name.into(), found, expected });
        }
        if let Some(shared) = self.handed_out.get(name) {
            return Ok(shared.clone());
        }
        let is_frozen = self.frozen.iter().any(|prefix| name.starts_with(prefix));
        let tensor = match (self.stored.remove(name), &mut self.random) {
            (Some(stored), None) => stored.contiguous()?,
            // Training writes in place, which must not reach the model that it started from.
            (Some(stored), Some(_)) => stored.detach().force_contiguous()?,
            (None, None) => return Err(Error::MissingTensor(name.into())),
            (None, Some(_)) if is_frozen => return Err(Error::FrozenAtRandom(name.into())),
            (None, Some(random)) => {
                self.drawn.insert(name.into());
                draw(shape, init, random)?
            }
        };
        let mut tensor = tensor.to_device(device)?;
        if self.random.is_some() && !is_frozen {
            tensor = Var::from_tensor(&tensor)?.into_inner();
            if !name.rsplit('.').next().is_some_and(|last| STATISTICS.contains(&last)) {
                self.trained.insert(name.into());
            }
        }
        self.handed_out.insert(name.into(), tensor.clone());
        Ok(tensor)
    }
}

fn draw(shape: &Shape, init: Init, random: &mut Random) -> candle_core::Result<Tensor> {
    let mut value = || match init {
        Init::Const(value) => value as f32,
        Init::Uniform { lo, up } => {
            lo.midpoint(up) as f32 + ((up - lo) / 2.0) as f32 * random.random_range(-1.0..1.0)
        }
        Init::Randn { mean, stdev } => (mean + stdev * random.sample::<f64, _>(StandardNormal)) as f32,
        Init::Kaiming { dist, fan, non_linearity } => {
            let unit_variance = match dist {
                NormalOrUniform::Normal => random.sample(StandardNormal),
                NormalOrUniform::Uniform => 3f64.sqrt() * random.random_range(-1.0..1.0),
            };
            (unit_variance * non_linearity.gain() / (fan.for_shape(shape) as f64).sqrt()) as f32
        }
    };
    Tensor::from_vec((0..shape.elem_count()).map(|_| value()).collect(), shape, &Device::Cpu)
}

/// The kernels take `f32`, whatever the builder's type.
pub(crate) fn weight(weights: &VarBuilder, name: &str, shape: &[usize], init: Init) -> Result<Tensor> {
    Ok(weights.get_with_hints_dtype(shape, name, init, DType::F32)?)
}
