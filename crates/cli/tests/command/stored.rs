//! Files of format version 1 open whole, and those of a later version are refused.

use crate::common::{Folder, stored};
use sha2::{Digest, Sha256};
use soundward::{
    Audio,
    io::{AudioReader, FeatureFile, read_audio, read_scaler, write_wav},
};

/// A folder with the stored files, and half a second of the stored tone.
fn with_samples() -> Folder {
    let folder = Folder::new();
    for name in [
        "binaural.safetensors",
        "elevation.safetensors",
        "compact.safetensors",
        "paper.safetensors",
        "tracker.safetensors",
        "features.h5",
        "scaler.h5",
    ] {
        folder.write(name, stored(&format!("v1-{name}")));
    }
    folder.write("pair.toml", "positions = [[0, 0.05, 0], [0, -0.05, 0]]");
    folder.write("sounds/tone/tone.wav", stored("tone.wav"));
    let tone = read_audio(folder.path("sounds/tone/tone.wav")).unwrap();
    write_wav(folder.path("tone.wav"), &Audio::new(tone.samples().repeat(20), 2, 16_000).unwrap()).unwrap();
    folder
}

#[test]
fn models_give_the_answers_that_they_gave_when_stored() {
    let folder = with_samples();
    for (model, last_row) in [
        ("binaural", "0.4,0,,-88.7,15.2,0.607"),
        ("elevation", "0.48,0,,,33.9,"),
        ("compact", "0.4,1,b,-149.6,-32.1,0.636"),
        ("paper", "0.3,2,b,18.4,-32.6,0.596"),
        ("tracker", "0.0,0,,-18.1,,0.796"),
    ] {
        let array = if model == "tracker" { " --array pair.toml" } else { "" };
        let rows = folder.run(&format!("locate tone.wav --model {model}.safetensors{array}"));
        for (found, expected) in rows.lines().last().unwrap().split(',').zip(last_row.split(',')) {
            let near = |(a, b): (f32, f32)| (a - b).abs() < if b.abs() < 1.0 { 0.005 } else { 0.15 };
            assert!(
                found == expected || found.parse().ok().zip(expected.parse().ok()).is_some_and(near),
                "{rows}"
            );
        }
    }
}

#[test]
fn a_part_of_a_flac_file_starts_at_its_frame() {
    let folder = Folder::new();
    // Frame n is n, in packets of 4,096.
    folder.write("ramp.flac", stored("ramp.flac"));
    for start in [1, 4_095, 4_096, 17_001, 29_000, 29_999] {
        let part = AudioReader::open(folder.path("ramp.flac")).unwrap().read(start, 5_000).unwrap();
        let expected = (start..30_000.min(start + 5_000)).map(|frame| frame as f32 / 32_768.0);
        assert_eq!(part.samples(), Vec::from_iter(expected));
    }
}

#[test]
fn features_and_scalers_hold_what_h5py_reads_in_them() {
    let folder = with_samples();
    let features = FeatureFile::open(folder.path("features.h5")).unwrap();
    let [mean, spread] = read_scaler(&FeatureFile::open(folder.path("scaler.h5")).unwrap()).unwrap();
    assert_eq!(features.shape().unwrap(), [3, 3, 191]);
    assert_eq!(features.settings().unwrap()["phase_max_hz"], 2000.0);
    for (sum, expected) in
        [(features.features().unwrap().sum(), -33_450.12), (mean.sum(), -11_149.17), (spread.sum(), 10_342.5)]
    {
        assert!((sum - expected).abs() < 0.2, "{sum}");
    }
}

#[test]
fn a_checkpoint_resumes() {
    let folder = with_samples();
    folder.write("model.checkpoint", stored("v1.checkpoint"));
    assert_eq!(folder.json("info model.checkpoint")["step"], 15);
    let train = "train crnn --array tau --sounds sounds --preset paper --width 1 --batch-size 1 --chunk-seconds 1 --out model --steps";
    let other = folder.command(&format!("{train} 100")).output().unwrap();
    assert!(!other.status.success());
    assert!(folder.read("model.checkpoint") == stored("v1.checkpoint"));
    folder.run(&format!("{train} 200"));
    assert!(folder.path("model").exists());
    assert!(!folder.path("model.checkpoint").exists());
}

#[test]
fn later_versions_are_refused() {
    let folder = with_samples();
    for name in ["v1-elevation.safetensors", "v1-compact.safetensors", "v1.checkpoint"] {
        let mut bytes = stored(name);
        let key = br#"format_version\":"#;
        let at = bytes.windows(key.len()).position(|window| window == key).unwrap();
        bytes[at + key.len()] = b'2';
        folder.write("later", bytes);
        folder.refuses("locate tone.wav --model later", "format version 2 is newer");
    }
    folder.write("later.h5", stored("later-features.h5"));
    folder.refuses("info later.h5", "format version 2 is newer");
}

#[test]
fn a_folder_of_results_is_taken_over_only_with_its_settings() {
    let folder = Folder::new();
    folder.hiss("in/a.wav", 4, 16_000, 16_000);
    let source = Sha256::digest(folder.path("in").canonicalize().unwrap().as_os_str().as_encoded_bytes());
    let source = &format!("{source:x}")[..12];
    folder.write(&format!("rows/.soundward-{source}-csv"), stored("v1-locate.marker"));
    folder.write("rows/a.csv", "0,0,0,10,-5\n");
    folder.write(&format!("features/.soundward-{source}-h5"), stored("v1-features.marker"));
    folder.write("features/a.h5", stored("v1-features.h5"));

    let locate = "locate in --array respeaker-4mic --format labels --method srp-phat --out rows --side";
    folder.refuses(&format!("{locate} above"), "made in another way");
    folder.run(&format!("{locate} below"));
    folder.refuses("features salsa-ipd in --out features", "made in another way");
    folder.run("features salsa-lite in --out features");
    assert_eq!(folder.json("info features/a.h5")["shape"][0], 7);
}
