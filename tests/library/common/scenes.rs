//! Small simulated scenes for the tracker's tests.

use rand::Rng;
use soundward::{
    Audio, Direction, Estimate, MicArray, Receiver, Track, seeded,
    sim::{Renderer, Room, add_white_noise},
    track::{Locator, Summary, Tracker, TrackerConfig},
};

pub const RATE_HZ: u32 = 16_000;

pub fn at(azimuth: f32, elevation: f32) -> Direction {
    Direction::from_degrees(azimuth, elevation)
}

/// Noise in syllables of varying lengths, from `start_s` to `end_s`.
pub fn bursts(seed: u64, start_s: f32, end_s: f32) -> Vec<f32> {
    let mut random = seeded(seed, "bursts", 0);
    let mut sound = vec![0.0; (start_s * 16e3) as usize];
    while sound.len() < (end_s * 16e3) as usize {
        let length = random.random_range(1_000..3_500);
        let gain = random.random_range(0.03..0.1);
        sound.extend(
            (0..length)
                .map(|n| gain * (-3.0 * n as f32 / length as f32).exp() * random.random_range(-1.0..1.0)),
        );
    }
    sound.truncate((end_s * 16e3) as usize);
    sound
}

/// Four seconds in a room, with white noise 30 dB down, as the receiver's stream.
pub fn scene(receiver: &Receiver, t60_s: f32, sources: &[(Vec<f32>, Vec<Direction>)]) -> Audio {
    let renderer = Renderer::new(receiver, RATE_HZ).unwrap();
    let mut random = seeded(0, "scene", 0);
    let room = Room { size_m: [6.0, 5.0, 3.4], t60_s, receiver_m: [2.7, 2.4, 1.6], heading_deg: 20.0 };
    let mut mix = vec![vec![0.0; 64_000]; receiver.channels()];
    for (sound, path) in sources {
        for (sum, heard) in mix.iter_mut().zip(renderer.render(&room, sound, path, 1.2, &mut random).unwrap())
        {
            sum.iter_mut().zip(heard).for_each(|(sum, sample)| *sum += sample);
        }
    }
    let audio = add_white_noise(&Audio::from_channels(&mix, RATE_HZ).unwrap(), 30.0, &mut random).unwrap();
    if let Receiver::Array(array) = receiver { array.stream_of(audio).unwrap() } else { audio }
}

pub fn talker(receiver: &Receiver, t60_s: f32, direction: Direction) -> Audio {
    scene(receiver, t60_s, &[(bursts(1, 0.0, 4.0), vec![direction])])
}

pub fn estimates(config: TrackerConfig, audio: &Audio) -> Vec<Estimate> {
    Tracker::new(config).unwrap().locate(audio).unwrap()
}

pub fn tracks(receiver: &Receiver, audio: &Audio) -> Vec<Track> {
    Summary::from_iter(estimates(TrackerConfig::new(receiver.clone(), RATE_HZ), audio)).tracks(0.1)
}

pub fn error_deg(track: &Track, truth: Direction) -> f32 {
    track.typical.direction().unwrap().angle_to_deg(truth)
}

pub fn preset(name: &str) -> Receiver {
    MicArray::preset(name).unwrap().into()
}
