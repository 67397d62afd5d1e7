//! Each method's evidence against its formula, one bin and direction at a time in double precision.

use num_complex::Complex64;
use rand::Rng;
use soundward_core::{MicArray, Receiver, seeded};
use soundward_dsp::{Framer, Framing, Padding, PlaneWaves, vector::flat, window};

use super::{Evidence, Grid, Search};
use crate::{Method, TrackerConfig};

type Channels = Vec<Complex64>;
const SOURCES: [usize; 2] = [333, 17];

struct Step {
    config: TrackerConfig,
    receiver: PlaneWaves,
    /// Frames × bins.
    heard: Vec<Vec<Channels>>,
    /// Directions × bins.
    waves: Vec<Vec<Channels>>,
    evidence: Evidence,
}

/// Noise that is partly common to all channels.
fn step(receiver: Receiver, method: Method) -> Step {
    let config = TrackerConfig { method, ..TrackerConfig::new(receiver, 16_000) };
    let (receiver, grid) =
        (PlaneWaves::new(&config.receiver, 16_000).unwrap(), Grid::new(&config.receiver, None).unwrap());
    let (size, channels, mut random) = (config.window(), receiver.channels(), seeded(0, "twins", 0));
    let mut samples: Vec<f32> = (0..1000 * channels).map(|_| random.random_range(-0.1..0.1)).collect();
    for frame in samples.chunks_mut(channels) {
        let common = random.random_range(-0.3..0.3);
        frame.iter_mut().for_each(|sample| *sample += common);
    }
    let (mut search, mut heard, hann) =
        (Search::new(&config, &receiver, &grid), Vec::new(), window::hann(size));
    let transform = |samples: &[f32], bin: usize| {
        let turn = |n| Complex64::cis(-std::f64::consts::TAU * (bin * n) as f64 / size as f64);
        (0..size).map(|n| turn(n) * f64::from(samples[n] * hann[n])).sum()
    };
    let mut framer = Framer::new(Framing { window: size, hop: size / 2, padding: Padding::None }, channels);
    let on_frame = |frame: soundward_dsp::Frame| {
        search.add(frame);
        let bin = |bin| (0..channels).map(|channel| transform(frame.channel(channel), bin)).collect();
        heard.push(config.bins().map(bin).collect());
    };
    framer.push(&samples, on_frame).unwrap();
    search.close_step(&SOURCES);
    let steering = receiver.steering(&grid.directions, config.bin_hz(), config.bins()).mapv(f64::from);
    let wave = |point, bin| {
        let value =
            |channel| Complex64::new(steering[[bin, channel, 0, point]], steering[[bin, channel, 1, point]]);
        (0..channels).map(value).collect()
    };
    let waves =
        (0..grid.directions.len()).map(|point| (0..steering.dim().0).map(|bin| wave(point, bin)).collect());
    Step { waves: waves.collect(), config, receiver, heard, evidence: search.evidence }
}

fn power(values: &Channels) -> f64 {
    values.iter().map(Complex64::norm_sqr).sum()
}

fn matched_share(a: &Channels, b: &Channels) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b.conj()).sum::<Complex64>().norm_sqr() / power(a) / power(b)
}

fn assert_close(found: &[f32], expected: &[f64]) {
    let size = expected.iter().fold(0.0f64, |size, value| size.max(value.abs()));
    for (point, (&found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (f64::from(found) - expected).abs() < 0.05 + 2e-3 * size,
            "{found} for {expected} at {point}"
        );
    }
}

#[test]
fn the_likelihood_matches_its_formula() {
    for receiver in [MicArray::tau().into(), MicArray::preset("uma-8").unwrap().into(), Receiver::Ambisonic] {
        let Step { config, receiver, heard, waves, evidence } = step(receiver, Method::Likelihood);
        let (field, count) =
            (receiver.diffuse_covariance(config.bin_hz(), config.bins()), receiver.channels());
        let (roots, n) = ([0.02, 1e3, 1e-3].map(|noise| field.roots(noise)), count as f64);
        let mut maps = vec![vec![0.0; waves.len()]; 3];
        for bin in 0..config.bins().len() {
            let entry = |field: usize, row: usize, column: usize| {
                let entry = roots[field][bin][row * count + column];
                Complex64::new(entry.re.into(), entry.im.into())
            };
            let whiten = |field: usize, values: &Channels| {
                let mut white = Channels::new();
                for (row, value) in values.iter().enumerate() {
                    let known: Complex64 =
                        (0..row).map(|column| entry(field, row, column) * white[column]).sum();
                    white.push((value - known) / entry(field, row, row));
                }
                white
            };
            let (waves, mut recent): (Vec<_>, _) =
                (waves.iter().map(|wave| whiten(0, &wave[bin])).collect(), 0.0);
            for (frame, heard) in heard.iter().map(|frame| &frame[bin]).enumerate() {
                recent += (power(heard) - recent) / (1.0 + frame as f64).min(4.0);
                if power(heard) <= recent {
                    continue;
                }
                let density = |field| {
                    let determinant: f64 = (0..count).map(|row| entry(field, row, row).norm_sqr()).product();
                    1.0 / determinant / power(&whiten(field, heard)).powf(n)
                };
                let background = density(0).max(0.1 * density(1)).max(density(2)) / density(0);
                let (prior, white) = (0.04 * (power(heard) / recent).powi(2), whiten(0, heard));
                let odds = |point: usize| {
                    let rest = 1.0 - matched_share(&waves[point], &white) * n / (1.0 + n);
                    prior / (1.0 - prior) / (1.0 + n) / rest.powf(n) / background
                };
                let shares = [odds(SOURCES[0]), odds(SOURCES[1]), 0.0];
                for (map, share) in maps.iter_mut().zip(shares) {
                    let claim = (1.0 + share) / (1.0 + shares[0] + shares[1]);
                    for (point, sum) in map.iter_mut().enumerate() {
                        *sum += claim * ((1.0 + odds(point)) * (1.0 - prior)).ln();
                    }
                }
            }
        }
        for (found, expected) in
            [&evidence.own[0], &evidence.own[1], &evidence.unexplained].into_iter().zip(maps)
        {
            assert_close(flat(found), &expected);
        }
    }
}

#[test]
fn the_steered_power_matches_its_formula() {
    let Step { heard, waves, evidence, .. } =
        step(MicArray::preset("uma-8").unwrap().into(), Method::SrpPhat);
    let phases = |values: &Channels| values.iter().map(|value| value / value.norm()).collect();
    let total = |wave: &Vec<Channels>| -> f64 {
        let bins = heard.iter().flat_map(|frame| frame.iter().zip(wave));
        bins.map(|(heard, wave)| matched_share(&phases(heard), &phases(wave))).sum()
    };
    let (totals, n): (Vec<_>, _) = (waves.iter().map(total).collect(), heard[0][0].len() as f64);
    let usual =
        totals.iter().sum::<f64>() / totals.len() as f64 + 0.2 * (heard.len() * heard[0].len()) as f64 / n;
    assert_close(
        flat(&evidence.unexplained),
        &Vec::from_iter(totals.iter().map(|total| (total - usual) * n / 4.0)),
    );
}
