mod heads;

use anyhow::Result;
use soundward::{
    Evaluated, Method,
    lab::{TestSet, WhiteNoise},
    metrics::{Detections, Scores},
};

use crate::{
    methods::MethodArguments,
    print::{notify, say},
    test_data::{SplitName, TestData},
};

#[derive(clap::Args)]
#[command(mut_arg("data", |data| data.required(false).required_unless_present("hrtf")))]
#[command(mut_arg("model", |model| model.required_unless_present("array")))]
pub struct Arguments {
    #[command(flatten)]
    method: MethodArguments,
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
    heads: heads::Arguments,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        if let (true, Some(model), Some(sounds)) = (self.heads.any(), &self.method.model, &self.data.sounds) {
            return self.heads.run(model, sounds, self.clean_only, self.method.device);
        }
        let method = Method::new(self.method.settings(), &notify)?;
        let set = TestSet { interferers: self.interferers, ..self.data.open()? };
        let noises: &[_] = if self.clean_only { &[WhiteNoise::NONE] } else { &WhiteNoise::PAPER };
        let Evaluated { recordings, by_class, classless, .. } =
            method.evaluate(&set, self.split.into(), noises)?;
        if !by_class.is_empty() {
            say!(
                "{recordings}. P_d in percent, and the DCASE 2021 metrics (micro average), both at 20 degrees.\n"
            );
            say!(
                "| White noise | P_d static | P_d moving | ER | F | LE | LR |\n|---|---|---|---|---|---|---|"
            );
            for (noise, evaluation) in noises.iter().zip(&by_class) {
                let Scores { error_rate, f_score, localization_error_deg, localization_recall, .. } =
                    evaluation.dcase;
                let cells = percentages(&evaluation.detections);
                say!(
                    "| {noise} | {cells} | {error_rate:.3} | {f_score:.3} | {localization_error_deg:.1}° | {localization_recall:.3} |"
                );
            }
            say!("");
        }
        say!("{recordings}. P_d in percent of the tracks found, matched one to one whatever their class.\n");
        say!("| White noise | P_d static | P_d moving | False tracks per frame |\n|---|---|---|---|");
        for (noise, detections) in noises.iter().zip(&classless) {
            say!("| {noise} | {} | {:.3} |", percentages(detections), detections.false_per_frame());
        }
        Ok(())
    }
}

fn percentages(detections: &Detections) -> String {
    format!(
        "{:.1} | {:.1}",
        100.0 * detections.still().probability(),
        100.0 * detections.moving().probability()
    )
}
