use std::path::PathBuf;

use soundward_core::{LABEL_RATE_HZ, MicArray};
use soundward_crnn::{self as crnn, Model, Recipe};
use soundward_io::{Folds, open_array};
use soundward_sim::{SceneConfig, Sounds};

use crate::{
    AnyModel, ChunkExamples, Chunks, CrnnPreset, Error, FolderSounds, Monitor, RecordedChunks,
    SimulatedScenes, TestSet, TrainingRun, crnn::recordings::array_of,
};

/// What a CRNN learns from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum CrnnData {
    /// Labelled recordings in the TAU or STARSS layout, which bring their own classes and validation split.
    Recordings(PathBuf, Folds),
    /// A folder with a subfolder of sounds for each class, for scenes that are simulated on the fly.
    Sounds(PathBuf),
}

/// The training of a CRNN that detects and locates classes of sound.
///
/// ```no_run
/// use soundward_lab::{CrnnData, CrnnTraining, Monitor, TrainingRun};
///
/// let training = CrnnTraining { array: Some("respeaker-usb".into()), ..CrnnTraining::new(CrnnData::Sounds("sounds".into())) };
/// let model = training.run(&TrainingRun::new("my.safetensors"), Monitor::default())?;
/// println!("{:?}", model.blueprint().classes);
/// # Ok::<(), soundward_lab::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CrnnTraining {
    /// What it learns from.
    pub data: CrnnData,
    /// A built-in array's name, or an array file. The default is the one that a data set records, or else TAU's.
    pub array: Option<PathBuf>,
    /// Its features, network and recipe.
    pub preset: CrnnPreset,
    /// Replaces the channels of the first stage.
    pub width: Option<usize>,
    /// Replaces the number of derivatives that are predicted.
    pub derivatives: Option<usize>,
    /// Replaces the length of an example.
    pub chunk_s: Option<usize>,
    /// Applies SALSA's augmentations.
    pub augment: bool,
}

/// Chunks, with what they are of.
struct Material {
    chunks: Box<dyn Chunks>,
    array: MicArray,
    classes: Vec<String>,
}

impl CrnnTraining {
    /// The built-in model's preset, unchanged.
    pub fn new(data: CrnnData) -> Self {
        Self {
            data,
            array: None,
            preset: CrnnPreset::default(),
            width: None,
            derivatives: None,
            chunk_s: None,
            augment: false,
        }
    }

    /// Trains the model, or resumes from its checkpoint, and saves it.
    pub fn run(&self, run: &TrainingRun, monitor: Monitor) -> Result<Model, Error> {
        let _lock = run.begin(&self.array)?;
        let mut recipe = self.preset.recipe();
        recipe.fit = run.adjust(recipe.fit)?;
        recipe.chunk_frames = self.chunk_s.map_or(recipe.chunk_frames, |seconds| LABEL_RATE_HZ * seconds);
        let start = run.from.as_ref().map(AnyModel::open_crnn).transpose()?;
        let Material { chunks, array, classes } = self.material(run, &recipe, monitor)?;
        let has_validation = chunks.validation_count() > 0;
        let mut examples = match start.as_ref().filter(|model| model.blueprint().array.same_geometry(&array))
        {
            Some(model) => ChunkExamples::new(chunks, model.blueprint().input.clone()),
            None => self.preset.examples(chunks, &array)?,
        };
        if self.augment {
            examples = examples.augmented(&array, run.seed)?;
        }
        let start_width = start.as_ref().map(|model| model.blueprint().network.body.stages[0].width);
        let mut network =
            self.preset.network(self.width.or(start_width).unwrap_or(self.preset.width()), classes.len());
        network.derivatives = self.derivatives.unwrap_or(network.derivatives);
        let mut blueprint = examples.blueprint(network, array, classes);
        let weights = start.map(|model| blueprint.start_from(&model)).transpose();
        let weights = weights.map_err(|cause| {
            Error::Settings(format!("the setting `from` does not suit this preset: {cause}"))
        })?;
        run.finish(has_validation, monitor, |session| {
            Ok(crnn::train(blueprint, &recipe, &examples, weights.unwrap_or_default(), session)?.0)
        })
    }

    fn material(&self, run: &TrainingRun, recipe: &Recipe, monitor: Monitor) -> Result<Material, Error> {
        let array = self.array.as_deref().map(open_array).transpose()?;
        match &self.data {
            CrnnData::Recordings(..) if run.validation.is_some() || !run.classes.is_empty() => {
                Err(Error::Settings(
                    "the setting `validation` and the setting `classes` are for sounds, not for a data set"
                        .into(),
                ))
            }
            CrnnData::Recordings(root, folds) => {
                let dataset = TestSet::open(root, folds, monitor.notify)?.dataset;
                let array = array_of(&dataset, array.as_ref())?;
                let classes = dataset.classes()?;
                let chunks = RecordedChunks::new(&dataset, &array, classes.len(), recipe)?;
                Ok(Material { chunks: Box::new(chunks), array, classes })
            }
            CrnnData::Sounds(folder) => {
                let array = array
                    .ok_or_else(|| Error::Settings("scenes of sounds need the setting `array`".into()))?;
                let rate_hz = self.preset.sample_rate_hz();
                let (sounds, validation) =
                    run.sounds(folder, |folder, only| FolderSounds::open(folder, only, rate_hz))?;
                let classes = sounds.classes().to_vec();
                let chunks =
                    SimulatedScenes::new(&array, sounds, validation, SceneConfig::training(), recipe)?;
                Ok(Material { chunks: Box::new(chunks), array, classes })
            }
        }
    }
}
