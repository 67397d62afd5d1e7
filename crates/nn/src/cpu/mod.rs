//! The kernels for the CPU.

mod arena;
mod convolve;
mod dense;
mod filter;
pub mod gru;
mod map;
mod matrix;
mod normalise;
mod products;
mod storage;
mod tiles;
mod winograd;

use std::ops::Range;

pub use arena::Arena;
use candle_core::Tensor;
pub use dense::Dense;
use fearless_simd::{Level, dispatch};
use filter::Filter;
use map::Map;
pub use matrix::{Matrix, multiply, product};
pub use storage::{read, slice, write};
use tiles::Epilogue;

use crate::{
    Result,
    body::{Backend, MapShape, Normalised, UnitWeights},
    dropout::Mask,
};

/// Channels in a vector.
const LANES: usize = 16;
type Lanes = [f32; LANES];

/// Runs plain loops, inlined into `work`, with the processor's widest instructions.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    dispatch!(Level::new(), _ => work())
}

/// In a form that vectorises, which the standard library's does not. `x` is kept within ±30.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this rounds to an integer, and leaves that in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let power = x.clamp(-30.0, 30.0) * std::f32::consts::LOG2_E;
    let rounded = power + ROUND;
    let rest = (power - (rounded - ROUND)) * std::f32::consts::LN_2;
    let series = [120.0, 24.0, 6.0, 2.0, 1.0, 1.0]
        .iter()
        .fold(1.0 / 720.0, |sum, factorial| sum * rest + 1.0 / factorial);
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// The threads that a tensor of so many weights is cut among. The layers and the optimiser cut it alike,
/// so that each piece tends to stay in one core's cache.
pub fn owners(weights: usize) -> usize {
    (weights >> 14).clamp(1, rayon::current_num_threads())
}

/// Per-channel values as whole vectors, padded with zeros.
fn to_lanes(values: &[f32]) -> Vec<Lanes> {
    let mut lanes = vec![[0.0; LANES]; values.len().div_ceil(LANES)];
    lanes.as_flattened_mut()[..values.len()].copy_from_slice(values);
    lanes
}

pub struct Cpu {
    level: Level,
    arena: Arena,
}

impl Cpu {
    pub fn new(level: Level) -> Self {
        Self { level, arena: Arena::default() }
    }
}

impl Backend for Cpu {
    type Map = Map;
    type Folded = (Filter, Vec<Lanes>);

    fn shape(map: &Map) -> MapShape {
        map.shape
    }

    fn import(&self, input: &Tensor) -> Result<Map> {
        let (batch, rows, channels, columns) = input.dims4()?;
        let strides = [rows * channels * columns, channels * columns, 1, columns];
        self.gather(&read(input)?, MapShape { batch, rows, columns, channels }, strides)
    }

    fn export(&self, map: &Map) -> Result<Tensor> {
        map.to_tensor()
    }

    fn import_gradient(&self, gradient: &Tensor, shape: MapShape) -> Result<Map> {
        let row = shape.columns * shape.channels;
        self.gather(&read(gradient)?, shape, [shape.rows * row, row, shape.channels, 1])
    }

    fn join(&self, pieces: &[(&Map, Range<usize>)]) -> Result<Map> {
        self.join_rows(pieces)
    }

    fn pool(&self, input: &Map, size: [usize; 2]) -> Result<Map> {
        self.average(input, size)
    }

    fn pool_backward(&self, gradient: &Map, size: [usize; 2], input: MapShape) -> Result<Map> {
        self.spread(gradient, size, input)
    }

    fn fold(&self, unit: &UnitWeights, scale: &Tensor, shift: &Tensor) -> Result<Self::Folded> {
        let filter =
            self.forward_filter(unit.convolution, &read(&unit.kernel)?, Some(&to_lanes(&read(scale)?)))?;
        Ok((filter, to_lanes(&read(shift)?)))
    }

    fn infer(
        &self,
        unit: &UnitWeights,
        (filter, shift): &Self::Folded,
        input: &Map,
        add: Option<&Map>,
    ) -> Result<Map> {
        Ok(self
            .convolve(input, filter, Epilogue { shift: Some(shift), add, relu: unit.relu, sums: false })?
            .0)
    }

    fn train(
        &self,
        unit: &UnitWeights,
        input: &Map,
        add: Option<&Map>,
        dropout: Option<Mask>,
    ) -> Result<(Map, Normalised<Self>)> {
        let filter = self.forward_filter(unit.convolution, &read(&unit.kernel)?, None)?;
        let (raw, sums) = self.convolve(input, &filter, Epilogue { sums: true, ..Epilogue::default() })?;
        self.normalise(unit, raw, &sums, add, dropout)
    }

    fn normalise_backward(
        &self,
        unit: &UnitWeights,
        gradient: &mut Map,
        output: Option<&Map>,
        saved: &mut Normalised<Self>,
    ) -> Result<[Tensor; 2]> {
        self.denormalise(unit, gradient, output, saved)
    }

    fn convolve_backward(
        &self,
        unit: &UnitWeights,
        gradient: &Map,
        input: &Map,
        want_input: bool,
        add: Option<&Map>,
    ) -> Result<(Tensor, Option<Map>)> {
        let filter =
            want_input.then(|| self.backward_filter(unit.convolution, &read(&unit.kernel)?)).transpose()?;
        self.convolve_gradients(unit.convolution, gradient, input, filter.as_ref(), add)
    }
}
