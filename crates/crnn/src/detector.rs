use crate::{Fuser, Fusion, Observation, Prediction};
use serde::{Deserialize, Serialize};
use soundward_core::{Direction, Estimate, LABEL_RATE_HZ, Label};
use soundward_track::{IdRule, TrackIds};
use std::collections::VecDeque;

/// How a network's outputs become estimates.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detection {
    /// A class is reported from this probability up. 0 gives every class in every frame.
    pub threshold: f32,
    /// How each class's directions are combined over time.
    pub fusion: Fusion,
}

impl Detection {
    /// SALSA's threshold of 0.3, with a fusion.
    pub fn with_fusion(fusion: Fusion) -> Self {
        Self { threshold: 0.3, fusion }
    }
}

/// Turns predictions, frames × classes, into estimates.
#[derive(Clone, Debug)]
pub struct Detector {
    pub(crate) detection: Detection,
    fusers: Vec<Fuser>,
    /// The probabilities of the cells that are still in the fusers.
    waiting: VecDeque<f32>,
    given: usize,
    ids: TrackIds,
}

impl Detector {
    /// Fusion starts afresh after a frame under this probability, however low the threshold.
    const MIN_ACTIVE: f32 = 0.05;

    /// Starts at frame 0.
    pub fn new(classes: usize, detection: Detection) -> Self {
        Self {
            detection,
            fusers: vec![Fuser::new(detection.fusion); classes],
            waiting: VecDeque::new(),
            given: 0,
            ids: TrackIds::new(IdRule::Events, 1.0 / LABEL_RATE_HZ as f64),
        }
    }

    /// Takes whole frames, and appends the estimates that they complete.
    pub fn push(&mut self, predictions: &[Prediction], estimates: &mut Vec<Estimate>) {
        let first = estimates.len();
        for (class, prediction) in (0..self.fusers.len()).cycle().zip(predictions) {
            self.waiting.push_back(prediction.probability);
            let active = prediction.probability >= self.detection.threshold.max(Self::MIN_ACTIVE);
            if let Some(position) = self.fusers[class].push(Observation { active, ..prediction.observation })
            {
                self.give(position, estimates);
            }
        }
        self.ids.assign(&mut estimates[first..]);
    }

    /// Appends the last estimates, and resets.
    pub fn finish(&mut self, estimates: &mut Vec<Estimate>) {
        let classes = self.fusers.len();
        let first = estimates.len();
        while let Some(position) = self.fusers.get_mut(self.given % classes.max(1)).and_then(Fuser::drain) {
            self.give(position, estimates);
        }
        self.ids.assign(&mut estimates[first..]);
        *self = Self::new(classes, self.detection);
    }

    fn give(&mut self, position: [f32; 3], estimates: &mut Vec<Estimate>) {
        let (frame, class) = (self.given / self.fusers.len(), self.given % self.fusers.len());
        self.given += 1;
        let confidence =
            self.waiting.pop_front().filter(|&probability| probability >= self.detection.threshold);
        if let (Some(_), Some(direction)) = (confidence, Direction::from_vector(position)) {
            estimates.push(Estimate { confidence, ..Label { frame, class, track: 0, direction }.estimate() });
        }
    }
}
