//! `evaluate` for a model with two ears.

use std::path::{Path, PathBuf};

use anyhow::Result;
use soundward::{
    lab::{AnyModel, Condition, EarsEvaluation, Trials, table_cell},
    nn::Processor,
};

use crate::{
    print::{notify, say},
    values,
};

const CONFIDENCE_BINS: usize = 5;

#[derive(clap::Args)]
#[group(id = "heads", requires_all = ["hrtf", "model", "sounds"], conflicts_with_all = ["data", "array", "algorithm", "recordings", "split", "interferers", "fusion", "threshold"])]
pub struct Arguments {
    /// For a full-sphere model, heads to play every file of --sounds through: a file or a folder, and may be repeated
    #[arg(long, value_name = "FILE.sofa|DIR")]
    hrtf: Vec<PathBuf>,
    /// Use only these class folders of those sounds
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    classes: Vec<String>,
    /// Use only the directions that `train binaural --leave-out SHARE` kept out
    #[arg(long, value_name = "SHARE", value_parser = values::probability)]
    left_out: Option<f32>,
    /// Turn the head this far to the left during each clip, and tell the model
    #[arg(long, value_name = "DEGREES", conflicts_with = "left_out")]
    turn: Option<f32>,
    /// Clips from each direction of a head [default: enough for 700]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    repeats: Option<u16>,
}

impl Arguments {
    pub fn any(&self) -> bool {
        !self.hrtf.is_empty()
    }

    pub fn run(&self, name: &Path, sounds: &Path, clean_only: bool, device: Processor) -> Result<()> {
        let model = AnyModel::open_ears(name)?.on(device)?;
        let conditions =
            Condition::ALL.map(|still| Condition { turn_deg: self.turn.unwrap_or(0.0), ..still });
        let conditions = &conditions[..if clean_only { 1 } else { conditions.len() }];
        let evaluation = EarsEvaluation {
            heads: self.hrtf.clone(),
            sounds: sounds.into(),
            classes: self.classes.clone(),
            left_out: self.left_out,
            conditions: conditions.into(),
            repeats: self.repeats.map(usize::from),
        };
        let heads = evaluation.run(&model, &notify)?;
        say!("Clips of 1 s, simulated from every measured direction. Errors are means.\n");
        say!(
            "| Head | Elevations | Condition | Elevation error | Left-right error | Front-back confusions | Within 20° | Taken for noise |"
        );
        say!("|---|---|---|---|---|---|---|---|");
        for head in &heads {
            let [low, high] = head.elevation_range_deg.map(|angle| angle.round() + 0.0);
            for (condition, trials) in conditions.iter().zip(&head.trials) {
                say!("| {} | {low}° to {high}° | {}", table_cell(&head.name), figures(*condition, &[trials]));
            }
        }
        for (index, condition) in conditions.iter().enumerate().filter(|_| heads.len() > 1) {
            let trials = Vec::from_iter(heads.iter().map(|head| &head.trials[index]));
            say!("| The mean of the heads | | {}", figures(*condition, &trials));
        }
        say!("\n| Confidence | Clips | Its mean | Within 20° |\n|---|---|---|---|");
        let bins = Trials::by_confidence(heads.iter().flat_map(|head| &head.trials), CONFIDENCE_BINS);
        for (bin, trials) in bins.iter().enumerate().filter(|(_, trials)| !trials.0.is_empty()) {
            let [low, high] = [bin, bin + 1].map(|edge| edge as f32 / CONFIDENCE_BINS as f32);
            say!(
                "| {low:.1} to {high:.1} | {} | {:.2} | {:.2} |",
                trials.0.len(),
                trials.confidence(),
                trials.hits()
            );
        }
        Ok(())
    }
}

fn figures(condition: Condition, heads: &[&Trials]) -> String {
    let mean = |figure: fn(&Trials) -> f32| {
        heads.iter().map(|trials| figure(trials)).sum::<f32>() / heads.len() as f32
    };
    let [elevation, left_right] = [Trials::elevation_error_deg, Trials::left_right_error_deg].map(mean);
    let [confusions, hits, missed] =
        [Trials::front_back_confusions, Trials::hits, Trials::missed].map(|figure| 100.0 * mean(figure));
    format!(
        "{condition} | {elevation:.1}° | {left_right:.1}° | {confusions:.1}% | {hits:.1}% | {missed:.1}% |"
    )
}
