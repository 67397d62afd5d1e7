//! Every direction's plane wave, in every bin.

use std::f32::consts::TAU;

use fearless_simd::{Level, dispatch};
use ndarray::s;
use soundward_core::Receiver;
use soundward_dsp::{
    PlaneWaves,
    vector::{LANES, Lanes},
};

use crate::{
    TrackerConfig,
    complex::{StoredPair, add_product, load, stored, zero},
    grid::Grid,
};

/// A microphone's position over the speed of sound.
pub(crate) type PositionS = [f32; 3];

#[derive(Clone, Debug)]
pub(crate) struct Waves {
    /// Bins × vectors of directions × channels.
    values: Vec<StoredPair>,
    per_bin: usize,
    first_bin: usize,
    bin_hz: f32,
}

impl Waves {
    pub fn new(config: &TrackerConfig, receiver: &PlaneWaves, grid: &Grid) -> Self {
        let bins = config.bins();
        let channels = receiver.channels();
        let per_bin = grid.vectors() * channels;
        let mut waves = Self {
            values: vec![StoredPair::default(); bins.len() * per_bin],
            per_bin,
            first_bin: bins.start,
            bin_hz: config.bin_hz() as f32,
        };
        if let Some(positions_s) = free_air_positions_s(&config.receiver) {
            waves.steer(grid, &positions_s);
            return waves;
        }
        let steering = receiver.steering(&grid.directions, config.bin_hz(), bins);
        for (bin, values) in waves.values.chunks_exact_mut(per_bin).enumerate() {
            let rows = steering.slice(s![bin, .., .., ..]).to_slice().expect("standard layout");
            for (vector, wave) in values.chunks_exact_mut(channels).enumerate() {
                for (part, row) in wave.as_flattened_mut().iter_mut().zip(rows.chunks_exact(grid.len())) {
                    *part = Lanes(row.as_chunks().0[vector]);
                }
            }
        }
        waves
    }

    /// Replaces the waves with those of microphones in free air, without allocating.
    pub fn steer(&mut self, grid: &Grid, positions_s: &[PositionS]) {
        for (vector, directions) in grid.directions.chunks_exact(LANES).enumerate() {
            for (channel, &position_s) in positions_s.iter().enumerate() {
                let phasor = |bin: usize| {
                    let hz = bin as f32 * self.bin_hz;
                    let parts: [_; LANES] =
                        std::array::from_fn(|lane| (TAU * hz * directions[lane].dot(position_s)).sin_cos());
                    [Lanes(parts.map(|(_, cos)| cos)), Lanes(parts.map(|(sin, _)| sin))]
                };
                let first = phasor(self.first_bin);
                let step = phasor(1);
                let values = self.values[vector * positions_s.len() + channel..].iter_mut();
                dispatch!(Level::new(), simd => {
                    let mut wave = load(simd, &first);
                    for value in values.step_by(self.per_bin) {
                        *value = stored(wave);
                        wave = add_product(zero(simd), wave, load(simd, &step));
                    }
                });
            }
        }
    }

    /// Vectors of directions × channels.
    #[inline(always)]
    pub fn of(&self, bin: usize) -> &[StoredPair] {
        &self.values[bin * self.per_bin..][..self.per_bin]
    }

    pub fn bins_mut(&mut self) -> impl Iterator<Item = &mut [StoredPair]> {
        self.values.chunks_exact_mut(self.per_bin)
    }
}

/// From the array's centre. `None` for any other receiver.
pub(crate) fn free_air_positions_s(receiver: &Receiver) -> Option<Vec<PositionS>> {
    let Receiver::Array(array) = receiver else { return None };
    let (centre, speed) = (array.centre_m(), array.speed_of_sound_m_per_s());
    let in_seconds = |position: &[f32; 3]| [0, 1, 2].map(|axis| (position[axis] - centre[axis]) / speed);
    array.sphere_radius_m().is_none().then(|| array.positions_m().iter().map(in_seconds).collect())
}
