//! The convolutional body: one definition, which each device's kernels carry out.

mod backend;
mod stage;
mod stream;
mod unit;

use std::sync::Arc;

pub(crate) use backend::{Backend, Convolution, MapShape, Normalised, UnitWeights};
use candle_core::{ModuleT, Tensor};
use candle_nn::VarBuilder;
use serde::{Deserialize, Serialize};
use stage::Stage;
pub use stream::BodyStream;

use crate::{Error, Pass, Result, cpu::Cpu, dropout::ModulePasses, graph::attach};

const MAX_WIDTH: usize = 4096;
const MAX_BLOCKS: usize = 64;

/// Convolutions at one resolution, and the average pooling that follows them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StageConfig {
    /// Output channels.
    pub width: usize,
    /// Blocks of two 3×3 convolutions, each with batch normalisation and ReLU.
    pub blocks: usize,
    /// Whether a block adds its input, through a 1×1 convolution where the width changes.
    pub residual: bool,
    /// Rows averaged over time. A remainder is dropped.
    pub time_pool: usize,
    /// Columns averaged over frequency. A remainder is dropped; a pool wider than the map takes all.
    pub frequency_pool: usize,
}

/// The shape of a [`Body`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BodyConfig {
    /// The stages, in order.
    pub stages: Vec<StageConfig>,
    /// Pads only the past, so that no output depends on a later step.
    pub causal: bool,
    /// The dropout rate inside residual blocks.
    pub dropout: f32,
}

impl BodyConfig {
    /// Input rows per output step.
    pub fn time_stride(&self) -> usize {
        self.stages.iter().fold(1, |stride, stage| stride.saturating_mul(stage.time_pool))
    }

    /// Features per output step, for an input of `bins` columns.
    pub fn output_width(&self, bins: usize) -> usize {
        let columns = self.stages.iter().fold(bins, |bins, stage| (bins / stage.frequency_pool).max(1));
        columns * self.stages.last().map_or(0, |stage| stage.width)
    }

    /// Checks the sizes against their limits.
    pub fn validate(&self) -> Result<()> {
        let sane = |stage: &StageConfig| {
            (1..=MAX_WIDTH).contains(&stage.width)
                && (1..=MAX_BLOCKS).contains(&stage.blocks)
                && (1..=8).contains(&stage.time_pool)
                && stage.frequency_pool > 0
        };
        if (1..=8).contains(&self.stages.len())
            && self.stages.iter().all(sane)
            && (0.0..1.0).contains(&self.dropout)
        {
            return Ok(());
        }
        Err(Error::Settings(format!(
            "a body needs 1 to 8 stages, each 1 to {MAX_WIDTH} channels wide with 1 to {MAX_BLOCKS} blocks and a time pool of 1 to 8, and a dropout rate from 0 to under 1"
        )))
    }
}

/// A ResNet from batch × time × channels × frequency to batch × steps × features. It is also a candle-nn [`ModuleT`].
///
/// ```
/// use soundward_nn::{Body, BodyConfig, Builder, StageConfig, candle::{DType, Device, Tensor}};
///
/// let stage = StageConfig { width: 16, blocks: 1, residual: false, time_pool: 2, frequency_pool: 4 };
/// let config = BodyConfig { stages: vec![stage], causal: false, dropout: 0.0 };
/// let body = Body::new(&Builder::training(0, Device::Cpu), "body", 7, &config)?;
/// let steps = Tensor::ones((1, 10, 7, 8), DType::F32, &Device::Cpu)?.apply_t(&body, false)?;
/// assert_eq!(steps.dims(), [1, 5, config.output_width(8)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Body {
    stages: Arc<dyn AnyBody>,
    passes: ModulePasses,
}

soundward_core::brief_debug!(Body);

impl Body {
    /// Takes its tensors under `NAME.STAGE.BLOCK`. On a GPU, a builder of `bf16` makes the activations so.
    pub fn new(weights: &VarBuilder, name: &str, input_channels: usize, config: &BodyConfig) -> Result<Self> {
        #[cfg(feature = "cuda")]
        if weights.device().is_cuda() {
            use candle_core::DType;
            let is_half = weights.dtype() == DType::BF16 && crate::cuda::has_bf16()?;
            let backend = crate::cuda::Cuda { dtype: if is_half { DType::BF16 } else { DType::F32 } };
            return Self::with_backend(backend, &weights.pp(name), input_channels, config);
        }
        Self::with_backend(Cpu::new(fearless_simd::Level::new()), &weights.pp(name), input_channels, config)
    }

    pub(crate) fn with_backend(
        backend: impl Backend,
        weights: &VarBuilder,
        input_channels: usize,
        config: &BodyConfig,
    ) -> Result<Self> {
        config.validate()?;
        let mut channels = input_channels;
        let stage = |(index, stage): (usize, &StageConfig)| {
            Stage::new(&weights.pp(index), std::mem::replace(&mut channels, stage.width), stage, config)
        };
        let stages = config.stages.iter().enumerate().map(stage).collect::<Result<_>>()?;
        Ok(Self {
            stages: Arc::new(Stages { backend, stages, input_channels, config: config.clone() }),
            passes: ModulePasses::new(&weights.prefix()),
        })
    }

    /// Runs whole clips. A body with no trained tensor keeps its stored statistics in any pass. Stages that
    /// use their stored statistics pass no gradient back, and asking for one is an error.
    pub fn forward(&self, input: &Tensor, pass: &mut Pass) -> Result<Tensor> {
        self.stages.clone().forward(input, pass)
    }

    /// Starts inference on one recording of any length, in constant memory.
    pub fn stream(&self) -> BodyStream {
        self.stages.clone().stream()
    }
}

impl ModuleT for Body {
    fn forward_t(&self, input: &Tensor, train: bool) -> candle_core::Result<Tensor> {
        self.forward(input, &mut self.passes.next(train)).map_err(candle_core::Error::wrap)
    }
}

/// Hides the backend.
trait AnyBody: Send + Sync {
    fn forward(self: Arc<Self>, input: &Tensor, pass: &mut Pass) -> Result<Tensor>;
    fn stream(self: Arc<Self>) -> BodyStream;
}

struct Stages<B: Backend> {
    backend: B,
    stages: Vec<Stage<B>>,
    input_channels: usize,
    config: BodyConfig,
}

impl<B: Backend> Stages<B> {
    fn import(&self, input: &Tensor, min_rows: usize) -> Result<B::Map> {
        let (batch, rows, channels, bins) = input.dims4()?;
        if batch == 0 || channels != self.input_channels || rows < min_rows || bins == 0 {
            return Err(Error::Settings(format!(
                "the network needs {} channels and at least {min_rows} frames, not the shape {:?}",
                self.input_channels,
                input.dims()
            )));
        }
        self.backend.import(&input.contiguous()?)
    }
}

impl<B: Backend> AnyBody for Stages<B> {
    fn forward(self: Arc<Self>, input: &Tensor, pass: &mut Pass) -> Result<Tensor> {
        let mut map = Arc::new(self.import(input, self.config.time_stride())?);
        let mut tape = Vec::new();
        let is_training = pass.is_training();
        for stage in &self.stages {
            map = stage.forward(&self.backend, map, pass, is_training.then_some(&mut tape))?;
        }
        let output = self.backend.export(&map)?;
        let anchor = pass.weight_gradients.anchor(self.stages.iter().flat_map(Stage::parameters))?;
        let wants_input = input.track_op();
        if anchor.is_none() && !wants_input {
            return Ok(output);
        }
        let output_shape = B::shape(&map);
        let (batch, rows, channels, columns) = input.dims4()?;
        let gradients = pass.weight_gradients.clone();
        let backward = move |gradient: &Tensor| {
            if !is_training || (wants_input && !self.stages[0].is_trained()) {
                return Err(Error::Settings(
                    "a body gives no gradient where it uses its stored statistics: train it, or detach it"
                        .into(),
                ));
            }
            let mut gradient = Some(self.backend.import_gradient(gradient, output_shape)?);
            for stage in self.stages.iter().rev() {
                let Some(later) = gradient else { break };
                gradient = stage.backward(&self.backend, later, &mut tape, wants_input, &gradients)?;
            }
            let Some(of_input) = gradient else { return Ok(None) };
            Ok(Some(
                self.backend.export(&of_input)?.reshape((batch, rows, columns, channels))?.transpose(2, 3)?,
            ))
        };
        Ok(attach(&output, input, anchor.as_ref().unwrap_or(&output), Box::new(backward))?)
    }

    fn stream(self: Arc<Self>) -> BodyStream {
        BodyStream::new(self)
    }
}
