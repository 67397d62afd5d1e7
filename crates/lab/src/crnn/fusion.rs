//! Whether the derivative heads earn their place: each way of fusing is tuned on validation
//! recordings, and then measured on test ones.

use rayon::prelude::*;
use soundward_crnn::Model;
use soundward_metrics::Detections;
use soundward_track::{Fusion, Kalman};

use super::evaluation::{Heard, hear};
use crate::{Error, Recordings};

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

/// P_d and errors of a fusion, given the true activity.
pub(crate) fn score(heard: &[Heard], fusion: Fusion, derivatives: bool) -> Detections {
    let mut detections = Detections::default();
    heard
        .iter()
        .for_each(|heard| detections.add(&heard.labels, &heard.with_true_activity(fusion, derivatives)));
    detections
}

/// The candidate with the least mean error on moving sources.
pub(crate) fn tune(heard: &[Heard], candidates: &[Fusion], derivatives: bool) -> Fusion {
    let errors = candidates
        .par_iter()
        .map(|&fusion| (score(heard, fusion, derivatives).moving().mean_error_deg(), fusion));
    errors.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(Fusion::None, |(_, fusion)| fusion)
}

/// One way of fusing, on the test recordings.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The way, in words.
    pub method: &'static str,
    /// Its best settings on the validation recordings.
    pub fusion: Fusion,
    /// Its scores.
    pub detections: Detections,
}

/// Compares the ways of fusing that wait for at most `lag` 100 ms frames.
pub fn compare(
    model: &Model,
    validation: &Recordings,
    test: &Recordings,
    lag: usize,
) -> Result<Vec<Outcome>, Error> {
    let listen = |recordings| {
        Ok::<Vec<Heard>, Error>(
            hear(std::slice::from_ref(model), recordings, &[None], |_, heard| heard)?
                .into_iter()
                .flatten()
                .flatten()
                .collect(),
        )
    };
    let (validation, test) = (listen(validation)?, listen(test)?);
    let mut methods = vec![
        ("raw output", vec![Fusion::None], false),
        ("best smoother with no derivative", plain_smoothers(lag), false),
    ];
    if model.blueprint().network.derivatives > 0 {
        methods.extend([
            ("the paper's update rule", vec![Fusion::Paper], true),
            ("the rule on its own output", vec![Fusion::Recursive], true),
            ("Kalman with the derivatives", kalman_filters(lag, &[0.1, 0.3, 1.0, 3.0]), true),
        ]);
    }
    let outcome = |[validation, test]: [&[Heard]; 2],
                   (method, candidates, derivatives): (_, Vec<Fusion>, _)| {
        let fusion = tune(validation, &candidates, derivatives);
        Outcome { method, fusion, detections: score(test, fusion, derivatives) }
    };
    let mut outcomes: Vec<_> =
        methods.into_iter().map(|method| outcome([&validation, &test], method)).collect();
    let [validation, test] = [validation, test]
        .map(|heard| heard.iter().map(Heard::with_true_derivatives).collect::<Result<Vec<_>, _>>());
    outcomes.push(outcome(
        [&validation?, &test?],
        ("Kalman with the labels' derivative, as a bound", kalman_filters(lag, &[0.3, 1.0]), true),
    ));
    Ok(outcomes)
}
