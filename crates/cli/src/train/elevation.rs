use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use soundward::{
    binaural::Cue,
    lab::{ElevationPreset, ElevationTraining},
};

use super::Shared;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum PresetName {
    /// Whitened features, varied excerpts, the absolute error and Adam
    Tuned,
    /// The paper's: raw features, the squared error and SGD. It takes hours
    Paper,
    #[value(hide = true)]
    Sphere,
}

impl TryFrom<PresetName> for ElevationPreset {
    type Error = anyhow::Error;

    fn try_from(name: PresetName) -> Result<Self> {
        match name {
            PresetName::Tuned => Ok(Self::Tuned),
            PresetName::Paper => Ok(Self::Paper),
            PresetName::Sphere => {
                bail!("the presets are tuned and paper: `train binaural` makes the model for all round")
            }
        }
    }
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The head
    #[arg(long, value_name = "FILE.sofa", required = true)]
    hrtf: Vec<PathBuf>,
    /// A folder of speech or other sounds, at any depth
    #[arg(long, value_name = "DIR")]
    sounds: PathBuf,
    /// Required
    #[arg(long, value_enum)]
    preset: Option<PresetName>,
    /// The features: any of ild, itd, ccf, gfe and mfcc [default: mfcc,ccf]
    #[arg(long, value_delimiter = ',', conflicts_with = "from")]
    cues: Vec<Cue>,
    #[command(flatten)]
    shared: Shared,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let preset = self.preset.context(
            "`train elevation` makes the paper's network, and needs --preset tuned or --preset paper. `train binaural` makes the model for all round",
        )?;
        let preset = preset.try_into()?;
        let [head] = &self.hrtf[..] else {
            bail!("the paper's network learns one head, not {}", self.hrtf.len())
        };
        let training = ElevationTraining { head: head.clone(), sounds: self.sounds, preset, cues: self.cues };
        self.shared.train(|run, monitor| training.run(run, monitor))
    }
}
