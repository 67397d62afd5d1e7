use std::path::PathBuf;

use soundward_binaural::Cue;
use soundward_elevation::{ElevationBlueprint, Model, train_elevation};
use soundward_io::open_heads;
use soundward_nn::Weights;

use crate::{AnyModel, ElevationPreset, Error, FolderSounds, Monitor, TrainingRun};

/// The paper's best features.
const USUAL_CUES: [Cue; 2] = [Cue::Mfcc, Cue::Ccf];

/// The training of the elevation paper's network, for the front of one head.
#[derive(Clone, Debug)]
pub struct ElevationTraining {
    /// The head's SOFA file.
    pub head: PathBuf,
    /// A folder of speech or other sounds, at any depth.
    pub sounds: PathBuf,
    /// Its features' form, its data and its recipe.
    pub preset: ElevationPreset,
    /// What it reads. With none, they are the starting model's, or else MFCC and CCF.
    pub cues: Vec<Cue>,
}

impl ElevationTraining {
    /// Trains the model, or resumes from its checkpoint, and saves it.
    pub fn run(&self, run: &TrainingRun, monitor: Monitor) -> Result<Model, Error> {
        let _lock = run.begin([&self.head])?;
        let mut cues = self.preset.cues(if self.cues.is_empty() { &USUAL_CUES } else { &self.cues });
        let mut network = self.preset.network();
        let mut weights = Weights::new();
        if let Some(name) = &run.from {
            let model = match AnyModel::open(name)? {
                AnyModel::Elevation(model) => model,
                other => return Err(other.unsuited(name, "the elevation paper's")),
            };
            if !self.cues.is_empty() {
                return Err(Error::Settings(
                    "the setting `cues` cannot change those of the starting model".into(),
                ));
            }
            ElevationBlueprint { cues, network, .. } = model.blueprint().clone();
            weights = model.weights().clone();
        }
        let heads = open_heads(std::slice::from_ref(&self.head), monitor.notify)?;
        let [(name, head)] = &heads[..] else {
            return Err(Error::Settings(format!("the paper's network learns one head, not {}", heads.len())));
        };
        let rate_hz = cues.sample_rate_hz;
        let (sounds, validation) =
            run.sounds(&self.sounds, |folder, only| FolderSounds::open_any(folder, only, rate_hz))?;
        let frames = self.preset.frames(head, cues.clone(), sounds, validation.as_ref(), run.seed)?;
        let mut recipe = self.preset.recipe(&frames);
        recipe.fit = run.adjust(recipe.fit)?;
        let blueprint =
            ElevationBlueprint { cues, network, head: name.clone(), trained_on: frames.describe() };
        run.finish(validation.is_some(), monitor, |session| {
            Ok(train_elevation(blueprint, &recipe, &frames, weights, session)?.0)
        })
    }
}
