use std::path::PathBuf;

use anyhow::{Context, Result};
use soundward::lab::{CrnnData, CrnnPreset, CrnnTraining};

use super::Shared;
use crate::test_data::FoldArguments;

#[derive(Clone, Copy, clap::ValueEnum)]
enum PresetName {
    /// The built-in model's features and small network, which train on a CPU
    Compact,
    /// The same, causal, for live use
    Streaming,
    /// The derivative paper's network and schedule
    Paper,
    /// SALSA-Lite's network, loss and schedule
    Salsa,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct Arguments {
    /// Labelled recordings in the TAU or STARSS layout
    #[arg(long, value_name = "DIR", group = "source", conflicts_with_all = ["validation", "classes"])]
    data: Option<PathBuf>,
    /// Or a folder with a subfolder of sounds for each class, for scenes simulated on the fly
    #[arg(long, value_name = "DIR", group = "source", requires = "array")]
    sounds: Option<PathBuf>,
    /// The array: a built-in name, or a TOML file [default with --data: the set's, or else tau]
    #[arg(long, value_name = "NAME|FILE")]
    array: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "compact")]
    preset: PresetName,
    /// Channels in the first stage; multiples of 16 are fastest
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// The derivatives of the direction to predict: 0, 1 or 2
    #[arg(long, value_name = "N")]
    derivatives: Option<usize>,
    /// The length of a training example
    #[arg(long, value_name = "S", value_parser = clap::value_parser!(u16).range(1..=60))]
    chunk_seconds: Option<u16>,
    /// Apply SALSA's channel swaps, frequency shifts and cut-outs
    #[arg(long)]
    augment: bool,
    #[command(flatten)]
    folds: FoldArguments,
    #[command(flatten)]
    shared: Shared,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let recordings = self.data.map(|root| CrnnData::Recordings(root, self.folds.folds()));
        let training = CrnnTraining {
            data: recordings.or(self.sounds.map(CrnnData::Sounds)).context("name --data or --sounds")?,
            array: self.array,
            preset: match self.preset {
                PresetName::Compact => CrnnPreset::Compact,
                PresetName::Streaming => CrnnPreset::Streaming,
                PresetName::Paper => CrnnPreset::Paper,
                PresetName::Salsa => CrnnPreset::Salsa,
            },
            width: self.width,
            derivatives: self.derivatives,
            chunk_s: self.chunk_seconds.map(usize::from),
            augment: self.augment,
        };
        self.shared.train(|run, monitor| training.run(run, monitor))
    }
}
