//! Whether the derivative heads earn their place: each way of fusing is tuned on validation
//! recordings, and then measured on test ones.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use soundward_crnn::{Crnn, Fuser, Fusion, Kalman, Observation};
use soundward_metrics::Detections;
use soundward_nn::Architecture;

use super::{evaluation::predict_all, predicted::Predicted};
use crate::{Error, Recordings, WhiteNoise};

/// Smoothers that need no derivative and wait for at most `lag` 100 ms frames.
pub(crate) fn plain_smoothers(lag: usize) -> Vec<Fusion> {
    let windows = [1, 2, 3, 5, 8].into_iter().flat_map(|past| {
        let future = past.min(lag);
        [Fusion::Mean { past, future }, Fusion::Median { past, future }]
    });
    windows.chain(kalman_filters(lag, &[0.0])).collect()
}

fn kalman_filters(lag: usize, trusts: &[f32]) -> Vec<Fusion> {
    let mut filters = Vec::new();
    for &derivative_trust in trusts {
        for acceleration in [0.001, 0.003, 0.01, 0.03] {
            filters.extend(
                [0.003, 0.01, 0.03, 0.1, 0.3]
                    .map(|drift| Fusion::Kalman(Kalman { lag, acceleration, drift, derivative_trust })),
            );
        }
    }
    filters
}

/// The paper's update rule on its own last result instead of the raw one: a control, which no model offers.
fn recursive_rule(observations: Vec<Observation>) -> Vec<[f32; 3]> {
    let mut last: Option<[f32; 3]> = None;
    let fuse = |now: Observation| {
        let step = now.derivative.unwrap_or_default();
        let update =
            |before: [f32; 3]| [0, 1, 2].map(|axis| now.position[axis].midpoint(before[axis] + step[axis]));
        let position = last.filter(|_| now.active).map_or(now.position, update);
        last = now.active.then_some(position);
        position
    };
    observations.into_iter().map(fuse).collect()
}

/// P_d and errors, given the true activity.
fn score(
    recordings: &[Predicted],
    derivatives: bool,
    fuse: impl Fn(Vec<Observation>) -> Vec<[f32; 3]>,
) -> Detections {
    let mut detections = Detections::default();
    for predicted in recordings {
        detections.add(&predicted.labels, &predicted.with_true_activity(derivatives, &fuse));
    }
    detections
}

/// The candidate with the least mean error on moving sources.
pub(crate) fn tune(recordings: &[Predicted], candidates: &[Fusion], derivatives: bool) -> Fusion {
    let error_deg = |fusion| {
        score(recordings, derivatives, |frames| Fuser::run(fusion, frames)).moving().mean_error_deg()
    };
    let errors = candidates.par_iter().map(|&fusion| (error_deg(fusion), fusion));
    errors.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(Fusion::None, |(_, fusion)| fusion)
}

/// One way of fusing, on the test recordings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FusionScores {
    /// The way, in words.
    pub method: String,
    /// Its best settings on the validation recordings, if a model can have them.
    pub fusion: Option<Fusion>,
    /// Its scores.
    pub detections: Detections,
}

struct Splits {
    validation: Vec<Predicted>,
    test: Vec<Predicted>,
}

impl Splits {
    fn tuned(&self, method: &str, candidates: &[Fusion], derivatives: bool) -> FusionScores {
        let fusion = tune(&self.validation, candidates, derivatives);
        let detections = score(&self.test, derivatives, |frames| Fuser::run(fusion, frames));
        FusionScores { method: method.into(), fusion: Some(fusion), detections }
    }
}

/// Compares the ways of fusing that wait for at most `lag` 100 ms frames.
pub fn compare_fusions(
    model: &Crnn,
    validation: &Recordings,
    test: &Recordings,
    lag: usize,
) -> Result<Vec<FusionScores>, Error> {
    let predict =
        |recordings| predict_all(&[model], recordings, &[WhiteNoise::NONE], |_, _, predicted| predicted);
    let splits = Splits { validation: predict(validation)?, test: predict(test)? };
    let mut scores = vec![
        splits.tuned("raw output", &[Fusion::None], false),
        splits.tuned("best smoother with no derivative", &plain_smoothers(lag), false),
    ];
    if model.blueprint().network.derivatives > 0 {
        let recursive = score(&splits.test, true, recursive_rule);
        scores.extend([
            splits.tuned("the paper's update rule", &[Fusion::Paper], true),
            FusionScores { method: "the rule on its own output".into(), fusion: None, detections: recursive },
            splits.tuned("Kalman with the derivatives", &kalman_filters(lag, &[0.1, 0.3, 1.0, 3.0]), true),
        ]);
    }
    let perfect =
        |split: &[Predicted]| split.iter().map(Predicted::with_true_derivatives).collect::<Result<_, _>>();
    let splits = Splits { validation: perfect(&splits.validation)?, test: perfect(&splits.test)? };
    scores.push(splits.tuned(
        "Kalman with the labels' derivative, as a bound",
        &kalman_filters(lag, &[0.3, 1.0]),
        true,
    ));
    Ok(scores)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_recursive_rule_gives_its_worked_values() {
        let frame = |(x, active)| Observation {
            derivative: Some([1.0, 0.0, 0.0]),
            active,
            ..Observation::at([x, 0.0, 0.0])
        };
        let frames = [(2.0, true), (5.0, true), (8.0, true), (-9.0, false), (4.0, true)].map(frame);
        let along_x = Vec::from_iter(recursive_rule(frames.into()).iter().map(|position| position[0]));
        assert_eq!(along_x, [2.0, 4.0, 6.5, -9.0, 4.0]);
    }
}
