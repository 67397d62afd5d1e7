//! Any method, on audio from anywhere.

use std::{io::Cursor, ops::ControlFlow};

use soundward::{
    Audio, Error, Locator, Method, Receiver, RowSettings,
    io::{AudioReader, write_wav},
};

use crate::common::scenes::{at, error_deg, preset, talker};

fn streamed(method: &Method, mut reader: AudioReader) -> Vec<soundward::Estimate> {
    let mut estimates = Vec::new();
    let keep = |block: soundward::Block| {
        estimates.extend_from_slice(block.estimates);
        ControlFlow::Continue(())
    };
    method.stream(&mut reader, &drop, keep).unwrap();
    estimates
}

#[test]
fn samples_a_file_a_pipe_and_mono_files_give_the_same_rows_for_every_method() {
    let folder = tempfile::tempdir().unwrap();
    let array = talker(&preset("tau"), 0.2, at(50.0, 20.0)).resized(24_000);
    for name in ["tau", "events", "binaural", "elevation"] {
        let method = Method::open(name).unwrap();
        let channels =
            Vec::from_iter((0..method.channels()).map(|index| Vec::from_iter(array.channel(index))));
        let audio = Audio::from_channels(&channels, 16_000).unwrap();
        let path = folder.path().join("all.wav");
        write_wav(&path, &audio).unwrap();
        let mut mono_paths = Vec::new();
        for (index, channel) in channels.into_iter().enumerate() {
            mono_paths.push(folder.path().join(format!("{index}.wav")));
            write_wav(&mono_paths[index], &Audio::new(channel, 1, 16_000).unwrap()).unwrap();
        }
        let pipe = AudioReader::live("pipe", Cursor::new(std::fs::read(&path).unwrap()), None).unwrap();

        let expected = method.locate(&audio).unwrap().estimates;
        assert!(!expected.is_empty(), "{name}");
        let mono = AudioReader::open_channels(&mono_paths).unwrap();
        for found in
            [method.locate_file(&path).unwrap().estimates, streamed(&method, pipe), streamed(&method, mono)]
        {
            assert_eq!(found.len(), expected.len(), "{name}");
            for (found, expected) in found.iter().zip(&expected) {
                assert_eq!((found.time_s, found.track), (expected.time_s, expected.track), "{name}");
                let apart_deg = found.elevation_deg.unwrap() - expected.elevation_deg.unwrap();
                assert!(apart_deg.abs() < 0.1, "{name}: {found:?} for {expected:?}");
            }
        }
    }
}

#[test]
fn every_locator_fits_one_box_and_names_a_dead_channel() {
    let array = talker(&preset("tau"), 0.2, at(50.0, 20.0)).resized(24_000);
    for name in ["tau", "events", "binaural", "elevation"] {
        let mut locator: Box<dyn Locator + Send> = Method::open(name).unwrap().locator(16_000).unwrap();
        let mut channels =
            Vec::from_iter((0..locator.channels()).map(|index| Vec::from_iter(array.channel(index))));
        channels[1].fill(0.0);
        channels[1][0] = 0.001; // a click as the recorder starts
        let audio = Audio::from_channels(&channels, 16_000).unwrap();
        let error = std::thread::spawn(move || locator.locate(&audio)).join().unwrap().unwrap_err();
        assert!(matches!(error, Error::DeadChannel(1) | Error::DeadEar("right")), "{name}: {error}");
    }
}

#[test]
fn a_folder_run_that_is_stopped_keeps_no_part_of_a_result() {
    let folder = tempfile::tempdir().unwrap();
    let [input, out] = ["in", "out"].map(|name| folder.path().join(name));
    write_wav(input.join("a.wav"), &talker(&preset("tau"), 0.0, at(0.0, 0.0))).unwrap();
    let method = Method::open("tau").unwrap();
    let stopped = RowSettings { is_stopped: Some(|| true), ..RowSettings::default() };
    assert!(method.locate_folder(&input, &out, &stopped, &drop).is_err());
    assert_eq!(method.locate_folder(&input, &out, &RowSettings::default(), &drop).unwrap().written, 1);
}

#[test]
fn fuma_gives_the_direction_that_ambix_does() {
    let truth = at(60.0, 20.0);
    let ambix = talker(&Receiver::Ambisonic, 0.0, truth).resized(16_000);
    let [w, y, z, x] = [0, 1, 2, 3].map(|index| Vec::from_iter(ambix.channel(index)));
    let w = w.iter().map(|sample| sample / 2f32.sqrt()).collect();
    let fuma = Audio::from_channels(&[w, x, y, z], 16_000).unwrap();
    let tracks = Method::open("fuma").unwrap().locate(&fuma).unwrap().tracks();
    assert_eq!(tracks.len(), 1, "{tracks:?}");
    assert!(error_deg(&tracks[0], truth) < 2.0, "{tracks:?}");
}
