//! Puts `Data.Delay` into the responses.

use std::f32::consts::TAU;

use ndarray::{Array2, Array3, ArrayView1};
use num_complex::Complex32;
use soundward_dsp::{forward_fft, inverse_fft};

use crate::Cause;

const MAX_DELAY_SAMPLES: f32 = 4096.0;
const MAX_DELAYED_VALUES: u64 = 1 << 28;
/// Taps added at each end for the ringing of a delay that is not a whole number of samples.
const RINGING_TAPS: usize = 16;

/// `delays` is measurements × ears, in samples.
pub(super) fn apply(responses: Array3<f32>, delays: &Array2<f32>) -> Result<Array3<f32>, Cause> {
    if let Some(delay) = delays.iter().find(|delay| !(0.0..=MAX_DELAY_SAMPLES).contains(&delay.abs())) {
        let reason = format!("a delay of {delay} samples is beyond the limit of {MAX_DELAY_SAMPLES}");
        return Err(Cause::malformed("SOFA", reason));
    }
    if delays.iter().all(|&delay| delay == 0.0) {
        return Ok(responses);
    }
    let margin = if delays.iter().all(|delay| delay.fract() == 0.0) { 0 } else { RINGING_TAPS };
    let earliest = delays.iter().copied().fold(0.0, f32::min);
    let latest = delays.iter().copied().fold(0.0, f32::max);
    let (measurements, ears, taps) = responses.dim();
    let length = taps + (latest - earliest).ceil() as usize + 2 * margin;
    Cause::limit("Data.IR with its delays", (measurements * ears * length) as u64, MAX_DELAYED_VALUES)?;

    let fft_size = (2 * length).next_power_of_two();
    let mut delayed = Array3::zeros((measurements, ears, length));
    for ((mut output, response), delay) in delayed.rows_mut().into_iter().zip(responses.rows()).zip(delays) {
        let mut spectrum = forward_fft(&response.to_vec(), fft_size);
        let cycles_per_bin = (delay - earliest + margin as f32) / fft_size as f32;
        for (bin, value) in spectrum.iter_mut().enumerate() {
            *value *= Complex32::cis(-TAU * (bin as f32 * cycles_per_bin).fract());
        }
        output.assign(&ArrayView1::from(&inverse_fft(spectrum)[..length]));
    }
    Ok(delayed)
}
