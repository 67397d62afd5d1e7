//! Rooms and scenes against independent measurements of them.

use std::{f32::consts::TAU, sync::Arc};

use soundward_core::{Audio, Direction, Label, MicArray, Receiver, seeded};
use soundward_sim::{
    Error, Renderer, Room, SceneConfig, ScenePool, ScenePoolConfig, Simulator, Sounds, Span, Synthetic,
    add_white_noise,
};

const RATE_HZ: u32 = 24_000;
const ROOM: Room =
    Room { size_m: [7.0, 5.0, 3.0], t60_s: 0.5, receiver_m: [3.1, 2.2, 1.4], heading_deg: 0.0 };

/// A microphone at the origin, and one 20 cm along each axis.
fn corner() -> Receiver {
    Receiver::Array(MicArray::new(vec![[0.0; 3], [0.2, 0.0, 0.0], [0.0, 0.2, 0.0], [0.0, 0.0, 0.2]]).unwrap())
}

fn energy(samples: &[f32]) -> f32 {
    samples.iter().map(|sample| sample * sample).sum()
}

fn response(room: Room) -> Vec<f32> {
    Renderer::new(&corner(), RATE_HZ)
        .unwrap()
        .response(&room, Direction::from_degrees(30.0, 10.0), 2.0, &mut seeded(0, "test", 0))
        .unwrap()
        .remove(0)
}

/// By how much each microphone leads the first, from the peaks of plain cross-correlations.
fn direction_heard(audio: &Audio, frame: usize) -> Direction {
    let channel = |index| {
        audio
            .channel(index)
            .skip(frame * 2400)
            .take(2401)
            .collect::<Vec<_>>()
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .collect::<Vec<_>>()
    };
    let first = channel(0);
    let lead = |other: Vec<f32>| {
        let match_at =
            |lag: &usize| first[*lag..].iter().zip(&other[15..2380]).map(|(a, b)| a * b).sum::<f32>();
        (0..=30).max_by(|a, b| match_at(a).total_cmp(&match_at(b))).unwrap() as f32 - 15.0
    };
    Direction::from_vector([1, 2, 3].map(channel).map(lead)).unwrap()
}

#[test]
fn an_independent_estimator_recovers_moving_labels_in_all_octants() {
    let simulator = Simulator::new(
        &corner(),
        Synthetic::new(RATE_HZ),
        SceneConfig { t60_s: Span(0.0, 0.0), ..SceneConfig::default() },
    )
    .unwrap();
    for (index, elevation) in [(0, -35.0), (1, 35.0)] {
        let labels: Vec<_> = (0..90)
            .map(|frame| Label {
                frame,
                class: 0,
                track: 0,
                direction: Direction::from_degrees(4.0 * frame as f32, elevation),
            })
            .collect();
        let scene = simulator.replay(1, index, 91, &labels).unwrap();
        assert_eq!(scene.labels, labels);
        assert!(
            labels
                .iter()
                .all(|label| direction_heard(&scene.audio, label.frame).angle_to_deg(label.direction) < 5.0)
        );
    }
}

#[test]
fn the_direct_sound_has_its_delay_and_the_decay_its_time() {
    let free = response(Room { t60_s: 0.0, ..ROOM });
    let peak =
        |response: &[f32]| (0..response.len()).max_by(|&a, &b| response[a].total_cmp(&response[b])).unwrap();
    let latency = Renderer::new(&corner(), RATE_HZ).unwrap().waves().taps() / 2;
    assert_eq!(peak(&free) - latency, (2.0 / 343.0 * 24_000f32).round() as usize);
    assert!((free.iter().sum::<f32>() - 1.0).abs() < 1e-3);
    for t60_s in [0.3, 0.6, 1.5] {
        let response = response(Room { t60_s, ..ROOM });
        assert_eq!(response[peak(&free)], free[peak(&free)]);
        let reaches = |db: f32| {
            (0..response.len())
                .step_by(24)
                .find(|&n| energy(&response[n..]) < energy(&response) * 10f32.powf(db / 10.0))
                .unwrap()
        };
        let measured_s = 2.0 * (reaches(-35.0) - reaches(-5.0)) as f32 / 24_000.0;
        assert!((measured_s / t60_s - 1.0).abs() < 0.07, "{measured_s} for {t60_s}");
    }
}

/// The values are from `benches/peers/expected_room.py`.
#[test]
fn a_room_matches_pyroomacoustics() {
    const SMOOTHED_EVERY_2_MS: [f32; 12] =
        [0.999, -0.0, 0.731, 0.259, 0.297, 0.606, 1.202, 0.834, 0.476, 1.509, 1.061, 1.426];
    const DB_EACH_50_MS: [f32; 3] = [9.1, 3.8, -2.4];
    let response = response(ROOM);
    let response = &response[Renderer::new(&corner(), RATE_HZ).unwrap().waves().taps() / 2..];
    for (step, expected) in SMOOTHED_EVERY_2_MS.iter().enumerate() {
        let found: f32 =
            (0..96).map(|n| response[92 + 48 * step + n] * (0.5 - 0.5 * (TAU * n as f32 / 96.0).cos())).sum();
        assert!((found - expected).abs() < 0.03, "step {step}: {found}");
    }
    for (piece, expected) in response.chunks(1200).zip(DB_EACH_50_MS) {
        let found =
            10.0 * energy(&piece.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>()).log10();
        assert!((found - expected).abs() < 2.0, "{found} dB against {expected}");
    }
}

#[test]
fn a_moving_tone_has_no_clicks() {
    let renderer = Renderer::new(&Receiver::Array(MicArray::tau()), RATE_HZ).unwrap();
    let tone: Vec<f32> = (0..48_000).map(|n| (TAU * (n % 48) as f32 / 48.0).sin()).collect();
    let path: Vec<_> = (0..20).map(|frame| Direction::from_degrees(9.0 * frame as f32, 0.0)).collect();
    let heard = renderer.render(&ROOM, &tone, &path, 1.5, &mut seeded(0, "test", 0)).unwrap().remove(0);
    // This filter cancels a steady 500 Hz, and leaves any jump.
    let residue = heard[12_000..46_000]
        .windows(3)
        .map(|x| (x[0] + x[2] - 2.0 * (TAU / 48.0).cos() * x[1]).abs())
        .fold(0.0, f32::max);
    assert!(residue < 2e-3, "{residue}");
    assert!(energy(&heard) > 1000.0, "{residue}");
}

/// One clip: a second of sound, a second of silence, and a second of sound.
struct Interrupted([String; 1], f32);

impl Sounds for Interrupted {
    fn sample_rate_hz(&self) -> u32 {
        RATE_HZ
    }

    fn classes(&self) -> &[String] {
        &self.0
    }

    fn clips(&self, _: usize) -> usize {
        1
    }

    fn clip(&self, _: usize, _: usize) -> Result<Arc<[f32]>, Error> {
        Ok((0..72_000).map(|n| if n / 24_000 == 1 { 0.0 } else { self.1 * (n as f32 * 0.2).sin() }).collect())
    }
}

#[test]
fn labels_follow_what_is_audible() {
    let config = SceneConfig {
        t60_s: Span(0.0, 0.0),
        ambience_snr_db: None,
        max_overlap: 1,
        ..SceneConfig::default()
    };
    let scene = |gain| {
        Simulator::new(&corner(), Interrupted(["tone".into()], gain), config.clone())
            .unwrap()
            .scene(3, 0, 300)
    };
    let silent = scene(0.0);
    let scene = scene(0.5).unwrap();
    let heard = scene.audio.channel(0).collect::<Vec<_>>();
    let sounding: Vec<_> =
        (0..300).filter(|frame| energy(&heard[frame * 2400 + 600..][..1800]) > 1e-3).collect();
    assert!((50..250).contains(&sounding.len()));
    assert_eq!(scene.labels.iter().map(|label| label.frame).collect::<Vec<_>>(), sounding);
    assert!(matches!(silent, Err(Error::Inaudible(_))));
}

#[test]
fn ambience_is_diffuse_and_noise_has_its_level() {
    let config = SceneConfig {
        ambience_snr_db: Some(Span(10.0, 10.0)),
        level_db: Span(-20.0, -20.0),
        ..SceneConfig::default()
    };
    let audio = Simulator::new(&corner(), Synthetic::new(RATE_HZ), config)
        .unwrap()
        .replay(0, 0, 60, &[])
        .unwrap()
        .audio;
    let level_db = |audio: &Audio| 10.0 * (energy(audio.samples()) / audio.samples().len() as f32).log10();
    assert!((level_db(&audio) + 30.0).abs() < 0.2);
    assert!((level_db(&add_white_noise(&audio, 0.0, &mut seeded(0, "test", 0)).unwrap()) + 27.0).abs() < 0.2);
    for hz in [400.0, 850.0, 1250.0] {
        let bins = |channel| -> Vec<[f32; 2]> {
            let part = |block: &[f32], wave: fn(f32) -> f32| {
                (0..480)
                    .map(|n| {
                        block[n]
                            * (1.0 - (TAU * n as f32 / 480.0).cos())
                            * wave(TAU * hz * n as f32 / 24_000.0)
                    })
                    .sum()
            };
            audio
                .channel(channel)
                .collect::<Vec<_>>()
                .windows(480)
                .step_by(120)
                .map(|block| [part(block, f32::cos), part(block, f32::sin)])
                .collect()
        };
        let a = bins(0).concat();
        let b = bins(1).concat();
        let angle = TAU * hz * 0.2 / 343.0;
        let coherence = a.iter().zip(&b).map(|(a, b)| a * b).sum::<f32>() / (energy(&a) * energy(&b)).sqrt();
        assert!((coherence - angle.sin() / angle).abs() < 0.1, "{coherence} at {hz} Hz");
    }
}

#[test]
fn a_pools_scene_depends_only_on_its_index_and_interferers_have_no_labels() {
    let simulator = || Simulator::new(&corner(), Synthetic::new(8_000), SceneConfig::training()).unwrap();
    let pool = || {
        ScenePool::new(
            simulator().with_interferers(Synthetic::new(8_000)).unwrap(),
            ScenePoolConfig { events: 16, fresh_per_scene: 1.0 },
            4,
        )
    };
    let used = pool();
    let scenes: Vec<_> = (0..40).map(|index| used.scene(index, 30).unwrap()).collect();
    assert!(
        scenes
            .iter()
            .flat_map(|scene| scene.labels.chunk_by(|a, b| a.frame == b.frame))
            .map(<[_]>::len)
            .max()
            == Some(3)
    );
    assert_eq!(
        (&used.scene(3, 30).unwrap().audio, &pool().scene(39, 30).unwrap().audio),
        (&scenes[3].audio, &scenes[39].audio)
    );
    let plain = simulator().scene(1, 2, 50).unwrap();
    let disturbed = simulator().with_interferers(Synthetic::new(8_000)).unwrap().scene(1, 2, 50).unwrap();
    assert!(plain.labels == disturbed.labels);
    assert!(plain.audio != disturbed.audio);
}
