use std::{cell::RefCell, sync::Arc};

use fearless_simd::{Level, dispatch};
use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use crate::vector::multiply;

thread_local! {
    /// Keeps its plans, which cost more to make than to run once.
    static PLANNER: RefCell<FftPlanner<f32>> = RefCell::new(FftPlanner::new());
}

/// Convolves one signal with any number of responses, transforming the signal only once.
pub struct Convolver {
    /// The spectra of the signal's blocks, for overlap-add.
    blocks: Vec<Complex32>,
    block_length: usize,
    /// Forward and inverse.
    plans: [Arc<dyn Fft<f32>>; 2],
}

soundward_core::brief_debug!(Convolver);

impl Convolver {
    /// Prepares for responses of at most `taps` samples.
    pub fn new(signal: &[f32], taps: usize) -> Self {
        let one_block = (signal.len() + taps).max(4);
        let wanted = one_block.min(4 * taps.max(256));
        // Sizes of 2^n and 3 * 2^n are both fast.
        let power = wanted.next_power_of_two();
        let size = if power / 4 * 3 >= wanted && power >= 8 { power / 4 * 3 } else { power };
        let block_length = (size - taps).max(1);
        let plans = PLANNER
            .with_borrow_mut(|planner| [planner.plan_fft_forward(size), planner.plan_fft_inverse(size)]);
        let mut blocks = vec![Complex32::ZERO; signal.len().div_ceil(block_length) * size];
        for (block, samples) in blocks.chunks_exact_mut(size).zip(signal.chunks(block_length)) {
            block.iter_mut().zip(samples).for_each(|(value, &sample)| *value = (sample / size as f32).into());
        }
        if !blocks.is_empty() {
            plans[0].process(&mut blocks);
        }
        Self { blocks, block_length, plans }
    }

    /// Adds the convolution to `output`, as far as that reaches.
    ///
    /// # Panics
    /// If the response is longer than was prepared for.
    pub fn add_to(&self, response: &[f32], output: &mut [f32]) {
        self.add_two([response, &[]], [output, &mut []]);
    }

    /// The same for each response and its output, from the sample `start` on, at half the cost.
    ///
    /// # Panics
    /// Also if an output ends before `start`.
    pub fn add_each_to(&self, responses: &[impl AsRef<[f32]>], outputs: &mut [Vec<f32>], start: usize) {
        for pair in responses.chunks(2).zip(outputs.chunks_mut(2)) {
            match pair {
                ([a, b], [to_a, to_b]) => {
                    self.add_two([a.as_ref(), b.as_ref()], [&mut to_a[start..], &mut to_b[start..]])
                }
                (responses, outputs) => self.add_to(responses[0].as_ref(), &mut outputs[0][start..]),
            }
        }
    }

    /// The responses are one's real and imaginary parts, which a real signal keeps apart.
    fn add_two(&self, responses: [&[f32]; 2], mut outputs: [&mut [f32]; 2]) {
        let size = self.plans[0].len();
        let [forward, inverse] = &self.plans;
        let room = forward.get_inplace_scratch_len().max(inverse.get_inplace_scratch_len());
        let mut buffers = vec![Complex32::ZERO; 2 * size + room];
        let (response, rest) = buffers.split_at_mut(size);
        let (piece, scratch) = rest.split_at_mut(size);
        for (part, taps) in responses.into_iter().enumerate() {
            assert!(self.blocks.is_empty() || self.block_length + taps.len() <= size + 1);
            parts(response).iter_mut().zip(taps).for_each(|(parts, &tap)| parts[part] = tap);
        }
        forward.process_with_scratch(response, scratch);
        let reach = outputs[0].len().max(outputs[1].len());
        for (block, start) in self.blocks.chunks_exact(size).zip((0..reach).step_by(self.block_length)) {
            multiply(block, response, piece);
            inverse.process_with_scratch(piece, scratch);
            dispatch!(Level::new(), _ => {
                let [first, second] = outputs.each_mut().map(|output| output.get_mut(start..).unwrap_or_default());
                first.iter_mut().zip(&*piece).for_each(|(sum, value)| *sum += value.re);
                second.iter_mut().zip(&*piece).for_each(|(sum, value)| *sum += value.im);
            });
        }
    }
}

fn parts(values: &mut [Complex32]) -> &mut [[f32; 2]] {
    bytemuck::cast_slice_mut(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_direct_sum() {
        for (length, taps) in [(5000, 77), (100, 900), (1, 1), (0, 3)] {
            let signal = crate::noise(length, 4);
            let responses = [5, 6, 7].map(|seed| crate::noise(taps, seed));
            let mut outputs = vec![vec![1.0; 2 + length + taps - 1]; 3];
            Convolver::new(&signal, taps).add_each_to(&responses, &mut outputs, 2);
            for (output, response) in outputs.iter().zip(responses) {
                for (n, found) in output[2..].iter().enumerate() {
                    let expected: f32 =
                        (0..taps.min(n + 1)).filter_map(|k| Some(signal.get(n - k)? * response[k])).sum();
                    assert!((found - 1.0 - expected).abs() < 1e-4);
                }
            }
        }
    }
}
