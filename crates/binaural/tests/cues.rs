//! Against librosa, scipy, slow twins and known delays.

use std::f64::consts::{PI, TAU};

use ndarray::Array2;
use soundward_binaural::{Audio, Binaural, Config, Cue, Mfcc};

/// Frame 7 of the left ear of `noise(1600, 16_000)`, from `benches/peers/expected_cues.py`.
const LIBROSA_MFCC: [f32; 13] =
    [-91.315, -8.67, -6.175, 0.107, -1.573, -6.103, -2.273, -10.692, -3.828, 2.01, 4.449, 9.007, 4.504];
const SCIPY_GFE: [f32; 20] = [
    0.006204, 0.002776, 0.007073, 0.008618, 0.006711, 0.009626, 0.010596, 0.00564, 0.011866, 0.018369,
    0.010444, 0.017563, 0.01244, 0.026565, 0.022883, 0.016007, 0.019088, 0.024589, 0.027206, 0.023153,
];

fn samples(count: usize) -> Vec<f32> {
    let states = std::iter::successors(Some(1u32), |state| {
        Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223))
    });
    states.skip(1).take(count).map(|state| ((state >> 18) as f32 - 8192.0) / 32768.0).collect()
}

fn noise(frames: usize, rate_hz: u32) -> Audio {
    Audio::from_channels(&samples(2 * frames).chunks(frames).collect::<Vec<_>>(), rate_hz).unwrap()
}

fn extract(config: Config, audio: &Audio) -> Array2<f32> {
    Binaural::new(config).unwrap().extract(audio).unwrap()
}

#[test]
fn the_librosa_preset_and_the_gammatones_match_their_peers() {
    let found = extract(
        Config { mfcc: Mfcc::librosa(320), ..Config::paper(&[Cue::Mfcc, Cue::Gfe]) },
        &noise(1600, 16_000),
    );
    for (column, expected) in LIBROSA_MFCC.iter().enumerate() {
        assert!((found[[7, column]] - expected).abs() < 2e-3, "coefficient {column}");
    }
    for (band, expected) in SCIPY_GFE.iter().enumerate() {
        // scipy's single eighth-order filter loses precision in the two lowest bands.
        assert!(
            (found[[7, 26 + band]] / expected - 1.0).abs() < if band < 2 { 0.02 } else { 1e-3 },
            "band {band}"
        );
    }
}

fn slow_mfcc(frame: &[f64], config: &Config) -> Vec<f64> {
    let size = config.mfcc.fft_size;
    let part = |bin: usize, wave: fn(f64) -> f64| {
        frame
            .iter()
            .enumerate()
            .map(|(n, sample)| sample * wave(TAU * (bin * n) as f64 / size as f64))
            .sum::<f64>()
    };
    let magnitudes: Vec<f64> =
        (0..=size / 2).map(|bin| part(bin, f64::cos).hypot(part(bin, f64::sin))).collect();
    let mut edges: Vec<f64> = (0..13).map(|step| (400.0 + 200.0 * f64::from(step)) / 3.0).collect();
    (13..42).for_each(|index| edges.push(edges[index - 1] * 1.071_170_3));
    let band = |edge: &[f64]| {
        let weight = |hz: f64| {
            if hz < edge[1] {
                (hz - edge[0]) / (edge[1] - edge[0])
            } else {
                (edge[2] - hz) / (edge[2] - edge[1])
            }
            .max(0.0)
        };
        let sum: f64 = magnitudes
            .iter()
            .enumerate()
            .map(|(bin, magnitude)| {
                magnitude * weight(bin as f64 * f64::from(config.sample_rate_hz) / size as f64)
            })
            .sum();
        (sum * 2.0 / (edge[2] - edge[0])).log10()
    };
    let logs: Vec<f64> = edges.windows(3).map(band).collect();
    let coefficient = |order: u32| {
        (0..)
            .zip(&logs)
            .map(|(band, log)| log * (PI * f64::from(order * (2 * band + 1)) / 80.0).cos())
            .sum::<f64>()
            / if order == 0 { 40f64 } else { 20.0 }.sqrt()
    };
    (0..13).map(coefficient).collect()
}

/// Convolves with the sampled gammatone, whose envelope is a binomial coefficient.
fn slow_gammatone(ear: &[f64], centre_hz: f64, rate_hz: f64, at: std::ops::Range<usize>) -> Vec<f64> {
    let decay = TAU * 1.019 * (24.7 + centre_hz / 9.264_49) / rate_hz;
    let turn = TAU * centre_hz / rate_hz;
    let response: Vec<f64> = (0..rate_hz as u32 / 4)
        .map(f64::from)
        .map(|n| (n + 1.0) * (n + 2.0) * (n + 3.0) * (-decay * n).exp() * (turn * n).cos())
        .collect();
    let part = |wave: fn(f64) -> f64| {
        (0..).zip(&response).map(|(n, tap)| tap * wave(turn * f64::from(n))).sum::<f64>()
    };
    let gain = part(f64::cos).hypot(part(f64::sin));
    at.map(|n| ear[..=n].iter().rev().zip(&response).map(|(sample, tap)| sample * tap).sum::<f64>() / gain)
        .collect()
}

#[test]
fn every_cue_matches_its_slow_twin_at_two_rates() {
    for rate_hz in [16_000, 44_100] {
        let config = Config::at_rate(&Cue::ALL, rate_hz);
        let audio = noise(rate_hz as usize / 10, rate_hz);
        let span = 5 * config.hop..5 * config.hop + config.window;
        let lag = config.max_lag as isize;
        let windowed = |frame: &[f64]| {
            (0..)
                .zip(frame)
                .map(|(n, sample)| sample * (0.54 - 0.46 * (TAU * f64::from(n) / frame.len() as f64).cos()))
                .collect::<Vec<_>>()
        };
        let rms = |frame: &[f64]| {
            (frame.iter().map(|sample| sample * sample).sum::<f64>() / frame.len() as f64).sqrt()
        };
        let ears = [0, 1].map(|ear| audio.channel(ear).map(f64::from).collect::<Vec<_>>());
        let [left, right] = ears.each_ref().map(|ear| windowed(&ear[span.clone()]));
        let ccf: Vec<f64> = (-lag..=lag)
            .map(|k| {
                (0..).zip(&left).filter_map(|(n, sample)| Some(sample * right.get((n - k) as usize)?)).sum()
            })
            .collect();
        let peak = (0..ccf.len()).max_by(|&a, &b| ccf[a].total_cmp(&ccf[b])).unwrap();
        let mut expected =
            [vec![20.0 * (rms(&left) / rms(&right)).log10(), peak as f64 - lag as f64], ccf].concat();
        for ear in &ears {
            let centres =
                (0..20).map(|band| 308.833 * (8228.833f64 / 308.833).powf(f64::from(band) / 19.0) - 228.833);
            expected.extend(
                centres.map(|hz| rms(&windowed(&slow_gammatone(ear, hz, rate_hz.into(), span.clone())))),
            );
        }
        expected.extend([slow_mfcc(&left, &config), slow_mfcc(&right, &config)].concat());
        let found = extract(config, &audio);
        assert_eq!(found.dim(), (9, expected.len()));
        for (column, (&found, expected)) in found.row(5).iter().zip(expected).enumerate() {
            assert!(
                (f64::from(found) - expected).abs() < 3e-6 + 1e-4 * expected.abs(),
                "{rate_hz} Hz, column {column}: {found} against {expected}"
            );
        }
    }
}

#[test]
fn a_source_on_the_left_is_louder_and_earlier() {
    let wave = |delay: f32, gain: f32| {
        (0..800)
            .map(|n| [0.11, 0.23, 0.41].iter().map(|rate| gain * (rate * (n as f32 - delay)).sin()).sum())
            .collect::<Vec<f32>>()
    };
    let config = Config {
        interpolate_itd: true,
        normalise_ccf: true,
        ..Config::paper(&[Cue::Ild, Cue::Itd, Cue::Ccf])
    };
    let found = extract(config, &Audio::from_channels(&[wave(0.0, 0.2), wave(3.4, 0.1)], 16_000).unwrap());
    assert!((found[[1, 0]] - 6.02).abs() < 0.05);
    assert!((found[[1, 1]] + 3.4).abs() < 0.05);
    assert!((found[[1, 2 + 13]] - 1.0).abs() < 0.01);
}

#[test]
fn silence_has_no_differences() {
    let found = extract(
        Config { normalise_ccf: true, interpolate_itd: true, ..Config::paper(&Cue::ALL) },
        &Audio::new(vec![0.0; 960], 2, 16_000).unwrap(),
    );
    assert!(found.row(1).iter().take(75).all(|&value| value == 0.0));
    assert!(found.iter().all(|value| value.is_finite()));
}

#[test]
fn any_blocks_give_the_whole_clips_frames_and_allocate_nothing() {
    let audio = noise(100_001, 16_000);
    for cues in [&Cue::ALL[..], &[Cue::Mfcc, Cue::Itd]] {
        let mut binaural = Binaural::new(Config::paper(cues)).unwrap();
        let expected = rayon::ThreadPoolBuilder::new()
            .num_threads(3)
            .build()
            .unwrap()
            .install(|| binaural.extract(&audio).unwrap());
        for block in [1, 159, 50_000] {
            let mut rows = expected.rows().into_iter();
            binaural.reset();
            let allocations = allocation_counter::measure(|| {
                for block in audio.samples().chunks(2 * block) {
                    binaural
                        .push(block, |frame| {
                            assert_eq!(Some(frame.features), rows.next().unwrap().as_slice())
                        })
                        .unwrap();
                }
            });
            assert_eq!((allocations.count_total, rows.len()), (0, 0));
        }
    }
}

#[test]
fn every_usual_rate_has_settings_and_bad_ones_are_refused() {
    for rate_hz in [8_000, 11_025, 22_050, 48_000, 96_000] {
        assert_eq!(extract(Config::at_rate(&Cue::ALL, rate_hz), &noise(1700, 16_000)).nrows(), 9);
    }
    let paper = Config::paper(&Cue::ALL);
    for config in [
        Config::paper(&[]),
        Config::paper(&[Cue::Ild; 2]),
        Config::at_rate(&Cue::ALL, 0),
        Config { sample_rate_hz: 8_000, ..paper.clone() },
        Config { hop: 321, ..paper },
    ] {
        assert!(Binaural::new(config).is_err());
    }
}

#[test]
fn pre_emphasis_equals_filtering_first_in_any_blocks() {
    let audio = noise(100_000, 16_000);
    let plain = Config::paper(&[Cue::Ccf, Cue::Mfcc]);
    let before = [0.0; 2].iter().chain(audio.samples());
    let filtered =
        audio.samples().iter().zip(before).map(|(sample, before)| sample - 0.97 * before).collect();
    let expected = extract(plain.clone(), &Audio::new(filtered, 2, 16_000).unwrap());
    let mut cues = Binaural::new(Config { pre_emphasis: 0.97, ..plain }).unwrap();
    let mut streamed = Vec::new();
    assert!(cues.extract(&audio).unwrap() == expected);
    audio
        .samples()
        .chunks(2 * 77)
        .for_each(|block| cues.push(block, |frame| streamed.extend_from_slice(frame.features)).unwrap());
    assert!(streamed == expected.as_slice().unwrap());
}
