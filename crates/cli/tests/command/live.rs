//! The tracker from files, folders and standard input.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use crate::common::Folder;
use soundward::{
    Audio,
    io::{read_audio, write_wav},
};

/// Writes `talk.wav` for a ReSpeaker, with samples that every encoding holds exactly.
fn talk(folder: &Folder) -> Vec<i16> {
    folder.sounds();
    folder.run("simulate --array respeaker-usb --sounds sounds --scenes 1 --seconds 5 --sample-rate 16000 --elevation 10,40 --out set");
    let audio = read_audio(folder.path("set/mic_dev/dev-train/fold1_room1_mix001.wav")).unwrap();
    let samples: Vec<i16> = audio.samples().iter().map(|sample| (sample * 32768.0) as i16).collect();
    write_wav(
        folder.path("talk.wav"),
        &Audio::new(samples.iter().map(|&sample| f32::from(sample) / 32768.0).collect(), 6, 16_000).unwrap(),
    )
    .unwrap();
    samples
}

#[test]
fn standard_input_gives_the_files_rows_before_it_ends() {
    let folder = Folder::new();
    let samples = talk(&folder);
    let expected = folder.run("locate talk.wav --array respeaker-usb --format jsonl");
    assert!(expected.lines().count() > 20);
    let encoded = |width: usize| {
        samples
            .iter()
            .flat_map(|&sample| (i32::from(sample) << 16).to_le_bytes().into_iter().skip(4 - width))
            .collect::<Vec<u8>>()
    };
    let floats = samples.iter().flat_map(|&sample| (f32::from(sample) / 32768.0).to_le_bytes()).collect();
    for (encoding, bytes) in [
        ("s16", encoded(2)),
        ("s24", encoded(3)),
        ("s32", encoded(4)),
        ("f32", floats),
        ("", folder.read("talk.wav")),
    ] {
        let raw = if encoding.is_empty() {
            String::new()
        } else {
            format!(" --sample-rate 16000 --encoding {encoding}")
        };
        let mut child = folder
            .command(&format!("locate - --array respeaker-usb{raw}"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut input = child.stdin.take().unwrap();
        bytes.chunks(1_001).for_each(|piece| input.write_all(piece).unwrap());
        // The input is still open, so these lines were flushed. The last step waits for what follows it.
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let early = expected.lines().filter(|row| !row.contains("\"time_s\":4.9")).count();
        let mut rows = Vec::from_iter(lines.by_ref().take(early));
        drop(input);
        rows.extend(lines);
        assert!(child.wait().unwrap().success(), "{encoding}");
        assert!(rows.iter().eq(expected.lines()), "{encoding}");
    }
}

#[test]
fn a_folder_is_tracked_scored_and_plotted() {
    let folder = Folder::new();
    talk(&folder);
    folder.run("locate set/mic_dev --array respeaker-usb --format labels --out found");
    let scores = folder.json("score set/metadata_dev found --metric pd --ignore-classes");
    let count = |kind: &str| {
        scores[format!("static_{kind}")].as_u64().unwrap()
            + scores[format!("moving_{kind}")].as_u64().unwrap()
    };
    assert!(count("hits") * 3 > count("total"), "{scores}");
    assert!(scores["false_tracks_per_frame"].is_f64(), "{scores}");
    folder.refuses(
        "locate set/mic_dev --array respeaker-usb --format labels --out found --method srp-phat",
        "made in another way",
    );
    folder.run("locate talk.wav --array RESPEAKER-USB --plot talk.svg");
    assert!(String::from_utf8(folder.read("talk.svg")).unwrap().contains("frequency (kHz)"));
    assert!(folder.json("info respeaker-usb")["ambiguity"].as_str().unwrap().contains("flat"));
    folder.refuses("locate talk.wav --array respeaker-4mic", "it has 6 channel(s), but the array needs 4");
    folder.refuses("locate talk.wav", "--array respeaker-usb, --array respeaker-xvf3800");
    folder.refuses("locate - --array tau", "standard input: the file is empty");
}

#[test]
fn the_threshold_and_the_band_reach_the_tracker() {
    let folder = Folder::new();
    talk(&folder);
    let confidences = |options: &str| -> Vec<f32> {
        let rows = folder.run(format!("locate talk.wav --array respeaker-usb {options}").trim());
        rows.lines().skip(1).map(|row| row.rsplit(',').next().unwrap().parse().unwrap()).collect()
    };
    let usual = confidences("");
    let all = confidences("--threshold 0");
    assert!(usual.iter().all(|&confidence| confidence >= 0.5));
    assert!(all.iter().any(|&confidence| confidence < 0.5));
    assert!(usual == confidences("--model tracker"));
    assert!(usual != confidences("--band 1000-4000"));
    for band in ["4000", "4000-300", "1k-2k"] {
        let output =
            folder.command(&format!("locate talk.wav --array respeaker-usb --band {band}")).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("two frequencies in Hz, the lower first"));
    }
    for (options, cause) in [
        ("--array respeaker-usb --band 9000-12000", "carries sound up to 8000 Hz"),
        ("--array respeaker-usb --model tracker --method srp-phat", "a baseline has no network"),
        ("--model events --band 300-4000", "--band is only for the tracker"),
        ("--model tracker", "--array respeaker-usb"),
    ] {
        folder.refuses(&format!("locate talk.wav {options}"), cause);
    }
}

#[test]
fn a_sound_outside_the_band_draws_a_warning() {
    let folder = Folder::new();
    let sample =
        |index: usize| 0.1 * (std::f32::consts::TAU * ((index / 4 + index % 4) % 4) as f32 / 4.0).sin();
    write_wav(
        folder.path("whistle.wav"),
        &Audio::new((0..192_000).map(sample).collect(), 4, 48_000).unwrap(),
    )
    .unwrap();
    let output = folder.command("locate whistle.wav --array respeaker-4mic").output().unwrap();
    let warning = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{warning}");
    assert!(warning.contains("from 11938 to 12125 Hz"), "{warning}");
    assert!(warning.contains("--band"), "{warning}");
}

#[test]
#[cfg(unix)]
fn an_interrupted_live_run_still_prints_its_summary() {
    let folder = Folder::new();
    let audio = folder.hiss("ears.wav", 2, 16_000, 160_000);
    let bytes: Vec<u8> = audio.samples().iter().flat_map(|sample| sample.to_le_bytes()).collect();
    let mut command =
        folder.command("locate - --model binaural --sample-rate 16000 --encoding f32 --summary");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    // This is far more than a pipe holds, so the run is under way once it is written.
    child.stdin.as_mut().unwrap().write_all(&bytes).unwrap();
    crate::common::interrupt(&child);
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stdout).contains("start_s"));
}
