use std::path::PathBuf;

use soundward_io::open_heads;
use soundward_nn::Weights;
use soundward_sim::Rig;

use crate::{
    AnyModel, Error, FolderSounds, Monitor, TrackerModel, TrackerScenes, TrainingRun, tracker_recipe,
    train_tracker,
};

/// The training of the tracker's network, for all arrays at once.
#[derive(Clone, Debug, Default)]
pub struct TrackerTraining {
    /// A folder of sounds for each class. Those with `speech` in their names are heard most.
    pub sounds: PathBuf,
    /// SOFA files, or folders of them, to learn beside the random arrays.
    pub heads: Vec<PathBuf>,
}

impl TrackerTraining {
    /// Trains the model, or resumes from its checkpoint, and saves it.
    pub fn run(&self, run: &TrainingRun, monitor: Monitor) -> Result<TrackerModel, Error> {
        let _lock = run.begin(&self.heads)?;
        let config = run.adjust(tracker_recipe())?;
        let start = match &run.from {
            None => Weights::new(),
            Some(name) => match AnyModel::open(name)? {
                AnyModel::Tracker(model) => model.weights().clone(),
                other => return Err(other.unsuited(name, "the tracker's")),
            },
        };
        let heads =
            Vec::from_iter(open_heads(&self.heads, monitor.notify)?.into_iter().map(|(_, head)| head));
        let (sounds, validation) =
            run.sounds(&self.sounds, |folder, only| FolderSounds::open(folder, only, Rig::SAMPLE_RATE_HZ))?;
        let scenes = TrackerScenes::new(sounds, &heads, run.seed)?;
        let validation = validation.map(|sounds| TrackerScenes::new(sounds, &heads, run.seed)).transpose()?;
        run.finish(validation.is_some(), monitor, |session| {
            Ok(train_tracker(&config, &scenes, validation.as_ref(), start, session)?.0)
        })
    }
}
