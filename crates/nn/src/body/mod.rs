//! The convolutional body: one definition, which each device's kernels carry out.

mod backend;
mod stage;
mod stream;
mod unit;

use std::sync::Arc;

pub(crate) use backend::{Backend, Convolution, MapShape, Normalised, UnitWeights};
use candle_core::Tensor;
use serde::{Deserialize, Serialize};
use stage::Stage;
pub use stream::BodyStream;

use crate::{Builder, Error, Pass, Result, cpu::Cpu};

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

/// A ResNet from batch × time × channels × frequency to batch × steps × features.
#[derive(Clone)]
pub struct Body(Arc<dyn AnyBody>);

impl Body {
    /// Takes its tensors under `NAME.STAGE.BLOCK`.
    pub fn new(
        builder: &mut Builder,
        name: &str,
        input_channels: usize,
        config: &BodyConfig,
    ) -> Result<Self> {
        #[cfg(feature = "cuda")]
        if builder.device().is_cuda() {
            let dtype = if builder.mixed_precision && crate::cuda::has_bf16()? {
                candle_core::DType::BF16
            } else {
                candle_core::DType::F32
            };
            return Self::with_backend(crate::cuda::Cuda { dtype }, builder, name, input_channels, config);
        }
        Self::with_backend(Cpu::new(fearless_simd::Level::new()), builder, name, input_channels, config)
    }

    pub(crate) fn with_backend(
        backend: impl Backend,
        builder: &mut Builder,
        name: &str,
        input_channels: usize,
        config: &BodyConfig,
    ) -> Result<Self> {
        config.validate()?;
        Ok(Self(Stages::build(backend, builder, name, input_channels, config)?))
    }

    /// Runs whole clips. A body with no trained tensor keeps its stored statistics in any pass.
    pub fn forward(&self, input: &Tensor, pass: &mut Pass) -> Result<Tensor> {
        self.0.clone().forward(input, pass)
    }

    /// Starts inference on one recording of any length, in constant memory.
    pub fn stream(&self) -> BodyStream {
        self.0.clone().stream()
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
    fn build(
        backend: B,
        builder: &mut Builder,
        name: &str,
        input_channels: usize,
        config: &BodyConfig,
    ) -> Result<Arc<Self>> {
        let mut channels = input_channels;
        let stage = |(index, stage): (usize, &StageConfig)| {
            Stage::new(
                builder,
                &format!("{name}.{index}"),
                std::mem::replace(&mut channels, stage.width),
                stage,
                config,
            )
        };
        let stages = config.stages.iter().enumerate().map(stage).collect::<Result<_>>()?;
        Ok(Arc::new(Self { backend, stages, input_channels, config: config.clone() }))
    }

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
        let input = self.import(input, self.config.time_stride())?;
        let mut tape = (pass.is_training() && self.stages.iter().any(Stage::is_trained)).then(Vec::new);
        let mut map = Arc::new(input);
        for stage in &self.stages {
            map = stage.forward(&self.backend, map, pass, tape.as_mut())?;
        }
        let (output, shape) = (self.backend.export(&map)?, B::shape(&map));
        let Some(mut tape) = tape else { return Ok(output) };
        pass.defer(
            &output,
            Box::new(move |gradient, gradients| {
                let mut gradient = Some(self.backend.import_gradient(&gradient.contiguous()?, shape)?);
                for stage in self.stages.iter().rev() {
                    let Some(later) = gradient else { break };
                    gradient = stage.backward(&self.backend, later, &mut tape, gradients)?;
                }
                Ok(())
            }),
        )
    }

    fn stream(self: Arc<Self>) -> BodyStream {
        BodyStream::new(self)
    }
}
