//! Scores each trained network by each method that suits it.

use soundward_core::Label;
use soundward_crnn::{Crnn, Fuser, Fusion, Kalman, Model};
use soundward_metrics::Detections;

use super::{DerivativeReport, Variant};
use crate::{
    Error, Recordings, WhiteNoise,
    crnn::{
        evaluation::{Case, predict_all},
        fusion,
    },
};

/// A line of the tables.
pub(super) struct TableLine {
    pub name: &'static str,
    has_derivative_head: bool,
    uses_derivative: bool,
    /// `None` for the plain smoother, which is chosen on the validation recordings.
    fusion: Option<Fusion>,
}

/// The paper's two come first, and then the controls.
pub(super) const LINES: [TableLine; 5] = [
    TableLine {
        name: "Model 1: derivative head, update rule",
        has_derivative_head: true,
        uses_derivative: true,
        fusion: Some(Fusion::Paper),
    },
    TableLine {
        name: "Model 2: no derivative head",
        has_derivative_head: false,
        uses_derivative: false,
        fusion: Some(Fusion::None),
    },
    TableLine {
        name: "Model 1, raw output",
        has_derivative_head: true,
        uses_derivative: false,
        fusion: Some(Fusion::None),
    },
    TableLine {
        name: "Model 1, rule with a zero derivative",
        has_derivative_head: true,
        uses_derivative: false,
        fusion: Some(Fusion::Paper),
    },
    TableLine {
        name: "Model 2, best plain smoother",
        has_derivative_head: false,
        uses_derivative: false,
        fusion: None,
    },
];
const MODEL_1: usize = 0;
const MODEL_2: usize = 1;

/// One line's result for one network and one case.
struct Cell {
    variant: Variant,
    case: Case,
    line: usize,
    detections: Detections,
    /// The truth and the estimates, where the figure shows them.
    drawn: Option<[Vec<Label>; 2]>,
}

pub(super) fn fill(
    mut report: DerivativeReport,
    models: &[(Variant, Model)],
    validation: &Recordings,
    test: &Recordings,
) -> Result<DerivativeReport, Error> {
    let scratch_smoothers = best_smoothers(models, false, validation)?;
    let frozen_smoothers = best_smoothers(models, true, validation)?;
    let networks: Vec<&Crnn> = models.iter().map(|(_, model)| &**model).collect();
    let cells = predict_all(&networks, test, &WhiteNoise::PAPER, |case, model, predicted| {
        let (variant, _) = models[model];
        let smoother = if variant.is_frozen { &frozen_smoothers } else { &scratch_smoothers }[case.noise];
        let is_drawn = case.recording == 0 && case.noise == 0 && variant.seed == 1 && !variant.is_frozen;
        let cell = |(index, line): (usize, &TableLine)| {
            let fusion = line.fusion.unwrap_or(smoother);
            let estimates =
                predicted.with_true_activity(line.uses_derivative, |frames| Fuser::run(fusion, frames));
            let mut detections = Detections::default();
            detections.add(&predicted.labels, &estimates);
            Cell {
                variant,
                case,
                line: index,
                detections,
                drawn: is_drawn.then(|| [predicted.labels.clone(), estimates]),
            }
        };
        let suited = LINES
            .iter()
            .enumerate()
            .filter(|(_, line)| line.has_derivative_head == variant.has_derivative_head);
        Vec::from_iter(suited.map(cell))
    })?;
    for Cell { variant, case, line, detections, drawn } in cells.into_iter().flatten() {
        let table = if variant.is_frozen { &mut report.on_frozen_body } else { &mut report.from_scratch };
        table[line].detections[case.noise][variant.seed - 1].merge(&detections);
        match (line, drawn) {
            (MODEL_1, Some([truth, estimates])) => {
                report.trajectories.truth = truth;
                report.trajectories.model_1 = estimates;
            }
            (MODEL_2, Some([_, estimates])) => report.trajectories.model_2 = estimates,
            _ => {}
        }
    }
    Ok(report)
}

/// For each noise, tuned on one table's first Model 2.
fn best_smoothers(
    models: &[(Variant, Model)],
    is_frozen: bool,
    validation: &Recordings,
) -> Result<Vec<Fusion>, Error> {
    let is_wanted = |variant: &Variant| variant.is_frozen == is_frozen && !variant.has_derivative_head;
    let (_, model) = models.iter().find(|(variant, _)| is_wanted(variant)).expect("each table has a Model 2");
    let mut by_noise = vec![Vec::new(); WhiteNoise::PAPER.len()];
    for (case, predicted) in
        predict_all(&[model], validation, &WhiteNoise::PAPER, |case, _, predicted| (case, predicted))?
    {
        by_noise[case.noise].push(predicted);
    }
    let candidates = fusion::plain_smoothers(Kalman::SMOOTHER.lag);
    Ok(by_noise.iter().map(|recordings| fusion::tune(recordings, &candidates, false)).collect())
}
