//! The experiment's results, and their table.

use std::fmt;

use serde::{Deserialize, Serialize};
use soundward_binaural::Cue;
use soundward_core::Direction;

use crate::table_cell;

/// The paper's Table 3: for each set of features, with no room and in rooms A, B and C, the
/// percentages within 5° and 10°, and the mean error in degrees.
const PAPER: [(&[Cue], [[f32; 3]; 4]); 6] = [
    (&[Cue::Itd], [[6.7, 13.1, 36.96], [6.7, 13.33, 36.88], [6.67, 13.33, 36.87], [6.67, 13.32, 36.84]]),
    (&[Cue::Ild], [[7.31, 14.76, 35.5], [7.1, 14.46, 35.64], [7.2, 14.62, 35.61], [7.27, 14.69, 35.57]]),
    (
        &[Cue::Ccf],
        [[29.54, 50.36, 16.38], [29.88, 50.08, 16.85], [29.95, 50.23, 16.77], [27.63, 47.3, 18.56]],
    ),
    (&[Cue::Gfe], [[6.67, 13.33, 37.35]; 4]),
    (&[Cue::Mfcc], [[96.0, 99.05, 1.73], [91.85, 97.75, 2.26], [77.66, 84.41, 10.08], [59.85, 71.5, 14.02]]),
    (
        &[Cue::Mfcc, Cue::Ccf],
        [[96.9, 99.2, 1.59], [94.38, 98.28, 2.03], [79.42, 84.75, 10.07], [62.5, 74.36, 12.97]],
    ),
];

/// How near some estimates are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Accuracy {
    /// The share within 5°, from 0 to 1.
    pub within_5: f32,
    /// The share within 10°, from 0 to 1.
    pub within_10: f32,
    /// The mean absolute error, which the paper calls MSE.
    pub mean_error_deg: f32,
}

impl Accuracy {
    /// An error of just a limit counts half, as for a guess that is off the grid by a hair.
    pub(super) fn of(errors_deg: &[f32]) -> Self {
        let mean = |value: &dyn Fn(f32) -> f32| {
            (errors_deg.iter().map(|error| f64::from(value(error.abs()))).sum::<f64>()
                / errors_deg.len() as f64) as f32
        };
        let within = |limit: f32| {
            mean(&|error| if (error - limit).abs() < 1e-4 { 0.5 } else { f32::from(error < limit) })
        };
        Self { within_5: within(5.0), within_10: within(10.0), mean_error_deg: mean(&|error| error) }
    }
}

/// One network in one room.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RoomScores {
    /// Of every frame, pauses too.
    pub frames: Accuracy,
    /// Of each clip's median.
    pub clips: Accuracy,
    /// The frames' mean error at each of the report's directions.
    pub map_deg: Vec<f32>,
}

impl fmt::Display for Accuracy {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "{:.1} / {:.1} / {:.2}°",
            100.0 * self.within_5,
            100.0 * self.within_10,
            self.mean_error_deg
        )
    }
}

/// One network in every room.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CueScores {
    /// What it reads.
    pub cues: Vec<Cue>,
    /// For each of the report's rooms.
    pub rooms: Vec<RoomScores>,
}

impl CueScores {
    /// Its cues as they are typed: `mfcc+ccf`.
    pub fn name(&self) -> String {
        name_of(&self.cues)
    }

    fn published(&self, room: usize) -> Option<Accuracy> {
        let is_same =
            |cues: &[Cue]| cues.len() == self.cues.len() && cues.iter().all(|cue| self.cues.contains(cue));
        let (_, rooms) = PAPER.iter().find(|(cues, _)| is_same(cues))?;
        let &[five, ten, mean_error_deg] = rooms.get(room)?;
        Some(Accuracy { within_5: five / 100.0, within_10: ten / 100.0, mean_error_deg })
    }
}

pub(super) fn name_of(cues: &[Cue]) -> String {
    Vec::from_iter(cues.iter().map(|cue| format!("{cue:?}").to_lowercase())).join("+")
}

pub(super) fn paper_cue_sets() -> Vec<Vec<Cue>> {
    PAPER.map(|(cues, _)| cues.into()).into()
}

/// The results. As text, they are the paper's Table 3 in Markdown.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ElevationReport {
    /// The head, the speech and the recipe, in words.
    pub conditions: String,
    /// Where the sounds came from.
    pub directions: Vec<Direction>,
    /// The paper's Figure 1: each direction's ILD in dB and ITD in ms, for white noise.
    pub interaural_differences: Vec<(Direction, [f32; 2])>,
    /// The rooms' names, of which the first is no room.
    pub rooms: Vec<String>,
    /// The control: always answering the median elevation.
    pub constant_guess: Accuracy,
    /// A network for each set of cues.
    pub networks: Vec<CueScores>,
}

impl fmt::Display for ElevationReport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            out,
            "{}\n\nEach cell has the percentages within 5° and 10°, and the mean error.\n",
            self.conditions
        )?;
        writeln!(
            out,
            "| Features | Room | The paper | Per frame | Per clip of 2 s |\n|---|---|---|---|---|"
        )?;
        writeln!(out, "| A constant guess | any | | {0} | {0} |", self.constant_guess)?;
        for network in &self.networks {
            for (index, (room, scores)) in self.rooms.iter().zip(&network.rooms).enumerate() {
                let published = network.published(index).map_or(String::new(), |paper| paper.to_string());
                let name = network.name().to_uppercase();
                writeln!(
                    out,
                    "| {name} | {} | {published} | {} | {} |",
                    table_cell(room),
                    scores.frames,
                    scores.clips
                )?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answering_level_scores_the_papers_chance_figures() {
        let found = Accuracy::of(&Vec::from_iter(crate::paper_directions().map(Direction::elevation_deg)));
        let figures = [100.0 * found.within_5, 100.0 * found.within_10, found.mean_error_deg];
        assert_eq!(figures.map(|figure| (100.0 * figure).round()), [667.0, 1333.0, 3733.0]);
    }
}
