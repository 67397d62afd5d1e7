mod heads;

use std::path::PathBuf;

use anyhow::Result;
use soundward::{
    lab::{derivative::SNRS_DB, evaluate, evaluate_tracker},
    metrics::{Detections, Scores},
    nn::Processor,
    sim::Synthetic,
};

use crate::{
    inputs,
    methods::{DetectionArguments, MethodName},
    models::crnn_model,
    print::say,
    test_data::{SAMPLE_RATE_HZ, SplitName, TestData, condition, describe},
};

#[derive(clap::Args)]
#[command(mut_arg("data", |data| data.required(false).required_unless_present("hrtf")))]
pub struct Arguments {
    /// A model file, or `events` or `binaural`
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
    #[command(flatten)]
    heads: heads::Arguments,
    /// Where the network runs: cpu or cuda
    #[arg(long, default_value = "cpu")]
    device: Processor,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        if let Some((model, sounds)) =
            self.model.as_ref().zip(self.data.sounds.as_ref()).filter(|_| self.heads.any())
        {
            return self.heads.run(model, sounds, self.clean_only, self.device);
        }
        let model = self
            .model
            .as_deref()
            .map(|name| Ok::<_, anyhow::Error>(crnn_model(name)?.on(self.device)?))
            .transpose()?;
        let array = match &model {
            Some(model) => model.blueprint().array.clone(),
            None => inputs::array(&self.array.unwrap_or_default())?,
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
