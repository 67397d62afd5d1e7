use std::sync::Arc;

use candle_core::Tensor;
use candle_nn::VarBuilder;

use super::{
    Backend, BodyConfig, Convolution, MapShape, StageConfig,
    unit::{Tape, Unit},
};
use crate::{Pass, Result, graph::WeightGradients};

struct Block<B: Backend> {
    first: Unit<B>,
    second: Unit<B>,
    /// Brings the input to the block's width.
    shortcut: Option<Unit<B>>,
}

/// Blocks at one resolution, then pooling.
pub(super) struct Stage<B: Backend> {
    blocks: Vec<Block<B>>,
    pub config: StageConfig,
    dropout: f32,
    /// How many rows before and after itself an output row depends on.
    pub reach: [usize; 2],
}

impl<B: Backend> Stage<B> {
    pub fn new(weights: &VarBuilder, inputs: usize, config: &StageConfig, body: &BodyConfig) -> Result<Self> {
        let StageConfig { width, residual, .. } = *config;
        let lead = if body.causal { 2 } else { 1 };
        let block = |index: usize| {
            let inputs = if index == 0 { inputs } else { width };
            let unit = |part: &str, size, inputs, relu, scale| {
                let convolution =
                    Convolution { size, inputs, outputs: width, lead: if size == 1 { 0 } else { lead } };
                Unit::new(&weights.pp(index).pp(part), convolution, relu, scale)
            };
            Ok(Block {
                first: unit("first", 3, inputs, true, 1.0)?,
                // A residual block starts as the identity.
                second: unit("second", 3, width, true, f32::from(!residual))?,
                shortcut: (residual && inputs != width)
                    .then(|| unit("shortcut", 1, inputs, false, 1.0))
                    .transpose()?,
            })
        };
        Ok(Self {
            blocks: (0..config.blocks).map(block).collect::<Result<_>>()?,
            config: config.clone(),
            dropout: if residual { body.dropout } else { 0.0 },
            reach: [lead, 2 - lead].map(|rows| 2 * config.blocks * rows),
        })
    }

    pub fn is_trained(&self) -> bool {
        self.parameters().any(Tensor::track_op)
    }

    pub fn parameters(&self) -> impl Iterator<Item = &Tensor> {
        self.blocks
            .iter()
            .flat_map(|block| [&block.first, &block.second].into_iter().chain(&block.shortcut))
            .flat_map(Unit::parameters)
    }

    /// Frozen stages before the first trained one keep their stored statistics, and stay off the tape.
    pub fn forward(
        &self,
        backend: &B,
        mut map: Arc<B::Map>,
        pass: &mut Pass,
        tape: Option<&mut Tape<B>>,
    ) -> Result<Arc<B::Map>> {
        let mut tape = tape.filter(|tape| !tape.is_empty() || self.is_trained());
        for block in &self.blocks {
            let shortcut = match &block.shortcut {
                Some(unit) => Some(unit.forward(backend, &map, None, None, tape.as_deref_mut())?),
                None => self.config.residual.then(|| map.clone()),
            };
            let inner =
                block.first.forward(backend, &map, None, pass.mask(self.dropout), tape.as_deref_mut())?;
            map = block.second.forward(backend, &inner, shortcut.as_deref(), None, tape.as_deref_mut())?;
        }
        Ok(Arc::new(backend.pool(&map, self.pool(B::shape(&map)))?))
    }

    /// Returns the input's gradient, if something before this stage is on the tape or the body's input needs it.
    pub fn backward(
        &self,
        backend: &B,
        gradient: B::Map,
        tape: &mut Tape<B>,
        wants_body_input: bool,
        gradients: &WeightGradients,
    ) -> Result<Option<B::Map>> {
        let Some(shape) = tape.last().map(|saved| saved.output_shape()) else { return Ok(None) };
        let mut gradient = Some(backend.pool_backward(&gradient, self.pool(shape), shape)?);
        for block in self.blocks.iter().rev() {
            let Some(mut of_output) = gradient.take() else { break };
            let units = 2 + usize::from(block.shortcut.is_some());
            let want_input = wants_body_input || tape.len() > units;
            let of_inner = block.second.backward(backend, &mut of_output, true, None, tape, gradients)?;
            let mut of_inner = of_inner.expect("it was asked for");
            let mut of_shortcut = self.config.residual.then_some(of_output);
            let direct = of_shortcut.as_ref().filter(|_| block.shortcut.is_none());
            gradient = block.first.backward(backend, &mut of_inner, want_input, direct, tape, gradients)?;
            if let (Some(unit), Some(of_shortcut)) = (&block.shortcut, &mut of_shortcut) {
                gradient =
                    unit.backward(backend, of_shortcut, want_input, gradient.as_ref(), tape, gradients)?;
            }
        }
        Ok(gradient)
    }

    fn pool(&self, shape: MapShape) -> [usize; 2] {
        [self.config.time_pool, self.config.frequency_pool.min(shape.columns)]
    }
}
