use std::path::PathBuf;

use anyhow::Result;
use soundward::{
    MicArray,
    lab::{Dataset, FolderSounds, Recordings, Split, derivative::SNRS_DB, evaluate, evaluate_tracker},
    metrics::{Detections, Scores},
    nn::Processor,
    sim::Synthetic,
};

use crate::{
    common::{self, say},
    methods::{DetectionArguments, MethodName},
    simulate::SplitName,
};

/// The rate of the TAU recordings, and so of their simulated stand-ins.
pub const SAMPLE_RATE_HZ: u32 = 24_000;

/// Recordings to measure on: real ones, or real labels with simulated audio.
#[derive(clap::Args)]
pub struct TestData {
    /// A data set in the TAU layout. With --sounds, only its labels are needed
    #[arg(long, value_name = "DIR")]
    pub data: PathBuf,
    /// Simulate the audio from this folder's `train`, `validation` and `test` sounds
    #[arg(long, value_name = "DIR")]
    pub sounds: Option<PathBuf>,
    /// Use only the first N recordings of a split
    #[arg(long, value_name = "N")]
    recordings: Option<usize>,
}

impl TestData {
    pub fn sounds(&self, split: Split) -> Result<Option<FolderSounds>> {
        let name = match split {
            Split::Train => "train",
            Split::Validation => "validation",
            Split::Test => "test",
        };
        Ok(self
            .sounds
            .as_ref()
            .map(|folder| FolderSounds::open(folder.join(name), &[], SAMPLE_RATE_HZ))
            .transpose()?)
    }

    pub fn recordings(&self, split: Split, array: &MicArray) -> Result<Recordings> {
        let recordings =
            Dataset::open(&self.data)?.recordings(split)?.first(self.recordings.unwrap_or(usize::MAX));
        Ok(match self.sounds(split)? {
            Some(sounds) => recordings.simulated(array, sounds)?,
            None => recordings,
        })
    }
}

pub fn describe(recordings: &Recordings) -> String {
    format!(
        "{} {} recordings",
        recordings.count(),
        if recordings.is_simulated() { "simulated" } else { "stored" }
    )
}

pub fn condition(snr_db: Option<f32>) -> String {
    snr_db.map_or("clean".into(), |snr_db| format!("{snr_db} dB"))
}

#[derive(clap::Args)]
pub struct Arguments {
    /// A CRNN's model file, or `events`
    #[arg(long, value_name = "NAME|FILE", required_unless_present = "array")]
    model: Option<PathBuf>,
    /// Or the array, for the tracker
    #[arg(long, value_name = "NAME|FILE", conflicts_with_all = ["model", "fusion", "threshold"])]
    array: Option<PathBuf>,
    /// The tracker's method
    #[arg(long, value_enum, default_value = "likelihood", conflicts_with = "model")]
    method: MethodName,
    #[command(flatten)]
    data: TestData,
    #[arg(long, value_enum, default_value = "test")]
    split: SplitName,
    /// Add a synthetic hiss, hum or whistle to simulated audio, unlabelled
    #[arg(long, requires = "sounds")]
    interferers: bool,
    /// Leave the noisy conditions out
    #[arg(long)]
    clean_only: bool,
    #[command(flatten)]
    detection: DetectionArguments,
    /// Where the network runs: cpu or cuda
    #[arg(long, default_value = "cpu")]
    device: Processor,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let model = self
            .model
            .as_deref()
            .map(|name| Ok::<_, anyhow::Error>(common::crnn_model(name)?.on(self.device)?))
            .transpose()?;
        let array = match &model {
            Some(model) => model.blueprint().array.clone(),
            None => common::array(&self.array.unwrap_or_default())?,
        };
        let mut recordings = self.data.recordings(self.split.into(), &array)?;
        if self.interferers {
            recordings = recordings.with_interferers(Synthetic::new(SAMPLE_RATE_HZ))?;
        }
        let snrs_db = &SNRS_DB[..if self.clean_only { 1 } else { SNRS_DB.len() }];
        let percentages = |detections: &Detections| {
            format!(
                "{:.1} | {:.1}",
                100.0 * detections.still().probability(),
                100.0 * detections.moving().probability()
            )
        };
        let classless = match model {
            None => evaluate_tracker(&array, self.method.into(), &recordings, snrs_db)?,
            Some(model) => {
                let evaluations = evaluate(&model, self.detection.for_model(&model)?, &recordings, snrs_db)?;
                say!(
                    "{}. P_d in percent, and the DCASE 2021 metrics (micro average), both at 20 degrees.\n",
                    describe(&recordings)
                );
                say!(
                    "| White noise | P_d static | P_d moving | ER | F | LE | LR |\n|---|---|---|---|---|---|---|"
                );
                for (&snr_db, evaluation) in snrs_db.iter().zip(&evaluations) {
                    let Scores { error_rate, f_score, localization_error_deg, localization_recall, .. } =
                        evaluation.dcase.overall();
                    let (name, cells) = (condition(snr_db), percentages(&evaluation.detections));
                    say!(
                        "| {name} | {cells} | {error_rate:.3} | {f_score:.3} | {localization_error_deg:.1}° | {localization_recall:.3} |"
                    );
                }
                say!("");
                evaluations.into_iter().map(|evaluation| evaluation.classless).collect()
            }
        };
        say!(
            "{}. P_d in percent of the tracks found, matched one to one whatever their class.\n",
            describe(&recordings)
        );
        say!("| White noise | P_d static | P_d moving | False tracks per frame |\n|---|---|---|---|");
        for (&snr_db, detections) in snrs_db.iter().zip(&classless) {
            say!(
                "| {} | {} | {:.3} |",
                condition(snr_db),
                percentages(detections),
                detections.false_per_frame()
            );
        }
        Ok(())
    }
}
