//! `train`, `evaluate` and `reproduce`, as a user runs them, at the smallest sizes.

use std::{process::Stdio, time::Duration};

use crate::common::Folder;

const TINY: &str = "--width 4 --batch-size 2 --chunk-seconds 1 --threads 2";

#[test]
fn the_trackers_network_learns_and_is_used() {
    let folder = Folder::new();
    folder.sounds();
    let short_run = "--steps 80 --batch-size 2 --validate-every 80";
    folder.run(&format!("train tracker --sounds sounds --validation sounds {short_run} --out mine"));
    let log = String::from_utf8(folder.read("mine.log.csv")).unwrap();
    // Reporting nothing scores 100, and guessing scores more.
    let error: f32 = log.trim_end().rsplit(',').next().unwrap().parse().unwrap();
    assert!(error < 100.0, "{log}");
    assert_eq!(folder.json("info mine")["kind"], "tracker", "{log}");
    folder.run("simulate --array tau --sounds sounds --scenes 1 --seconds 3 --out set");
    let locate = "locate set/mic_dev/dev-train/fold1_room1_mix001.wav --array tau --threshold 0";
    assert_ne!(folder.run(&format!("{locate} --model mine")), folder.run(locate));
    folder.refuses("train tracker --sounds sounds --from events --out other", "another kind of network");
}

#[test]
fn a_run_that_is_killed_again_and_again_ends_as_one_left_alone() {
    let folder = Folder::new();
    folder.sounds();
    let train =
        format!("train crnn --array tau --sounds sounds {TINY} --steps 150 --checkpoint-every 0 --out");
    folder.run(&format!("{train} alone"));
    let saved_step = || {
        soundward::nn::ModelFile::load(&folder.path("killed.checkpoint"))
            .map_or(0, |file| file.description()["step"].as_u64().unwrap())
    };
    for signal in ["-KILL", "-INT", "-KILL"].into_iter().filter(|&signal| cfg!(unix) || signal == "-KILL") {
        let before = saved_step();
        let mut child = folder.command(&format!("{train} killed")).stderr(Stdio::null()).spawn().unwrap();
        while saved_step() < before + 5 {
            assert!(child.try_wait().unwrap().is_none(), "the run ended early");
            std::thread::sleep(Duration::from_millis(1));
        }
        match signal {
            "-KILL" => child.kill().unwrap(),
            _ => crate::common::interrupt(&child),
        }
        assert!(!child.wait().unwrap().success());
    }
    folder.run(&format!("{train} killed"));
    assert!(folder.read("killed") == folder.read("alone"));
    assert!(!folder.path("killed.checkpoint").exists());
    assert!(folder.read("killed.log.csv") == folder.read("alone.log.csv"));
    assert!(folder.path("killed.curves.png").exists());
    folder.refuses(&format!("{train} alone"), "--force");
}

#[test]
fn every_preset_trains_on_a_data_set_for_an_array_in_a_wider_stream() {
    let folder = Folder::new();
    folder.sounds();
    folder.write(
        "flat.toml",
        "positions = [[0, 0, 0], [0.05, 0, 0], [0, 0.05, 0]]\nchannels = [1, 2, 3]\nstream_channels = 5",
    );
    for split in ["train", "validation", "test"] {
        folder.run(&format!(
            "simulate --array flat.toml --sounds sounds --scenes 2 --seconds 5 --split {split} --out set"
        ));
    }
    for preset in ["compact", "streaming", "paper --augment", "salsa"] {
        folder.run(&format!(
            "train crnn --data set --array flat.toml {TINY} --steps 2 --out model --force --preset {preset}"
        ));
        assert_eq!(folder.json("info model")["classes"], serde_json::json!(["hiss", "hum", "whistle"]));
        assert_eq!(folder.run("evaluate --model model --data set").matches("\n| ").count(), 8);
    }
    folder.run(&format!("train crnn --data set --array flat.toml {TINY} --steps 2 --out next --preset paper --from model --freeze body,gru"));
    let tensor = |model: &str, name: &str| {
        soundward::crnn::Model::load(folder.path(model)).unwrap().weights()[name].to_vec1::<f32>().unwrap()
    };
    assert!(tensor("model", "body.1.0.first.mean") == tensor("next", "body.1.0.first.mean"));
    assert!(tensor("model", "head.x.output.bias") != tensor("next", "head.x.output.bias"));
    folder.refuses(
        "train crnn --data set --array flat.toml --from events --preset paper --steps 1 --out other",
        "--from does not suit",
    );
    let output = folder
        .command(&format!(
            "train crnn --data set --array flat.toml {TINY} --steps 9 --learning-rate 1e30 --out other"
        ))
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("is not finite"));
    assert!(!folder.path("other").exists());
}

#[test]
fn the_experiments_print_their_tables_and_draw_their_figures() {
    let folder = Folder::new();
    folder.sounds();
    for split in ["train", "validation", "test"] {
        folder.run(&format!(
            "simulate --array tau --sounds sounds --scenes 1 --seconds 6 --split {split} --out set"
        ));
    }
    let reproduce = "reproduce derivative --data set --scale small --seeds 1 --out results --steps";
    let tables = folder.run(&format!("{reproduce} 1"));
    assert!(tables.contains("Table II"), "{tables}");
    assert_eq!(tables.matches("| -5 dB | Model").count(), 10, "{tables}");
    assert!(folder.path("results/trajectories.png").exists());
    assert!(folder.path("results/errors.png").exists());
    folder.refuses(&format!("{reproduce} 2"), "other settings");
    for split in ["train", "validation", "test"] {
        folder.run(&format!(
            "simulate --array tau --sounds sounds --scenes 1 --seconds 6 --split {split} --seed 9 --out other"
        ));
    }
    folder.refuses(&format!("{reproduce} 1").replace("--data set", "--data other"), "other settings or data");
    assert!(
        folder
            .run("reproduce fusion --model results/scratch-model1-seed1.safetensors --data set")
            .contains("| Kalman with the derivatives |")
    );
}
