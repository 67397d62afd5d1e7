//! Against a published test vector, a slow twin, and its own stream.

use std::f64::consts::{PI, TAU};

use ndarray::{Array3, ArrayView2, Axis, s};
use soundward_salsa::{Audio, Config, Error, Kind, Salsa, ScalerFit};

/// One noise, which each microphone hears some samples late.
fn delayed_noise(delays: &[isize], frames: usize) -> Audio {
    let states = std::iter::successors(Some(1u32), |state| {
        Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223))
    });
    let noise: Vec<f32> =
        states.skip(1).take(frames + 16).map(|state| ((state >> 18) as f32 - 8192.0) / 32768.0).collect();
    Audio::from_channels(
        &delays.iter().map(|delay| &noise[(8 - delay) as usize..][..frames]).collect::<Vec<_>>(),
        24_000,
    )
    .unwrap()
}

fn extract(config: Config, audio: &Audio) -> Array3<f32> {
    Salsa::new(config).unwrap().extract(audio).unwrap()
}

#[test]
fn the_original_codes_values_come_out() {
    let audio = delayed_noise(&[0, 1, 2, -3], 24_000);
    let (lite, ipd) = (extract(Config::lite(4), &audio), extract(Config::ipd(4), &audio));
    assert_eq!(lite.dim(), (7, 81, 191));
    for (frame, column, expected) in [
        (1, 10, [-8.999982, -9.203973, -9.417609, -8.441301, -0.013619, -0.027232, 0.040864]),
        (40, 41, [-0.127895, 0.003051, 0.132564, -0.528313, -0.013858, -0.027732, 0.041477]),
        (40, 42, [4.970572, 4.968024, 4.96562, 4.978996, 0.0, 0.0, 0.0]),
        (79, 20, [5.857509, 5.908289, 5.958371, 5.701438, -0.01454, -0.029074, 0.043655]),
    ] {
        for (channel, expected) in expected.into_iter().enumerate() {
            assert!(
                (lite[[channel, frame, column]] - expected).abs() < if channel < 4 { 1e-4 } else { 2e-6 }
            );
        }
    }
    assert!((ipd[[4, 40, 41]] + 0.15909).abs() < 1e-5);
    assert!((ipd[[6, 40, 41]] - 0.476143).abs() < 1e-5);
}

#[test]
fn other_sizes_match_a_slow_twin() {
    let audio = delayed_noise(&[0, 1, -1, 2, 3], 701);
    let config = Config {
        kind: Kind::Ipd,
        fft_size: 90,
        hop: 37,
        min_hz: 600.0,
        phase_max_hz: 3_000.0,
        max_hz: 12_000.0,
        ..Config::lite(5)
    };
    let found = extract(config, &audio);
    assert_eq!(found.dim(), (9, 19, 43));
    let spectrum = |microphone: usize, frame: usize, bin: usize| {
        (0..90).fold((0.0, 0.0), |(re, im), n| {
            let index = (frame * 37 + n).abs_diff(45);
            let sample = f64::from(audio.samples()[index.min(1400 - index) * 5 + microphone])
                * (0.5 - 0.5 * (TAU * n as f64 / 90.0).cos());
            let (sin, cos) = (TAU * (bin * n) as f64 / 90.0).sin_cos();
            (re + sample * cos, im - sample * sin)
        })
    };
    for ((channel, frame, column), &value) in found.indexed_iter().filter(|((_, frame, _), _)| *frame > 0) {
        let (own, first): ((f64, f64), _) = (
            spectrum(if channel < 5 { channel } else { channel - 4 }, frame, column + 2),
            spectrum(0, frame, column + 2),
        );
        let expected = match channel {
            ..5 => 10.0 * (own.0 * own.0 + own.1 * own.1).log10(),
            _ if column < 11 => {
                (own.1 * first.0 - own.0 * first.1).atan2(own.0 * first.0 + own.1 * first.1) / PI
            }
            _ => 0.0,
        };
        assert!((f64::from(value) - expected).abs() < 1e-3, "{channel} {frame} {column}");
    }
}

#[test]
fn any_blocks_give_the_whole_clips_frames_and_allocate_nothing() {
    let audio = delayed_noise(&[0, 1, 2], 200_001);
    let mut salsa = Salsa::new(Config::lite(3)).unwrap();
    let expected = rayon::ThreadPoolBuilder::new()
        .num_threads(3)
        .build()
        .unwrap()
        .install(|| salsa.extract(&audio).unwrap());
    for block in [1, 299, 100_000] {
        let mut frames = expected.axis_iter(Axis(1));
        let mut check = |frame: ArrayView2<f32>| assert_eq!(Some(frame), frames.next());
        let allocations = allocation_counter::measure(|| {
            audio.samples().chunks(3 * block).for_each(|block| salsa.push(block, &mut check).unwrap());
            salsa.finish(&mut check);
        });
        assert_eq!((allocations.count_total, frames.len()), (0, 0));
    }
}

#[test]
fn silence_is_the_floor_and_scales_to_zero() {
    let mut features = extract(Config::lite(2), &Audio::new(vec![0.0; 2 * 4800], 2, 48_000).unwrap());
    assert_eq!(features.dim(), (3, 9, 191));
    assert!(features.slice(s![..2, .., ..]).iter().all(|value| (value + 100.0).abs() < 1e-4));
    let mut fit = ScalerFit::new(&Config::lite(2));
    assert!(fit.finish().is_err());
    fit.add(features.view()).unwrap();
    fit.finish().unwrap().apply(features.view_mut()).unwrap();
    assert!(features.iter().all(|&value| value == 0.0));
}

#[test]
fn bad_input_is_refused() {
    let mut salsa = Salsa::new(Config::lite(4)).unwrap();
    assert!(matches!(
        salsa.extract(&delayed_noise(&[0; 4], 256)),
        Err(Error::Audio(soundward_core::Error::TooShort { needed_s, .. })) if needed_s == 257.0 / 24_000.0
    ));
    assert!(
        salsa.extract(&delayed_noise(&[0; 3], 999)).unwrap_err().to_string().contains("3 channel(s), but 4")
    );
    assert!(salsa.push(&[0.0, 0.0, f32::NAN, 0.0], |_| ()).is_err());
    assert!(salsa.push(&[0.0; 5], |_| ()).is_err());
    for config in [
        Config::lite(1),
        Config { hop: 0, ..Config::lite(4) },
        Config { phase_max_hz: 9_500.0, ..Config::lite(4) },
        Config { min_hz: f32::NAN, ..Config::lite(4) },
    ] {
        assert!(Salsa::new(config).is_err());
    }
}
