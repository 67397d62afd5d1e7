//! No command costs the user a file, a row or a plot, and none leaves a stale result.

use std::{
    fs,
    io::Write,
    process::Stdio,
    time::{Duration, SystemTime},
};

use crate::common::{Folder, stored};

const LOCATE: &str = "locate --model elevation";

fn age(folder: &Folder, name: &str) {
    let file = fs::File::options().write(true).open(folder.path(name)).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000)).unwrap();
}

#[test]
fn no_command_replaces_a_file_of_another_kind() {
    let folder = Folder::new();
    folder.sounds();
    folder.hiss("ears.wav", 2, 16_000, 8_000);
    folder.write("salsa.ckpt", stored("lightning.ckpt"));
    let commands = [
        "locate ears.wav --model elevation --out",
        "locate ears.wav --model elevation --plot",
        "features binaural ears.wav --out",
        "features salsa-lite ears.wav --out new.h5 --scaler",
        "train crnn --array tau --sounds sounds --steps 1 --force --out",
    ];
    for precious in ["tone.wav", "head.sofa"].map(stored).into_iter().chain([b"My thesis.\n".to_vec()]) {
        for (command, name) in commands.into_iter().zip(["a.csv", "a.png", "a.h5", "a.h5", "a.safetensors"]) {
            folder.write(name, &precious);
            folder.refuses(&format!("{command} {name}"), name);
            assert_eq!(folder.read(name), precious, "{command}");
        }
    }
    folder.write("set/dev-train.json", "{\"mine\": 1}");
    folder.refuses("simulate --array tau --sounds sounds --scenes 1 --seconds 1 --out set", "dev-train.json");
    assert_eq!(folder.read("set/dev-train.json"), b"{\"mine\": 1}");
    folder.write("model.safetensors", stored("v1-compact.safetensors"));
    folder.refuses(&format!("{LOCATE} ears.wav --out model.safetensors"), "model.safetensors");
    for _ in 0..2 {
        folder.run(&format!("{LOCATE} ears.wav --out own.csv --plot own.svg"));
    }
}

#[test]
fn estimates_replace_their_own_kind_and_no_reference() {
    let folder = Folder::new();
    folder.hiss("array.wav", 4, 24_000, 24_000);
    let locate = "locate array.wav --model events --threshold 0 --format labels --out";
    folder.write("truth.csv", "0,1,0,30,-10\n1,1,0,31,-10\n2,1,0,32,-10\n");
    folder.write("set/metadata_dev/a.csv", "0,1,0,30.5,-10\n");
    for reference in ["truth.csv", "set/metadata_dev/a.csv"] {
        folder.refuses(&format!("{locate} {reference}"), "will not be written over");
    }
    for _ in 0..2 {
        folder.run(&format!("{locate} found.csv"));
        folder.run("features salsa-lite array.wav --out array.npy");
    }
    let mut integers = folder.read("array.npy");
    let kind = integers.windows(3).position(|bytes| bytes == b"<f4").unwrap();
    integers[kind + 1] = b'i';
    folder.write("array.npy", integers);
    folder.refuses("features salsa-lite array.wav --out array.npy", "will not be written over");
}

#[test]
fn mono_files_in_a_shells_order_are_refused() {
    let folder = Folder::new();
    for number in [1, 2, 10] {
        folder.hiss(&format!("mic{number}.wav"), 1, 24_000, 2_400);
    }
    for order in ["mic1.wav mic10.wav mic2.wav", "mic10.wav mic1.wav mic2.wav"] {
        folder.refuses(&format!("features salsa-lite {order} --out a.h5"), "the microphones' order");
    }
    for order in ["mic1.wav mic2.wav mic10.wav", "mic2.wav mic10.wav mic1.wav"] {
        folder.run(&format!("features salsa-lite {order} --out a.h5"));
    }
}

#[test]
fn a_project_can_move_and_a_changed_result_is_named_and_kept() {
    let folder = Folder::new();
    folder.hiss("old/in/a.wav", 2, 16_000, 8_000);
    folder.hiss("old/in/b.wav", 2, 16_000, 8_000);
    folder.run(&format!("{LOCATE} old/in --out old/out"));
    fs::rename(folder.path("old"), folder.path("new")).unwrap();
    let locate = format!("{LOCATE} new/in --out new/out");
    folder.hiss("new/in/a.wav", 2, 16_000, 9_000);
    assert!(folder.notes(&locate).contains("skipped 1 of 2"));

    folder.run(&format!("{LOCATE} new/in/a.wav --out new/out/b.csv"));
    assert!(folder.notes(&locate).contains("b.csv: it has changed since it was written"));
    folder.hiss("new/in/b.wav", 2, 16_000, 7_000);
    assert!(!folder.command(&locate).output().unwrap().status.success());
    assert_eq!(folder.read("new/out/b.csv"), folder.read("new/out/a.csv"));
}

#[test]
fn a_model_that_appears_during_a_training_is_kept_and_so_is_the_new_one() {
    let folder = Folder::new();
    folder.sounds();
    let train =
        "train crnn --array tau --sounds sounds --width 4 --batch-size 2 --chunk-seconds 1 --steps 150";
    let mut command = folder.command(&format!("{train} --checkpoint-every 0 --out model"));
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    while !folder.path("model.checkpoint").exists() {
        assert!(child.try_wait().unwrap().is_none(), "the run ended early");
        std::thread::sleep(Duration::from_millis(1));
    }
    folder.write("model", stored("v1-compact.safetensors"));
    let said = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("the new model is in model.new-1"), "{said}");
    assert_eq!(folder.read("model"), stored("v1-compact.safetensors"));
    assert_eq!(folder.json("info model.new-1")["kind"], "crnn");
}

#[test]
fn two_spellings_of_one_output_are_refused() {
    let folder = Folder::new();
    folder.hiss("in/ears.wav", 2, 16_000, 8_000);
    folder.refuses(&format!("{LOCATE} in/ears.wav --out a.svg --plot in/../a.svg"), "the same file");
    folder.refuses("features salsa-lite in/ears.wav --out a.h5 --scaler ./a.h5", "a .h5 file of its own");
    for command in [format!("{LOCATE} in"), "features binaural in".into()] {
        assert!(!folder.command(&format!("{command} --out -")).output().unwrap().status.success());
    }
    assert!(!folder.path("-").exists());
}

#[test]
fn a_folder_run_follows_the_contents_of_its_recordings_and_its_model() {
    let folder = Folder::new();
    folder.hiss("in/take.wav", 2, 16_000, 8_000);
    folder.hiss("in/other.wav", 2, 16_000, 8_000);
    folder.write("model", stored("v1-elevation.safetensors"));
    let run = || folder.notes("locate in --model model --out out");
    let assert_current =
        || assert_eq!(folder.read("out/take.csv"), folder.run("locate in/take.wav --model model").as_bytes());
    run();
    assert!(run().contains("skipped 2 of 2"));

    folder.hiss("in/take.wav", 2, 16_000, 12_000);
    age(&folder, "in/take.wav");
    assert!(run().contains("skipped 1 of 2"));
    assert_current();

    folder.write("model", stored("v1-binaural.safetensors"));
    age(&folder, "model");
    assert!(!run().contains("skipped"));
    assert_current();
    assert_eq!(fs::read_dir(folder.path("out")).unwrap().count(), 2, "only results, hidden files too");
}

#[test]
fn two_folders_never_share_a_result_even_at_once() {
    let folder = Folder::new();
    for index in 0..8 {
        folder.hiss(&format!("a/{index}.wav"), 2, 16_000, 8_000);
        folder.hiss(&format!("b/{index}.wav"), 2, 16_000, 12_000);
    }
    let start =
        |name| folder.command(&format!("{LOCATE} {name} --out out")).stderr(Stdio::null()).spawn().unwrap();
    let [a, b] = ["a", "b"].map(start).map(|mut child| child.wait().unwrap().success());
    assert_ne!(a, b);
    let (winner, loser) = if a { ("a", "b") } else { ("b", "a") };
    folder.refuses(&format!("{LOCATE} {loser} --out out"), "from another folder");
    for index in 0..8 {
        let expected = folder.run(&format!("{LOCATE} {winner}/{index}.wav"));
        assert_eq!(folder.read(&format!("out/{index}.csv")), expected.as_bytes());
    }
}

#[test]
fn a_format_that_is_not_read_is_named_in_a_folder() {
    let folder = Folder::new();
    folder.hiss("in/a.wav", 2, 16_000, 8_000);
    folder.write("in/b.opus", stored("tone.opus"));
    folder.write("in/REC0002", folder.read("in/a.wav"));
    folder.write("in/notes.txt", "Two takes.");
    #[cfg(unix)]
    std::os::unix::fs::symlink("nowhere", folder.path("in/0.wav")).unwrap();
    let output = folder.command(&format!("{LOCATE} in --out out")).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success());
    assert!(said.contains("Opus"), "{said}");
    assert!(said.contains("1 file(s) that may hold sound"), "{said}");
    assert!(folder.path("out/a.csv").exists());
}

#[test]
fn a_closed_pipe_does_not_cost_the_plot() {
    let folder = Folder::new();
    folder.hiss("ears.wav", 2, 16_000, 16_000 * 30);
    folder.run(&format!("{LOCATE} ears.wav --plot whole.svg"));
    let mut child = folder
        .command(&format!("{LOCATE} ears.wav --plot piped.svg"))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
    assert!(folder.read("piped.svg") == folder.read("whole.svg"));
}

#[test]
fn an_error_late_in_a_recording_does_not_cost_the_rows_before_it() {
    let folder = Folder::new();
    folder.hiss("ears.wav", 2, 16_000, 160_000);
    let expected = folder.run(&format!("{LOCATE} ears.wav"));
    let whole = folder.read("ears.wav");
    let cut = whole[..whole.len() - 800].to_vec();
    let with_nan = [&whole[..whole.len() - 4], &f32::NAN.to_le_bytes()].concat();
    for spoilt in [cut, with_nan] {
        folder.write("late.wav", spoilt);
        let output =
            folder.command(&format!("{LOCATE} late.wav --out rows.csv --plot rows.svg")).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        let rows = String::from_utf8(folder.read("rows.csv")).unwrap();
        assert!(rows.lines().count() >= 990, "{} rows", rows.lines().count());
        assert!(rows.lines().take(990).eq(expected.lines().take(990)));
        fs::remove_file(folder.path("rows.svg")).unwrap();
    }
}

#[test]
fn rows_from_a_dead_ear_replace_no_good_ones() {
    let folder = Folder::new();
    let left = Vec::from_iter(folder.hiss("ears.wav", 2, 16_000, 32_000).channel(0));
    folder.run(&format!("{LOCATE} ears.wav --out rows.csv"));
    let good = folder.read("rows.csv");
    let faulty = soundward::Audio::from_channels(&[left, vec![0.0; 32_000]], 16_000).unwrap();
    soundward::io::write_wav(folder.path("ears.wav"), &faulty).unwrap();
    folder.refuses(&format!("{LOCATE} ears.wav --out rows.csv --plot rows.svg"), "right ear");
    assert_eq!(folder.read("rows.csv"), good);
    assert!(!folder.path("rows.svg").exists());
}

#[test]
#[cfg(unix)]
fn a_pipe_can_be_named_as_a_file() {
    let folder = Folder::new();
    folder.hiss("ears.wav", 2, 16_000, 4_000);
    let mut command = folder.command(&format!("{LOCATE} /dev/stdin"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&folder.read("ears.wav")).unwrap();
    assert_eq!(
        child.wait_with_output().unwrap().stdout,
        folder.run(&format!("{LOCATE} ears.wav")).as_bytes()
    );
}

#[test]
fn each_years_format_has_its_columns_and_scores_as_the_labels_do() {
    let folder = Folder::new();
    folder.hiss("array.wav", 4, 24_000, 24_000);
    let locate = "locate array.wav --model events --threshold 0 --format";
    folder.run(&format!("{locate} labels --out labels.csv"));
    for (format, columns) in [("dcase2021", 6), ("dcase2022", 6), ("dcase2023", 7)] {
        let rows = folder.run(&format!("{locate} {format}"));
        assert!(rows.lines().all(|row| row.split(',').count() == columns), "{rows}");
        folder.write("year.csv", rows);
        assert_eq!(folder.json("score labels.csv year.csv --metric dcase2021")["f_score"], 1.0);
    }
    for (format, hint) in [("dcase2024", "distance"), ("dcase", "labels")] {
        let output = folder.command(&format!("{locate} {format}")).output().unwrap();
        assert!(!output.status.success());
        assert!(String::from_utf8_lossy(&output.stderr).contains(hint), "{format}");
    }
}

#[test]
fn a_mean_over_classes_never_guesses_their_number() {
    let folder = Folder::new();
    let labels = "0,0,0,10,0\n0,2,0,50,0\n";
    folder.write("set/metadata_dev/a.csv", labels);
    folder.write("found/a.csv", labels);
    let score = "score set/metadata_dev found --metric dcase2022";
    folder.refuses(score, "--classes");
    let f_score = |arguments: &str| folder.json(arguments)["f_score"].as_f64().unwrap();
    assert!((f_score(&format!("{score} --classes 8")) - 2.0 / 8.0).abs() < 1e-6);
    folder.write("set/classes.txt", "a\nb\nc\nd\ne\n");
    assert!((f_score(score) - 2.0 / 5.0).abs() < 1e-6);

    folder.write("set/metadata_dev/a.csv", "0,0,0,10,0,150\n0,2,0,50,0,200\n");
    assert!(folder.notes(score).contains("ignores the column(s) `distance"));
}
