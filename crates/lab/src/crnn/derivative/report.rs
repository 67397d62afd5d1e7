//! The experiment's results, and their tables.

use std::fmt;

use serde::{Deserialize, Serialize};
use soundward_core::Label;
use soundward_metrics::{Cells, Detections};

use super::score::LINES;
use crate::WhiteNoise;

/// The results. As text, they are Tables I and II in Markdown.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DerivativeReport {
    /// The data and the scale, in words.
    pub conditions: String,
    /// The classes' names.
    pub classes: Vec<String>,
    /// Table I. Its first lines are the paper's Model 1 and Model 2.
    pub from_scratch: Vec<MethodScores>,
    /// Table II, likewise.
    pub on_frozen_body: Vec<MethodScores>,
    /// The first test recording.
    pub trajectories: Trajectories,
}

/// A line of the tables.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MethodScores {
    /// The method, in words.
    pub method: String,
    /// [`WhiteNoise::PAPER`] × seeds.
    pub detections: Vec<Vec<Detections>>,
}

/// One recording's truth, and what the first seed's networks from scratch made of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trajectories {
    /// The labels.
    pub truth: Vec<Label>,
    /// With the derivative head and the update rule.
    pub model_1: Vec<Label>,
    /// Without them.
    pub model_2: Vec<Label>,
}

impl DerivativeReport {
    pub(super) fn new(conditions: String, classes: Vec<String>, seeds: usize) -> Self {
        let detections = vec![vec![Detections::default(); seeds]; WhiteNoise::PAPER.len()];
        let table = Vec::from(
            LINES.map(|line| MethodScores { method: line.name.into(), detections: detections.clone() }),
        );
        Self {
            conditions,
            classes,
            from_scratch: table.clone(),
            on_frozen_body: table,
            trajectories: Trajectories::default(),
        }
    }
}

impl MethodScores {
    /// The mean error of a class with no noise, over all seeds, or 0 if it never sounds.
    pub fn clean_error_deg(&self, class: usize) -> f64 {
        let of_class = self.detections[0].iter().filter_map(|seed| seed.classes.get(&class)).flatten();
        let cells = of_class.fold(Cells::default(), |sum, &cells| sum + cells);
        if cells.total == 0 { 0.0 } else { cells.mean_error_deg() }
    }
}

impl fmt::Display for DerivativeReport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}", self.conditions)?;
        for (title, table) in [
            ("Table I: from scratch", &self.from_scratch),
            ("Table II: on a frozen, pretrained body", &self.on_frozen_body),
        ] {
            writeln!(out, "\n{title}\n")?;
            writeln!(
                out,
                "| SNR | Method | TP static | TP moving | FN static | FN moving | P_d static | P_d moving |"
            )?;
            writeln!(out, "|---|---|---|---|---|---|---|---|")?;
            for (index, noise) in WhiteNoise::PAPER.iter().enumerate() {
                for MethodScores { method, detections } in table {
                    let [still, moving] = [Detections::still, Detections::moving]
                        .map(|cells| OverSeeds::new(&Vec::from_iter(detections[index].iter().map(cells))));
                    writeln!(
                        out,
                        "| {noise} | {method} | {} | {} | {} | {} | {} | {} |",
                        still.hits,
                        moving.hits,
                        still.misses,
                        moving.misses,
                        still.probability,
                        moving.probability
                    )?;
                }
            }
        }
        Ok(())
    }
}

/// The means of one kind of cell.
struct OverSeeds {
    hits: f64,
    misses: f64,
    /// In percent, with its standard deviation if there are several seeds.
    probability: String,
}

impl OverSeeds {
    fn new(seeds: &[Cells]) -> Self {
        let count = seeds.len() as f64;
        let sum = |value: &dyn Fn(&Cells) -> f64| seeds.iter().map(value).sum::<f64>();
        let hits = (sum(&|cells| cells.hits as f64) / count).round();
        let mean = sum(&|cells| cells.probability()) / count;
        let mut probability = format!("{:.1}", 100.0 * mean);
        if seeds.len() > 1 {
            let variance = sum(&|cells| (cells.probability() - mean).powi(2)) / (count - 1.0);
            probability += &format!(" ± {:.1}", 100.0 * variance.sqrt());
        }
        Self { hits, misses: sum(&|cells| cells.total as f64) / count - hits, probability }
    }
}
