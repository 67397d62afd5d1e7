//! How real microphones depart from what their owner declares.

use std::f32::consts::TAU;

use rand::Rng;
use rand_distr::StandardNormal;
use soundward_core::{Error, MicArray, Random};
use soundward_dsp::vector::add_scaled;

use crate::{Span, config::gain};

/// The taps after the first that make a microphone's response uneven.
const RIPPLE_TAPS: usize = 6;

/// The array that someone with a ruler would have declared as `array`: every microphone is a little
/// off, and sometimes the whole has another size or shape. One on a sphere stays as it is.
pub fn mismeasured(array: &MicArray, random: &mut Random) -> Result<MicArray, Error> {
    if array.sphere_radius_m().is_some() {
        return Ok(array.clone());
    }
    let size =
        if random.random_bool(0.3) { Span(0.85, 1.18).draw(random) } else { Span(0.98, 1.02).draw(random) };
    let stretch = if random.random_bool(0.1) { 0.08 } else { 0.0 };
    let scales = [(); 3].map(|()| size * Span(1.0 - stretch, 1.0 + stretch).draw(random));
    let spread_m = Span(0.0, 1.0).draw(random).powi(2) * (0.0015 + 0.015 * array.aperture_m());
    let moved = |position: &[f32; 3]| {
        [0, 1, 2]
            .map(|axis| position[axis] * scales[axis] + spread_m * random.sample::<f32, _>(StandardNormal))
    };
    MicArray::wide(array.positions_m().iter().map(moved).collect())?
        .with_speed_of_sound(array.speed_of_sound_m_per_s())
}

/// Gives each channel its own gain, its own bass roll-off (which shifts the phase) and a ripple.
/// `strength` is 0 for perfect microphones, and 1 for cheap ones.
pub fn mismatch_channels(channels: &mut [Vec<f32>], sample_rate_hz: u32, strength: f32, random: &mut Random) {
    let usual_corner_hz = Span(15.0, 120.0).draw_log(random);
    for channel in channels {
        let mut vary = |most: f32| strength * Span(-most, most).draw(random);
        let level = gain(vary(3.0));
        let corner_hz = usual_corner_hz * vary(0.4).exp();
        let rate = 1.0 - (-TAU * corner_hz / sample_rate_hz as f32).exp();
        let mut bass = 0.0;
        for sample in &mut *channel {
            bass = bass * (1.0 - rate) + rate * (*sample + 1e-15);
            *sample = level * (*sample - bass);
        }
        let smooth = channel.clone();
        for delay in 1..=RIPPLE_TAPS.min(channel.len()) {
            add_scaled(&mut channel[delay..], &smooth, vary(0.12) / (delay as f32).sqrt());
        }
    }
}
