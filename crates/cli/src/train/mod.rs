mod crnn;
mod elevation;

use std::path::PathBuf;

use anyhow::Result;
pub use elevation::PresetName as ElevationPresetName;
use soundward::{
    lab::{EarsTraining, FitChanges, ModelOutput, Monitor, TrackerTraining, TrainingRun},
    nn::Optimiser,
};

use crate::{
    print::note,
    progress::{RunningArguments, monitor},
    values,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// A CRNN that detects and locates classes of sound, for any array
    Crnn(crnn::Arguments),
    /// A network that locates sounds all round with two ears, for one head or for any
    Binaural {
        /// The head. A folder, or the option repeated, gives a model for any head
        #[arg(long, value_name = "FILE.sofa|DIR", required = true)]
        hrtf: Vec<PathBuf>,
        /// A folder of speech or other sounds, at any depth
        #[arg(long, value_name = "DIR")]
        sounds: PathBuf,
        /// Keep this share of the directions out of training, for `evaluate --left-out`
        #[arg(long, value_name = "SHARE", value_parser = values::probability)]
        leave_out: Option<f32>,
        #[command(flatten)]
        shared: Shared,
    },
    /// The elevation paper's network, for the front of one head
    Elevation(elevation::Arguments),
    /// The tracker's network, for all arrays at once
    Tracker {
        /// A folder of sounds for each class. Those with `speech` in their names are heard most
        #[arg(long, value_name = "DIR")]
        sounds: PathBuf,
        /// Heads to learn beside the random arrays: a file, a folder, or the option repeated
        #[arg(long, value_name = "FILE.sofa|DIR")]
        hrtf: Vec<PathBuf>,
        #[command(flatten)]
        shared: Shared,
    },
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Crnn(arguments) => arguments.run(),
            Self::Binaural { hrtf, sounds, leave_out, shared } => {
                shared.train(|run, monitor| EarsTraining { heads: hrtf, sounds, leave_out }.run(run, monitor))
            }
            Self::Elevation(arguments) => arguments.run(),
            Self::Tracker { sounds, hrtf, shared } => {
                shared.train(|run, monitor| TrackerTraining { sounds, heads: hrtf }.run(run, monitor))
            }
        }
    }
}

/// Where a new model goes.
#[derive(clap::Args)]
pub struct OutputArguments {
    /// The model file to write
    #[arg(long, value_name = "MODEL", value_parser = values::output())]
    out: PathBuf,
    /// Replace a model that is there
    #[arg(long)]
    force: bool,
}

impl OutputArguments {
    pub fn output(self) -> ModelOutput {
        ModelOutput { path: self.out, force: self.force }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OptimiserName {
    Sgd,
    Adam,
}

/// What every network's training takes. A setting that is left out is the preset's.
#[derive(clap::Args)]
pub struct Shared {
    #[command(flatten)]
    output: OutputArguments,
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
    /// Leave these of its layers as they are: body, gru, head.x, layer.0 and so on
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    freeze: Vec<String>,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    running: RunningArguments,
}

impl Shared {
    fn train<M>(
        self,
        train: impl FnOnce(&TrainingRun, Monitor) -> Result<M, soundward::lab::Error>,
    ) -> Result<()> {
        let run = TrainingRun {
            output: self.output.output(),
            validation: self.validation,
            classes: self.classes,
            fit: FitChanges {
                steps: self.steps,
                batch_size: self.batch_size,
                learning_rate: self.learning_rate,
                optimiser: self.optimiser.map(|name| match name {
                    OptimiserName::Sgd => Optimiser::Sgd,
                    OptimiserName::Adam => Optimiser::Adam { weight_decay: 0.0 },
                }),
                validate_every: self.validate_every,
                patience: self.patience,
            },
            from: self.from,
            freeze: self.freeze,
            seed: self.seed,
            running: self.running.running(),
        };
        train(&run, monitor()?)?;
        note(format_args!("wrote {}", run.output.path.display()));
        Ok(())
    }
}
