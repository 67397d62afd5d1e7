//! What a recorder and a user's tools do to a sound after the microphones.

use std::f32::consts::PI;

use rand::Rng;
use soundward_core::Random;
use soundward_dsp::{Convolver, window};

use crate::Span;

/// Sometimes takes the treble away, or leaves the images of a resampler in its place.
pub(super) fn limit_band(channels: &mut [Vec<f32>], random: &mut Random) {
    match random.random_range(0..100) {
        0..6 => low_pass(channels, Span(0.3, 0.9).draw(random), 128),
        6..12 => {
            low_pass(channels, 0.48, 256);
            for pair in channels.iter_mut().flat_map(|channel| channel.chunks_exact_mut(2)) {
                pair.copy_from_slice(&[2.0 * pair[0], 0.0]);
            }
            low_pass(channels, 0.49, 2 * random.random_range(6..40u32) as usize);
        }
        _ => {}
    }
}

/// `cutoff` is a share of half the rate, and `taps` is even. Nothing is delayed.
fn low_pass(channels: &mut [Vec<f32>], cutoff: f32, taps: usize) {
    let tap = |(n, weight): (usize, f32)| match n as f32 - (taps / 2) as f32 {
        0.0 => cutoff,
        offset => weight * (PI * cutoff * offset).sin() / (PI * offset),
    };
    let filter = Vec::from_iter(window::hann(taps).into_iter().enumerate().map(tap));
    for channel in channels {
        let mut filtered = vec![0.0; channel.len() + taps / 2];
        Convolver::new(channel, taps).add_to(&filter, &mut filtered);
        channel.copy_from_slice(&filtered[taps / 2..]);
    }
}
