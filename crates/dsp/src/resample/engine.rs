//! Low-passes by overlap-save, and changes the rate by cutting or padding the spectrum. Two channels go
//! through one complex transform, as its real and imaginary parts.

use std::{f64::consts::PI, sync::Arc};

use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use crate::vector::multiply;

/// The shape of the filter's window. This puts the stop band about 115 dB down.
const STEEPNESS: f64 = 12.5;

/// Lengths in frames, each at the rate before and at the rate after.
#[derive(Clone, Copy)]
pub(super) struct Lengths {
    /// What one conversion takes and gives.
    pub chunk: [usize; 2],
    /// The filter, which delays by half of this.
    pub taps: [usize; 2],
}

pub(super) struct Engine {
    pub lengths: Lengths,
    channels: usize,
    transforms: [Arc<dyn Fft<f32>>; 2],
    /// The filter's spectrum: as many bins from 0 Hz up as both rates have, and then those below 0 Hz.
    filter: Vec<Complex32>,
    /// For each pair of channels, a filter's length of the past and then the chunk.
    windows: Vec<Complex32>,
    /// The frames that the chunk has so far.
    filled: usize,
    spectra: [Vec<Complex32>; 2],
    scratch: Vec<Complex32>,
    output: Vec<f32>,
}

impl Engine {
    pub fn new(channels: usize, lengths: Lengths) -> Self {
        let [before, after] = [0, 1].map(|side| lengths.taps[side] + lengths.chunk[side]);
        let mut planner = FftPlanner::new();
        let transforms = [planner.plan_fft_forward(before), planner.plan_fft_inverse(after)];
        let mut filter = low_pass(lengths.taps, before);
        let kept = before.min(after) / 2;
        transforms[0].process(&mut filter);
        filter.drain(kept..before - kept);
        let room = transforms[0].get_immutable_scratch_len().max(transforms[1].get_inplace_scratch_len());
        Self {
            windows: vec![Complex32::ZERO; channels.div_ceil(2) * before],
            filled: 0,
            spectra: [before, after].map(|size| vec![Complex32::ZERO; size]),
            scratch: vec![Complex32::ZERO; room],
            output: vec![0.0; lengths.chunk[1] * channels],
            lengths,
            channels,
            transforms,
            filter,
        }
    }

    pub fn reset(&mut self) {
        let past = self.lengths.taps[0];
        self.windows
            .chunks_exact_mut(self.spectra[0].len())
            .for_each(|window| window[..past].fill(Complex32::ZERO));
        self.filled = 0;
    }

    /// Takes interleaved frames from the front of `block`, and says whether they complete a chunk.
    pub fn take(&mut self, block: &mut &[f32]) -> bool {
        // Few enough to stay in the first-level cache from one pair to the next.
        const SAMPLES: usize = 4096;
        let channels = self.channels;
        let Lengths { chunk, taps } = self.lengths;
        let piece = *block;
        let piece = &piece[..piece.len().min((chunk[0] - self.filled) * channels)];
        *block = &block[piece.len()..];
        for frames in piece.chunks(SAMPLES / channels * channels) {
            for (pair, window) in self.windows.chunks_exact_mut(taps[0] + chunk[0]).enumerate() {
                gather(frames, channels, 2 * pair, &mut window[taps[0] + self.filled..]);
            }
            self.filled += frames.len() / channels;
        }
        self.filled == chunk[0]
    }

    /// Converts the chunk, filled up with silence, to interleaved frames.
    pub fn convert(&mut self) -> &[f32] {
        let Lengths { chunk, taps } = self.lengths;
        let [heard, changed] = &mut self.spectra;
        let (rising, falling) = self.filter.split_at(self.filter.len() / 2);
        for (pair, window) in self.windows.chunks_exact_mut(heard.len()).enumerate() {
            window[taps[0] + self.filled..].fill(Complex32::ZERO);
            self.transforms[0].process_immutable_with_scratch(window, heard, &mut self.scratch);
            let first_falling = changed.len() - falling.len();
            multiply(heard, rising, changed);
            changed[rising.len()..first_falling].fill(Complex32::ZERO);
            multiply(&heard[heard.len() - falling.len()..], falling, &mut changed[first_falling..]);
            self.transforms[1].process_with_scratch(changed, &mut self.scratch);
            let values = &mut changed[taps[1]..];
            // A dead channel must not get its partner's rounding errors.
            if window.iter().all(|value| value.re == 0.0) {
                values.iter_mut().for_each(|value| value.re = 0.0);
            }
            if 2 * pair + 1 < self.channels && window.iter().all(|value| value.im == 0.0) {
                values.iter_mut().for_each(|value| value.im = 0.0);
            }
            scatter(values, self.channels, 2 * pair, &mut self.output);
            window.copy_within(chunk[0].., 0);
        }
        self.filled = 0;
        &self.output
    }
}

/// A sinc under the exponential of a semicircle, which is nearly Kaiser's window. Its stop band starts
/// at the lower Nyquist frequency, and its gain undoes that of transforms of `size`, to which it is padded.
fn low_pass(taps: [usize; 2], size: usize) -> Vec<Complex32> {
    let end_angle = PI / 2.0 * taps[0].min(taps[1]) as f64 - STEEPNESS;
    let tap = |n: usize| {
        let place = 2.0 * n as f64 / taps[0] as f64 - 1.0;
        let sinc = if place == 0.0 { 1.0 } else { (end_angle * place).sin() / (end_angle * place) };
        sinc * (STEEPNESS * (1.0 - place * place).sqrt()).exp()
    };
    let response: Vec<f64> = (0..=taps[0]).map(tap).collect();
    let gain = response.iter().sum::<f64>() * size as f64;
    (0..size).map(|n| Complex32::from(response.get(n).map_or(0.0, |tap| (tap / gain) as f32))).collect()
}

fn gather(frames: &[f32], channels: usize, first: usize, values: &mut [Complex32]) {
    if channels == 2 {
        return values[..frames.len() / 2].copy_from_slice(bytemuck::cast_slice(frames));
    }
    let places = values.iter_mut().zip(frames.chunks_exact(channels));
    if first + 2 <= channels {
        places.for_each(|(value, frame)| *value = Complex32::new(frame[first], frame[first + 1]));
    } else {
        places.for_each(|(value, frame)| *value = frame[first].into());
    }
}

fn scatter(values: &[Complex32], channels: usize, first: usize, frames: &mut [f32]) {
    if channels == 2 {
        return frames.copy_from_slice(bytemuck::cast_slice(values));
    }
    let places = values.iter().zip(frames.chunks_exact_mut(channels));
    if first + 2 <= channels {
        places.for_each(|(value, frame)| frame[first..first + 2].copy_from_slice(&[value.re, value.im]));
    } else {
        places.for_each(|(value, frame)| frame[first] = value.re);
    }
}
