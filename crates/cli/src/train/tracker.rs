use std::path::PathBuf;

use anyhow::{Result, bail};
use soundward::{
    lab::{
        FolderSounds,
        tracker::{TrackerScenes, recipe, train},
    },
    sim::Rig,
};

use super::Shared;
use crate::{inputs, models::AnyModel};

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder of sounds for each class. Those with `speech` in their names are heard most
    #[arg(long, value_name = "DIR")]
    sounds: PathBuf,
    /// Heads to learn beside the random arrays: a file, a folder, or the option repeated
    #[arg(long, value_name = "FILE.sofa|DIR")]
    hrtf: Vec<PathBuf>,
    #[command(flatten)]
    shared: Shared,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let shared = &self.shared;
        shared.output.check(self.hrtf.iter().chain(&shared.from))?;
        shared.running.prepare()?;
        let config = shared.adjust(recipe())?;
        let start = match shared.from.as_deref().map(AnyModel::load).transpose()? {
            None => Default::default(),
            Some(AnyModel::Tracker(model)) => model.weights().clone(),
            Some(_) => bail!("--from names another kind of network than the tracker's"),
        };
        let heads = Vec::from_iter(inputs::heads(&self.hrtf)?.into_iter().map(|(_, head)| head));
        let scenes = |folder: &PathBuf| -> Result<_> {
            let sounds = FolderSounds::open(folder, &shared.classes, Rig::SAMPLE_RATE_HZ)?;
            Ok(TrackerScenes::new(sounds, &heads, shared.seed)?)
        };
        let (training, validation) =
            (scenes(&self.sounds)?, shared.validation.as_ref().map(scenes).transpose()?);
        shared.run(validation.is_some(), |session| {
            Ok(train(&config, &training, validation.as_ref(), start, session)?.0.save(&shared.output.out)?)
        })
    }
}
