//! GCC-PHAT: the delay of each channel against the first, and the direction that fits them best.

use std::{f32::consts::TAU, sync::Arc};

use fearless_simd::{Level, dispatch};
use ndarray::{ArcArray2, Array1, Array2, ArrayView1, Axis};
use num_complex::Complex32;
use soundward_core::Receiver;
use soundward_dsp::{
    PlaneWaves,
    vector::{LANES, Lanes, flat_mut},
};

use crate::{
    TrackerConfig,
    complex::{StoredPair, add_cross, load, phase, stored},
    grid::Grid,
    spectra::Spectra,
};

/// Delays are tried this far apart, and refined with a parabola.
const STEP_S: f32 = 20e-6;
/// No head delays one ear by more.
const HEAD_REACH_S: f32 = 1e-3;
/// A direction whose delays miss by this share of the largest delay gets no evidence.
const TOLERANCE: f32 = 0.3;
/// Peaks of independent noise stay under this many times the root of the bins summed.
const NOISE_PEAK: f32 = 3.0;

#[derive(Clone, Debug)]
pub(super) struct Correlation {
    /// Each bin's real and imaginary part × delays.
    phasors: ArcArray2<f32>,
    heights: Array1<f32>,
    /// Directions × the channels after the first, in steps.
    delays: Arc<[f32]>,
    /// Vectors of bins × the channels after the first.
    sums: Vec<StoredPair>,
    found: Vec<f32>,
}

impl Correlation {
    pub fn new(config: &TrackerConfig, waves: &PlaneWaves, grid: &Grid) -> Self {
        let reach_s = match &config.receiver {
            Receiver::Array(array) => {
                array.aperture_m() / array.speed_of_sound_m_per_s()
                    * if array.sphere_radius_m().is_some() { 1.6 } else { 1.0 }
            }
            _ => HEAD_REACH_S,
        };
        let reach = (reach_s / STEP_S) as i32 + 2;
        let bins = config.bins();
        let phasor = |(row, step): (usize, usize)| {
            let angle = TAU
                * (bins.start + row / 2) as f32
                * config.bin_hz() as f32
                * (step as i32 - reach) as f32
                * STEP_S;
            if row % 2 == 0 { angle.cos() } else { -angle.sin() }
        };
        let phasors = Array2::from_shape_fn((2 * bins.len(), 2 * reach as usize + 1), phasor);
        let steering = waves.steering(&grid.directions, config.bin_hz(), bins.clone());
        let mut delays = Array2::zeros((grid.directions.len(), waves.channels() - 1));
        for (channel, mut delays) in (1..).zip(delays.columns_mut()) {
            let mut crosses = Array2::zeros((2 * bins.len(), grid.directions.len()));
            for (mut cross, waves) in crosses.axis_chunks_iter_mut(Axis(0), 2).zip(steering.outer_iter()) {
                for (index, mut cross) in cross.columns_mut().into_iter().enumerate() {
                    let wave = |channel: usize| {
                        Complex32::new(waves[[channel, 0, index]], waves[[channel, 1, index]])
                    };
                    let product = wave(channel) * wave(0).conj();
                    Complex32 { re: cross[0], im: cross[1] } = product / product.norm_sqr().sqrt().max(1e-18);
                }
            }
            delays
                .iter_mut()
                .zip(crosses.t().dot(&phasors).rows())
                .for_each(|(delay, heights)| *delay = peak(heights).0);
        }
        let others = waves.channels() - 1;
        Self {
            heights: Array1::zeros(phasors.ncols()),
            phasors: phasors.into(),
            delays: delays.into_iter().collect(),
            sums: vec![StoredPair::default(); bins.len().div_ceil(LANES) * others],
            found: vec![0.0; others],
        }
    }

    fn correlate(&mut self, spectra: &Spectra) {
        self.sums.fill(StoredPair::default());
        dispatch!(Level::new(), simd => {
            for (band, sums) in self.sums.chunks_exact_mut(self.found.len()).enumerate() {
                for heard in spectra.band(band).chunks_exact(spectra.channels) {
                    let first = phase(load(simd, &heard[0]));
                    for (sum, other) in sums.iter_mut().zip(&heard[1..]) {
                        *sum = stored(add_cross(load(simd, sum), phase(load(simd, other)), first));
                    }
                }
            }
        });
    }

    pub fn weigh(&mut self, spectra: &Spectra, map: &mut [Lanes]) {
        self.correlate(spectra);
        let others = self.found.len();
        let bins = self.phasors.nrows() / 2;
        let mut strength = -NOISE_PEAK * ((spectra.frames * bins) as f32).sqrt();
        for (other, found) in self.found.iter_mut().enumerate() {
            let height;
            self.heights.fill(0.0);
            for (row, phasors) in self.phasors.rows().into_iter().enumerate() {
                let sum = &self.sums[row / 2 / LANES * others + other];
                self.heights.scaled_add(sum[row % 2].0[row / 2 % LANES], &phasors);
            }
            (*found, height) = peak(self.heights.view());
            strength += height / others as f32;
        }
        let allowed = others as f32 * (TOLERANCE * (self.heights.len() / 2) as f32).powi(2);
        for (evidence, delays) in flat_mut(map).iter_mut().zip(self.delays.chunks_exact(others)) {
            let miss: f32 =
                delays.iter().zip(&self.found).map(|(delay, found)| (delay - found).powi(2)).sum();
            *evidence = strength.max(0.0) * (1.0 - miss / allowed).max(0.0);
        }
    }
}

/// The place, in steps, and the height of a correlation's peak.
fn peak(heights: ArrayView1<f32>) -> (f32, f32) {
    let top =
        (1..heights.len() - 1).fold(1, |top, delay| if heights[delay] >= heights[top] { delay } else { top });
    (
        top as f32 + soundward_dsp::peak_offset([heights[top - 1], heights[top], heights[top + 1]]),
        heights[top],
    )
}
