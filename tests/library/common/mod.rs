//! What the integration tests share.

pub mod scenes;

use std::path::PathBuf;

use soundward::{
    Audio, Direction, Estimate,
    dsp::{Convolver, resample},
    io::read_audio,
    lab::FolderSounds,
    nn::{
        Weights,
        candle::{Device, Tensor},
    },
    sim::Sounds,
    track::{Locator, Summary},
};

/// A path in the folder of real data.
pub fn data(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("SOUNDWARD_DATA").expect("SOUNDWARD_DATA names the folder of real data"))
        .join(path)
}

/// A file that the project keeps for its tests.
pub fn stored(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name)
}

pub fn test_speech(sample_rate_hz: u32) -> FolderSounds {
    FolderSounds::open(data("sounds/test"), &["female_speech".into(), "male_speech".into()], sample_rate_hz)
        .unwrap()
}

/// The direction of the track with the most rows.
pub fn main_source(estimates: Vec<Estimate>) -> Option<Direction> {
    let tracks = Summary::from_iter(estimates.clone()).tracks(0.1);
    let rows = |track| estimates.iter().filter(|estimate| estimate.track == track).count();
    tracks.iter().max_by_key(|track| rows(track.typical.track))?.typical.direction()
}

pub fn median(mut values: Vec<f32>) -> f32 {
    values.sort_by(f32::total_cmp);
    values[values.len() / 2]
}

/// The Eigenmike's capsules that form each TAU tetrahedron, and where the talker is for it.
pub fn tetrahedra() -> Vec<(Vec<usize>, Direction)> {
    let table = std::fs::read_to_string(data("arrays/eigenmike/tetrahedra.csv")).unwrap();
    let rows = table
        .lines()
        .skip(1)
        .map(|line| line.split(',').map(|field| field.parse().unwrap()).collect::<Vec<f32>>());
    rows.map(|row| {
        (row[..4].iter().map(|&capsule| capsule as usize).collect(), Direction::from_degrees(row[4], row[5]))
    })
    .collect()
}

/// The error for each set of capsules, with 4 s of test speech in the measured classroom.
pub fn classroom_errors(locator: &mut impl Locator, arrays: Vec<(Vec<usize>, Direction)>) -> Vec<f32> {
    let responses =
        resample(&read_audio(data("arrays/eigenmike/metu_classroom_response_32ch.wav")).unwrap(), 24_000)
            .unwrap()
            .into_owned();
    let speech = test_speech(24_000);
    let error = |(index, (capsules, truth)): (usize, (Vec<usize>, Direction))| {
        let clip = speech.clip(index % 2, index / 2 % 12).unwrap();
        let convolver = Convolver::new(&clip[..clip.len().min(96_000)], responses.frames());
        let mut channels = vec![vec![0.0; 96_000]; capsules.len()];
        capsules.iter().zip(&mut channels).for_each(|(&capsule, channel)| {
            convolver.add_to(&responses.channel(capsule).collect::<Vec<_>>(), channel)
        });
        main_source(locator.locate(&Audio::from_channels(&channels, 24_000).unwrap()).unwrap())
            .map_or(180.0, |found| found.angle_to_deg(truth))
    };
    arrays.into_iter().enumerate().map(error).collect()
}

/// The largest difference between two sequences of one length. A NaN counts as the largest.
pub fn worst<'a>(
    found: impl IntoIterator<Item = &'a f32>,
    expected: impl IntoIterator<Item = &'a f32>,
) -> f32 {
    let (found, expected) = (Vec::from_iter(found), Vec::from_iter(expected));
    assert_eq!(found.len(), expected.len());
    found
        .iter()
        .zip(expected)
        .map(|(a, b)| (*a - b).abs())
        .max_by(f32::total_cmp)
        .expect("something to compare")
}

/// The names and shapes of a SALSA checkpoint's tensors.
fn salsa_layout(width: usize) -> Vec<(String, Vec<usize>)> {
    let mut layout = Vec::new();
    let mut unit = |convolution: String, norm: String, inputs, outputs, size| {
        layout.push((format!("encoder.{convolution}.weight"), vec![outputs, inputs, size, size]));
        layout.extend(
            ["weight", "bias", "running_mean", "running_var"]
                .map(|part| (format!("encoder.{norm}.{part}"), vec![outputs])),
        );
    };
    let mut blocks = vec![("conv_block1".to_string(), 7, width)];
    for layer in 1..=4 {
        let inputs = blocks[blocks.len() - 1].2;
        let outputs = width << (layer - 1);
        blocks.extend([
            (format!("resnet.layer{layer}.0"), inputs, outputs),
            (format!("resnet.layer{layer}.1"), outputs, outputs),
        ]);
    }
    for (name, inputs, outputs) in blocks {
        unit(format!("{name}.conv1"), format!("{name}.bn1"), inputs, outputs, 3);
        unit(format!("{name}.conv2"), format!("{name}.bn2"), outputs, outputs, 3);
        if 2 * inputs == outputs {
            unit(format!("{name}.downsample.1"), format!("{name}.downsample.2"), inputs, outputs, 1);
        }
    }
    let hidden = 4 * width;
    for suffix in ["l0", "l0_reverse", "l1", "l1_reverse"] {
        let tensors = [
            ("weight_ih", vec![3 * hidden, 2 * hidden]),
            ("weight_hh", vec![3 * hidden, hidden]),
            ("bias_ih", vec![3 * hidden]),
            ("bias_hh", vec![3 * hidden]),
        ];
        layout.extend(tensors.map(|(part, shape)| (format!("decoder.gru.{part}_{suffix}"), shape)));
    }
    for head in ["event", "x", "y", "z"] {
        let tensors = [
            ("1.weight", vec![hidden, 2 * hidden]),
            ("1.bias", vec![hidden]),
            ("2.weight", vec![12, hidden]),
            ("2.bias", vec![12]),
        ];
        layout.extend(tensors.map(|(part, shape)| (format!("decoder.{head}_fc_{part}"), shape)));
    }
    layout
}

/// A SALSA checkpoint whose weights are a hash of their name and index.
pub fn formula_weights(width: usize) -> Weights {
    let tensor = |(name, shape): (String, Vec<usize>)| {
        let size = shape.iter().product::<usize>();
        let key = name.bytes().map(u64::from).sum::<u64>() << 32;
        let value = |index: usize| {
            let mut z = (index as u64 + 1 + key).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            z = (z ^ z >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
            z = (z ^ z >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
            let uniform = ((z ^ z >> 31) >> 40) as f32 / (1 << 23) as f32 - 1.0;
            match shape[..] {
                [rows, _, ..] => uniform * (3.0 * rows as f32 / size as f32).sqrt(),
                _ if name.ends_with(".weight") || name.ends_with("running_var") => 1.0 + uniform / 4.0,
                _ => uniform / 10.0,
            }
        };
        let tensor = Tensor::from_vec((0..size).map(value).collect(), &shape[..], &Device::Cpu).unwrap();
        (name, tensor)
    };
    salsa_layout(width).into_iter().map(tensor).collect()
}
