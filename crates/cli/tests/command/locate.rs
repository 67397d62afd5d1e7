//! `demo`, `locate`, `info` and `check`, as a user runs them.

use std::process::Stdio;

use crate::common::Folder;
use soundward::{Audio, io::write_wav};

const HEADER: &str = "time_s,track,class,azimuth_deg,elevation_deg,confidence\n";

#[test]
fn the_demo_finds_its_source_and_its_files_score_alike() {
    let folder = Folder::new();
    let report = folder.run("demo");
    let median: f32 = report.split("median ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!(median < 10.0, "{report}");
    assert!(folder.read("soundward-demo/demo.png").starts_with(b"\x89PNG"), "{report}");

    folder.run(
        "locate soundward-demo/demo.wav --model events --format labels --out found.csv --plot found.svg",
    );
    let rows = String::from_utf8(folder.read("found.csv")).unwrap();
    let one_class = rows.lines().map(|row| {
        row.split(',')
            .enumerate()
            .map(|(column, field)| if column == 1 { "0" } else { field })
            .collect::<Vec<_>>()
            .join(",")
            + "\n"
    });
    folder.write("found.csv", one_class.collect::<String>());
    assert!(
        folder.json("score soundward-demo/demo.csv found.csv --metric pd")["moving_pd"].as_f64().unwrap()
            > 0.8
    );
    assert!(
        folder
            .run("locate soundward-demo/demo.wav --model events --summary")
            .starts_with("track,class,start_s,end_s,azimuth_deg,elevation_deg,confidence\n0,")
    );
}

#[test]
fn rows_have_their_fields_at_any_rate_and_silence_has_none() {
    let folder = Folder::new();
    folder.hiss("ears.wav", 2, 44_100, 44_100);
    let rows = folder.run("locate ears.wav --model elevation");
    assert!(rows.starts_with(&format!("{HEADER}0.0,0,,,")));
    assert!(rows.ends_with(",\n"));
    assert_eq!(rows.lines().count(), 100);
    folder.hiss("array.wav", 4, 48_000, 48_000);
    let rows = folder.run("locate array.wav --model events --threshold 0 --format jsonl --threads 1");
    let last: serde_json::Value = serde_json::from_str(rows.lines().last().unwrap()).unwrap();
    assert_eq!(rows.lines().count(), 120);
    assert_eq!(last["time_s"], 0.9);
    assert_eq!(last["class"], "sea_waves");
    assert!(last["azimuth_deg"].is_f64());
    for (model, channels) in [("elevation", 2), ("events", 4)] {
        write_wav(
            folder.path("silence.wav"),
            &Audio::new(vec![0.0; channels * 24_000], channels, 24_000).unwrap(),
        )
        .unwrap();
        assert_eq!(folder.run(&format!("locate silence.wav --model {model}")), HEADER);
    }
}

#[test]
fn bad_input_gets_one_line_that_names_the_cause() {
    let folder = Folder::new();
    folder.hiss("ears.wav", 2, 16_000, 16_000);
    folder.hiss("short.wav", 2, 16_000, 100);
    let whole = folder.read("ears.wav");
    folder.write("empty.wav", "");
    folder.write("cut.wav", &whole[..900]);
    folder.write("text.wav", "not audio at all");
    folder.write(
        "nan.wav",
        [&whole[..whole.len() - 8 * 15_990 - 4], &f32::NAN.to_le_bytes(), &[0; 8 * 15_990]].concat(),
    );
    for (name, cause) in [
        ("none", "none.wav: No such file"),
        ("empty", "is empty"),
        ("cut", "truncated"),
        ("text", "not a readable audio"),
        ("nan", "frame 9 of channel 1 is NaN"),
        ("short", "too short"),
    ] {
        folder.refuses(&format!("locate {name}.wav --model elevation --out out.csv"), cause);
        folder.refuses(&format!("features binaural {name}.wav --out out.h5"), cause);
    }
    assert!(!folder.path("out.csv").exists());
    assert!(!folder.path("out.h5").exists());
    folder.write("flat.toml", "positions = [[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0], [0.1, 0.1, 0]]");
    folder.write("centimetres.toml", "positions = [[0, 0, 0], [6.4, 0, 0]]");
    for (arguments, cause) in [
        ("", "fit its 2 channels: --model binaural, --hrtf FILE.sofa, --model elevation"),
        (" --model events", "has 2 channel(s), but the model needs 4"),
        (" --model events --array flat.toml", "the model is for microphones at"),
        (" --model events --array centimetres.toml", "positions are in metres"),
        (" --model text.wav", "not a usable model file"),
        (" --model nothing", "the built-in models are"),
        (" --model elevation --out ears.wav", "it is an input"),
        (" --model elevation --plot tracks.gif", ".png or .svg"),
    ] {
        folder.refuses(&format!("locate ears.wav{arguments}"), cause);
    }
    assert_eq!(folder.read("ears.wav"), whole);
}

#[test]
#[cfg(not(feature = "cuda"))]
fn a_missing_gpu_is_named() {
    let folder = Folder::new();
    for arguments in [
        "check",
        "locate x.wav --model events --device cuda",
        "train crnn --array tau --sounds x --out x --device cuda",
    ] {
        folder.refuses(arguments, "cannot use CUDA");
    }
}

#[test]
fn the_cpu_is_timed_and_not_compared_with_itself() {
    let report = Folder::new().run("check --device cpu --width 4");
    assert!(report.starts_with("A training step at width 4"), "{report}");
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let folder = Folder::new();
    folder.hiss("ears.wav", 2, 16_000, 16_000 * 60);
    let mut child = folder
        .command("locate ears.wav --model elevation")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    assert!(output.stderr.is_empty());
}
