//! Kernels, and their gradients, in the Winograd domain.

use candle_core::{Device, Tensor};
use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rayon::prelude::*;

use super::{
    Cpu, LANES, Lanes,
    arena::Buffer,
    winograd::{self, SPAN, on_both_axes},
};
use crate::{Result, body::Convolution};

/// Panels × positions × input channels × the panel's groups of output channels.
#[derive(Clone, Copy)]
pub struct Layout {
    pub convolution: Convolution,
    /// Groups of output channels that a product keeps in registers.
    pub panel_groups: usize,
    /// Whether the processor has 32 registers of 16 lanes.
    pub wide: bool,
}

impl Layout {
    pub fn new(convolution: Convolution, level: Level) -> Self {
        let wide = dispatch!(level, simd => native_lanes(simd)) == LANES;
        let groups = convolution.outputs.div_ceil(LANES);
        let panel_groups = (2..=4).rev().find(|size| wide && groups.is_multiple_of(*size)).unwrap_or(1);
        Self { convolution, panel_groups, wide }
    }

    pub fn panels(self) -> usize {
        self.convolution.outputs.div_ceil(LANES) / self.panel_groups
    }

    /// The extra vector keeps the positions from sharing cache sets.
    fn position_length(self) -> usize {
        self.convolution.inputs.next_multiple_of(LANES) * self.panel_groups + 1
    }

    fn panel_length(self) -> usize {
        self.position_length() * if self.convolution.size == 1 { 1 } else { SPAN * SPAN }
    }

    pub fn length(self) -> usize {
        self.panels() * self.panel_length()
    }

    /// Where the weights of a panel start, for one position in the tile.
    #[inline(always)]
    pub fn start(self, panel: usize, position: usize) -> usize {
        panel * self.panel_length()
            + if self.convolution.size == 1 { 0 } else { position * self.position_length() }
    }
}

fn native_lanes<S: Simd>(_: S) -> usize {
    S::f32s::LEN
}

pub struct Filter {
    pub layout: Layout,
    pub data: Buffer,
}

/// A stored kernel: time × frequency × inputs × outputs.
#[derive(Clone, Copy)]
struct Source<'a> {
    values: &'a [f32],
    stored: Convolution,
    /// Swaps inputs with outputs, and reverses both axes.
    adjoint: bool,
    scale: Option<&'a [Lanes]>,
}

impl Cpu {
    /// `scale` multiplies each output channel.
    pub(super) fn forward_filter(
        &self,
        stored: Convolution,
        values: &[f32],
        scale: Option<&[Lanes]>,
    ) -> Result<Filter> {
        self.filter(stored, Source { values, stored, adjoint: false, scale })
    }

    /// The convolution that takes an output's gradient to the input's.
    pub(super) fn backward_filter(&self, stored: Convolution, values: &[f32]) -> Result<Filter> {
        let Convolution { size, inputs, outputs, lead } = stored;
        let adjoint = Convolution { size, inputs: outputs, outputs: inputs, lead: size - 1 - lead };
        self.filter(adjoint, Source { values, stored, adjoint: true, scale: None })
    }

    fn filter(&self, convolution: Convolution, source: Source) -> Result<Filter> {
        let layout = Layout::new(convolution, self.level);
        let mut data = self.arena.take(layout.length())?;
        data.par_chunks_mut(layout.panel_length()).enumerate().for_each(|(panel, out)| {
            dispatch!(self.level, simd => transform_panel(simd, source, layout, panel, out));
        });
        Ok(Filter { layout, data })
    }

    /// Adds up the threads' Winograd-domain gradients, and brings them to the stored layout.
    pub(super) fn kernel_gradient(&self, layout: Layout, shares: &[&[Lanes]]) -> Result<Tensor> {
        let Convolution { size, inputs, outputs, .. } = layout.convolution;
        let mut values = vec![0.0; size * size * inputs * outputs];
        let mut tasks: Vec<Vec<&mut [f32]>> = (0..inputs.div_ceil(LANES)).map(|_| Vec::new()).collect();
        for tap in values.chunks_mut(inputs * outputs) {
            tasks.iter_mut().zip(tap.chunks_mut(LANES * outputs)).for_each(|(task, rows)| task.push(rows));
        }
        tasks.into_par_iter().enumerate().for_each(|(group, mut taps)| {
            dispatch!(self.level, simd => untransform_rows(simd, layout, shares, group * LANES, &mut taps));
        });
        Ok(Tensor::from_vec(values, (size, size, inputs, outputs), &Device::Cpu)?)
    }
}

#[inline(always)]
pub fn transpose<S: Simd>(mut rows: [f32x16<S>; LANES]) -> [f32x16<S>; LANES] {
    for _ in 0..LANES.ilog2() {
        let before = rows;
        for i in 0..LANES / 2 {
            (rows[2 * i], rows[2 * i + 1]) = before[i].interleave(before[i + LANES / 2]);
        }
    }
    rows
}

impl Source<'_> {
    /// One tap's weights from a group of input channels (rows) to a group of outputs (lanes).
    #[inline(always)]
    fn block<S: Simd>(self, simd: S, tap: usize, from: usize, to: usize) -> [f32x16<S>; LANES] {
        let Convolution { size, inputs, outputs, .. } = self.stored;
        let (tap, from, to) = if self.adjoint { (size * size - 1 - tap, to, from) } else { (tap, from, to) };
        let mut block = [f32x16::splat(simd, 0.0); LANES];
        for (vector, input) in block.iter_mut().zip(from * LANES..inputs) {
            let row = &self.values[(tap * inputs + input) * outputs..][to * LANES..outputs];
            match row.first_chunk() {
                Some(lanes) => *vector = f32x16::load_array_ref(simd, lanes),
                None => vector.as_mut_slice()[..row.len()].copy_from_slice(row),
            }
            if let Some(scale) = self.scale {
                *vector *= f32x16::load_array_ref(simd, &scale[to]);
            }
        }
        if self.adjoint { transpose(block) } else { block }
    }
}

#[inline(always)]
fn transform_panel<S: Simd>(simd: S, source: Source, layout: Layout, panel: usize, out: &mut [Lanes]) {
    let (Convolution { size, inputs, .. }, width) = (layout.convolution, layout.panel_groups);
    let mut taps = [[[f32x16::splat(simd, 0.0); LANES]; 9]; 4];
    for from in 0..inputs.div_ceil(LANES) {
        for (group, taps) in taps.iter_mut().enumerate().take(width) {
            for (tap, block) in taps.iter_mut().enumerate().take(size * size) {
                *block = source.block(simd, tap, from, panel * width + group);
            }
        }
        for lane in 0..LANES {
            for (group, taps) in taps.iter().enumerate().take(width) {
                let out = &mut out[(from * LANES + lane) * width + group..];
                if size == 1 {
                    taps[0][lane].store_array(&mut out[0]);
                    continue;
                }
                on_both_axes!(
                    simd, winograd::kernel, 3 => SPAN,
                    |row| [taps[3 * row][lane], taps[3 * row + 1][lane], taps[3 * row + 2][lane]],
                    |i, j, value| value.store_array(&mut out[(i * SPAN + j) * layout.position_length()])
                );
            }
        }
    }
}

/// The gradients are those of the reversed kernel, so the taps are reversed back.
#[inline(always)]
fn untransform_rows<S: Simd>(
    simd: S,
    layout: Layout,
    shares: &[&[Lanes]],
    first_input: usize,
    taps: &mut [&mut [f32]],
) {
    let outputs = layout.convolution.outputs;
    let width = layout.panel_groups;
    for panel in 0..layout.panels() {
        for row in 0..taps[0].len() / outputs {
            for group in 0..width {
                let at = layout.start(panel, 0) + (first_input + row) * width + group;
                let place = row * outputs + (panel * width + group) * LANES..(row + 1) * outputs;
                if layout.convolution.size == 1 {
                    store_some(total::<S, 1>(simd, shares, at, 0)[0], &mut taps[0][place]);
                    continue;
                }
                on_both_axes!(
                    simd, winograd::kernel_adjoint, SPAN => 3,
                    |i| total(simd, shares, at + i * SPAN * layout.position_length(), layout.position_length()),
                    |i, j, value| store_some(value, &mut taps[8 - 3 * i - j][place.clone()])
                );
            }
        }
    }
}

#[inline(always)]
fn total<S: Simd, const N: usize>(simd: S, shares: &[&[Lanes]], at: usize, stride: usize) -> [f32x16<S>; N] {
    let mut sums = [f32x16::splat(simd, 0.0); N];
    for share in shares {
        for (index, sum) in sums.iter_mut().enumerate() {
            *sum += f32x16::load_array_ref(simd, &share[at + index * stride]);
        }
    }
    sums
}

#[inline(always)]
fn store_some<S: Simd>(value: f32x16<S>, out: &mut [f32]) {
    match out.first_chunk_mut() {
        Some(lanes) => value.store_array(lanes),
        None => out.copy_from_slice(&value.as_slice()[..out.len()]),
    }
}
