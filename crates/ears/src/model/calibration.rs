use nalgebra::{Matrix2, Vector2};
use serde::{Deserialize, Serialize};
use soundward_core::{Direction, HIT_DEG};

use super::Bearing;

/// A straight line between log odds: from the network's own, to those of being within 20°.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfidenceCalibration {
    /// Under 1 if the network is too sure of itself.
    pub slope: f32,
    /// The log odds where the network's own are even.
    pub offset: f32,
}

impl Default for ConfidenceCalibration {
    fn default() -> Self {
        Self { slope: 1.0, offset: 0.0 }
    }
}

impl ConfidenceCalibration {
    fn log_odds(probability: f32) -> f32 {
        let probability = probability.clamp(0.001, 0.999);
        (probability / (1.0 - probability)).ln()
    }

    pub(super) fn apply(self, probability: f32) -> f32 {
        1.0 / (1.0 + (-self.slope * Self::log_odds(probability) - self.offset).exp())
    }
}

/// Logistic regression by Newton's method, drawn slightly towards changing nothing.
pub(super) fn calibrate(judged: &[(Bearing, Direction)]) -> ConfidenceCalibration {
    let unchanged = Vector2::new(1.0, 0.0);
    let line = (0..30).fold(unchanged, |line, _| {
        let mut gradient = line - unchanged;
        let mut curvature = Matrix2::identity();
        for (bearing, truth) in judged {
            let input = Vector2::new(ConfidenceCalibration::log_odds(bearing.confidence), 1.0);
            let expected = ConfidenceCalibration { slope: line.x, offset: line.y }.apply(bearing.confidence);
            gradient += input * (expected - f32::from(bearing.direction.angle_to_deg(*truth) <= HIT_DEG));
            curvature += input * input.transpose() * expected * (1.0 - expected);
        }
        line - (curvature.try_inverse().unwrap_or_default() * gradient).cap_magnitude(0.2)
    });
    ConfidenceCalibration { slope: line.x, offset: line.y }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calibration_recovers_how_often_each_claim_holds() {
        let truth = ConfidenceCalibration { slope: 0.6, offset: -0.4 };
        let case = |index: usize| {
            let confidence = (index / 200) as f32 / 20.0 + 0.025;
            let is_right = ((index % 200) as f32) < 200.0 * truth.apply(confidence);
            (
                Bearing { direction: Direction::FRONT, confidence, has_source: true },
                if is_right { Direction::FRONT } else { Direction::UP },
            )
        };
        let found = calibrate(&(0..4000).map(case).collect::<Vec<_>>());
        assert!((found.slope - 0.6).abs() < 0.02, "{found:?}");
        assert!((found.offset + 0.4).abs() < 0.02, "{found:?}");
    }
}
