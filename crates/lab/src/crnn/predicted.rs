use soundward_core::{Direction, Estimate, Label};
use soundward_crnn::{Detection, Detector, Observation, Prediction, Targets};

use crate::Error;

/// The spread that a perfect derivative is given.
const PERFECT_SPREAD: f32 = 0.003;

/// What a model made of one recording, beside the truth.
#[derive(Clone, Debug)]
pub(crate) struct Predicted {
    /// The truth.
    pub labels: Vec<Label>,
    /// Frames × classes.
    pub predictions: Vec<Prediction>,
    /// The number of the model's classes.
    pub classes: usize,
}

impl Predicted {
    /// The model's directions where the labels say that a class is active, as the derivative paper
    /// scores them. With `derivatives` false, the derivative heads are ignored.
    pub fn with_true_activity(
        &self,
        derivatives: bool,
        fuse: impl Fn(Vec<Observation>) -> Vec<[f32; 3]>,
    ) -> Vec<Label> {
        let mut cells: Vec<_> = self.labels.iter().map(|label| (label.class, label.frame)).collect();
        cells.retain(|&(class, frame)| class < self.classes && frame < self.predictions.len() / self.classes);
        cells.sort_unstable();
        cells.dedup();
        let mut estimates = Vec::with_capacity(cells.len());
        for event in cells.chunk_by(|a, b| (a.0, a.1 + 1) == *b) {
            let (class, first) = event[0];
            // The frame before the event matters to the literal update rule.
            let frames = first.saturating_sub(1)..first + event.len();
            let observe = |frame: usize| {
                let seen = Observation {
                    active: frame >= first,
                    ..self.predictions[frame * self.classes + class].observation
                };
                if derivatives {
                    seen
                } else {
                    Observation { derivative: None, second_derivative: None, ..seen }
                }
            };
            let positions =
                frames.clone().zip(fuse(frames.map(observe).collect())).filter(|&(frame, _)| frame >= first);
            estimates.extend(positions.filter_map(|(frame, position)| {
                Some(Label { frame, class, track: 0, direction: Direction::from_vector(position)? })
            }));
        }
        estimates
    }

    /// The same with the labels' derivatives in place of the model's, and a small spread: what a
    /// perfect derivative head would give.
    pub(crate) fn with_true_derivatives(&self) -> Result<Self, Error> {
        let mut perfect = self.clone();
        let targets = Targets::new(&self.labels, self.predictions.len() / self.classes, self.classes)?;
        for (index, Prediction { observation, .. }) in perfect.predictions.iter_mut().enumerate() {
            let truth = |order: usize| {
                [0, 1, 2]
                    .map(|axis| targets.motion[[index / self.classes, order, axis, index % self.classes]])
            };
            observation.derivative = Some(truth(1));
            observation.second_derivative = None;
            observation.spreads = observation.spreads.map(|[position, _]| [position, PERFECT_SPREAD]);
        }
        Ok(perfect)
    }

    /// What the model's locator would report.
    pub fn detected(&self, detection: Detection) -> Vec<Label> {
        let mut detector = Detector::new(self.classes, detection);
        let mut estimates = Vec::new();
        detector.push(&self.predictions, &mut estimates);
        detector.finish(&mut estimates);
        estimates.iter().filter_map(Estimate::label).collect()
    }
}
