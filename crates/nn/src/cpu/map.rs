//! Activations, and the kernels that only move or average them.

use std::ops::Range;

use candle_core::{Device, Tensor};
use fearless_simd::{dispatch, f32x16, prelude::*};
use rayon::prelude::*;

use super::{Cpu, LANES, Lanes, arena::Buffer, filter::transpose};
use crate::{Result, body::MapShape};

/// Batch × rows × groups of 16 channels × columns. Channels that fill a group up are zero.
pub struct Map {
    pub shape: MapShape,
    pub data: Buffer,
}

impl MapShape {
    pub(super) fn groups(self) -> usize {
        self.channels.div_ceil(LANES)
    }

    pub(super) fn row_length(self) -> usize {
        self.groups() * self.columns
    }

    /// Enough rows for a task to be worth handing to a thread.
    pub(super) fn rows_per_task(self) -> usize {
        2048usize.div_ceil(self.row_length())
    }
}

impl Map {
    pub fn to_tensor(&self) -> Result<Tensor> {
        let MapShape { batch, rows, columns, channels } = self.shape;
        let mut values = Vec::with_capacity(self.shape.pixels() * channels);
        for row in self.data.chunks_exact(self.shape.row_length()) {
            for column in 0..columns {
                values.extend(row[column..].iter().step_by(columns).flatten().take(channels));
            }
        }
        Ok(Tensor::from_vec::<_, f32>(values, (batch, rows, columns * channels), &Device::Cpu)?)
    }
}

impl Cpu {
    pub(super) fn map(&self, shape: MapShape) -> Result<Map> {
        Ok(Map { shape, data: self.arena.take(shape.batch * shape.rows * shape.row_length())? })
    }

    /// Makes a map by calling `fill` with each clip, row, group and its columns.
    #[inline(always)]
    fn map_from(
        &self,
        shape: MapShape,
        fill: impl Fn(usize, usize, usize, &mut [Lanes]) + Sync,
    ) -> Result<Map> {
        let mut map = self.map(shape)?;
        map.data.par_chunks_mut(shape.row_length()).enumerate().with_min_len(shape.rows_per_task()).for_each(
            |(index, row)| {
                for (group, columns) in row.chunks_exact_mut(shape.columns).enumerate() {
                    fill(index / shape.rows, index % shape.rows, group, columns);
                }
            },
        );
        Ok(map)
    }

    /// From values with these strides for clips, rows, columns and channels.
    pub(super) fn gather(
        &self,
        values: &[f32],
        shape: MapShape,
        [clips, rows, columns, channels]: [usize; 4],
    ) -> Result<Map> {
        self.map_from(shape, |clip, row, group, out| {
            let values = &values[clip * clips + row * rows + group * LANES * channels..];
            let lanes = LANES.min(shape.channels - group * LANES);
            let whole = if columns == 1 { shape.columns / LANES * LANES } else { 0 };
            dispatch!(self.level, simd => transpose_in(simd, values, channels, lanes, &mut out[..whole]));
            for (column, out) in out.iter_mut().enumerate().skip(whole) {
                *out = [0.0; LANES];
                (0..lanes).for_each(|lane| out[lane] = values[column * columns + lane * channels]);
            }
        })
    }

    pub(super) fn join_rows(&self, pieces: &[(&Map, Range<usize>)]) -> Result<Map> {
        let shape = MapShape { rows: pieces.iter().map(|(_, rows)| rows.len()).sum(), ..pieces[0].0.shape };
        let length = shape.row_length();
        let rows: Vec<_> = pieces
            .iter()
            .flat_map(|(map, rows)| map.data[rows.start * length..rows.end * length].chunks(length))
            .collect();
        self.map_from(shape, |_, row, group, out| {
            out.copy_from_slice(&rows[row][group * shape.columns..][..shape.columns])
        })
    }

    pub(super) fn average(&self, input: &Map, size: [usize; 2]) -> Result<Map> {
        let shape = input.shape;
        let data = &*input.data;
        self.map_from(shape.pooled(size), |clip, row, group, out| {
            let first =
                &data[(clip * shape.rows + row * size[0]) * shape.row_length() + group * shape.columns..];
            dispatch!(self.level, simd => match size {
                [2, 2] => average_row(simd, first, shape.row_length(), [2, 2], out),
                _ => average_row(simd, first, shape.row_length(), size, out),
            });
        })
    }

    /// The gradient of `average`. Rows and columns that it dropped get none.
    pub(super) fn spread(&self, gradient: &Map, size: [usize; 2], shape: MapShape) -> Result<Map> {
        let pooled = gradient.shape;
        let data = &*gradient.data;
        let share = 1.0 / (size[0] * size[1]) as f32;
        self.map_from(shape, |clip, row, group, out| {
            let columns = if row / size[0] < pooled.rows { pooled.columns } else { 0 };
            let start = (clip * pooled.rows + row / size[0]) * pooled.row_length() + group * pooled.columns;
            let (covered, dropped) = out.split_at_mut(columns * size[1]);
            dispatch!(self.level, simd => {
                for (column, out) in covered.chunks_exact_mut(size[1]).enumerate() {
                    let value = f32x16::load_array_ref(simd, &data[start + column]) * share;
                    for out in out {
                        value.store_array(out);
                    }
                }
            });
            dropped.fill([0.0; LANES]);
        })
    }
}

#[inline(always)]
fn transpose_in<S: Simd>(simd: S, values: &[f32], stride: usize, lanes: usize, out: &mut [Lanes]) {
    for (block, out) in out.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        let mut vectors = [f32x16::splat(simd, 0.0); LANES];
        for (lane, vector) in vectors.iter_mut().enumerate().take(lanes) {
            *vector = f32x16::from_slice(simd, &values[lane * stride + block * LANES..][..LANES]);
        }
        for (vector, out) in transpose(vectors).iter().zip(out) {
            vector.store_array(out);
        }
    }
}

#[inline(always)]
fn average_row<S: Simd>(
    simd: S,
    first: &[Lanes],
    stride: usize,
    [rows, columns]: [usize; 2],
    out: &mut [Lanes],
) {
    for (column, out) in out.iter_mut().enumerate() {
        let mut sum = f32x16::splat(simd, 0.0);
        for row in 0..rows {
            for value in &first[row * stride + column * columns..][..columns] {
                sum += f32x16::load_array_ref(simd, value);
            }
        }
        (sum * (1.0 / (rows * columns) as f32)).store_array(out);
    }
}
