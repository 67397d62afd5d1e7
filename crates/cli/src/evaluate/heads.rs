//! `evaluate` for a model with two ears.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use soundward::{
    lab::sphere::{Condition, Trials, evaluate, leave_out},
    nn::Processor,
};

use crate::{
    inputs,
    models::AnyModel,
    print::{cell, say},
};

#[derive(clap::Args)]
#[group(id = "heads", requires_all = ["hrtf", "model", "sounds"], conflicts_with_all = ["data", "recordings", "split", "interferers", "fusion", "threshold"])]
pub struct Arguments {
    /// For a full-sphere model, heads to play every file of --sounds through: a file or a folder, and may be repeated
    #[arg(long, value_name = "FILE.sofa|DIR")]
    hrtf: Vec<PathBuf>,
    /// Use only these class folders of those sounds
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    classes: Vec<String>,
    /// Use only the directions that `train elevation --leave-out SHARE` kept out
    #[arg(long, value_name = "SHARE", value_parser = inputs::probability)]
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
        let AnyModel::Sphere(model) = AnyModel::load(name)? else {
            bail!("{}: --hrtf is for a full-sphere model, such as `binaural`", name.display())
        };
        let (model, heads) = (model.on(device)?, inputs::heads(&self.hrtf)?);
        let sounds = inputs::sounds(sounds, &self.classes, model.blueprint().features.sample_rate_hz)?;
        let conditions =
            Condition::ALL.map(|still| Condition { turn_deg: self.turn.unwrap_or(0.0), ..still });
        let conditions = &conditions[..if clean_only { 1 } else { Condition::ALL.len() }];
        say!("Clips of 1 s, simulated from every measured direction. Errors are means.\n");
        say!(
            "| Head | Elevations | Condition | Elevation error | Left-right error | Front-back confusions | Within 20° | Taken for noise |\n|---|---|---|---|---|---|---|---|"
        );
        let mut all = Vec::new();
        for (name, head) in &heads {
            let part = self.left_out.map(|share| leave_out(head, share)).transpose()?;
            let head = part.as_ref().map_or(head, |[_, left_out]| left_out);
            let repeats = self.repeats.map_or(700usize.div_ceil(head.directions().len()), usize::from);
            let (trials, [low, high]) = (
                evaluate(&model, head, &sounds, conditions, repeats)?,
                head.elevation_range_deg().map(|angle| angle.round() + 0.0),
            );
            for (condition, trials) in conditions.iter().zip(&trials) {
                say!("| {} | {low}° to {high}° | {}", cell(name), figures(*condition, &[trials]));
            }
            all.push(trials);
        }
        for (index, condition) in conditions.iter().enumerate().filter(|_| heads.len() > 1) {
            say!(
                "| The mean of the heads | | {}",
                figures(*condition, &Vec::from_iter(all.iter().map(|trials| &trials[index])))
            );
        }
        say!("\n| Confidence | Clips | Its mean | Within 20° |\n|---|---|---|---|");
        for level in 0..5u8 {
            let trials = all.iter().flatten().flat_map(|trials| &trials.0);
            let trials = Trials(
                trials
                    .filter(|trial| ((5.0 * trial.verdict.confidence) as u8).min(4) == level)
                    .copied()
                    .collect(),
            );
            if !trials.0.is_empty() {
                let low = f32::from(level) / 5.0;
                say!(
                    "| {low:.1} to {:.1} | {} | {:.2} | {:.2} |",
                    low + 0.2,
                    trials.0.len(),
                    trials.confidence(),
                    trials.hits()
                );
            }
        }
        Ok(())
    }
}

fn figures(condition: Condition, heads: &[&Trials]) -> String {
    let mean = |figure: fn(&Trials) -> f32| {
        heads.iter().map(|trials| figure(trials)).sum::<f32>() / heads.len() as f32
    };
    let name = match (condition.reverberant, condition.snr_db) {
        (false, None) => "clean".into(),
        (false, Some(snr_db)) => format!("{snr_db} dB SNR"),
        (true, None) => "reverberant".into(),
        (true, Some(snr_db)) => format!("reverberant, {snr_db} dB SNR"),
    };
    let [elevation, left_right] = [Trials::elevation_error_deg, Trials::left_right_error_deg].map(mean);
    let [confusions, hits, missed] =
        [Trials::front_back_confusions, Trials::hits, Trials::missed].map(|figure| 100.0 * mean(figure));
    format!("{name} | {elevation:.1}° | {left_right:.1}° | {confusions:.1}% | {hits:.1}% | {missed:.1}% |")
}
