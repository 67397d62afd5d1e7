//! Runs every `soundward` command in the READMEs and the manual, on made-up files of the names that
//! they use. Long runs are cut to a step or two.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use crate::common::{Folder, stored};
use soundward::{
    Audio,
    io::{find_files, write_wav},
    sim::{Sounds, Synthetic},
};

/// The options that make a command quick, in place of its own.
const SHORTER: [(&str, &str); 7] = [
    ("train crnn", "--steps 2 --batch-size 1 --chunk-seconds 1 --device cpu"),
    ("train binaural", "--steps 2"),
    ("train elevation", "--steps 2"),
    ("train tracker", "--steps 2 --batch-size 1"),
    ("reproduce derivative", "--scale small --steps 1 --seeds 1"),
    ("reproduce elevation", "--steps 1 --features ild"),
    ("simulate", "--scenes 1"),
];
/// These need a GPU or the internet, so only their options are checked.
const NOT_RUN: [&str; 3] = ["check", "data fetch", "data verify"];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn blocks(page: &Path, language: &str) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().replace("\r\n", "\n");
    text.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.into()))
        .collect()
}

fn commands(block: &str) -> Vec<String> {
    let command = |line: &str| {
        let (_, rest) = line
            .split(" #")
            .next()?
            .split_once("soundward ")
            .or_else(|| line.split_once("cargo run --release -- "))?;
        let words =
            rest.split(['#', '>', '\'']).next()?.replace("{}", "0").replace("$SLURM_ARRAY_TASK_ID", "0");
        Some(Vec::from_iter(words.split_whitespace()).join(" "))
    };
    block.replace("\\\n", " ").lines().filter_map(command).collect()
}

fn shortened(command: &str) -> String {
    if NOT_RUN.iter().any(|start| format!("{command} ").starts_with(&format!("{start} "))) {
        return format!("{command} --help");
    }
    let quick = SHORTER
        .iter()
        .find(|(start, _)| command.starts_with(start) && !command.contains("--labels"))
        .map_or("", |(_, options)| options);
    let is_replaced =
        |option: &&str| option.split_once(' ').is_some_and(|(name, _)| quick.contains(&format!("--{name} ")));
    format!(
        "{} {quick}",
        Vec::from_iter(command.split(" --").filter(|option| !is_replaced(option))).join(" --")
    )
    .trim()
    .into()
}

fn with_every_input() -> Folder {
    let folder = Folder::new();
    let sounds = Synthetic::new(16_000);
    for split in ["train", "validation", "test"] {
        for (class, name) in ["female_speech", "male_speech"].into_iter().enumerate() {
            let audio = Audio::new(sounds.clip(class, 0).unwrap().to_vec(), 1, 16_000).unwrap();
            write_wav(folder.path(&format!("sounds/{split}/{name}/clip.wav")), &audio).unwrap();
            write_wav(folder.path(&format!("TIMIT/{split}/{name}.wav")), &audio).unwrap();
        }
        folder.run(&format!("simulate --array tau --sounds sounds/{split} --scenes 1 --seconds 6 --split {split} --out data/tau2021"));
    }
    for (name, channels) in [
        ("talk", 6),
        ("recording", 6),
        ("scene", 4),
        ("recordings/a", 4),
        ("ears", 2),
        ("rooms/a", 1),
        ("dry", 1),
        ("left", 1),
        ("right", 1),
    ] {
        folder.hiss(&format!("{name}.wav"), channels, 16_000, 16_000);
    }
    for name in ["head", "sadie_ku100", "heads/a", "heads/b", "unseen/a", "surrey_room_a"] {
        folder.write(&format!("{name}.sofa"), stored("head.sofa"));
    }
    let tables = blocks(&root().join("docs/files.md"), "csv");
    folder.write("turns.csv", &tables[0]);
    folder.write("path.csv", &tables[1]);
    folder.write("my-array.toml", &blocks(&root().join("docs/arrays.md"), "toml")[0]);
    folder.write("best.ckpt", stored("lightning.ckpt"));
    folder.run("features salsa-lite scene.wav --out scene.h5 --scaler mic_feature_scaler.h5");
    folder
}

#[test]
fn every_command_in_the_docs_runs() {
    let folder = with_every_input();
    let entries =
        || fs::read_dir(folder.path("")).unwrap().map(|entry| entry.unwrap().path()).collect::<HashSet<_>>();
    let inputs = entries();
    let mut count = 0;
    let pages =
        ["docs", "crates"].into_iter().flat_map(|name| find_files(root().join(name), &["md"]).unwrap());
    for block in pages.chain([root().join("README.md")]).flat_map(|page| blocks(&page, "sh")) {
        for command in commands(&block) {
            let output = folder
                .command(&shortened(&command))
                .stdin(fs::File::open(folder.path("talk.wav")).unwrap())
                .output()
                .unwrap();
            // The made-up rendering is nowhere near its direction, which is a finding and not an error.
            let expected = if command.starts_with("check-renderer") { 3 } else { 0 };
            assert_eq!(
                output.status.code(),
                Some(expected),
                "{command}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
            count += 1;
        }
        for output in entries().difference(&inputs) {
            fs::remove_file(output).or_else(|_| fs::remove_dir_all(output)).unwrap();
        }
    }
    assert!(count > 40, "{count}");
}

#[test]
fn every_link_in_the_docs_leads_somewhere() {
    for page in
        find_files(root().join("docs"), &["md"]).unwrap().into_iter().chain([root().join("README.md")])
    {
        let text = fs::read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0))
            .filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let anchor = |line: &str| {
                line.replace(|letter: char| !letter.is_alphanumeric() && !" -".contains(letter), "")
                    .trim()
                    .replace(' ', "-")
            };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line).eq_ignore_ascii_case(heading))
            };
            assert!(target.exists(), "{}: {link}", page.display());
            assert!(heading.is_empty() || has_heading(), "{}: {link}", page.display());
        }
    }
}
