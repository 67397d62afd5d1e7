//! Labelled pieces of audio for the CRNN, simulated or recorded.

use rayon::prelude::*;
use soundward_core::{Ambiguity, Audio, Fingerprint, Fingerprinter, LABEL_RATE_HZ, MicArray, Receiver};
use soundward_crnn::{Recipe, Targets};
use soundward_io::{AudioReader, Dataset, LabelledFile, Split, read_labels};
use soundward_sim::{SceneConfig, ScenePool, ScenePoolConfig, Simulator, Sounds};

use crate::{
    Error,
    cache::{EpochCache, shuffled},
    sounds::describe,
};

const SIMULATED_VALIDATION_CHUNKS: usize = 192;
/// SALSA starts a training chunk every half second.
const CHUNK_HOP_FRAMES: usize = 5;

/// Equally long pieces of audio, a channel per microphone, with their targets.
pub trait Chunks: Send + Sync {
    /// The data, in words.
    fn describe(&self) -> String;

    /// The contents that they are made from.
    fn fingerprint(&self) -> Result<Fingerprint, Error>;

    /// The number of held-out chunks.
    fn validation_count(&self) -> usize;

    /// A chunk of the endless training sequence, or a held-out one.
    fn chunk(&self, split: Split, index: usize) -> Result<(Audio, Targets), Error>;
}

/// Fresh scenes for an array, remixed from a pool of events.
pub struct SimulatedScenes {
    training: ScenePool,
    validation: Option<Simulator>,
    ambiguity: Ambiguity,
    classes: usize,
    frames: usize,
    description: String,
}

soundward_core::brief_debug!(SimulatedScenes, description);

impl SimulatedScenes {
    /// A flat array hears both its sides alike, and learns to answer the upper one.
    pub fn new(
        array: &MicArray,
        sounds: impl Sounds + 'static,
        validation: Option<impl Sounds + 'static>,
        config: SceneConfig,
        recipe: &Recipe,
    ) -> Result<Self, Error> {
        if let Ambiguity::Cone { .. } = array.ambiguity() {
            return Err(Error::Settings(
                "the microphones lie on a line, which cannot tell a direction in space".into(),
            ));
        }
        if let Some(other) = validation.as_ref().filter(|other| other.classes() != sounds.classes()) {
            return Err(Error::Settings(format!(
                "the validation sounds have the classes {:?}, and the training sounds {:?}",
                other.classes(),
                sounds.classes()
            )));
        }
        let receiver = Receiver::Array(array.clone());
        Ok(Self {
            description: format!("simulated rooms with these sounds (clips): {}", describe(&sounds)),
            classes: sounds.classes().len(),
            validation: validation
                .map(|sounds| {
                    Simulator::new(&receiver, sounds, SceneConfig { augment: false, ..config.clone() })
                })
                .transpose()?,
            training: ScenePool::new(
                Simulator::new(&receiver, sounds, config)?,
                ScenePoolConfig::default(),
                recipe.fit.seed,
            ),
            ambiguity: array.ambiguity(),
            frames: recipe.chunk_frames,
        })
    }
}

impl Chunks for SimulatedScenes {
    fn describe(&self) -> String {
        self.description.clone()
    }

    fn fingerprint(&self) -> Result<Fingerprint, Error> {
        let mut all = Fingerprinter::default();
        for simulator in [self.training.simulator()].into_iter().chain(&self.validation) {
            all.add(simulator.fingerprint()?.to_string());
        }
        Ok(all.finish())
    }

    fn validation_count(&self) -> usize {
        self.validation.as_ref().map_or(0, |_| SIMULATED_VALIDATION_CHUNKS)
    }

    fn chunk(&self, split: Split, index: usize) -> Result<(Audio, Targets), Error> {
        let mut scene = match self.validation.as_ref().filter(|_| split != Split::Train) {
            Some(simulator) => simulator.scene(0, index as u64, self.frames)?,
            None => self.training.scene(index as u64, self.frames)?,
        };
        self.ambiguity.fold_labels(&mut scene.labels);
        Ok((scene.audio, Targets::new(&scene.labels, self.frames, self.classes)?))
    }
}

/// The chunks of one split: where each file's start in the count of all.
struct Index {
    entries: Vec<(LabelledFile, usize)>,
    starts: Vec<usize>,
    hop: usize,
}

impl Index {
    fn new(entries: Vec<LabelledFile>, array: &MicArray, frames: usize, hop: usize) -> Result<Self, Error> {
        let mut index = Self { entries: Vec::new(), starts: vec![0], hop };
        for entry in entries {
            let reader = AudioReader::open(entry.audio()?)?;
            if reader.channels() != array.stream_channels() {
                return Err(Error::refused(
                    entry.audio()?,
                    soundward_core::Error::ChannelMismatch {
                        expected: array.stream_channels(),
                        found: reader.channels(),
                    },
                ));
            }
            let length =
                (reader.frames()? * LABEL_RATE_HZ as u64 / u64::from(reader.sample_rate_hz())) as usize;
            // The last chunk is aligned with the end, and a short file is filled up with silence.
            let last_start = length.saturating_sub(frames);
            index.starts.push(index.count() + 1 + last_start.div_ceil(hop));
            index.entries.push((entry, last_start));
        }
        Ok(index)
    }

    fn count(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    fn find(&self, chunk: usize) -> (&LabelledFile, usize) {
        let file = self.starts.partition_point(|&start| start <= chunk) - 1;
        let (entry, last_start) = &self.entries[file];
        (entry, ((chunk - self.starts[file]) * self.hop).min(*last_start))
    }
}

/// Chunks of a data set, read from its files as they are needed and shuffled for each epoch.
pub struct RecordedChunks {
    training: Index,
    validation: Index,
    order: EpochCache<Vec<u32>>,
    array: MicArray,
    classes: usize,
    frames: usize,
    seed: u64,
}

soundward_core::brief_debug!(RecordedChunks, array, classes);

impl RecordedChunks {
    /// Checks every file's header.
    pub fn new(dataset: &Dataset, array: &MicArray, classes: usize, recipe: &Recipe) -> Result<Self, Error> {
        let frames = recipe.chunk_frames.max(1);
        Ok(Self {
            training: Index::new(dataset.needed_files(Split::Train)?, array, frames, CHUNK_HOP_FRAMES)?,
            validation: Index::new(dataset.files(Split::Validation), array, frames, frames)?,
            order: EpochCache::new(),
            array: array.clone(),
            classes,
            frames,
            seed: recipe.fit.seed,
        })
    }
}

impl Chunks for RecordedChunks {
    fn describe(&self) -> String {
        format!("{} chunks of {} labelled recordings", self.training.count(), self.training.entries.len())
    }

    fn fingerprint(&self) -> Result<Fingerprint, Error> {
        let mut all = Fingerprinter::default();
        for index in [&self.training, &self.validation] {
            let files = index.entries.par_iter().map(|(file, _)| Ok(file.fingerprint()?.to_string()));
            all.add(files.collect::<Result<String, Error>>()?);
        }
        Ok(all.finish())
    }

    fn validation_count(&self) -> usize {
        self.validation.count()
    }

    fn chunk(&self, split: Split, index: usize) -> Result<(Audio, Targets), Error> {
        let (entry, first) = if split == Split::Train {
            let epoch = index / self.training.count();
            let count = self.training.count();
            self.training.find(
                self.order.get(epoch, || Ok::<_, Error>(shuffled(count, self.seed, epoch)))?[index % count]
                    as usize,
            )
        } else {
            self.validation.find(index)
        };
        let reader = AudioReader::open(entry.audio()?)?;
        let rate_hz = reader.sample_rate_hz();
        let samples = |frames: usize| (frames * rate_hz as usize).div_ceil(LABEL_RATE_HZ);
        let audio = reader.read(samples(first) as u64, samples(self.frames) as u64)?;
        let audio = self.array.microphones_of(audio)?.resized(samples(self.frames));
        let mut labels = read_labels(&entry.labels)?;
        self.array.ambiguity().fold_labels(&mut labels);
        let targets = Targets::from_frame(first, &labels, self.frames, self.classes)
            .map_err(|error| Error::refused(&entry.labels, error))?;
        Ok((audio, targets))
    }
}
