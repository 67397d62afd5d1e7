use std::cell::RefCell;

use num_complex::Complex32;
use realfft::RealFftPlanner;

thread_local! {
    /// Keeps its plans, which cost more to make than to run once.
    static PLANNER: RefCell<RealFftPlanner<f32>> = RefCell::new(RealFftPlanner::new());
}

/// Transforms a signal that is first padded with zeros to `size`.
pub fn forward_fft(signal: &[f32], size: usize) -> Vec<Complex32> {
    let plan = PLANNER.with_borrow_mut(|planner| planner.plan_fft_forward(size));
    let (mut padded, mut spectrum) = (plan.make_input_vec(), plan.make_output_vec());
    padded[..signal.len()].copy_from_slice(signal);
    plan.process(&mut padded, &mut spectrum).expect("the plan made both buffers");
    spectrum
}

/// The inverse of [`forward_fft`], for an even size.
pub fn inverse_fft(mut spectrum: Vec<Complex32>) -> Vec<f32> {
    let half = spectrum.len() - 1;
    (spectrum[0].im, spectrum[half].im) = (0.0, 0.0);
    let plan = PLANNER.with_borrow_mut(|planner| planner.plan_fft_inverse(2 * half));
    let mut signal = plan.make_output_vec();
    plan.process(&mut spectrum, &mut signal).expect("the size fits and both ends are real");
    let scale = 1.0 / signal.len() as f32;
    signal.iter_mut().for_each(|sample| *sample *= scale);
    signal
}

/// Convolves one signal with any number of responses, transforming the signal only once.
pub struct Convolver {
    /// The spectra of the signal's blocks, for overlap-add.
    blocks: Vec<Vec<Complex32>>,
    block_length: usize,
    size: usize,
}

impl Convolver {
    /// Prepares for responses of at most `taps` samples.
    pub fn new(signal: &[f32], taps: usize) -> Self {
        let one_block = (signal.len() + taps).max(4);
        let wanted = one_block.min(4 * taps.max(256));
        // Sizes of 2^n and 3 * 2^n are both fast.
        let power = wanted.next_power_of_two();
        let size = if power / 4 * 3 >= wanted && power >= 8 { power / 4 * 3 } else { power };
        let block_length = (size - taps).max(1);
        Self {
            blocks: signal.chunks(block_length).map(|block| forward_fft(block, size)).collect(),
            block_length,
            size,
        }
    }

    /// Adds the convolution to `output`, as far as that reaches.
    ///
    /// # Panics
    /// If the response is longer than was prepared for.
    pub fn add_to(&self, response: &[f32], output: &mut [f32]) {
        assert!(self.blocks.is_empty() || self.block_length + response.len() <= self.size + 1);
        let response = forward_fft(response, self.size);
        for (block, start) in self.blocks.iter().zip((0..output.len()).step_by(self.block_length)) {
            let piece = inverse_fft(block.iter().zip(&response).map(|(a, b)| a * b).collect());
            output[start..].iter_mut().zip(piece).for_each(|(sum, sample)| *sum += sample);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_direct_sum() {
        for (length, taps) in [(5000, 77), (100, 900), (1, 1), (0, 3)] {
            let (signal, response) = (crate::noise(length, 4), crate::noise(taps, 5));
            let mut found = vec![1.0; length + taps - 1];
            Convolver::new(&signal, taps).add_to(&response, &mut found);
            for (n, found) in found.iter().enumerate() {
                let expected: f32 =
                    (0..taps.min(n + 1)).filter_map(|k| Some(signal.get(n - k)? * response[k])).sum();
                assert!((found - 1.0 - expected).abs() < 1e-4);
            }
        }
    }
}
