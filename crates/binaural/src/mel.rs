use std::{
    f64::consts::{LN_10, PI},
    sync::Arc,
};

use fearless_simd::{f32x16, prelude::*};
use serde::{Deserialize, Serialize};

use soundward_dsp::{
    Frame, Spectrum,
    vector::{LANES, Lanes, flat, ln, weighted_sums},
};

/// Band values are raised to this before their logarithm is taken.
const FLOOR: f32 = 1e-10;

/// Where the triangular bands lie, and what they sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MelScale {
    /// Slaney's Auditory Toolbox: 13 linear steps from 133 Hz and then a fixed ratio, so that
    /// 40 bands end at 6.85 kHz. Sums magnitudes and takes `log10`.
    Toolbox,
    /// librosa: Slaney's mel scale from 0 Hz to the Nyquist frequency. Sums power and takes
    /// `10 log10`, with no clipping below the maximum.
    Librosa,
}

impl MelScale {
    /// The `bands + 2` corner frequencies of the triangles.
    pub fn edges_hz(self, bands: usize, sample_rate_hz: u32) -> Vec<f64> {
        const STEP_HZ: f64 = 200.0 / 3.0;
        let log_step = 6.4_f64.ln() / 27.0;
        let nyquist_hz = f64::from(sample_rate_hz) / 2.0;
        let top_mel = if nyquist_hz < 1000.0 {
            nyquist_hz / STEP_HZ
        } else {
            15.0 + (nyquist_hz / 1000.0).ln() / log_step
        };
        let edge = |index: usize| match self {
            Self::Toolbox => {
                (2 + index.min(12)) as f64 * STEP_HZ * 1.071_170_3_f64.powi(index.saturating_sub(12) as i32)
            }
            Self::Librosa => {
                let mel = top_mel * index as f64 / (bands + 1) as f64;
                mel.min(15.0) * STEP_HZ * ((mel - 15.0).max(0.0) * log_step).exp()
            }
        };
        (0..bands + 2).map(edge).collect()
    }
}

/// Mel-frequency cepstral coefficients of two ears, a frame at a time.
#[derive(Clone)]
pub struct Cepstrum {
    scale: MelScale,
    spectrum: Spectrum,
    triangles: Arc<[Columns]>,
    cosines: Arc<[Columns]>,
    bins: [Vec<Lanes>; 2],
    log_bands: [Vec<Lanes>; 2],
}

impl Cepstrum {
    /// Plans `coefficients` values from `bands` triangles of unit area and an orthonormal DCT-II.
    ///
    /// # Panics
    /// As [`Spectrum::new`] does.
    pub fn new(
        scale: MelScale,
        window: &[f32],
        fft_size: usize,
        sample_rate_hz: u32,
        bands: usize,
        coefficients: usize,
    ) -> Self {
        let edges = scale.edges_hz(bands, sample_rate_hz);
        let bin_hz = f64::from(sample_rate_hz) / fft_size as f64;
        let bins = ((edges[bands + 1] / bin_hz) as usize).min(fft_size / 2) + 1;
        let triangle = |bin: usize, band: usize| {
            let hz = bin as f64 * bin_hz;
            let low = edges[band];
            let centre = edges[band + 1];
            let high = edges[band + 2];
            ((hz - low) / (centre - low)).min((high - hz) / (high - centre)).max(0.0) * 2.0 / (high - low)
        };
        let log_gain = if scale == MelScale::Librosa { 10.0 / LN_10 } else { 1.0 / LN_10 };
        let cosine = |band: usize, order: usize| {
            let norm = (if order == 0 { 1.0 } else { 2.0 } / bands as f64).sqrt();
            log_gain * norm * (PI * order as f64 * (band as f64 + 0.5) / bands as f64).cos()
        };
        Self {
            scale,
            spectrum: Spectrum::new(window, fft_size, 0..bins, 2),
            triangles: Columns::of_matrix(bins, bands, triangle),
            cosines: Columns::of_matrix(bands, coefficients, cosine),
            bins: [bins; 2].map(Lanes::zeros),
            log_bands: [bands; 2].map(Lanes::zeros),
        }
    }

    /// Writes the left ear's coefficients, and then the right's.
    #[inline(always)]
    pub fn process<S: Simd>(&mut self, simd: S, frame: Frame, coefficients: &mut [f32]) {
        self.spectrum.transform(frame);
        for (ear, bins) in self.bins.iter_mut().enumerate() {
            for (vector, bins) in bins.iter_mut().enumerate() {
                let (re, im) = self.spectrum.bins(simd, ear, vector);
                let power = re.mul_add(re, im * im);
                bins.store(if self.scale == MelScale::Librosa { power } else { power.sqrt() });
            }
        }
        for (vector, columns) in self.triangles.iter().enumerate() {
            for (bands, out) in columns.times(simd, &self.bins).into_iter().zip(&mut self.log_bands) {
                out[vector].store(ln(bands.max(FLOOR)));
            }
        }
        let (left, right) = coefficients.split_at_mut(coefficients.len() / 2);
        for ((columns, left), right) in
            self.cosines.iter().zip(left.chunks_mut(LANES)).zip(right.chunks_mut(LANES))
        {
            for (sums, out) in columns.times(simd, &self.log_bands).into_iter().zip([left, right]) {
                out.copy_from_slice(&sums.as_slice()[..out.len()]);
            }
        }
    }
}

/// Sixteen columns of a matrix, without the rows of zeros at either end.
#[derive(Clone)]
struct Columns {
    first_row: usize,
    rows: Vec<Lanes>,
}

impl Columns {
    #[inline(always)]
    fn times<S: Simd>(&self, simd: S, [left, right]: &[Vec<Lanes>; 2]) -> [f32x16<S>; 2] {
        weighted_sums(simd, [&flat(left)[self.first_row..], &flat(right)[self.first_row..]], &self.rows)
    }

    fn of_matrix(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Arc<[Self]> {
        let group = |first: usize| {
            let row = |row| {
                Lanes::from_fn(
                    |lane| {
                        if first + lane < columns { entry(row, first + lane) as f32 } else { 0.0 }
                    },
                )
            };
            let mut rows: Vec<Lanes> = (0..rows).map(row).collect();
            while rows.pop_if(|row| *row == Lanes::default()).is_some() {}
            let first_row = rows.iter().take_while(|row| **row == Lanes::default()).count();
            Self { first_row, rows: rows.split_off(first_row) }
        };
        (0..columns).step_by(LANES).map(group).collect()
    }
}
