use std::path::PathBuf;

use anyhow::Result;
use soundward::{
    binaural::{self, Cue},
    draw_elevation_report,
    lab::ElevationExperiment,
};

use crate::{
    print::{note, say},
    progress::{RunningArguments, monitor},
    train::ElevationPresetName,
    values,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The head
    #[arg(long, value_name = "FILE.sofa")]
    hrtf: PathBuf,
    /// Speech, such as TIMIT or LibriSpeech. Without train and test folders, it is split by speaker
    #[arg(long, value_name = "DIR", alias = "speech")]
    sounds: PathBuf,
    /// A folder of room responses, whose first three stand beside the paper's [default: three simulated ones]
    #[arg(long, value_name = "DIR")]
    rooms: Option<PathBuf>,
    /// The folder for models, logs, the table and figures. A stopped run resumes from it
    #[arg(long, value_name = "DIR", value_parser = values::output())]
    out: PathBuf,
    #[arg(long, value_enum, default_value = "tuned")]
    preset: ElevationPresetName,
    /// Train for 3,000 steps and test on a fifth of the clips: a few minutes
    #[arg(long)]
    quick: bool,
    /// Train each network for at most this many steps
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// The table's rows, such as gfe,mfcc+ccf [default: the paper's six]
    #[arg(long, value_name = "SETS", value_delimiter = ',', value_parser = cue_set)]
    features: Vec<CueSet>,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    running: RunningArguments,
}

type CueSet = Vec<Cue>;

fn cue_set(text: &str) -> Result<CueSet, binaural::Error> {
    let cues = text.split('+').map(str::parse).collect::<Result<CueSet, _>>()?;
    binaural::Config::paper(&cues).validate().map(|()| cues)
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let experiment = ElevationExperiment {
            head: self.hrtf,
            speech: self.sounds,
            rooms: self.rooms,
            cue_sets: self.features,
            preset: self.preset.try_into()?,
            quick: self.quick,
            steps: self.steps,
            seed: self.seed,
            folder: self.out,
            running: self.running.running(),
        };
        let report = experiment.run(monitor()?)?;
        draw_elevation_report(&report, &experiment.folder)?;
        note(format_args!("the table and figures are in {}", experiment.folder.display()));
        say!("{}", report.to_string().trim_end());
        Ok(())
    }
}
