use std::path::PathBuf;

use soundward_core::Head;
use soundward_ears::{EarsBlueprint, Model, any_head_recipe, one_head_recipe, train_ears};
use soundward_io::open_heads;

use crate::{AnyModel, Error, FolderSounds, HeadClips, Monitor, TrainingRun, leave_out};

/// The training of a model like `binaural`: azimuth and elevation all round, in rooms and noise.
#[derive(Clone, Debug, Default)]
pub struct EarsTraining {
    /// SOFA files, or folders of them. One head gives a model for that head, and several one for any.
    pub heads: Vec<PathBuf>,
    /// A folder of speech or other sounds, at any depth.
    pub sounds: PathBuf,
    /// Keeps this share of the directions out of training, to test on.
    pub leave_out: Option<f32>,
}

impl EarsTraining {
    /// Trains the model, or resumes from its checkpoint, and saves it.
    pub fn run(&self, run: &TrainingRun, monitor: Monitor) -> Result<Model, Error> {
        let _lock = run.begin(&self.heads)?;
        let start = run.from.as_ref().map(AnyModel::open_ears).transpose()?;
        let (names, mut heads): (Vec<String>, Vec<Head>) =
            open_heads(&self.heads, monitor.notify)?.into_iter().unzip();
        if let Some(share) = self.leave_out {
            for head in &mut heads {
                [*head, _] = leave_out(head, share)?;
            }
        }
        let config = run.adjust(if heads.len() > 1 { any_head_recipe() } else { one_head_recipe() })?;
        let features = start.as_ref().map(|model| model.blueprint().features.clone()).unwrap_or_default();
        let rate_hz = features.sample_rate_hz;
        let (sounds, validation) =
            run.sounds(&self.sounds, |folder, only| FolderSounds::open_any(folder, only, rate_hz))?;
        let validation = validation.as_ref().map(|sounds| sounds as _);
        let clips = HeadClips::new(&heads, features.clone(), sounds, validation, run.seed)?;
        drop(heads);
        let blueprint = EarsBlueprint {
            features,
            network: start.as_ref().map(|model| model.blueprint().network.clone()).unwrap_or_default(),
            head: if let [only] = &names[..] { Some(only.clone()) } else { None },
            calibration: Default::default(),
            trained_on: clips.describe(),
        };
        let weights = start.map(|model| model.weights().clone()).unwrap_or_default();
        run.finish(true, monitor, |session| Ok(train_ears(blueprint, &config, &clips, weights, session)?.0))
    }
}
