//! Moves a block of tiles into and out of the Winograd domain.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use super::{
    LANES, Lanes,
    map::Map,
    normalise::Sums,
    products::Tiles,
    winograd::{self, SPAN, TILE, on_both_axes},
};
use crate::body::MapShape;

/// A row of tiles, with its rows of the output.
pub struct Band<'a> {
    pub clip: usize,
    pub row: usize,
    pub output: &'a mut [Lanes],
}

/// What happens to each output as it is stored, in this order.
#[derive(Clone, Copy, Default)]
pub struct Epilogue<'a> {
    pub shift: Option<&'a [Lanes]>,
    pub add: Option<&'a Map>,
    pub relu: bool,
    /// Sums the values and their squares.
    pub sums: bool,
}

/// Consecutive tiles of a thread's bands. Scratch space holds positions × groups × tiles.
#[derive(Clone, Copy)]
pub struct Block {
    pub shape: MapShape,
    /// False for a 1×1 kernel.
    pub transformed: bool,
    pub first: usize,
    pub tiles: Tiles,
    /// From one position to the next.
    pub slot: usize,
}

/// The tiles of a block that lie in one band.
struct Run {
    band: usize,
    /// Counted along the band.
    tiles: Range<usize>,
    /// The first one's place in the block.
    place: usize,
}

impl Block {
    /// Loads each tile with its border, `lead` rows of which come before it.
    pub fn load_patches(self, level: Level, map: &Map, bands: &[Band], lead: usize, scratch: &mut [Lanes]) {
        if !self.transformed {
            return self.load_tiles(level, map, bands, scratch);
        }
        dispatch!(level, simd => {
            for run in self.runs() {
                for group in 0..map.shape.groups() {
                    let rows: [_; SPAN] = rows(map, &bands[run.band], lead, group);
                    for (tile, place) in run.tiles.clone().zip(group * self.tiles.stride + run.place..) {
                        let out = &mut scratch[place..][..(SPAN * SPAN - 1) * self.slot + 1];
                        on_both_axes!(
                            simd, winograd::input, SPAN => SPAN,
                            |row| load(simd, rows[row], (tile * TILE).wrapping_sub(1)),
                            |i, j, value| value.store_array(&mut out[(i * SPAN + j) * self.slot])
                        );
                    }
                }
            }
        });
    }

    /// Loads each tile alone, as the kernel's gradient needs the input.
    pub fn load_tiles(self, level: Level, map: &Map, bands: &[Band], scratch: &mut [Lanes]) {
        dispatch!(level, simd => {
            for run in self.runs() {
                for group in 0..map.shape.groups() {
                    let rows: [_; TILE] = rows(map, &bands[run.band], 0, group);
                    for (tile, place) in run.tiles.clone().zip(group * self.tiles.stride + run.place..) {
                        let out = &mut scratch[place..];
                        if self.transformed {
                            on_both_axes!(
                                simd, winograd::output_adjoint, TILE => SPAN,
                                |row| load(simd, rows[row], tile * TILE),
                                |i, j, value| value.store_array(&mut out[(i * SPAN + j) * self.slot])
                            );
                        } else {
                            on_both_axes!(
                                simd, std::convert::identity::<[_; TILE]>, TILE => TILE,
                                |row| load(simd, rows[row], tile * TILE),
                                |i, j, value| value.store_array(&mut out[(i * TILE + j) * self.slot])
                            );
                        }
                    }
                }
            }
        });
    }

    /// Writes the products to the bands.
    pub fn store(
        self,
        level: Level,
        scratch: &[Lanes],
        epilogue: Epilogue,
        channels: usize,
        bands: &mut [Band],
    ) -> Option<Sums> {
        let groups = channels.div_ceil(LANES);
        let mut sums = epilogue.sums.then(|| vec![[[0.0; LANES]; 2]; groups]);
        dispatch!(level, simd => {
            for run in self.runs() {
                for group in 0..groups {
                    let totals = self.store_run(simd, scratch, epilogue, &run, [group, groups], &mut bands[run.band]);
                    for (sum, total) in sums.iter_mut().flat_map(|sums| &mut sums[group]).zip(totals) {
                        (total + f32x16::load_array_ref(simd, sum)).store_array(sum);
                    }
                }
            }
        });
        sums
    }

    #[inline(always)]
    fn store_run<S: Simd>(
        self,
        simd: S,
        scratch: &[Lanes],
        epilogue: Epilogue,
        run: &Run,
        [group, groups]: [usize; 2],
        band: &mut Band,
    ) -> [f32x16<S>; 2] {
        let columns = self.shape.columns;
        let zero = f32x16::splat(simd, 0.0);
        let shift = f32x16::load_array(simd, epilogue.shift.map_or([0.0; LANES], |shift| shift[group]));
        let floor = f32x16::splat(simd, if epilogue.relu { 0.0 } else { f32::NEG_INFINITY });
        let added: Option<[_; TILE]> = epilogue.add.map(|map| rows(map, band, 0, group));
        let mut rows = band.output.chunks_exact_mut(groups * columns);
        let rows: [_; TILE] = std::array::from_fn(|_| {
            rows.next().map_or(&mut [][..], |row| &mut row[group * columns..][..columns])
        });
        let (mut sum, mut squares) = (zero, zero);
        for (tile, place) in run.tiles.clone().zip(group * self.tiles.stride + run.place..) {
            let products = &scratch[place..];
            let mut values = [[zero; TILE]; TILE];
            if self.transformed {
                on_both_axes!(simd, winograd::output, SPAN => TILE, |row| strided(simd, &products[row * SPAN * self.slot..], self.slot), |i, j, value| values[i][j] = value);
            } else {
                for (row, values) in values.iter_mut().enumerate() {
                    *values = strided(simd, &products[row * TILE * self.slot..], self.slot);
                }
            }
            for row in 0..TILE {
                let added = match &added {
                    Some(added) => load(simd, added[row], tile * TILE),
                    None => [zero; TILE],
                };
                for column in 0..TILE {
                    let Some(out) = rows[row].get_mut(tile * TILE + column) else { break };
                    let value = (values[row][column] + shift + added[column]).max(floor);
                    value.store_array(out);
                    (sum, squares) = (sum + value, value.mul_add(value, squares));
                }
            }
        }
        [sum, squares]
    }

    fn runs(self) -> impl Iterator<Item = Run> {
        let per_band = self.shape.columns.div_ceil(TILE);
        let end = self.first + self.tiles.count;
        (self.first / per_band..end.div_ceil(per_band)).map(move |band| {
            let offset = band * per_band;
            let start = self.first.max(band * per_band);
            Run { band, tiles: start - offset..per_band.min(end - offset), place: start - self.first }
        })
    }
}

/// One group's rows, from `lead` before a band. Rows outside the clip are empty.
#[inline(always)]
fn rows<'a, const N: usize>(map: &'a Map, band: &Band, lead: usize, group: usize) -> [&'a [Lanes]; N] {
    let shape = map.shape;
    let data = &*map.data;
    std::array::from_fn(|index| match (band.row + index).checked_sub(lead) {
        Some(row) if row < shape.rows => {
            &data[(band.clip * shape.rows + row) * shape.row_length() + group * shape.columns..]
                [..shape.columns]
        }
        _ => &[],
    })
}

/// Columns from `first` on, which may have wrapped below zero. Those outside the row are zero.
#[inline(always)]
fn load<S: Simd, const N: usize>(simd: S, row: &[Lanes], first: usize) -> [f32x16<S>; N] {
    if let Some(inside) = row.get(first..).and_then(<[_]>::first_chunk::<N>) {
        return strided(simd, inside, 1);
    }
    let mut vectors = [f32x16::splat(simd, 0.0); N];
    for (offset, vector) in vectors.iter_mut().enumerate() {
        *vector = f32x16::load_array_ref(simd, row.get(first.wrapping_add(offset)).unwrap_or(&[0.0; LANES]));
    }
    vectors
}

#[inline(always)]
fn strided<S: Simd, const N: usize>(simd: S, values: &[Lanes], stride: usize) -> [f32x16<S>; N] {
    let mut vectors = [f32x16::splat(simd, 0.0); N];
    for (index, vector) in vectors.iter_mut().enumerate() {
        *vector = f32x16::load_array_ref(simd, &values[index * stride]);
    }
    vectors
}
