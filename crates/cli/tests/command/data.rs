//! `features`, `simulate` and `score`, as a user runs them.

use crate::common::Folder;
use soundward::{
    binaural::{self, Binaural, Cue},
    io::{FeatureFile, find_files},
    salsa::{self, Salsa},
};

#[test]
fn feature_files_hold_what_the_crates_compute() {
    let folder = Folder::new();
    let array = folder.hiss("array.wav", 5, 44_100, 400_000);
    let ears = folder.hiss("ears.wav", 2, 48_000, 300_000);
    let salsa = Salsa::new(salsa::Config::ipd(5)).unwrap().extract(&array).unwrap().into_dyn();
    let cues = Binaural::new(binaural::Config::paper(&[Cue::Mfcc, Cue::Ild]))
        .unwrap()
        .extract(&ears)
        .unwrap()
        .into_dyn();
    for (arguments, expected, rate_hz) in
        [("salsa-ipd array.wav", salsa, 24_000), ("binaural ears.wav --cues MFCC,ild", cues, 16_000)]
    {
        folder.run(&format!("features {arguments} --out out.h5"));
        folder.run(&format!("features {arguments} --out out.npy"));
        assert_eq!(FeatureFile::open(folder.path("out.h5")).unwrap().features().unwrap(), expected);
        assert!(
            folder
                .read("out.npy")
                .ends_with(&expected.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
        );
        assert_eq!(folder.json("info out.h5")["settings"]["sample_rate_hz"], rate_hz);
    }
    let info = folder.json("info array.wav");
    assert_eq!([&info["channels"], &info["sample_rate"], &info["frames"]], [5, 44_100, 400_000]);
}

#[test]
fn a_batch_goes_on_past_a_bad_file_and_then_does_only_what_is_missing() {
    let folder = Folder::new();
    folder.hiss("in/a.wav", 4, 24_000, 3_000);
    folder.hiss("in/deep/c.wav", 4, 24_000, 3_000);
    folder.write("in/b.wav", "");
    let output = folder.command("features salsa-lite in --out out").output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("b.wav: the file is empty"));
    let written = || folder.path("out/deep/c.h5").metadata().unwrap().modified().unwrap();
    let first = written();
    folder.hiss("in/b.wav", 4, 24_000, 3_000);
    folder.run("features salsa-lite in --out out");
    assert!(folder.path("out/b.h5").exists());
    assert!(written() == first);
    assert!(!folder.command("features salsa-ipd in --out out").output().unwrap().status.success());
}

#[test]
fn shards_add_up_to_one_run_and_a_set_scores_perfectly_against_itself() {
    let folder = Folder::new();
    folder.sounds();
    let simulate = "simulate --array tau --sounds sounds --scenes 3 --seconds 8 --seed 4 --out";
    folder.run(&format!("{simulate} whole"));
    folder.run(&format!("{simulate} parts --shard 0/2"));
    assert_eq!(find_files(folder.path("parts"), &["wav"]).unwrap().len(), 2);
    folder.refuses("score whole/metadata_dev parts/metadata_dev", "has no estimate of that name");
    folder.run(&format!("{simulate} parts --shard 1/2"));
    let contents = |name| {
        find_files(folder.path(name), &["wav", "csv"])
            .unwrap()
            .iter()
            .map(|path| std::fs::read(path).unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(contents("whole").len(), 6);
    assert!(contents("whole") == contents("parts"));
    folder.refuses(&format!("{simulate} whole --t60 0"), "made in another way");

    for metric in ["dcase2021", "dcase2022-micro"] {
        let scores = folder.json(&format!("score whole/metadata_dev parts/metadata_dev --metric {metric}"));
        assert_eq!(
            ["error_rate", "f_score", "localization_error_deg", "localization_recall", "seld_error"]
                .map(|key| scores[key].as_f64().unwrap()),
            [0.0, 1.0, 0.0, 1.0, 0.0]
        );
    }
    folder.run("simulate --array tau --sounds sounds --labels whole/metadata_dev/dev-train --seconds 8 --split test --out replayed");
    let scores = folder.json("score whole/metadata_dev replayed/metadata_dev --metric pd");
    assert!(scores["static_hits"] == scores["static_total"]);
    assert!(scores["moving_hits"] == scores["moving_total"]);
    assert!(scores["moving_total"].as_u64() > Some(0));
}
