//! The tracker on simulated scenes, in each of the ways in which such tools go wrong.

use crate::common::scenes::{RATE_HZ, at, bursts, error_deg, estimates, preset, scene, talker, tracks};
use rand::Rng;
use soundward::{
    Audio, Direction, Estimate, Head, MicArray, Receiver, seeded,
    sim::{Sounds, Synthetic},
    track::{Algorithm, Error, Locator, Summary, Tracker, TrackerConfig},
};

#[test]
fn front_left_and_up_come_out_of_every_method_and_receiver() {
    for receiver in [preset("tau"), Receiver::Ambisonic, preset("eigenmike")] {
        for algorithm in [Algorithm::Likelihood, Algorithm::SrpPhat, Algorithm::GccPhat] {
            let mut tracker = match Tracker::new(TrackerConfig {
                method: algorithm,
                ..TrackerConfig::new(receiver.clone(), RATE_HZ)
            }) {
                Err(Error::NoDelays)
                    if algorithm != Algorithm::Likelihood && matches!(receiver, Receiver::Ambisonic) =>
                {
                    continue;
                }
                other => other.unwrap(),
            };
            for truth in [Direction::FRONT, Direction::LEFT, Direction::UP, at(-130.0, -40.0)] {
                let found = Summary::from_iter(
                    tracker.locate(&talker(&receiver, 0.0, truth).resized(16_000)).unwrap(),
                )
                .tracks(0.1);
                // Plain SRP-PHAT also reports strong side lobes.
                assert!(
                    found.len() == 1 || algorithm == Algorithm::SrpPhat,
                    "{algorithm:?}, {} channels, {truth:?}: {found:?}",
                    receiver.channels()
                );
                assert!(
                    error_deg(&found[0], truth) < 4.0,
                    "{algorithm:?}, {} channels, {truth:?}: {found:?}",
                    receiver.channels()
                );
            }
        }
    }
}

#[test]
fn every_board_finds_a_talker_in_a_room_within_300_ms() {
    for name in MicArray::preset_names().filter(|name| !["eigenmike", "ps-eye"].contains(name)) {
        let found =
            tracks(&preset(name), &scene(&preset(name), 0.4, &[(bursts(1, 1.0, 4.0), vec![at(70.0, 25.0)])]));
        // A step is reported at its end.
        assert_eq!(found.len(), 1, "{name}: {found:?}");
        assert!(error_deg(&found[0], at(70.0, 25.0)) < 5.0, "{name}: {found:?}");
        assert!((1.0..=1.2).contains(&found[0].start_s), "{name}: {found:?}");
    }
}

#[test]
fn a_flat_array_or_a_line_reports_the_chosen_side() {
    let last = |receiver: &Receiver, truth, side| {
        *estimates(
            TrackerConfig { side, ..TrackerConfig::new(receiver.clone(), RATE_HZ) },
            &talker(receiver, 0.0, truth),
        )
        .last()
        .unwrap()
    };
    for (side, expected) in [(None, 40.0), (Some(at(0.0, -90.0)), -40.0)] {
        assert!(
            last(&preset("respeaker-usb"), at(100.0, -40.0), side)
                .direction()
                .unwrap()
                .angle_to_deg(at(100.0, expected))
                < 3.0
        );
    }
    for (side, expected) in [(None, 30.0), (Some(at(180.0, 0.0)), 150.0)] {
        let found = last(&preset("ps-eye"), at(150.0, 0.0), side);
        assert!((found.azimuth_deg.unwrap() - expected).abs() < 2.0, "{found:?}");
        assert!(found.elevation_deg.is_none(), "{found:?}");
    }
    assert!(matches!(
        Tracker::new(TrackerConfig {
            side: Some(Direction::LEFT),
            ..TrackerConfig::new(preset("uma-8"), RATE_HZ)
        }),
        Err(Error::Side)
    ));
}

#[test]
fn turning_the_array_turns_the_answer_and_its_origin_changes_nothing() {
    let positions = [[0.0; 3], [0.06, 0.0, 0.0], [0.0, 0.06, 0.0], [0.02, 0.02, 0.06]];
    let axis = at(30.0, 20.0);
    let array = |place: &dyn Fn([f32; 3]) -> [f32; 3]| {
        Receiver::Array(MicArray::new(positions.map(place).into()).unwrap())
    };
    let turn = |position: [f32; 3]| {
        Direction::from_vector(position)
            .map_or(position, |own| own.rotated(axis, 50.0).vector().map(|part| part * own.dot(position)))
    };
    let audio = talker(&array(&|position| position), 0.3, at(-60.0, 10.0));
    let plain = tracks(&array(&|position| position), &audio)[0].typical.direction().unwrap();
    assert!(error_deg(&tracks(&array(&|position| position.map(|part| part + 2.0)), &audio)[0], plain) < 0.05);
    assert!(error_deg(&tracks(&array(&turn), &audio)[0], plain.rotated(axis, 50.0)) < 1.5);
}

#[test]
fn silence_and_independent_noise_give_no_track() {
    for receiver in [preset("tau"), preset("respeaker-usb"), preset("ps-eye"), Receiver::Ambisonic] {
        let channels = receiver.stream_channels();
        let mut random = seeded(0, "noise", 0);
        for (gain, algorithm) in [
            (0.0, Algorithm::Likelihood),
            (0.1, Algorithm::Likelihood),
            (0.1, Algorithm::SrpPhat),
            (0.1, Algorithm::GccPhat),
        ] {
            let audio = Audio::new(
                (0..channels * 320_000).map(|_| gain * random.random_range(-1.0..1.0)).collect(),
                channels,
                RATE_HZ,
            )
            .unwrap();
            if algorithm == Algorithm::Likelihood || !matches!(receiver, Receiver::Ambisonic) {
                assert_eq!(
                    estimates(
                        TrackerConfig { method: algorithm, ..TrackerConfig::new(receiver.clone(), RATE_HZ) },
                        &audio
                    ),
                    [],
                    "{algorithm:?}"
                );
            }
        }
    }
}

#[test]
fn a_diffuse_rumble_gives_no_track_overhead_or_elsewhere() {
    let rumble = |index: usize| {
        let mut random = seeded(0, "rumble", index as u64);
        let mut level = 0.0;
        let next = |_| {
            level = 0.95 * level + random.random_range(-0.003..0.003);
            level
        };
        ((0..64_000).map(next).collect(), vec![Direction::on_lattice(index, 100)])
    };
    let sources: Vec<_> = (0..100).map(rumble).collect();
    for name in ["respeaker-usb", "uma-8", "ps-eye", "tau"] {
        assert_eq!(tracks(&preset(name), &scene(&preset(name), 0.0, &sources)), [], "{name}");
    }
}

#[test]
fn a_bark_gets_a_right_track_that_ends_promptly() {
    let found = tracks(
        &preset("respeaker-usb"),
        &scene(&preset("respeaker-usb"), 0.5, &[(bursts(2, 1.03, 1.18), vec![at(-100.0, 20.0)])]),
    );
    assert_eq!(found.len(), 1, "{found:?}");
    assert!(error_deg(&found[0], at(-100.0, 20.0)) < 8.0, "{found:?}");
    assert!(found[0].start_s >= 1.0, "{found:?}");
    assert!(found[0].end_s < 1.55, "{found:?}");
}

#[test]
fn a_talker_is_reported_beside_a_fan_that_is_as_loud() {
    let speech = [bursts(3, 1.0, 1.8), bursts(4, 1.0, 1.8)].concat();
    let hiss = Synthetic::new(RATE_HZ).clip(0, 0).unwrap();
    let level =
        |sound: &[f32]| (sound.iter().map(|sample| sample * sample).sum::<f32>() / sound.len() as f32).sqrt();
    let gain = level(&speech[16_000..28_800]) / level(&hiss);
    let fan = hiss.iter().cycle().take(64_000).map(|sample| gain * sample).collect();
    let found = tracks(
        &preset("respeaker-usb"),
        &scene(
            &preset("respeaker-usb"),
            0.3,
            &[(fan, vec![at(180.0, 10.0)]), (speech, vec![at(40.0, 30.0)])],
        ),
    );
    assert_eq!(found.len(), 2, "{found:?}");
    assert!(
        found
            .iter()
            .any(|track| error_deg(track, at(40.0, 30.0)) < 8.0 && track.start_s < 1.45 && track.end_s > 3.4),
        "{found:?}"
    );
}

#[test]
fn two_to_four_talkers_get_a_stable_track_each() {
    for count in [2, 4] {
        let sources: Vec<_> =
            (0..count).map(|index| (bursts(index, 0.0, 4.0), vec![at(60.0 * index as f32, 20.0)])).collect();
        let mut found = tracks(&preset("respeaker-usb"), &scene(&preset("respeaker-usb"), 0.3, &sources));
        // When all start at once, two tracks can take a step or two to turn out the same.
        found.retain(|track| track.end_s > 0.35);
        let has_track = |truth: Direction| {
            found.iter().any(|track| error_deg(track, truth) < 8.0 && track.end_s - track.start_s > 3.0)
        };
        assert_eq!(found.len(), sources.len(), "{found:?}");
        assert!(sources.iter().all(|(_, path)| has_track(path[0])), "{found:?}");
    }
}

#[test]
fn a_moving_talker_keeps_one_track() {
    let path: Vec<_> = (0..40).map(|frame| at(150.0 + 4.0 * frame as f32, 10.0)).collect();
    let found = estimates(
        TrackerConfig::new(preset("tau"), RATE_HZ),
        &scene(&preset("tau"), 0.4, &[(bursts(1, 0.0, 4.0), path.clone())]),
    );
    let error_deg = |estimate: &Estimate| {
        estimate.direction().unwrap().angle_to_deg(path[estimate.label().unwrap().frame])
    };
    assert!(found.len() >= 38, "{:?}", found.iter().map(error_deg).collect::<Vec<_>>());
    assert!(
        found.iter().all(|estimate| estimate.track == 0 && error_deg(estimate) < 15.0),
        "{:?}",
        found.iter().map(error_deg).collect::<Vec<_>>()
    );
}

#[test]
fn a_head_is_searched_between_its_measurements() {
    // Ears on a sphere, measured every 20 degrees at one height.
    let ears =
        MicArray::new(vec![[0.0, 0.09, 0.0], [0.0, -0.09, 0.0]]).unwrap().on_sphere(0.09).unwrap().into();
    let waves = soundward::dsp::PlaneWaves::new(&ears, RATE_HZ).unwrap();
    let directions = (-4..=4).map(|step| at(20.0 * step as f32, 0.0)).collect::<Vec<_>>();
    let taps = directions.iter().flat_map(|&direction| waves.response(direction).concat()).collect();
    let head =
        Head::new(directions, ndarray::Array3::from_shape_vec((9, 2, waves.taps()), taps).unwrap(), RATE_HZ)
            .unwrap()
            .into();
    let found = tracks(&head, &talker(&ears, 0.0, at(30.0, 0.0)));
    assert_eq!(found.len(), 1, "{found:?}");
    assert!((found[0].typical.azimuth_deg.unwrap() - 30.0).abs() < 3.0, "{found:?}");
}

#[test]
fn any_blocks_give_the_same_tracks_and_allocate_nothing() {
    let receiver = preset("respeaker-usb");
    let audio = scene(
        &receiver,
        0.3,
        &[(bursts(1, 0.0, 2.0), vec![at(0.0, 20.0)]), (bursts(2, 1.0, 4.0), vec![at(90.0, 20.0)])],
    );
    for algorithm in [Algorithm::Likelihood, Algorithm::SrpPhat, Algorithm::GccPhat] {
        let mut tracker = Tracker::new(TrackerConfig {
            method: algorithm,
            ..TrackerConfig::new(receiver.clone(), RATE_HZ)
        })
        .unwrap();
        let expected = tracker.locate(&audio).unwrap();
        tracker = Clone::clone(&tracker);
        for block in [1, 1_601] {
            let mut found = Vec::with_capacity(expected.len());
            let allocations = allocation_counter::measure(|| {
                audio.samples().chunks(6 * block).for_each(|block| tracker.push(block, &mut found).unwrap());
                tracker.finish(&mut found).unwrap();
            });
            assert_eq!(allocations.count_total, 0, "{algorithm:?}");
            assert!(found == expected, "{algorithm:?}");
            assert!(found.len() > 20, "{algorithm:?}");
        }
    }
}

#[test]
fn a_dead_microphone_and_identical_channels_are_named() {
    let audio = talker(&preset("respeaker-usb"), 0.3, Direction::LEFT);
    let mut tracker = Tracker::new(TrackerConfig::new(preset("respeaker-usb"), RATE_HZ)).unwrap();
    // Channel 5 is silent.
    for (order, expected) in [
        ([0, 1, 2, 5, 4, 5], soundward::Error::DeadChannel(3)),
        ([0, 1, 1, 1, 1, 5], soundward::Error::IdenticalChannels),
    ] {
        let faulty =
            Audio::from_channels(&order.map(|channel| audio.channel(channel).collect::<Vec<_>>()), RATE_HZ)
                .unwrap();
        assert_eq!(tracker.locate(&faulty), Err(expected.clone()));
        assert_eq!(tracker.locate(&faulty.resized(3_200)), Err(expected));
    }
}

#[test]
fn times_stay_right_when_a_caller_goes_on_after_a_fault() {
    let sound = talker(&preset("tau"), 0.3, Direction::LEFT);
    let mut samples = sound.samples().to_vec();
    samples[..4 * 16_000].iter_mut().step_by(4).for_each(|sample| *sample = 0.0);
    let mut tracker = Tracker::new(TrackerConfig::new(preset("tau"), RATE_HZ)).unwrap();
    let mut found = Vec::new();
    assert_eq!(tracker.push(&samples, &mut found), Err(soundward::Error::DeadChannel(0)));
    tracker.finish(&mut found).unwrap();
    assert!(found[0].time_s >= 1.0, "{found:?}");
    assert_eq!(found.last().unwrap().time_s, 3.9, "{found:?}");
}

#[test]
fn a_steps_rows_come_200_ms_after_its_start() {
    let audio = talker(&preset("tau"), 0.3, Direction::LEFT);
    let mut tracker = Tracker::new(TrackerConfig::new(preset("tau"), RATE_HZ)).unwrap();
    let mut rows = 0;
    assert_eq!(tracker.latency_s(), 0.2);
    for (index, block) in audio.samples().chunks(4 * 160).enumerate() {
        let mut found = Vec::new();
        let heard_s = (index + 1) as f64 / 100.0;
        tracker.push(block, &mut found).unwrap();
        assert!(found.iter().all(|row| heard_s - row.time_s < 0.201), "{found:?} at {heard_s}");
        rows += found.len();
    }
    assert!(rows > 35);
}
