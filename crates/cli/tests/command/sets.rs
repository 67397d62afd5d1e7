//! A training or a test never takes one data set for another.

use std::{process::Stdio, time::Duration};

use crate::common::Folder;

const TINY: &str = "--width 4 --batch-size 1 --chunk-seconds 1";
const FLAT_ARRAY: &str = "positions = [[0, 0, 0], [0.05, 0, 0], [0, 0.05, 0], [0.05, 0.05, 0]]";

fn simulate(folder: &Folder, options: &str) {
    folder.run(&format!("simulate --sounds sounds --scenes 1 --seconds 6 {options}"));
}

#[test]
fn a_flat_set_whose_folds_are_ambiguous_needs_them_named() {
    let folder = Folder::new();
    for fold in [1, 3, 4] {
        folder.hiss(&format!("set/mic_dev/fold{fold}_a.wav"), 4, 24_000, 24_000);
        folder.write(&format!("set/metadata_dev/fold{fold}_a.csv"), "3,1,0,90,0\n");
    }
    let train = format!("train crnn --data set {TINY} --steps 1 --out model");
    folder.refuses(&train, "--test-folds");
    let notes = folder.notes(&format!("{train} --test-folds 4"));
    assert!(notes.contains("2 training, 0 validation and 1 test"), "{notes}");
}

#[test]
fn a_checkpoint_does_not_resume_on_other_data_of_the_same_size() {
    let folder = Folder::new();
    folder.sounds();
    simulate(&folder, "--array tau --seed 1 --out first");
    simulate(&folder, "--array tau --seed 2 --out second");
    let train = format!("train crnn {TINY} --steps 300 --checkpoint-every 0 --out model --data");
    let mut child = folder.command(&format!("{train} first")).stderr(Stdio::null()).spawn().unwrap();
    while !folder.path("model.checkpoint").exists() {
        assert!(child.try_wait().unwrap().is_none(), "the run ended early");
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    folder.refuses(&format!("{train} second"), "other settings or data");
    std::fs::rename(folder.path("first"), folder.path("moved")).unwrap();
    folder.run(&format!("{train} moved"));
}

#[test]
fn a_set_brings_its_array_and_its_classes() {
    let folder = Folder::new();
    folder.sounds();
    folder.write("flat.toml", FLAT_ARRAY);
    for split in ["train", "test"] {
        simulate(&folder, &format!("--array flat.toml --split {split} --out flat"));
    }
    simulate(&folder, "--array tau --split test --out tau");
    folder.run(&format!("train crnn --data flat {TINY} --steps 1 --out model"));
    folder.run("locate flat/mic_dev/dev-train/fold1_room1_mix001.wav --model model --array flat.toml");
    folder.refuses("train crnn --data flat --array tau --out other", "it was simulated for microphones at");
    folder.refuses("evaluate --model model --data tau", "it was simulated for microphones at");
    folder.refuses("evaluate --model events --data tau", "hiss");
}

#[test]
fn fine_tuning_names_what_starts_afresh_and_freezes_nothing_random() {
    let folder = Folder::new();
    folder.sounds();
    let train =
        "train crnn --array tau --sounds sounds --from events --batch-size 1 --chunk-seconds 1 --steps 1";
    let notes = folder.notes(&format!("{train} --out model"));
    assert!(notes.contains("afresh"), "{notes}");
    assert!(notes.contains("head."), "{notes}");
    folder.refuses(&format!("{train} --freeze head --out other"), "random");
}

#[test]
fn an_edited_label_file_is_simulated_again() {
    let folder = Folder::new();
    folder.sounds();
    let replay = "simulate --array tau --sounds sounds --labels labels --seconds 1 --out set";
    for azimuth in [90, 45] {
        folder.write("labels/a.csv", format!("2,0,0,{azimuth},0\n3,0,0,{azimuth},0\n"));
        folder.run(replay);
        let written = String::from_utf8(folder.read("set/metadata_dev/dev-train/a.csv")).unwrap();
        assert!(written.starts_with(&format!("2,0,0,{azimuth}")), "{written}");
    }
}
