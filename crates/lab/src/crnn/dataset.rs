use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use soundward_core::{MicArray, Receiver};
use soundward_io::{AUDIO_EXTENSIONS, find_files, read_audio, read_labels};
use soundward_sim::{Scene, SceneConfig, Simulator, Sounds};

use crate::Error;

/// What a recording is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// Fitting weights.
    Train,
    /// Choosing models and settings.
    Validation,
    /// Measuring.
    Test,
}

impl Split {
    /// The word in the TAU layout's folder names.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Train => "dev-train",
            Self::Validation => "dev-val",
            Self::Test => "dev-test",
        }
    }

    /// A fold of TAU-NIGENS 2021 that belongs to it.
    pub fn fold(self) -> u32 {
        match self {
            Self::Train => 1,
            Self::Validation => 5,
            Self::Test => 6,
        }
    }

    /// By the folder, as the data sets come, or by the fold in the name once they are flattened.
    fn of(path: &Path, is_starss: bool) -> Self {
        let named = |part: &std::ffi::OsStr| {
            let part = part.to_string_lossy().to_lowercase();
            [Self::Train, Self::Validation, Self::Test]
                .into_iter()
                .find(|split| part.starts_with(split.folder()))
        };
        let by_fold = || match fold(path) {
            Some(4) if is_starss => Self::Test,
            Some(5) => Self::Validation,
            Some(6) => Self::Test,
            _ => Self::Train,
        };
        path.iter().rev().find_map(named).unwrap_or_else(by_fold)
    }
}

fn fold(path: &Path) -> Option<u32> {
    path.file_name()?.to_str()?.to_lowercase().strip_prefix("fold")?.split('_').next()?.parse().ok()
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub labels: PathBuf,
    audio: Option<PathBuf>,
    split: Split,
}

impl Entry {
    pub fn audio(&self) -> Result<&Path, Error> {
        self.audio
            .as_deref()
            .ok_or_else(|| Error::data(&self.labels, "no audio file in `mic_dev` has its name"))
    }
}

/// Labelled recordings in the layout of TAU-NIGENS 2021 or STARSS, nested or flat.
#[derive(Clone, Debug)]
pub struct Dataset {
    root: PathBuf,
    entries: Vec<Entry>,
}

impl Dataset {
    /// `root` holds `metadata_dev` and `mic_dev`, or is a folder of label files without audio.
    /// A `classes.txt` in it names the classes, one to a line.
    pub fn open(root: impl AsRef<Path>) -> Result<Self, Error> {
        let root = root.as_ref();
        let label_folder =
            Some(root.join("metadata_dev")).filter(|folder| folder.is_dir()).unwrap_or(root.into());
        let labels = find_files(&label_folder, &["csv"])?;
        if labels.is_empty() {
            return Err(Error::data(
                root,
                "it has no label files: a data set has `metadata_dev` and `mic_dev`",
            ));
        }
        let mut audio = BTreeMap::new();
        for path in Some(root.join("mic_dev"))
            .filter(|folder| folder.is_dir())
            .map_or(Ok(Vec::new()), |folder| find_files(folder, AUDIO_EXTENSIONS))?
        {
            if let Some(twin) = audio.insert(path.file_stem().map(ToOwned::to_owned), path.clone()) {
                return Err(Error::data(path, format!("it has the same name as {}", twin.display())));
            }
        }
        // STARSS has only folds 3 and 4, the second of which is its test set.
        let is_starss = labels.iter().all(|path| matches!(fold(path), Some(3 | 4)));
        let entry = |labels: PathBuf| Entry {
            audio: audio.remove(&labels.file_stem().map(ToOwned::to_owned)),
            split: Split::of(
                labels.strip_prefix(label_folder.parent().unwrap_or(root)).unwrap_or(&labels),
                is_starss,
            ),
            labels,
        };
        let entries = labels.into_iter().map(entry).collect();
        match audio.into_values().next() {
            Some(unlabelled) => Err(Error::data(unlabelled, "no label file in `metadata_dev` has its name")),
            None => Ok(Self { root: root.into(), entries }),
        }
    }

    /// The label files of a split, in the order of their paths.
    pub fn label_files(&self, split: Split) -> Vec<&Path> {
        self.entries.iter().filter(|entry| entry.split == split).map(|entry| &*entry.labels).collect()
    }

    /// The classes' names, or else their indices up to the highest in any label file.
    pub fn classes(&self) -> Result<Vec<String>, Error> {
        if let Ok(names) = std::fs::read_to_string(self.root.join("classes.txt")) {
            return Ok(names
                .lines()
                .map(|name| name.trim().to_string())
                .filter(|name| !name.is_empty())
                .collect());
        }
        let mut classes = 0;
        for entry in &self.entries {
            classes = read_labels(&entry.labels)?
                .iter()
                .fold(classes, |classes, label| classes.max(label.class + 1));
        }
        Ok((0..classes).map(|class| class.to_string()).collect())
    }

    /// The recordings of a split, of which there must be some.
    pub fn recordings(&self, split: Split) -> Result<Recordings, Error> {
        match self.entries(split) {
            entries if entries.is_empty() => {
                Err(Error::data(&self.root, format!("it has no `{}` files", split.folder())))
            }
            entries => Ok(Recordings { entries, replay: None }),
        }
    }

    pub(crate) fn entries(&self, split: Split) -> Vec<Entry> {
        self.entries.iter().filter(|entry| entry.split == split).cloned().collect()
    }
}

/// Whole recordings with their labels, read or simulated one at a time.
pub struct Recordings {
    entries: Vec<Entry>,
    replay: Option<(Simulator, MicArray)>,
}

impl Recordings {
    /// The seed of the simulated test and validation sets.
    pub(crate) const SEED: u64 = 6;

    /// Keeps the labels, and simulates the audio with the default scene settings: the `i`-th class of
    /// the labels is the `i`-th of the sounds.
    pub fn simulated(self, array: &MicArray, sounds: impl Sounds + 'static) -> Result<Self, Error> {
        let simulator = Simulator::new(&Receiver::Array(array.clone()), sounds, SceneConfig::default())?;
        Ok(Self { replay: Some((simulator, array.clone())), ..self })
    }

    /// Adds unlabelled sources to simulated recordings.
    pub fn with_interferers(mut self, interferers: impl Sounds + 'static) -> Result<Self, Error> {
        let (simulator, array) = self
            .replay
            .take()
            .ok_or_else(|| Error::Settings("only simulated recordings can be given interferers".into()))?;
        Ok(Self { replay: Some((simulator.with_interferers(interferers)?, array)), ..self })
    }

    /// Keeps only the first few.
    pub fn first(mut self, count: usize) -> Self {
        self.entries.truncate(count.max(1));
        self
    }

    /// How many there are: at least one.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The label file of one.
    pub(crate) fn label_file(&self, index: usize) -> &Path {
        &self.entries[index].labels
    }

    /// Whether the audio is simulated.
    pub fn is_simulated(&self) -> bool {
        self.replay.is_some()
    }

    /// One recording. A simulated one lasts a minute, or as long as its labels.
    pub fn get(&self, index: usize) -> Result<Scene, Error> {
        let entry = &self.entries[index];
        let labels = read_labels(&entry.labels)?;
        let Some((simulator, array)) = &self.replay else {
            return Ok(Scene { audio: read_audio(entry.audio()?)?, labels });
        };
        let scene = simulator
            .replay(Self::SEED, index as u64, Simulator::frames_for(&labels), &labels)
            .map_err(|error| Error::data(&entry.labels, error))?;
        Ok(Scene { audio: array.stream_of(scene.audio)?, ..scene })
    }
}
