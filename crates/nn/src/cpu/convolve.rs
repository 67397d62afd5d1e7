//! Convolution and its gradients, a block of tiles at a time.
//!
//! A block is transformed, multiplied and transformed back while it is in the cache. A 1×1 kernel
//! takes the same route with its 16 pixels as the positions, and no transforms.

use candle_core::Tensor;
use rayon::prelude::*;

use super::{
    Cpu, LANES, Lanes,
    filter::{Filter, Layout},
    map::Map,
    normalise::Sums,
    products::{self, Gradient, TILE_MULTIPLE, Tiles},
    tiles::{Band, Block, Epilogue},
    winograd::{SPAN, TILE},
};
use crate::{
    Result,
    body::{Convolution, MapShape},
};

impl Cpu {
    /// Returns the output and, if the epilogue asks, partial sums of its values and their squares.
    pub(super) fn convolve(
        &self,
        input: &Map,
        filter: &Filter,
        epilogue: Epilogue,
    ) -> Result<(Map, Vec<Sums>)> {
        let convolution = filter.layout.convolution;
        let mut output = self.map(MapShape { channels: convolution.outputs, ..input.shape })?;
        let shares = in_parallel(input.shape, Some(&mut output), |bands| {
            let plan = Plan::new(convolution, input.shape, bands.len(), 1);
            let mut scratch = self.arena.take((plan.positions + 1) * plan.slot)?;
            let mut sums = Vec::new();
            for block in plan.blocks() {
                block.load_patches(self.level, input, bands, convolution.lead, &mut scratch[plan.slot..]);
                for position in 0..plan.positions {
                    self.multiply_in_place(filter, position, block, &mut scratch);
                }
                sums.extend(block.store(self.level, &scratch, epilogue, convolution.outputs, bands));
            }
            Ok(sums)
        })?;
        Ok((output, shares.concat()))
    }

    /// The kernel's gradient and, given the backward filter, the input's plus `add`.
    /// Both come from one transform of the output's gradient.
    pub(super) fn convolve_gradients(
        &self,
        convolution: Convolution,
        gradient: &Map,
        input: &Map,
        filter: Option<&Filter>,
        add: Option<&Map>,
    ) -> Result<(Tensor, Option<Map>)> {
        let layout = Layout::new(convolution, self.level);
        let mut of_input = filter.map(|_| self.map(input.shape)).transpose()?;
        let shares = in_parallel(input.shape, of_input.as_mut(), |bands| {
            let plan = Plan::new(convolution, input.shape, bands.len(), 2);
            let mut scratch = self.arena.take((2 * plan.positions + 1) * plan.slot)?;
            let (inputs, scratch) = scratch.split_at_mut(plan.positions * plan.slot);
            let mut share = self.arena.take(layout.length())?;
            for (index, block) in plan.blocks().enumerate() {
                block.load_patches(
                    self.level,
                    gradient,
                    bands,
                    convolution.size - 1 - convolution.lead,
                    &mut scratch[plan.slot..],
                );
                block.load_tiles(self.level, input, bands, inputs);
                for position in 0..plan.positions {
                    let sum = Gradient {
                        layout,
                        data: &mut share,
                        fresh: index == 0 && (convolution.size > 1 || position == 0),
                    };
                    products::accumulate(
                        self.level,
                        sum,
                        position,
                        block.tiles,
                        &inputs[position * plan.slot..],
                        &scratch[(position + 1) * plan.slot..],
                    );
                    if let Some(filter) = filter {
                        self.multiply_in_place(filter, position, block, scratch);
                    }
                }
                if filter.is_some() {
                    block.store(
                        self.level,
                        scratch,
                        Epilogue { add, ..Epilogue::default() },
                        convolution.inputs,
                        bands,
                    );
                }
            }
            Ok(share)
        })?;
        let shares: Vec<&[Lanes]> = shares.iter().map(|share| &**share).collect();
        Ok((self.kernel_gradient(layout, &shares)?, of_input))
    }

    /// Each position's products overwrite the inputs of the one before, which are still cached.
    fn multiply_in_place(&self, filter: &Filter, position: usize, block: Block, scratch: &mut [Lanes]) {
        let (output, input) = scratch[position * block.slot..].split_at_mut(block.slot);
        products::apply(self.level, filter, position, block.tiles, input, output);
    }
}

/// Gives each thread an equal run of bands. The split depends only on the number of threads, which
/// keeps sums reproducible.
fn in_parallel<R: Send>(
    shape: MapShape,
    output: Option<&mut Map>,
    work: impl Fn(&mut [Band]) -> Result<R> + Sync + Send,
) -> Result<Vec<R>> {
    let starts = (0..shape.batch).flat_map(|clip| (0..shape.rows).step_by(TILE).map(move |row| (clip, row)));
    let mut bands: Vec<Band> = starts.map(|(clip, row)| Band { clip, row, output: &mut [] }).collect();
    if let Some(Map { shape, data }) = output {
        let pieces = data
            .chunks_mut(shape.rows * shape.row_length())
            .flat_map(|clip| clip.chunks_mut(TILE * shape.row_length()));
        bands.iter_mut().zip(pieces).for_each(|(band, piece)| band.output = piece);
    }
    let share = bands.len().div_ceil(rayon::current_num_threads());
    bands.par_chunks_mut(share).map(work).collect()
}

/// How one thread's tiles fall into blocks.
struct Plan {
    shape: MapShape,
    size: usize,
    positions: usize,
    tiles: usize,
    block_tiles: usize,
    /// The vectors set aside for one position.
    slot: usize,
}

impl Plan {
    /// `passes` is how many arrays the size of the weights each block goes through.
    fn new(convolution: Convolution, shape: MapShape, bands: usize, passes: usize) -> Self {
        let Convolution { size, inputs, outputs, .. } = convolution;
        // Small weights stay in the cache beside a small block. Large ones stream from memory
        // once a block, which only many tiles can hide.
        let wanted = match inputs * outputs {
            ..=1024 => 24,
            1025..=4096 => 24 * passes,
            4097..=16_384 => 48 * passes,
            _ => 96 * passes,
        };
        let tiles = bands * shape.columns.div_ceil(TILE);
        let block_tiles = tiles.div_ceil((tiles / wanted).max(1)).next_multiple_of(TILE_MULTIPLE);
        // Odd strides spread the groups and positions over the cache's sets.
        let slot = (inputs.max(outputs).div_ceil(LANES) * (block_tiles + 1)) | 1;
        Self {
            shape,
            size,
            positions: if size == 1 { TILE * TILE } else { SPAN * SPAN },
            tiles,
            block_tiles,
            slot,
        }
    }

    fn blocks(&self) -> impl Iterator<Item = Block> {
        (0..self.tiles).step_by(self.block_tiles).map(|first| Block {
            shape: self.shape,
            transformed: self.size > 1,
            first,
            tiles: Tiles { count: self.block_tiles.min(self.tiles - first), stride: self.block_tiles + 1 },
            slot: self.slot,
        })
    }
}
