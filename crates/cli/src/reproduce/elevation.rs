use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use soundward::{
    PendingFile,
    binaural::{self, Cue},
    io::{AUDIO_EXTENSIONS, find_files},
    lab::{
        ElevationPreset,
        elevation::{Accuracy, Experiment, Outcome, PAPER, Room, SAMPLE_RATE_HZ, Speech, name},
        paper_directions, plot,
    },
    sim::Sounds,
};

use crate::{
    inputs,
    print::{cell, note, say},
    progress::Running,
};

const QUICK_STEPS: usize = 3000;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum PresetName {
    /// Whitened features, varied excerpts, the absolute error and Adam
    Tuned,
    /// The paper's: raw features, the squared error and SGD. It takes hours
    Paper,
}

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
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[arg(long, value_enum, default_value = "tuned")]
    preset: PresetName,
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
    running: Running,
}

type CueSet = Vec<Cue>;

fn cue_set(text: &str) -> Result<CueSet, binaural::Error> {
    let cues = text.split('+').map(str::parse).collect::<Result<CueSet, _>>()?;
    binaural::Config::paper(&cues).validate().map(|()| cues)
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        self.running.prepare()?;
        let experiment = self.experiment()?;
        let (renderer, speech) = (experiment.renderer()?, &experiment.speech);
        let (directions, missing) = (renderer.directions(), renderer.missing_paper_directions());
        let mut text = format!(
            "{} at {} directions, simulated; {}, {} and {} clips of speech to train, validate and test; the {} recipe{}.\n",
            cell(&experiment.head_name),
            directions.len(),
            speech.training.clips(0),
            speech.validation.clips(0),
            speech.test.clips(0),
            format!("{:?}", self.preset).to_lowercase(),
            experiment.steps.map_or(String::new(), |steps| format!(", for at most {steps} steps"))
        );
        if missing > 0 {
            let warning = format!(
                "The head lacks {missing} of the paper's {} directions, so its own in the same range are used, and the figures do not compare.",
                paper_directions().count()
            );
            note(&warning);
            text += &(warning + "\n");
        }
        let labels = ["ILD (dB)", "ITD (ms)"];
        plot::over_azimuth(
            &self.out.join("ild-itd.png"),
            "The ears' differences, for white noise",
            labels,
            &experiment.interaural_differences()?,
        )?;
        let sets = if self.features.is_empty() {
            PAPER.map(|(cues, _)| cues.into()).into()
        } else {
            self.features.clone()
        };
        let conditions: Vec<_> = ["anechoic".into()]
            .into_iter()
            .chain(experiment.rooms.iter().map(|room| room.name.clone()))
            .collect();
        text += "\nEach cell has the percentages within 5° and 10°, and the mean error.\n\n| Features | Room | The paper | Per frame | Per clip of 2 s |\n|---|---|---|---|---|\n";
        let guess = figures(experiment.constant_guess()?);
        text += &format!("| A constant guess | any | | {guess} | {guess} |\n");
        for cues in &sets {
            let name = name(cues);
            let outcomes = experiment.run(cues, || {
                note(format_args!("training {name}"));
                self.running.session(&self.out.join(&name))
            })?;
            text += &rows(cues, &conditions, &outcomes);
            let series: Vec<_> =
                conditions.iter().cloned().zip(outcomes.iter().map(|outcome| &outcome.map_deg[..])).collect();
            let title = format!("{}: mean error per frame (°)", name.to_uppercase());
            plot::maps(&self.out.join(format!("errors-{name}.png")), &title, directions, &series)?;
        }
        // A run of some features must not replace the table of another.
        let chosen: String = self.features.iter().map(|cues| format!("-{}", name(cues))).collect();
        let path = self.out.join(format!("table{chosen}.md"));
        PendingFile::write(&path, text.as_bytes()).with_context(|| path.display().to_string())?;
        note(format_args!("the table and figures are in {}", self.out.display()));
        say!("{}", text.trim_end());
        Ok(())
    }

    fn experiment(&self) -> Result<Experiment> {
        let rooms = match &self.rooms {
            None => Room::simulated(),
            Some(folder) => {
                let files = find_files(folder, AUDIO_EXTENSIONS)?;
                ensure!(
                    (1..=12).contains(&files.len()),
                    "{}: it has {} audio files, and 1 to 12 rooms are needed",
                    folder.display(),
                    files.len()
                );
                files.iter().map(|file| Room::read(file)).collect::<Result<_, _>>()?
            }
        };
        Ok(Experiment {
            head: inputs::head(&self.hrtf)?,
            head_name: self.hrtf.file_stem().unwrap_or_default().to_string_lossy().into(),
            speech: Speech::open(&self.sounds, SAMPLE_RATE_HZ)?,
            rooms,
            preset: match self.preset {
                PresetName::Tuned => ElevationPreset::Tuned,
                PresetName::Paper => ElevationPreset::Paper,
            },
            steps: self.steps.or(self.quick.then_some(QUICK_STEPS)),
            seed: self.seed,
            test_clips: if self.quick { 1 } else { 5 },
            folder: self.out.clone(),
        })
    }
}

fn figures(accuracy: Accuracy) -> String {
    format!(
        "{:.1} / {:.1} / {:.2}°",
        100.0 * accuracy.within_5,
        100.0 * accuracy.within_10,
        accuracy.mean_error_deg
    )
}

fn rows(cues: &[Cue], conditions: &[String], outcomes: &[Outcome]) -> String {
    let published =
        PAPER.iter().find(|(set, _)| set.len() == cues.len() && set.iter().all(|cue| cues.contains(cue)));
    let row = |(index, (condition, outcome)): (usize, (&String, &Outcome))| {
        let paper = published.and_then(|(_, rooms)| rooms.get(index)).map_or(
            String::new(),
            |&[five, ten, mean_error_deg]| {
                figures(Accuracy { within_5: five / 100.0, within_10: ten / 100.0, mean_error_deg })
            },
        );
        format!(
            "| {} | {} | {paper} | {} | {} |\n",
            name(cues).to_uppercase(),
            cell(condition),
            figures(outcome.frames),
            figures(outcome.clips)
        )
    };
    conditions.iter().zip(outcomes).enumerate().map(row).collect()
}
