//! From sounds to a labelled data set.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use soundward_core::{Fingerprinter, LABEL_RATE_HZ, Label, Receiver};
use soundward_io::{
    BatchCounts, DatasetWriter, Job, JobState, LabelFormat, Notify, Shard, Split, find_files, is_fuma,
    open_receiver, protect_inputs, read_labels, write_labels, write_wav,
};
use soundward_lab::{FolderSounds, Recordings};
use soundward_sim::{MAX_SCENE_FRAMES, SceneConfig, Simulator, Sounds};

use crate::RunError;

const USUAL_SCENES: u64 = 10;
const USUAL_FRAMES: usize = 60 * LABEL_RATE_HZ;

/// One split of a simulated data set, in the TAU layout.
///
/// ```no_run
/// use soundward::SetSimulation;
///
/// SetSimulation { array: Some("tau".into()), scenes: Some(100), ..SetSimulation::new("sounds/train", "set") }.run(&drop)?;
/// # Ok::<(), soundward::RunError>(())
/// ```
#[derive(Clone, Debug)]
pub struct SetSimulation {
    /// A built-in array's name, `ambix`, or an array file.
    pub array: Option<PathBuf>,
    /// A SOFA file instead.
    pub hrtf: Option<PathBuf>,
    /// A folder with a subfolder of sounds for each class.
    pub sounds: PathBuf,
    /// A folder of sounds to add without labels.
    pub interferers: Option<PathBuf>,
    /// A label file or a folder of them, whose timing, classes and trajectories are replayed.
    pub labels: Option<PathBuf>,
    /// The data set's folder.
    pub out: PathBuf,
    /// The split that the scenes go into.
    pub split: Split,
    /// The default is 10, or one for each label file.
    pub scenes: Option<u64>,
    /// The length of a scene. The default is a minute, or as long as longer labels.
    pub seconds: Option<f64>,
    /// The rooms, the sources and the noise.
    pub config: SceneConfig,
    /// The rate of the audio.
    pub sample_rate_hz: u32,
    /// With a scene's number, it decides the scene.
    pub seed: u64,
    /// The part of the scenes to make.
    pub shard: Shard,
}

impl SetSimulation {
    /// Training scenes at 24 kHz, which still need an array or a head.
    pub fn new(sounds: impl Into<PathBuf>, out: impl Into<PathBuf>) -> Self {
        Self {
            array: None,
            hrtf: None,
            sounds: sounds.into(),
            interferers: None,
            labels: None,
            out: out.into(),
            split: Split::Train,
            scenes: None,
            seconds: None,
            config: SceneConfig::default(),
            sample_rate_hz: 24_000,
            seed: 0,
            shard: Shard::default(),
        }
    }

    /// Makes the scenes that are missing, or whose label files have changed.
    pub fn run(&self, notify: Notify) -> Result<BatchCounts, RunError> {
        if self.frames().is_some_and(|frames| !(1..=MAX_SCENE_FRAMES).contains(&frames)) {
            return Err(RunError::Settings("the setting `seconds` must be from 0.1 to 3600".into()));
        }
        if self.array.as_deref().is_some_and(is_fuma) {
            return Err(RunError::Settings("the simulator writes Ambisonics only as `ambix`".into()));
        }
        let receiver = open_receiver(self.array.as_deref(), self.hrtf.as_deref(), notify)?;
        let receiver = receiver.ok_or_else(|| {
            RunError::Settings("scenes need the setting `array` or the setting `hrtf`".into())
        })?;
        let sounds = FolderSounds::open(&self.sounds, &[], self.sample_rate_hz)?;
        let settings = self.stored_settings(&receiver, &sounds);
        let mut simulator = Simulator::new(&receiver, sounds, self.config.clone())?;
        if let Some(folder) = &self.interferers {
            simulator = simulator.with_interferers(FolderSounds::open(folder, &[], self.sample_rate_hz)?)?;
        }
        let head = if let Receiver::Head(head) = &receiver { Some(head.fingerprint()) } else { None };
        let contents = json!([
            [
                &settings["scenes"],
                &settings["array"],
                &settings["frames"],
                &settings["seed"],
                &settings["sample_rate_hz"]
            ],
            head,
            simulator.fingerprint()?,
            self.labels.is_some(),
        ]);
        let contents = Fingerprinter::default().add(contents.to_string()).finish();
        let writer = DatasetWriter::new(&self.out, self.split);
        let batch = writer.start(simulator.classes(), &settings, contents, self.jobs(&writer)?)?;
        Ok(batch.run(self.shard, notify, |job, state| self.write_scene(&simulator, &receiver, job, state))?)
    }

    fn frames(&self) -> Option<usize> {
        self.seconds.map(|seconds| (seconds * LABEL_RATE_HZ as f64).round() as usize)
    }

    /// What the set says of itself, for its users and for training on it.
    fn stored_settings(&self, receiver: &Receiver, sounds: &FolderSounds) -> Value {
        let file_name = |path: Option<&Path>| Some(path?.file_name()?.to_string_lossy().into_owned());
        json!({
            "scenes": self.config,
            "array": if let Receiver::Array(array) = receiver { Some(array) } else { None },
            "head": file_name(self.hrtf.as_deref()),
            "interferers": file_name(self.interferers.as_deref()),
            "sounds": file_name(self.sounds.canonicalize().ok().as_deref()),
            "clips": Vec::from_iter((0..sounds.classes().len()).map(|class| sounds.clips(class))),
            "labels": file_name(self.labels.as_deref()),
            "frames": self.frames(),
            "seed": self.seed,
            "sample_rate_hz": self.sample_rate_hz,
        })
    }

    fn jobs(&self, writer: &DatasetWriter) -> Result<Vec<Job>, RunError> {
        let Some(labels) = &self.labels else {
            let job = |index: u64| {
                let name = format!("fold{}_room1_mix{:03}.csv", self.split.fold(), index + 1);
                Job {
                    input: None,
                    index: Recordings::scene_index(self.split, index),
                    outputs: writer.paths(name.as_ref()).into(),
                }
            };
            return Ok((0..self.scenes.unwrap_or(USUAL_SCENES)).map(job).collect());
        };
        let files = find_files(labels, &["csv"])?;
        if files.is_empty() {
            return Err(RunError::refused(labels, "it has no label files"));
        }
        let folder = if labels.is_dir() { labels } else { labels.parent().unwrap_or(labels) };
        let job = |(index, file): (u64, PathBuf)| {
            let outputs = writer.paths(file.strip_prefix(folder).unwrap_or(&file));
            protect_inputs(&outputs[1], [&file])?;
            Ok(Job {
                input: Some(file),
                index: Recordings::replay_index(self.split, index),
                outputs: outputs.into(),
            })
        };
        (0..self.scenes.unwrap_or(u64::MAX)).zip(files).map(job).collect()
    }

    /// Returns whether it had to.
    fn write_scene(
        &self,
        simulator: &Simulator,
        receiver: &Receiver,
        job: &Job,
        state: JobState,
    ) -> Result<bool, RunError> {
        let (audio_path, label_path) = (&job.outputs[0], &job.outputs[1]);
        let scene = match (&job.input, state) {
            (_, JobState::Done) | (None, JobState::Unrecorded) => return Ok(false),
            (None, _) => simulator.scene(self.seed, job.index, self.frames().unwrap_or(USUAL_FRAMES))?,
            (Some(path), _) => {
                let labels = read_labels(path)?;
                let frames = self.frames().unwrap_or(Simulator::frames_for(&labels));
                let rows = |labels: &[Label]| {
                    Vec::from_iter(
                        labels
                            .iter()
                            .filter(|label| label.frame < frames)
                            .map(|label| LabelFormat::Labels.row(label)),
                    )
                };
                if state == JobState::Unrecorded && rows(&read_labels(label_path)?) == rows(&labels) {
                    return Ok(false);
                }
                simulator
                    .replay(self.seed, job.index, frames, &labels)
                    .map_err(|cause| RunError::in_file(path, cause))?
            }
        };
        let audio =
            if let Receiver::Array(array) = receiver { array.stream_of(scene.audio)? } else { scene.audio };
        write_wav(audio_path, &audio)?;
        write_labels(label_path, &scene.labels)?;
        Ok(true)
    }
}
