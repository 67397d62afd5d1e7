//! Whole real transforms, for what is not a stream.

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
