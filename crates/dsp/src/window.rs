//! Periodic analysis windows, as scipy and librosa define them.

use std::f64::consts::TAU;

/// `0.5 - 0.5 cos(2πn/N)`.
pub fn hann(length: usize) -> Vec<f32> {
    raised_cosine(length, 0.5)
}

/// `0.54 - 0.46 cos(2πn/N)`.
pub fn hamming(length: usize) -> Vec<f32> {
    raised_cosine(length, 0.54)
}

fn raised_cosine(length: usize, mean: f64) -> Vec<f32> {
    (0..length).map(|n| (mean - (1.0 - mean) * (TAU * n as f64 / length as f64).cos()) as f32).collect()
}
