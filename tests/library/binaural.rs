//! The built-in `binaural` and the renderer check, on heads made of a sphere and an echo.

use rand::Rng;
use soundward::{
    Audio, Direction, Estimate, Head, MicArray, Orientation, Receiver,
    binaural::interaural,
    dsp::{Convolver, PlaneWaves, resample},
    ears::{Fault, Model, RendererCheck},
    seeded,
    sim::add_white_noise,
    track::Locator,
};

const RATE_HZ: u32 = 16_000;

/// Two ears on a ball, which hear front, back, up and down all alike.
fn ball() -> PlaneWaves {
    let ears = MicArray::new(vec![[0.0, 0.09, 0.0], [0.0, -0.09, 0.0]]).unwrap().on_sphere(0.09).unwrap();
    PlaneWaves::new(&Receiver::Array(ears), RATE_HZ).unwrap()
}

/// The ball from 40° below level up, with an echo in each ear that tells the direction.
fn head(symmetric: bool) -> Head {
    let ball = ball();
    let directions: Vec<_> = (-4..=8)
        .flat_map(|ring| {
            (0..24).map(move |step| Direction::from_degrees(15.0 * step as f32, 10.0 * ring as f32))
        })
        .collect();
    let mut responses = ndarray::Array3::zeros((directions.len(), 2, ball.taps() + 40));
    for (mut ears, direction) in responses.outer_iter_mut().zip(&directions) {
        let [x, y, _] = direction.vector();
        for (ear, response) in ball.response(*direction).iter().enumerate() {
            let delay = (14.0 + direction.elevation_deg() / 10.0).round() as usize
                + if symmetric { 0 } else { 7 * ear };
            let gain = 0.35 + 0.2 * x + 0.15 * if ear == 0 { y } else { -y };
            for (tap, value) in response.iter().enumerate() {
                ears[[ear, tap]] += value;
                ears[[ear, tap + delay]] += gain * value;
                ears[[ear, tap + 3]] += gain * x * value;
            }
        }
    }
    Head::new(directions, responses, RATE_HZ).unwrap()
}

fn noise(samples: usize) -> Vec<f32> {
    seeded(3, "test", 0).random_iter::<f32>().take(samples).map(|value| 0.2 * (value - 0.5)).collect()
}

/// Each 20 ms comes from where `direction` says for that time.
fn render(waves: &PlaneWaves, sound: &[f32], direction: impl Fn(f32) -> Direction) -> Audio {
    let mut ears = [vec![0.0; sound.len()], vec![0.0; sound.len()]];
    for (start, block) in (0..).step_by(320).zip(sound.chunks(320)) {
        let convolver = Convolver::new(block, waves.taps());
        let responses = waves.response(direction((start + 160) as f32 / RATE_HZ as f32));
        convolver.add_each_to(&responses, &mut ears, start);
    }
    Audio::from_channels(&ears, RATE_HZ).unwrap()
}

fn changed(audio: &Audio, change: impl Fn(&mut [Vec<f32>; 2])) -> Audio {
    let mut ears = [0, 1].map(|ear| audio.channel(ear).collect());
    change(&mut ears);
    Audio::from_channels(&ears, RATE_HZ).unwrap()
}

fn assert_alike(found: &[Estimate], expected: &[Estimate]) {
    assert!(!found.is_empty());
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.time_s == expected.time_s, "{found:?}, {expected:?}");
        assert!(
            found.direction().unwrap().angle_to_deg(expected.direction().unwrap()) < 0.1,
            "{found:?}, {expected:?}"
        );
    }
}

#[test]
fn the_summary_holds_a_known_delay_and_level_difference_and_mirrors_exactly() {
    let sound = noise(16_004);
    let model = Model::built_in().unwrap();
    let ears = [sound[4..].to_vec(), sound[..16_000].iter().map(|sample| sample / 2.0).collect()];
    let [mut summary, swapped] = [[0, 1], [1, 0]].map(|order| {
        model.summarise(&Audio::from_channels(&order.map(|ear| &ears[ear]), RATE_HZ).unwrap()).unwrap()
    });
    for band in summary.chunks(interaural::BAND_VALUES) {
        // The left ear leads by 0.25 ms, which is given in halves of a millisecond.
        assert!((band[0] - 2f32.ln()).abs() < 0.03, "{band:?}");
        assert!(band[2] > 0.95, "{band:?}");
        assert!((band[13] - 0.5).abs() < 0.01, "{band:?}");
    }
    interaural::mirror(&mut summary);
    assert!(summary.iter().zip(swapped).all(|(a, b)| (a - b).abs() < 1e-2));
}

#[test]
fn the_side_is_right_at_any_level_and_in_any_blocks() {
    let mut locator = Model::built_in().unwrap().locator();
    for azimuth in [-60.0, 0.0, 25.0] {
        let audio = render(&ball(), &noise(24_000), |_| Direction::from_degrees(azimuth, 0.0));
        let estimates = locator.locate(&audio).unwrap();
        let sideways =
            |estimate: &Estimate| 90.0 - estimate.direction().unwrap().angle_to_deg(Direction::LEFT);
        assert_eq!(estimates.len(), 15, "{estimates:?}");
        assert!(
            estimates.iter().all(|estimate| (sideways(estimate) - azimuth).abs() < 10.0),
            "{estimates:?}"
        );
        for gain in [0.01, 1e4] {
            assert_alike(
                &locator
                    .locate(&changed(&audio, |ears| {
                        ears.iter_mut().flatten().for_each(|sample| *sample *= gain)
                    }))
                    .unwrap(),
                &estimates,
            );
        }
        let mut streamed = Vec::new();
        for (block, end) in audio.samples().chunks(2 * 97).zip((97..).step_by(97)) {
            locator.push(block, &mut streamed).unwrap();
            let due =
                (f64::from(end.min(24_000)) / f64::from(RATE_HZ) - locator.latency_s()) / locator.step_s();
            assert!(streamed.len() as f64 >= due.floor());
        }
        locator.finish(&mut streamed).unwrap();
        assert_alike(&streamed, &estimates);
    }
}

#[test]
fn silence_and_sourceless_noise_give_no_rows_and_a_pause_parts_two_sources() {
    let mut locator = Model::built_in().unwrap().locator();
    let silence = Audio::new(vec![0.0; 64_000], 2, RATE_HZ).unwrap();
    assert!(locator.locate(&silence).unwrap().is_empty());
    let hiss = add_white_noise(
        &Audio::new(vec![1e-4; 64_000], 2, RATE_HZ).unwrap(),
        -40.0,
        &mut seeded(0, "test", 0),
    )
    .unwrap();
    assert!(locator.locate(&hiss).unwrap().is_empty());
    let mut sound = noise(32_000);
    sound[12_000..19_200].fill(0.0);
    let audio = render(&ball(), &sound, |time_s| {
        Direction::from_degrees(if time_s < 1.0 { 70.0 } else { -70.0 }, 0.0)
    });
    let (before, after): (Vec<Estimate>, Vec<Estimate>) =
        locator.locate(&audio).unwrap().iter().partition(|estimate| estimate.time_s < 0.75);
    let is_left = |estimate: &Estimate| estimate.azimuth_deg > Some(0.0);
    assert_eq!(before.len(), 8);
    assert!(before.iter().all(is_left), "{before:?}");
    assert!((8..=9).contains(&after.len()), "{after:?}");
    assert!(after.iter().all(|estimate| estimate.time_s > 1.05 && !is_left(estimate)), "{after:?}");
    assert!(locator.locate(&silence.resized(300)).is_err());
}

#[test]
fn rows_keep_to_the_sound_over_noise_and_an_offset_and_a_dead_ear_is_named() {
    let mut locator = Model::built_in().unwrap().locator();
    let mut sound = vec![0.0; 40_000];
    sound[16_000..24_000].copy_from_slice(&noise(8_000));
    let audio = render(&ball(), &sound, |_| Direction::LEFT);
    for snr_db in [10.0, 50.0] {
        let noisy = add_white_noise(&audio, snr_db, &mut seeded(0, "test", 0)).unwrap();
        let estimates = locator
            .locate(&changed(&noisy, |ears| ears[0].iter_mut().for_each(|sample| *sample += 0.01)))
            .unwrap();
        assert!(estimates.len() >= 5, "{estimates:?}");
        assert!(estimates.iter().all(|estimate| (0.85..1.55).contains(&estimate.time_s)), "{estimates:?}");
    }
    assert!(locator.locate(&Audio::new(vec![0.01; 32_000], 2, RATE_HZ).unwrap()).unwrap().is_empty());
    assert!(
        locator
            .locate(&changed(&audio, |ears| ears[1].fill(0.0)))
            .unwrap_err()
            .to_string()
            .contains("right ear")
    );
}

#[test]
fn a_turning_head_tells_front_from_back() {
    let mut locator = Model::built_in().unwrap().locator();
    let turned = |time_s: f32| Orientation::from_degrees(30.0 * time_s - 30.0, 0.0, 0.0).unwrap();
    for azimuth in [0.0, 40.0, 140.0, 180.0, -150.0, -20.0] {
        let truth = Direction::from_degrees(azimuth, 0.0);
        locator.reset();
        [0.0, 2.0].into_iter().for_each(|time_s| locator.turn_head(time_s.into(), turned(time_s)).unwrap());
        let estimates =
            locator.locate(&render(&ball(), &noise(32_000), |time_s| turned(time_s).to_head(truth))).unwrap();
        let found = estimates.last().unwrap().azimuth_deg.unwrap();
        assert!(Direction::from_degrees(found, 0.0).angle_to_deg(truth) < 20.0, "{azimuth}: {found}");
    }
    locator.reset();
    locator.turn_head(0.0, turned(1.0)).unwrap();
    let audio = render(&ball(), &noise(64_000), |time_s| {
        Direction::from_degrees(if time_s < 3.0 { 60.0 } else { -60.0 }, 0.0)
    });
    assert!(locator.locate(&audio).unwrap().last().unwrap().azimuth_deg < Some(-30.0));
    locator.turn_head(1.0, turned(0.0)).unwrap();
    assert!(locator.turn_head(0.5, turned(0.0)).is_err());
}

#[test]
fn the_renderer_check_names_each_fault() {
    let head = head(false);
    let waves = PlaneWaves::new(&head.clone().into(), RATE_HZ).unwrap();
    let check = RendererCheck::new(&head, RATE_HZ, 10.0).unwrap();
    let rendered =
        |azimuth, elevation| render(&waves, &noise(8_000), |_| Direction::from_degrees(azimuth, elevation));
    let faults = |audio: &Audio, elevation| {
        check.check(audio, None, Direction::from_degrees(45.0, elevation)).unwrap().faults
    };
    let right = rendered(45.0, 30.0);
    for (audio, elevation, expected) in [
        (right.clone(), 30.0, &[][..]),
        (rendered(52.0, 30.0), 30.0, &[]),
        (changed(&right, |ears| ears.swap(0, 1)), 30.0, &[Fault::SwappedEars]),
        (rendered(-45.0, 30.0), 30.0, &[Fault::MirroredAzimuth]),
        (rendered(135.0, 30.0), 30.0, &[Fault::FrontForBack]),
        (rendered(45.0, -30.0), 30.0, &[Fault::MirroredElevation]),
        (rendered(45.0, -40.0), -70.0, &[Fault::ElevationClamped { at_deg: -40.0, by_the_head: true }]),
        (right.clone(), 60.0, &[Fault::ElevationClamped { at_deg: 30.0, by_the_head: false }]),
        (rendered(45.0, 40.0), 30.0, &[]),
        (changed(&right, |ears| ears[0].fill(0.0)), 30.0, &[Fault::DeadEar]),
        (
            render(&waves, &Vec::from_iter((0..8_000).map(|n| 0.1 * (0.4 * n as f32).sin())), |_| {
                Direction::LEFT
            }),
            30.0,
            &[Fault::Narrow],
        ),
        (rendered(75.0, 30.0), 30.0, &[Fault::Misplaced]),
        (
            changed(&right, |ears| ears[1].iter_mut().for_each(|sample| *sample *= -1.0)),
            30.0,
            &[Fault::InvertedPolarity],
        ),
        (changed(&right, |ears| ears[1].reverse()), 30.0, &[Fault::OtherHead]),
        (changed(&right, |ears| ears.iter_mut().for_each(|ear| ear.fill(0.0))), 30.0, &[Fault::Silent]),
    ] {
        assert_eq!(faults(&audio, elevation), expected);
    }
    let offset = changed(&right, |[left, right]| {
        left.iter_mut().for_each(|sample| *sample *= 0.5);
        right.rotate_right(2);
    });
    let found = faults(&offset, 30.0);
    assert!(
        matches!(found[..], [Fault::LevelOffset(db), Fault::DelayOffset(us)] if (db + 6.02).abs() < 0.1 && (us + 125.0).abs() < 3.0),
        "{found:?}"
    );
}

#[test]
fn straight_ahead_of_a_symmetric_head_the_dry_source_settles_it() {
    let head = head(true);
    let waves = PlaneWaves::new(&head.clone().into(), RATE_HZ).unwrap();
    let check = RendererCheck::new(&head, RATE_HZ, 10.0).unwrap();
    let mut dry = vec![0.0; 8_000];
    let intended = Direction::from_degrees(0.0, 20.0);
    Convolver::new(&noise(8_000), 60).add_to(&noise(60), &mut dry);
    let mut other = vec![0.0; dry.len()];
    Convolver::new(&dry, 40).add_to(&noise(100)[60..], &mut other);
    let audio = render(&waves, &dry, |_| intended);
    let other = Audio::new(other, 1, RATE_HZ).unwrap();
    assert_eq!(
        check.check(&audio, Some(&other), intended).unwrap(),
        check.check(&audio, None, intended).unwrap()
    );
    // The rendering has no treble but its own rounding, which is the same in both ears.
    let dull = resample(&Audio::new(dry.clone(), 1, RATE_HZ).unwrap(), 8_000).unwrap().into_owned();
    let rounded =
        changed(&render(&waves, resample(&dull, RATE_HZ).unwrap().samples(), |_| intended), |ears| {
            ears.iter_mut().flatten().for_each(|sample| *sample = (*sample * 32_768.0).round() / 32_768.0)
        });
    assert_eq!(check.check(&rounded, Some(&dull), intended).unwrap().faults, []);
    for (azimuth, expected) in [(0.0, &[][..]), (180.0, &[Fault::FrontForBack])] {
        let audio = render(&waves, &dry, |_| Direction::from_degrees(azimuth, 20.0));
        assert_eq!(
            check
                .check(&audio, Some(&Audio::new(dry.clone(), 1, RATE_HZ).unwrap()), intended)
                .unwrap()
                .faults,
            expected
        );
    }
}
