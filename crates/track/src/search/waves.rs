//! Every direction's plane wave, and the walk over them that each time step takes.

use std::sync::Arc;

use fearless_simd::{Level, dispatch, f32x16, i32x16, prelude::*};
use ndarray::s;
use rayon::prelude::*;
use soundward_dsp::{
    PlaneWaves,
    vector::{LANES, Lanes},
};

use super::{Grid, channels::StoredPair};
use crate::{TrackerConfig, config::MAX_MICROPHONES};

/// The vectors of directions that are matched together. More would not fit the registers of AVX2.
pub(super) const TILE: usize = 2;
pub(super) const TILE_DIRECTIONS: usize = TILE * LANES;
/// A step is too short to be worth waking more.
const MAX_THREADS: usize = 4;
/// What a part of 1 is stored and unpacked as.
pub(super) const WAVE_SCALE: f32 = 0.999 * i32::MAX as f32;

/// One bin and channel of a tile's waves.
pub(super) type Wave = [StoredPair; TILE];

/// The same with both parts in one word, as 16 bits each: a step reads megabytes of these.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Packed([[i32; LANES]; TILE]);

/// A way to weigh a tile's directions, one bin at a time.
pub(super) trait Weigh: Sync {
    type Sums: Send;

    /// `wave` has an entry for each channel.
    fn add<S: Simd>(&self, simd: S, bin: usize, wave: &[Wave], sums: &mut Self::Sums);
}

#[derive(Clone)]
pub(super) struct Waves {
    /// Tiles × bins × channels.
    packed: Arc<Vec<Packed>>,
    bins: usize,
    channels: usize,
}

impl Waves {
    /// `prepare` gets a bin's index and channels, and must leave no part above 1.
    pub fn new(
        config: &TrackerConfig,
        receiver: &PlaneWaves,
        grid: &Grid,
        prepare: impl Fn(usize, &mut [StoredPair]),
    ) -> Self {
        let steering = receiver.steering(&grid.directions, config.bin_hz(), config.bins());
        let (bins, channels, _, directions) = steering.dim();
        let mut packed = vec![Packed([[0; LANES]; TILE]); grid.tiles() * bins * channels];
        let mut wave = vec![StoredPair::default(); channels];
        dispatch!(Level::new(), simd => {
            for bin in 0..bins {
                let rows = steering.slice(s![bin, .., .., ..]).to_slice().expect("standard layout");
                for (vector, first) in (0..directions).step_by(LANES).enumerate() {
                    for (part, row) in wave.as_flattened_mut().iter_mut().zip(rows.chunks_exact(directions)) {
                        *part = row[first..].first_chunk().map_or_else(
                            || Lanes::from_fn(|lane| row[(first + lane).min(directions - 1)]),
                            |&values| Lanes(values),
                        );
                    }
                    prepare(bin, &mut wave);
                    for (packed, [re, im]) in packed[(vector / TILE * bins + bin) * channels..].iter_mut().zip(&wave) {
                        let re: i32x16<_> = (re.load(simd).mul_add(WAVE_SCALE, 32_768.0)).to_int();
                        let im: i32x16<_> = (im.load(simd) * WAVE_SCALE).to_int();
                        packed.0[vector % TILE] = ((im & !0xFFFF) | ((re >> 16) & 0xFFFF)).to_array();
                    }
                }
            }
        });
        Self { packed: packed.into(), bins, channels }
    }

    /// Adds every bin to each tile's sums. Only a caller that is in a pool shares the work with it,
    /// so a real-time thread never waits for another.
    pub fn weigh<W: Weigh>(&self, weigher: &W, sums: &mut [W::Sums]) {
        let tile_length = self.bins * self.channels;
        let run = |(tiles, sums): (&[Packed], &mut [W::Sums])| {
            // Constant channel counts let the compiler unroll, and keep the waves in registers.
            dispatch!(Level::new(), simd => match self.channels {
                2 => self.walk(simd, weigher, tiles, &mut [Wave::default(); 2], sums),
                4 => self.walk(simd, weigher, tiles, &mut [Wave::default(); 4], sums),
                count => self.walk(simd, weigher, tiles, &mut [Wave::default(); MAX_MICROPHONES][..count], sums),
            });
        };
        if rayon::current_thread_index().is_none() {
            return run((&self.packed, sums));
        }
        let share = sums.len().div_ceil(rayon::current_num_threads().min(MAX_THREADS));
        self.packed.par_chunks(share * tile_length).zip(sums.par_chunks_mut(share)).for_each(run);
    }

    #[inline(always)]
    fn walk<S: Simd, W: Weigh>(
        &self,
        simd: S,
        weigher: &W,
        tiles: &[Packed],
        wave: &mut [Wave],
        sums: &mut [W::Sums],
    ) {
        for (tile, sums) in tiles.chunks_exact(self.bins * wave.len()).zip(sums) {
            for (bin, packed) in tile.chunks_exact(wave.len()).enumerate() {
                for (wave, packed) in wave.iter_mut().zip(packed) {
                    packed.unpack(simd, wave);
                }
                weigher.add(simd, bin, wave, sums);
            }
        }
    }

    /// One bin of the waves at some points of the grid, in the first lanes of a tile.
    #[inline(always)]
    pub fn gather<S: Simd>(&self, simd: S, bin: usize, points: &[usize], wave: &mut [Wave]) {
        for (channel, wave) in wave.iter_mut().enumerate() {
            let mut gathered = Packed([[0; LANES]; TILE]);
            for (word, point) in gathered.0[0].iter_mut().zip(points) {
                let packed =
                    &self.packed[(point / TILE_DIRECTIONS * self.bins + bin) * self.channels + channel];
                *word = packed.0.as_flattened()[point % TILE_DIRECTIONS];
            }
            gathered.unpack(simd, wave);
        }
    }
}

impl Packed {
    #[inline(always)]
    fn unpack<S: Simd>(&self, simd: S, wave: &mut Wave) {
        for ([re, im], words) in wave.iter_mut().zip(&self.0) {
            let words = i32x16::load_array_ref(simd, words);
            re.store(f32x16::float_from(words << 16));
            // The real part stays behind as noise under the last bit.
            im.store(f32x16::float_from(words));
        }
    }
}
