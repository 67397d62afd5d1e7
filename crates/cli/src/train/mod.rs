mod crnn;
mod elevation;
mod tracker;

use std::path::PathBuf;

use anyhow::Result;
use soundward::nn::{FitConfig, Optimiser};

use crate::{models::ModelOutput, print::note, progress::Running};

#[derive(clap::Subcommand)]
pub enum Command {
    /// A CRNN that detects and locates classes of sound, for any array
    Crnn(crnn::Arguments),
    /// A network that locates sounds with two ears, for one head or for any
    Elevation(elevation::Arguments),
    /// The tracker's network, for all arrays at once
    Tracker(tracker::Arguments),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Crnn(arguments) => arguments.run(),
            Self::Elevation(arguments) => arguments.run(),
            Self::Tracker(arguments) => arguments.run(),
        }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OptimiserName {
    Sgd,
    Adam,
}

/// What every network's training takes. A setting that is left out is the preset's.
#[derive(clap::Args)]
struct Shared {
    #[command(flatten)]
    output: ModelOutput,
    /// Held-out sounds, which choose the best weights and allow early stopping
    #[arg(long, value_name = "DIR")]
    validation: Option<PathBuf>,
    /// Use only these class folders of the sounds
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    classes: Vec<String>,
    /// The most steps to take
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// Examples in a step
    #[arg(long, value_name = "N")]
    batch_size: Option<usize>,
    /// The highest learning rate
    #[arg(long, value_name = "RATE")]
    learning_rate: Option<f32>,
    #[arg(long, value_enum, alias = "optimizer")]
    optimiser: Option<OptimiserName>,
    /// Steps between validations and lines of the log
    #[arg(long, value_name = "N")]
    validate_every: Option<usize>,
    /// Stop after this many validations that are no better
    #[arg(long, value_name = "N")]
    patience: Option<usize>,
    /// Start from this model's features and weights
    #[arg(long, value_name = "NAME|FILE")]
    from: Option<PathBuf>,
    /// Leave these layers as they are: body, gru, head.x, layer.0 and so on
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    freeze: Vec<String>,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    running: Running,
}

impl Shared {
    fn adjust(&self, preset: FitConfig) -> Result<FitConfig> {
        let steps = self.steps.unwrap_or(preset.steps);
        let config = FitConfig {
            steps,
            batch_size: self.batch_size.unwrap_or(preset.batch_size),
            learning_rate: self.learning_rate.unwrap_or(preset.learning_rate),
            optimiser: match (self.optimiser, preset.optimiser) {
                (Some(OptimiserName::Sgd), _) => Optimiser::Sgd,
                (Some(OptimiserName::Adam), Optimiser::Sgd | Optimiser::Muon { .. }) => {
                    Optimiser::Adam { weight_decay: 0.0 }
                }
                (_, preset) => preset,
            },
            validate_every: self.validate_every.unwrap_or(preset.validate_every.min(steps.div_ceil(4))),
            patience: self.patience.or(preset.patience),
            frozen: self.freeze.clone(),
            seed: self.seed,
            ..preset
        };
        config.validate()?;
        Ok(config)
    }

    /// Runs `train`, which also saves the model, and only then drops the checkpoint.
    fn run(
        &self,
        held_out: bool,
        train: impl FnOnce(&mut soundward::nn::Session) -> Result<()>,
    ) -> Result<()> {
        if !held_out {
            anyhow::ensure!(self.patience.is_none(), "--patience needs validation data");
            note("there is no validation data, so the last weights are kept");
        }
        let mut session = self.running.session(&self.output.out);
        train(&mut session)?;
        session.discard_checkpoint();
        note(format_args!("wrote {}", self.output.out.display()));
        Ok(())
    }
}
