//! Labelled recordings in the layout of the DCASE data sets.

mod split;
mod writer;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use soundward_core::{Fingerprint, Fingerprinter, MicArray};
pub use split::{Folds, Split};
pub use writer::DatasetWriter;

use crate::{AUDIO_EXTENSIONS, Cause, Error, error::in_file, find_files, read_labels, read_text};

const AUDIO_FOLDER: &str = "mic_dev";
pub(crate) const LABEL_FOLDER: &str = "metadata_dev";
const CLASSES_FILE: &str = "classes.txt";

/// One recording of a data set.
#[derive(Clone, Debug)]
pub struct LabelledFile {
    /// Its label file.
    pub labels: PathBuf,
    audio: Option<PathBuf>,
    split: Option<Split>,
}

impl LabelledFile {
    /// Its audio file, which a set of labels alone lacks.
    pub fn audio(&self) -> Result<&Path, Error> {
        self.audio
            .as_deref()
            .ok_or_else(|| Error::refused(&self.labels, "no audio file in `mic_dev` has its name"))
    }

    /// Tells its labels and audio from any others.
    pub fn fingerprint(&self) -> Result<Fingerprint, Error> {
        let mut all = Fingerprinter::default();
        for path in [&self.labels].into_iter().chain(&self.audio) {
            all.add_file(path).map_err(|cause| Error::new(path, cause))?;
        }
        Ok(all.finish())
    }
}

/// What a simulated split's settings say of its receiver. Neither stands for Ambisonics.
#[derive(Debug, PartialEq, Deserialize)]
struct SimulatedReceiver {
    array: Option<MicArray>,
    head: Option<String>,
}

/// Labelled recordings in the layout of TAU-NIGENS 2021 or STARSS, nested or flat.
///
/// ```no_run
/// use soundward_io::{Dataset, Split, read_labels};
///
/// for file in Dataset::open("data/tau2021")?.files(Split::Test) {
///     println!("{}: {} labels", file.audio()?.display(), read_labels(&file.labels)?.len());
/// }
/// # Ok::<(), soundward_io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dataset {
    root: PathBuf,
    files: Vec<LabelledFile>,
}

impl Dataset {
    /// `root` holds `metadata_dev` and `mic_dev`, or is a folder of label files without audio. A file's split is
    /// its folder's, or else its fold's. A set whose folds could be read in two ways is refused.
    pub fn open(root: impl AsRef<Path>) -> Result<Self, Error> {
        Self::with_folds(root, &Folds::default())
    }

    /// The same, with some folds given to splits.
    pub fn with_folds(root: impl AsRef<Path>, folds: &Folds) -> Result<Self, Error> {
        let root = root.as_ref();
        let label_folder =
            Some(root.join(LABEL_FOLDER)).filter(|folder| folder.is_dir()).unwrap_or(root.into());
        let labels = find_files(&label_folder, &["csv"])?;
        if labels.is_empty() {
            return Err(Error::refused(
                root,
                "it has no label files: a data set has `metadata_dev` and `mic_dev`",
            ));
        }
        // Folders above the labels' own say nothing of their split.
        let is_a_splits_own =
            label_folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"dev-"));
        let base = label_folder.parent().filter(|_| is_a_splits_own).unwrap_or(&label_folder);
        let relative = Vec::from_iter(labels.iter().map(|path| path.strip_prefix(base).unwrap_or(path)));
        let splits = folds.splits(&relative).map_err(|reason| Error::refused(root, reason))?;
        let mut audio = audio_by_name(&root.join(AUDIO_FOLDER))?;
        let file = |(labels, split): (PathBuf, _)| LabelledFile {
            audio: audio.remove(&stem(&labels)),
            labels,
            split,
        };
        let files = labels.into_iter().zip(splits).map(file).collect();
        match audio.into_values().next() {
            Some(unlabelled) => {
                Err(Error::refused(&unlabelled, "no label file in `metadata_dev` has its name"))
            }
            None => Ok(Self { root: root.into(), files }),
        }
    }

    /// The folder that it was opened from.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The recordings of a split, in the order of their paths.
    pub fn files(&self, split: Split) -> Vec<LabelledFile> {
        self.files.iter().filter(|file| file.split == Some(split)).cloned().collect()
    }

    /// The same, of which there must be some.
    pub fn needed_files(&self, split: Split) -> Result<Vec<LabelledFile>, Error> {
        let files = Some(self.files(split)).filter(|files| !files.is_empty());
        files.ok_or_else(|| Error::refused(&self.root, format!("it has no `{}` files", split.folder())))
    }

    /// The size of each split, in words.
    pub fn sizes(&self) -> String {
        let count = |split| self.files.iter().filter(|file| file.split == split).count();
        let [train, validation, test] = Split::ALL.map(|split| count(Some(split)));
        let unused = Some(count(None))
            .filter(|&unused| unused > 0)
            .map_or(String::new(), |unused| format!("; {unused} unused"));
        format!(
            "{}: {train} training, {validation} validation and {test} test recording(s){unused}",
            self.root.display()
        )
    }

    /// The names in its `classes.txt`, if it has one.
    pub fn class_names(&self) -> Result<Option<Vec<String>>, Error> {
        classes_of_labels(&self.root)
    }

    /// The classes' names, or else their indices up to the highest in any label file.
    pub fn classes(&self) -> Result<Vec<String>, Error> {
        if let Some(names) = self.class_names()? {
            return Ok(names);
        }
        let mut classes = 0;
        for file in &self.files {
            classes = read_labels(&file.labels)?
                .iter()
                .fold(classes, |classes, label| classes.max(label.class + 1));
        }
        Ok((0..classes).map(|class| class.to_string()).collect())
    }

    /// The array that it was simulated for, if it says so. One for a head or for Ambisonics is an error.
    pub fn array(&self) -> Result<Option<MicArray>, Error> {
        let mut receivers = Vec::new();
        for split in Split::ALL {
            receivers.extend(simulated_receiver(&self.root, split)?);
        }
        receivers.dedup();
        match &receivers[..] {
            [] => Ok(None),
            [SimulatedReceiver { array: Some(array), .. }] => Ok(Some(array.clone())),
            [_] => Err(Error::refused(
                &self.root,
                "it was simulated for a head or for Ambisonics, and an array is needed",
            )),
            _ => Err(Error::refused(&self.root, "its splits were simulated for different receivers")),
        }
    }
}

/// The names in the `classes.txt` of the set that a label file or a folder belongs to, one to a line.
pub fn classes_of_labels(labels: &Path) -> Result<Option<Vec<String>>, Error> {
    let labels = std::path::absolute(labels).map_err(|cause| Error::new(labels, cause))?;
    let own_folder = if labels.is_dir() { Some(&*labels) } else { labels.parent() };
    let set_root = labels.ancestors().find(|folder| folder.ends_with(LABEL_FOLDER)).and_then(Path::parent);
    let mut candidates = own_folder.into_iter().chain(set_root).map(|folder| folder.join(CLASSES_FILE));
    let Some(path) = candidates.find(|path| path.is_file()) else { return Ok(None) };
    let text = in_file(&path, || read_text(&path))?;
    let names = text.split(['\n', '\r']).map(str::trim).filter(|name| !name.is_empty());
    Ok(Some(names.map(String::from).collect()))
}

fn settings_path(root: &Path, split: Split) -> PathBuf {
    root.join(split.folder()).with_extension("json")
}

fn simulated_receiver(root: &Path, split: Split) -> Result<Option<SimulatedReceiver>, Error> {
    let path = settings_path(root, split);
    if !path.is_file() {
        return Ok(None);
    }
    in_file(&path, || {
        let unreadable = |error| Cause::malformed("settings", error);
        let settings: serde_json::Value = serde_json::from_str(&read_text(&path)?).map_err(unreadable)?;
        // Another tool's file may have this name.
        settings
            .get("array")
            .map(|_| SimulatedReceiver::deserialize(&settings))
            .transpose()
            .map_err(unreadable)
    })
}

fn stem(path: &Path) -> std::ffi::OsString {
    path.file_stem().unwrap_or_default().into()
}

fn audio_by_name(folder: &Path) -> Result<BTreeMap<std::ffi::OsString, PathBuf>, Error> {
    let mut audio = BTreeMap::new();
    if folder.is_dir() {
        for path in find_files(folder, AUDIO_EXTENSIONS)? {
            if let Some(other) = audio.insert(stem(&path), path.clone()) {
                return Err(Error::refused(&path, format!("it has the same name as {}", other.display())));
            }
        }
    }
    Ok(audio)
}
