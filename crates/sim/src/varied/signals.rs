//! Sounds that collections of speech and everyday noises lack.

use std::f32::consts::TAU;

use rand::Rng;
use soundward_core::Random;

use super::SAMPLE_RATE_HZ;
use crate::{Span, config::gain, excerpt::colour, mix::power};

const RATE_HZ: f32 = SAMPLE_RATE_HZ as f32;
const HIGHEST_HZ: f32 = 0.46 * RATE_HZ;

/// A tone, a hum, a siren, bird-like sweeps, claps or a hiss.
pub(super) fn event(length: usize, random: &mut Random) -> Vec<f32> {
    let mut sound = match random.random_range(0..18) {
        0..2 => {
            let hz = Span(200.0, 5_000.0).draw_log(random);
            partials(length, 1, |_| hz, random)
        }
        2..5 => hum(length, random),
        5..8 => siren(length, random),
        8..13 => return sweeps(length, random),
        13..17 => return claps(length, random),
        _ => noise(length, random),
    };
    if random.random_bool(0.3) {
        let beats_hz = Span(0.7, 6.0).draw_log(random);
        let duty = Span(0.3, 0.85).draw(random);
        for (n, sample) in sound.iter_mut().enumerate() {
            let phase = (n as f32 / RATE_HZ * beats_hz).fract();
            *sample *= (phase.min(duty - phase) / (0.004 * beats_hz)).clamp(0.0, 1.0);
        }
    }
    sound
}

/// A fan or a motor: noise, and often the partials of its blades.
pub(super) fn machine(length: usize, random: &mut Random) -> Vec<f32> {
    let mut sound = noise(length, random);
    if random.random_bool(0.65) {
        let blades = hum(length, random);
        let level = gain(Span(-15.0, 15.0).draw(random)) * (power(&sound) / power(&blades)).sqrt();
        soundward_dsp::vector::add_scaled(&mut sound, &blades, level);
    }
    sound
}

fn hum(length: usize, random: &mut Random) -> Vec<f32> {
    let hz = Span(60.0, 500.0).draw_log(random);
    partials(length, random.random_range(3..=14), |_| hz, random)
}

fn siren(length: usize, random: &mut Random) -> Vec<f32> {
    let hz = Span(300.0, 1_200.0).draw_log(random);
    let swing = Span(0.1, 0.6).draw(random);
    let cycles_hz = Span(0.3, 4.0).draw_log(random);
    let is_stepped = random.random();
    let pitch = |time_s: f32| {
        let rise = (2.0 * (time_s * cycles_hz).fract() - 1.0).abs();
        hz * (1.0 + swing * if is_stepped { rise.round() } else { rise })
    };
    partials(length, random.random_range(1..=7), pitch, random)
}

/// From a bat's few milliseconds to a slow glide.
fn sweeps(length: usize, random: &mut Random) -> Vec<f32> {
    let top_hz = Span(1_500.0, HIGHEST_HZ).draw(random);
    let sweep_s = Span(0.005, 1.0).draw_log(random);
    let low_hz = top_hz * Span(0.4, 0.85).draw(random);
    let (from_hz, to_hz) = if random.random() { (low_hz, top_hz) } else { (top_hz, low_hz) };
    let period_s = sweep_s + if random.random_bool(0.75) { Span(0.03, 0.3).draw(random) } else { 0.0 };
    let share = |time_s: f32| (time_s % period_s / sweep_s).min(1.0);
    let mut sound = partials(length, 1, |time_s| from_hz + (to_hz - from_hz) * share(time_s), random);
    let edge = Span(0.02, 0.5).draw_log(random);
    for (n, sample) in sound.iter_mut().enumerate() {
        let share = share(n as f32 / RATE_HZ);
        let open = (share.min(1.0 - share) / edge).min(1.0);
        *sample *= open * open * (3.0 - 2.0 * open);
    }
    sound
}

/// Bursts of noise that die away within milliseconds, as claps, knocks and clicks do.
fn claps(length: usize, random: &mut Random) -> Vec<f32> {
    let mut sound = noise(length, random);
    let usual_gap_s = Span(0.25, 2.5).draw_log(random);
    let decay = (-1.0 / (RATE_HZ * Span(0.0007, 0.025).draw_log(random))).exp();
    let mut next = (RATE_HZ * Span(0.0, 0.5).draw(random)) as usize;
    let mut level = 0.0;
    for (n, sample) in sound.iter_mut().enumerate() {
        if n == next {
            level = Span(0.4, 1.0).draw(random);
            next += (RATE_HZ * usual_gap_s * Span(0.6, 1.4).draw(random)) as usize;
        }
        *sample *= level;
        level = if level > 1e-6 { level * decay } else { 0.0 };
    }
    sound
}

/// From white to brown, in a random tone.
fn noise(length: usize, random: &mut Random) -> Vec<f32> {
    let rate = 1.0 - (-TAU * Span(100.0, 8_000.0).draw_log(random) / RATE_HZ).exp();
    let white_share = rate * Span(0.0, 1.0).draw(random);
    let mut low = 0.0;
    let sample = |_| {
        let white = random.random_range(-1.0..1.0);
        low += rate * (white - low);
        low + white_share * white
    };
    let mut sound = Vec::from_iter((0..length).map(sample));
    colour(&mut sound, RATE_HZ, random);
    sound
}

/// Up to `count` harmonics of a pitch that may change with time.
fn partials(length: usize, count: u32, pitch_hz: impl Fn(f32) -> f32, random: &mut Random) -> Vec<f32> {
    const TABLE: usize = 4096;
    let pitches_hz = Vec::from_iter((0..length).map(|n| pitch_hz(n as f32 / RATE_HZ)));
    let count = count.min((HIGHEST_HZ / pitches_hz.iter().copied().fold(0.0, f32::max)) as u32).max(1);
    let slope = Span(0.3, 1.8).draw(random);
    let mut period = vec![0.0; TABLE + 1];
    for partial in (1..=count).map(|partial| partial as f32) {
        let size = Span(0.2, 1.0).draw(random) * partial.powf(-slope);
        let phase = random.random::<f32>();
        for (n, sample) in period.iter_mut().enumerate() {
            *sample += size * (TAU * (partial * n as f32 / TABLE as f32 + phase)).sin();
        }
    }
    let mut phase = 0.0;
    let sample = |hz: &f32| {
        phase += f64::from(hz / RATE_HZ);
        phase -= f64::from(phase >= 1.0);
        let place = phase * TABLE as f64;
        let below = place as usize;
        period[below] + (place - below as f64) as f32 * (period[below + 1] - period[below])
    };
    pitches_hz.iter().map(sample).collect()
}
