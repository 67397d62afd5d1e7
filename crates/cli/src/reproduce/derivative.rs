use std::path::PathBuf;

use anyhow::Result;
use soundward::{
    draw_derivative_report,
    lab::{AnyModel, DerivativeExperiment, Scale},
};

use crate::{
    print::{note, say},
    progress::{RunningArguments, monitor},
    test_data::TestData,
    values,
};

#[derive(Clone, Copy, clap::ValueEnum)]
enum ScaleName {
    /// The published network and schedule, which need a GPU
    Paper,
    /// A quarter of the width, bins up to 3 kHz, and 1,200 steps
    Small,
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    data: TestData,
    /// The folder for models, logs, tables and figures. A stopped run resumes from it
    #[arg(long, value_name = "DIR", value_parser = values::output())]
    out: PathBuf,
    /// [default: paper for stored audio, small for simulated]
    #[arg(long, value_enum)]
    scale: Option<ScaleName>,
    /// Train each network for this many steps instead
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// How many times each network is trained
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=100))]
    seeds: u8,
    /// Apply SALSA's channel swaps, frequency shifts and cut-outs
    #[arg(long)]
    augment: bool,
    /// The model whose body Table II freezes [default: one is trained with SALSA's loss]
    #[arg(long, value_name = "MODEL")]
    pretrained: Option<PathBuf>,
    #[command(flatten)]
    running: RunningArguments,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let experiment = DerivativeExperiment {
            data: self.data.open()?,
            scale: self.scale.map(|name| match name {
                ScaleName::Paper => Scale::paper(),
                ScaleName::Small => Scale::small(),
            }),
            steps: self.steps,
            seeds: self.seeds.into(),
            augment: self.augment,
            pretrained: self.pretrained.as_ref().map(AnyModel::open_crnn).transpose()?,
            folder: self.out.clone(),
            running: self.running.running(),
        };
        let report = experiment.run(monitor()?)?;
        draw_derivative_report(&report, &self.out)?;
        note(format_args!("tables and figures are in {}", self.out.display()));
        say!("{}", report.to_string().trim_end());
        Ok(())
    }
}
