//! The recordings that models are measured on.

use std::path::{Path, PathBuf};

use soundward_core::{MicArray, Receiver};
use soundward_io::{Dataset, Folds, LabelledFile, Notice, Notify, Split, read_audio, read_labels};
use soundward_sim::{Scene, SceneConfig, Simulator, Sounds, Synthetic};

use crate::{Error, FolderSounds};

/// The rate of the TAU recordings, and so of their simulated stand-ins.
const SAMPLE_RATE_HZ: u32 = 24_000;

/// A data set to measure on: its own audio, or its labels with simulated audio.
#[derive(Clone, Debug)]
pub struct TestSet {
    /// With `sounds`, only its labels are needed.
    pub dataset: Dataset,
    /// Simulates the audio from this folder's `train`, `validation` and `test` sounds: the `i`-th class of the
    /// labels is the `i`-th of the sounds.
    pub sounds: Option<PathBuf>,
    /// Uses only the first few recordings of a split.
    pub most_recordings: Option<usize>,
    /// Adds a synthetic hiss, hum or whistle to simulated audio, unlabelled.
    pub interferers: bool,
}

impl TestSet {
    /// All of a data set's own audio. It says how large each split is.
    pub fn open(root: &Path, folds: &Folds, notify: Notify) -> Result<Self, Error> {
        let dataset = Dataset::with_folds(root, folds)?;
        notify(Notice::Note(dataset.sizes()));
        Ok(Self { dataset, sounds: None, most_recordings: None, interferers: false })
    }

    /// The recordings of a split, of which there must be some, for an array. Stored ones that were
    /// simulated for other microphones are refused.
    pub fn recordings(&self, split: Split, array: &MicArray) -> Result<Recordings, Error> {
        let mut files = self.dataset.needed_files(split)?;
        files.truncate(self.most_recordings.unwrap_or(usize::MAX).max(1));
        let root = self.dataset.root().into();
        let Some(sounds) = self.sounds_of(split)? else {
            if self.interferers {
                return Err(Error::Settings("only simulated recordings can be given interferers".into()));
            }
            let array = array_of(&self.dataset, Some(array))?;
            return Ok(Recordings {
                root,
                files,
                split,
                array,
                classes: self.dataset.class_names()?,
                simulator: None,
            });
        };
        let classes = Some(sounds.classes().to_vec());
        let mut simulator = Simulator::new(&Receiver::Array(array.clone()), sounds, SceneConfig::default())?;
        if self.interferers {
            simulator = simulator.with_interferers(Synthetic::new(SAMPLE_RATE_HZ))?;
        }
        Ok(Recordings { root, files, split, array: array.clone(), classes, simulator: Some(simulator) })
    }

    pub(crate) fn sounds_of(&self, split: Split) -> Result<Option<FolderSounds>, Error> {
        self.sounds
            .as_ref()
            .map(|folder| FolderSounds::open(folder.join(split.name()), &[], SAMPLE_RATE_HZ))
            .transpose()
    }
}

/// The array that a set's audio is from: the one that it records, which must have the microphones of any that
/// is `expected`; or else that one, or else TAU's.
pub(crate) fn array_of(dataset: &Dataset, expected: Option<&MicArray>) -> Result<MicArray, Error> {
    match (dataset.array()?, expected) {
        (Some(recorded), Some(expected)) if !recorded.same_geometry(expected) => {
            let [recorded, expected] = [&recorded, expected].map(MicArray::positions_m);
            let reason = format!("it was simulated for microphones at {recorded:?} m, not at {expected:?} m");
            Err(Error::refused(dataset.root(), reason))
        }
        (Some(recorded), _) => Ok(recorded),
        (None, expected) => Ok(expected.cloned().unwrap_or_else(MicArray::tau)),
    }
}

/// Whole recordings with their labels, read or simulated one at a time. As text, it is their number and kind.
#[derive(Debug)]
pub struct Recordings {
    root: PathBuf,
    files: Vec<LabelledFile>,
    split: Split,
    array: MicArray,
    /// The names of the labels' classes, if they are known.
    classes: Option<Vec<String>>,
    simulator: Option<Simulator>,
}

impl Recordings {
    /// The seed of the simulated test and validation sets.
    pub(crate) const SEED: u64 = 6;

    /// The index under which a split's `index`-th label file is replayed. No two splits share rooms.
    pub fn replay_index(split: Split, index: u64) -> u64 {
        if split == Split::Test { index } else { Self::scene_index(split, index) }
    }

    /// The same for its `index`-th new scene.
    pub fn scene_index(split: Split, index: u64) -> u64 {
        u64::from(split.fold()) << 32 | index
    }

    /// How many there are: at least one.
    pub fn count(&self) -> usize {
        self.files.len()
    }

    /// The microphones, and their channels in the audio.
    pub fn array(&self) -> &MicArray {
        &self.array
    }

    /// One recording. A simulated one lasts a minute, or as long as its labels.
    pub fn get(&self, index: usize) -> Result<Scene, Error> {
        let file = &self.files[index];
        let labels = read_labels(&file.labels)?;
        let Some(simulator) = &self.simulator else {
            return Ok(Scene { audio: read_audio(file.audio()?)?, labels });
        };
        let scene = simulator
            .replay(
                Self::SEED,
                Self::replay_index(self.split, index as u64),
                Simulator::frames_for(&labels),
                &labels,
            )
            .map_err(|cause| Error::in_file(&file.labels, cause))?;
        Ok(Scene { audio: self.array.stream_of(scene.audio)?, ..scene })
    }

    pub(crate) fn label_file(&self, index: usize) -> &Path {
        &self.files[index].labels
    }

    /// A model's number for each of the labels' classes: by name where both have names, and otherwise the same.
    pub(crate) fn class_numbers(&self, model: &[String]) -> Result<Vec<usize>, Error> {
        let is_numbered = model.iter().enumerate().all(|(index, name)| *name == index.to_string());
        let Some(names) = self.classes.as_ref().filter(|_| !is_numbered) else {
            return Ok((0..model.len()).collect());
        };
        let number = |name: &String| {
            model.iter().position(|known| known == name).ok_or_else(|| {
                Error::refused(
                    &self.root,
                    format!("it has the class `{name}`, but the model knows only {}", model.join(", ")),
                )
            })
        };
        names.iter().map(number).collect()
    }
}

impl std::fmt::Display for Recordings {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            formatter,
            "{} {} recordings",
            self.count(),
            if self.simulator.is_some() { "simulated" } else { "stored" }
        )
    }
}
