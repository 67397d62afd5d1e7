//! The matrix products at one position of a block of tiles.
//!
//! A general product would repack both sides on every call. Here the transforms have already
//! written them in the order in which they are read.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use super::{
    LANES, Lanes,
    filter::{Filter, Layout},
};

/// Blocks hold a multiple of this many tiles, so that no product has a remainder.
pub const TILE_MULTIPLE: usize = 12;

/// Groups of channels × tiles.
#[derive(Clone, Copy)]
pub struct Tiles {
    pub count: usize,
    /// From one group to the next.
    pub stride: usize,
}

/// `output[tile] = input[tile] × filter`.
pub fn apply(
    level: Level,
    filter: &Filter,
    position: usize,
    tiles: Tiles,
    input: &[Lanes],
    output: &mut [Lanes],
) {
    match (filter.layout.panel_groups, filter.layout.wide) {
        (4, _) => {
            dispatch!(level, simd => apply_panels::<_, 6, 4>(simd, filter, position, tiles, input, output))
        }
        (3, _) => {
            dispatch!(level, simd => apply_panels::<_, 6, 3>(simd, filter, position, tiles, input, output))
        }
        (2, _) => {
            dispatch!(level, simd => apply_panels::<_, 12, 2>(simd, filter, position, tiles, input, output))
        }
        (_, true) => {
            dispatch!(level, simd => apply_panels::<_, 12, 1>(simd, filter, position, tiles, input, output))
        }
        _ => dispatch!(level, simd => apply_panels::<_, 6, 1>(simd, filter, position, tiles, input, output)),
    }
}

#[inline(always)]
fn apply_panels<S: Simd, const ROWS: usize, const GROUPS: usize>(
    simd: S,
    filter: &Filter,
    position: usize,
    tiles: Tiles,
    input: &[Lanes],
    output: &mut [Lanes],
) {
    let layout = filter.layout;
    let data = &*filter.data;
    let depth = layout.convolution.inputs;
    for panel in 0..layout.panels() {
        let weights = data[layout.start(panel, position)..][..depth * GROUPS].as_chunks::<GROUPS>().0;
        let next = if panel + 1 < layout.panels() {
            layout.start(panel + 1, position)
        } else {
            layout.start(0, position + 1)
        };
        let mut upcoming = data.as_ptr().wrapping_add(next);
        for first in (0..tiles.count).step_by(ROWS) {
            let mut sums = [[f32x16::splat(simd, 0.0); GROUPS]; ROWS];
            let fetching = first < GROUPS * ROWS;
            for (group, weights) in weights.chunks(LANES).enumerate() {
                let rows: &[Lanes; ROWS] =
                    input[group * tiles.stride + first..].first_chunk().expect("blocks are padded");
                for (lane, weights) in (0..LANES).zip(weights) {
                    prefetch(upcoming);
                    upcoming = upcoming.wrapping_add(usize::from(fetching));
                    for (sums, row) in sums.iter_mut().zip(rows) {
                        let value = f32x16::splat(simd, row[lane]);
                        for (sum, weight) in sums.iter_mut().zip(weights) {
                            *sum = value.mul_add(f32x16::load_array_ref(simd, weight), *sum);
                        }
                    }
                }
            }
            for group in 0..GROUPS {
                let out: &mut [Lanes; ROWS] = output[(panel * GROUPS + group) * tiles.stride + first..]
                    .first_chunk_mut()
                    .expect("blocks are padded");
                for (out, sums) in out.iter_mut().zip(&sums) {
                    sums[group].store_array(out);
                }
            }
        }
    }
}

/// Where a kernel's gradient is summed.
pub struct Gradient<'a> {
    pub layout: Layout,
    pub data: &'a mut [Lanes],
    /// Overwrites what is there instead of adding to it.
    pub fresh: bool,
}

/// `gradient += inputᵀ × of_output`, summed over the tiles.
pub fn accumulate(
    level: Level,
    gradient: Gradient,
    position: usize,
    tiles: Tiles,
    input: &[Lanes],
    of_output: &[Lanes],
) {
    let few = gradient.layout.convolution.inputs <= 8;
    match (gradient.layout.panel_groups, gradient.layout.wide) {
        (4, _) => {
            dispatch!(level, simd => accumulate_panels::<_, 4, 4>(simd, gradient, position, tiles, input, of_output))
        }
        (3, _) => {
            dispatch!(level, simd => accumulate_panels::<_, 8, 3>(simd, gradient, position, tiles, input, of_output))
        }
        (2, _) => {
            dispatch!(level, simd => accumulate_panels::<_, 8, 2>(simd, gradient, position, tiles, input, of_output))
        }
        (_, true) if few => {
            dispatch!(level, simd => accumulate_panels::<_, 8, 1>(simd, gradient, position, tiles, input, of_output))
        }
        (_, true) => {
            dispatch!(level, simd => accumulate_panels::<_, 16, 1>(simd, gradient, position, tiles, input, of_output))
        }
        _ => {
            dispatch!(level, simd => accumulate_panels::<_, 4, 1>(simd, gradient, position, tiles, input, of_output))
        }
    }
}

#[inline(always)]
fn accumulate_panels<S: Simd, const ROWS: usize, const GROUPS: usize>(
    simd: S,
    gradient: Gradient,
    position: usize,
    tiles: Tiles,
    input: &[Lanes],
    of_output: &[Lanes],
) {
    let Gradient { layout, data, fresh } = gradient;
    for panel in 0..layout.panels() {
        let columns: [&[Lanes]; GROUPS] =
            std::array::from_fn(|group| &of_output[(panel * GROUPS + group) * tiles.stride..][..tiles.count]);
        for first in (0..layout.convolution.inputs).step_by(ROWS) {
            let out = &mut data[layout.start(panel, position) + first * GROUPS..][..ROWS * GROUPS];
            (0..ROWS * GROUPS).for_each(|index| prefetch(out.as_ptr().wrapping_add(ROWS * GROUPS + index)));
            let rows = &input[first / LANES * tiles.stride..][..tiles.count];
            let part = first % LANES / ROWS;
            let mut sums = [[f32x16::splat(simd, 0.0); GROUPS]; ROWS];
            for (tile, row) in rows.iter().enumerate() {
                for (sums, &value) in sums.iter_mut().zip(&row.as_chunks::<ROWS>().0[part]) {
                    let value = f32x16::splat(simd, value);
                    for (sum, column) in sums.iter_mut().zip(&columns) {
                        *sum = value.mul_add(f32x16::load_array_ref(simd, &column[tile]), *sum);
                    }
                }
            }
            for (out, &sum) in out.iter_mut().zip(sums.as_flattened()) {
                if fresh { sum } else { sum + f32x16::load_array_ref(simd, out) }.store_array(out);
            }
        }
    }
}

/// Starts a load into the second-level cache. Wide layers' weights come from main memory.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub fn prefetch(address: *const Lanes) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction, and it ignores invalid addresses.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
}
