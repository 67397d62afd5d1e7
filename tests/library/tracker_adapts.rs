//! The tracker on arrays that are not as declared, and on sounds that are not speech.

use std::f32::consts::TAU;

use crate::common::scenes::{RATE_HZ, at, bursts, error_deg, preset, scene, talker, tracks};
use rand::Rng;
use soundward::{
    Audio, Direction, MicArray, Receiver, Track, seeded,
    sim::{Renderer, Room},
    track::{Error, Locator, Summary, Tracker, TrackerConfig, Warning},
};

fn tetrahedron(edge_m: f32) -> MicArray {
    let corners = [[1.0, 1.0, 1.0], [1.0, -1.0, -1.0], [-1.0, 1.0, -1.0], [-1.0, -1.0, 1.0]];
    MicArray::wide(corners.map(|corner| corner.map(|part: f32| part * edge_m / 8f32.sqrt())).into()).unwrap()
}

fn tracks_and_warnings(config: TrackerConfig, audio: &Audio) -> (Vec<Track>, Vec<Warning>) {
    let mut tracker = Tracker::new(config).unwrap();
    let found = Summary::from_iter(tracker.locate(audio).unwrap()).tracks(0.1);
    (found, std::iter::from_fn(|| tracker.take_warning()).collect())
}

/// Two seconds of a plane wave, written out from its formula, with faint noise in each channel.
fn plane_wave(array: &MicArray, rate_hz: u32, from: Direction, sound: impl Fn(f64) -> f64) -> Audio {
    let mut random = seeded(0, "noise", 0);
    let channel = |&position: &[f32; 3]| {
        let lead_s = f64::from(from.dot(position) / array.speed_of_sound_m_per_s());
        let sample = |n| {
            0.1 * sound(f64::from(n) / f64::from(rate_hz) + lead_s) as f32 + random.random_range(-1e-3..1e-3)
        };
        Vec::from_iter((0..2 * rate_hz).map(sample))
    };
    Audio::from_channels(&Vec::from_iter(array.positions_m().iter().map(channel)), rate_hz).unwrap()
}

/// Sweeps of 120 ms, five a second.
fn sweeps(from_hz: f64, to_hz: f64) -> impl Fn(f64) -> f64 {
    move |time_s| {
        let within_s = time_s.rem_euclid(0.2).min(0.12);
        let half_turn = std::f64::consts::PI;
        let cycles = within_s * (from_hz + (to_hz - from_hz) * within_s / 0.24);
        (half_turn * within_s / 0.12).sin() * (2.0 * half_turn * cycles).sin()
    }
}

#[test]
fn a_wrong_size_is_learnt_and_named_and_a_right_one_is_left() {
    let truths = [at(20.0, 10.0), at(140.0, 25.0)];
    let sources = [(bursts(1, 0.2, 2.0), vec![truths[0]]), (bursts(2, 2.0, 4.0), vec![truths[1]])];
    for ratio in [0.85, 1.0, 1.2] {
        let audio = scene(&tetrahedron(0.12 * ratio).into(), 0.3, &sources);
        let (found, warnings) = tracks_and_warnings(TrackerConfig::new(tetrahedron(0.12), RATE_HZ), &audio);
        assert_eq!(found.len(), 2, "{found:?}");
        assert!(found.iter().zip(truths).all(|(track, truth)| error_deg(track, truth) < 4.0), "{found:?}");
        match warnings[..] {
            [Warning::Geometry { size_ratio }] if ratio != 1.0 => {
                assert!((size_ratio - ratio).abs() < 0.05, "{size_ratio}")
            }
            _ => assert!(ratio == 1.0 && warnings.is_empty(), "{ratio}: {warnings:?}"),
        }
    }
}

#[test]
fn what_was_learnt_of_an_array_ends_with_its_stream() {
    let audio = talker(&tetrahedron(0.15).into(), 0.3, at(20.0, 10.0));
    let mut tracker = Tracker::new(TrackerConfig::new(tetrahedron(0.12), RATE_HZ)).unwrap();
    let first = tracker.locate(&audio).unwrap();
    let mut second = Vec::with_capacity(200);
    assert!(tracker.take_warning().is_some());
    let allocations = allocation_counter::measure(|| {
        tracker.push(audio.samples(), &mut second).unwrap();
        tracker.finish(&mut second).unwrap();
    });
    assert_eq!(allocations.count_total, 0);
    assert!(first == second);
}

#[test]
fn gains_that_are_12_db_apart_change_little() {
    let receiver = Receiver::from(tetrahedron(0.08));
    let truth = at(-70.0, 20.0);
    let audio = talker(&receiver, 0.4, truth);
    let uneven =
        audio.samples().iter().zip([2.0, 0.5, 1.0, 0.7].iter().cycle()).map(|(sample, gain)| sample * gain);
    let found = tracks(&receiver, &Audio::new(uneven.collect(), 4, RATE_HZ).unwrap());
    assert_eq!(found.len(), 1, "{found:?}");
    assert!(error_deg(&found[0], truth) < 4.0, "{found:?}");
}

#[test]
fn a_tone_is_followed_for_as_long_as_it_lasts() {
    let tone = (0..64_000).map(|n| if n < 8_000 { 0.0 } else { 0.1 * (TAU * (n % 32) as f32 / 32.0).sin() });
    let receiver = preset("respeaker-usb");
    let found = tracks(&receiver, &scene(&receiver, 0.0, &[(tone.collect(), vec![at(60.0, 10.0)])]));
    assert_eq!(found.len(), 1, "{found:?}");
    assert!((found[0].typical.azimuth_deg.unwrap() - 60.0).abs() < 5.0, "{found:?}");
    assert!(found[0].end_s > 3.9, "{found:?}");
}

#[test]
fn sweeps_are_found_on_wide_arrays_and_under_water() {
    let hydrophones = tetrahedron(0.25).with_speed_of_sound(1_480.0).unwrap();
    for (array, low_hz, high_hz) in [
        (tetrahedron(0.3), 3_500.0, 7_000.0),
        (hydrophones, 2_000.0, 6_000.0),
        (tetrahedron(8.0), 60.0, 280.0),
    ] {
        let audio = plane_wave(&array, RATE_HZ, at(-40.0, 25.0), sweeps(low_hz, high_hz));
        let found = tracks(&array.into(), &audio);
        assert_eq!(found.len(), 1, "{low_hz} Hz: {found:?}");
        assert!(error_deg(&found[0], at(-40.0, 25.0)) < 4.0, "{low_hz} Hz: {found:?}");
    }
}

#[test]
fn a_sound_outside_the_band_is_named_and_then_found() {
    let audio = plane_wave(&tetrahedron(0.03), 48_000, at(100.0, -20.0), sweeps(12_000.0, 18_000.0));
    let usual = TrackerConfig::new(tetrahedron(0.03), 48_000);
    let (found, warnings) = tracks_and_warnings(usual.clone(), &audio);
    let [Warning::OutsideBand { sound_hz, .. }] = &warnings[..] else { panic!("{warnings:?}") };
    assert!(found.is_empty(), "{sound_hz:?}");
    assert!(sound_hz.contains(&15e3), "{sound_hz:?}");
    assert!(sound_hz.start > 11e3, "{sound_hz:?}");
    assert!(sound_hz.end < 19e3, "{sound_hz:?}");

    let (found, warnings) = tracks_and_warnings(TrackerConfig { band_hz: sound_hz.clone(), ..usual }, &audio);
    assert!(warnings.is_empty(), "{found:?}");
    assert_eq!(found.len(), 1, "{found:?}");
    assert!(error_deg(&found[0], at(100.0, -20.0)) < 4.0, "{found:?}");
}

#[test]
fn weak_steady_noise_from_nearby_does_not_pull_a_short_event() {
    let room = Room { size_m: [6.0, 5.0, 3.4], t60_s: 0.3, receiver_m: [2.7, 2.4, 1.6], heading_deg: 20.0 };
    for (name, apart_deg) in [("tau", 15.0), ("tau", 30.0), ("respeaker-usb", 15.0), ("respeaker-usb", 30.0)]
    {
        let receiver = preset(name);
        let mut random = seeded(0, "noise", 0);
        let event = scene(&receiver, 0.3, &[(bursts(2, 3.0, 3.2), vec![at(50.0, 20.0)])]);
        let hiss = Vec::from_iter((0..64_000).map(|_| random.random_range(-0.005..0.005)));
        let renderer = Renderer::new(&receiver, RATE_HZ).unwrap();
        let heard = renderer.render(&room, &hiss, &[at(50.0 + apart_deg, 20.0)], 0.5, &mut random).unwrap();
        let Receiver::Array(array) = &receiver else { unreachable!() };
        let noise = array.stream_of(Audio::from_channels(&heard, RATE_HZ).unwrap()).unwrap();
        let mix = event.samples().iter().zip(noise.samples()).map(|(event, noise)| event + noise).collect();
        let mut tracker = Tracker::new(TrackerConfig::new(receiver.clone(), RATE_HZ)).unwrap();
        let rows = tracker.locate(&Audio::new(mix, event.channels(), RATE_HZ).unwrap()).unwrap();
        for time_s in [3.0, 3.1] {
            let during = rows.iter().filter(|row| row.time_s == time_s);
            let pull_deg = during.map(|row| (row.azimuth_deg.unwrap() - 50.0).abs()).fold(180.0, f32::min);
            assert!(pull_deg <= 5.0, "{name}, {apart_deg}° apart, at {time_s} s: {pull_deg}°");
        }
    }
}

#[test]
fn digital_silence_between_sounds_starts_no_false_track_at_any_level() {
    let array = tetrahedron(0.1);
    let truth = at(40.0, 20.0);
    let sound = talker(&array.clone().into(), 0.0, truth).resized(16_000);
    for gain in [1.0, 32_768.0] {
        let gap_and_sound =
            std::iter::repeat_n(0.0, 4 * 4_000).chain(sound.samples().iter().map(|sample| gain * sample));
        let found = tracks(
            &array.clone().into(),
            &Audio::new(Vec::from_iter(gap_and_sound).repeat(2), 4, RATE_HZ).unwrap(),
        );
        assert_eq!(found.len(), 1, "{gain}: {found:?}");
        assert!(error_deg(&found[0], truth) < 3.0, "{gain}: {found:?}");
    }
}

#[test]
fn silence_and_an_offset_are_no_sound_outside_the_band() {
    let faint = plane_wave(&tetrahedron(0.1), 48_000, Direction::LEFT, sweeps(12_000.0, 18_000.0));
    let faint = Audio::new(faint.samples().iter().map(|sample| 1e-4 * sample).collect(), 4, 48_000).unwrap();
    let offset = Audio::new([0.1, 0.2, 0.3, 0.4].repeat(96_000), 4, 48_000).unwrap();
    for (edge_m, audio) in [(0.1, faint), (9.0, offset)] {
        assert_eq!(tracks_and_warnings(TrackerConfig::new(tetrahedron(edge_m), 48_000), &audio).1, []);
    }
}

#[test]
fn a_band_that_would_fill_the_memory_is_refused() {
    let config = TrackerConfig { band_hz: 100.0..48_000.0, ..TrackerConfig::new(tetrahedron(10.0), 96_000) };
    assert!(matches!(Tracker::new(config), Err(Error::WideBand { .. })));
}
