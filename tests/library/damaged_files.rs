//! Every reader on seeded mutations of a good file: it may refuse them, but never panics.
//! `SOUNDWARD_FUZZ_CASES` runs more of them.

use std::{io::Cursor, panic::catch_unwind, path::Path};

use crate::common::stored;
use rand::{Rng, seq::IndexedRandom};
use soundward::{
    Audio, Direction, Label, Random, crnn, elevation,
    io::{
        AudioReader, FeatureFile, read_array, read_audio, read_labels, read_scaler, read_sofa, write_labels,
        write_wav,
    },
    nn::read_foreign_weights,
    seeded,
    track::Locator,
};

const PIECES: [&[u8]; 12] = [
    b"\0\0\0\0",
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"0",
    b"9999999999",
    b"-1",
    b"1e39",
    b"nan",
    b",",
    b";",
    b"\n",
    b"\"",
];

/// Changes fall in `focus`, the part of a file that has its structure.
fn mutated(original: &[u8], focus: std::ops::Range<usize>, random: &mut Random) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..random.random_range(1..4) {
        let at = random.random_range(focus.clone()).min(bytes.len());
        let piece = *PIECES.choose(random).unwrap();
        match random.random_range(0..10) {
            0 => bytes.truncate(at),
            1 => drop(bytes.splice(at..at, piece.iter().copied())),
            2..6 => bytes[at..].iter_mut().zip(piece).for_each(|(byte, new)| *byte = *new),
            _ => bytes.get_mut(at).into_iter().for_each(|byte| *byte ^= 1 << random.random_range(0..8)),
        }
    }
    bytes
}

/// `read` says whether it took the file.
fn survives(name: &str, original: &[u8], focus_bytes: usize, read: fn(&Path) -> bool) {
    let folder = tempfile::tempdir().unwrap();
    let cases = std::env::var("SOUNDWARD_FUZZ_CASES").map_or(400, |cases| cases.parse().unwrap());
    let try_on = |bytes: &[u8]| {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        catch_unwind(|| read(&folder.path().join(name))).ok()
    };
    assert_eq!(try_on(original), Some(true), "{name}");
    let outcome = |case| {
        try_on(&mutated(original, 0..focus_bytes.min(original.len()), &mut seeded(0, name, case)))
            .unwrap_or_else(|| panic!("{name}, case {case}"))
    };
    assert!((0..cases).map(outcome).filter(|taken| !taken).count() > 0, "{name}");
}

fn file(name: &str) -> Vec<u8> {
    std::fs::read(stored(name)).unwrap()
}

#[test]
fn audio() {
    let header = "NIST_1A\n   256\nsample_count -i 10\nsample_n_bytes -i 2\nchannel_count -i 2\nsample_byte_format -s2 01\nsample_rate -i 16000\nend_head\n";
    survives("sphere", format!("{header:<296}").as_bytes(), 140, |path| read_audio(path).is_ok());
    for name in ["tone.wav", "tone.flac", "tone.ogg", "tone.aiff"] {
        survives(name, &file(name), 4_000, |path| read_audio(path).is_ok());
    }
    survives("live", &file("tone.wav"), 60, |path| {
        AudioReader::live("pipe", Cursor::new(std::fs::read(path).unwrap()), None)
            .and_then(|reader| reader.read(0, u64::MAX))
            .is_ok()
    });
}

#[test]
fn text() {
    survives("labels", b"frame,class,source,azimuth,elevation\n3,1,0,90,0\n4,1,0,-45.5,10\n", 99, |path| {
        read_labels(path).is_ok()
    });
    survives("axes", b"3;1;0;0,5;0;1\n4;1;0;1;0;0\n", 99, |path| read_labels(path).is_ok());
    let array = b"positions = [[0.04, 0, 0], [0, 0.04, 0]]\nchannels = [1, 2]\nstream_channels = 3\nsphere_radius = 0.04\n";
    survives("array", array, 999, |path| read_array(path).is_ok());
}

#[test]
fn hdf5() {
    survives("head", &file("head.sofa"), 9_999, |path| read_sofa(path).is_ok());
    survives("features", &file("v1-features.h5"), 99_999, |path| {
        FeatureFile::open(path).and_then(|file| file.features()).is_ok()
    });
    survives("scaler", &file("v1-scaler.h5"), 99_999, |path| {
        FeatureFile::open(path).and_then(|file| read_scaler(&file)).is_ok()
    });
}

#[test]
fn models() {
    fn runs(mut locator: impl Locator) -> bool {
        let samples = (0..locator.channels() * 8_000).map(|n| (n as f32).sin()).collect();
        locator.locate(&Audio::new(samples, locator.channels(), 16_000).unwrap()).is_ok()
    }
    survives("crnn", &file("v1-compact.safetensors"), 2_000, |path| {
        crnn::Model::load(path).is_ok_and(|model| runs(model.locator()))
    });
    survives("salsa", &file("v1-paper.safetensors"), 2_000, |path| {
        crnn::Model::load(path).is_ok_and(|model| runs(model.locator()))
    });
    survives("mlp", &file("v1-elevation.safetensors"), 1_200, |path| {
        elevation::Model::load(path).is_ok_and(|model| runs(model.locator()))
    });
    survives("checkpoint", &file("lightning.ckpt"), 20_000, |path| read_foreign_weights(path).is_ok());
}

#[test]
fn what_is_written_is_read_back() {
    let folder = tempfile::tempdir().unwrap();
    for case in 0..20 {
        let mut random = seeded(0, "round trip", case);
        let path = folder.path().join("file");
        let channels = random.random_range(1..=256);
        let frames = random.random_range(1..400);
        let audio = Audio::new(
            (0..channels * frames).map(|_| random.random_range(-2.0..2.0)).collect(),
            channels,
            random.random_range(1_000..200_000),
        )
        .unwrap();
        write_wav(&path, &audio).unwrap();
        assert_eq!(read_audio(&path).unwrap(), audio);
        assert_eq!(
            AudioReader::open(&path).unwrap().read(frames as u64 / 2, 999).unwrap().samples(),
            &audio.samples()[frames / 2 * channels..]
        );

        let labels: Vec<_> = (0..frames)
            .map(|frame| Label {
                frame,
                class: frame % 7,
                track: channels,
                direction: Direction::on_lattice(frame, frames),
            })
            .collect();
        let path = folder.path().join("labels");
        write_labels(&path, &labels).unwrap();
        let read = read_labels(&path).unwrap();
        assert_eq!(read.len(), frames);
        assert!(read.iter().zip(&labels).all(|(a, b)| Label { direction: b.direction, ..*a } == *b
            && a.direction.angle_to_deg(b.direction) < 0.08));
    }
}
