use serde::{Deserialize, Serialize};

use crate::Observation;

/// The errors assumed of a network that does not predict its own.
const USUAL_SPREADS: [f32; 2] = [0.2, 0.03];
/// A source's speed before anything is known of it, in radians per frame.
const PRIOR_SPEED: f32 = 0.03;

/// A constant-velocity Kalman filter on each axis, with a fixed-lag Rauch-Tung-Striebel smoother.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kalman {
    /// Later 100 ms frames that are waited for. 0 makes it a filter.
    pub lag: usize,
    /// How much the velocity wanders in a frame, in radians per frame.
    pub acceleration: f32,
    /// How much the position wanders in a frame beyond its velocity, in radians.
    pub drift: f32,
    /// The weight of the network's derivative: 1 takes its spread at face value, and 0 ignores both derivatives.
    pub derivative_trust: f32,
}

impl Kalman {
    /// Adds no latency. Tuned for the causal network, on validation scenes.
    pub const FILTER: Self = Self { lag: 0, acceleration: 0.03, drift: 0.1, derivative_trust: 0.0 };
    /// Waits 3 s, beyond which later frames change nothing. Tuned for the built-in model, likewise.
    pub const SMOOTHER: Self = Self { lag: 30, acceleration: 0.003, drift: 0.03, derivative_trust: 0.0 };

    pub(crate) fn filter(self, before: Option<&FilterStep>, observation: &Observation) -> FilterStep {
        let [position_spread, derivative_spread] =
            observation.spreads.unwrap_or(USUAL_SPREADS).map(|spread| spread.max(1e-4));
        let position_variance = position_spread.powi(2);
        let uses_derivatives = self.derivative_trust > 0.0;
        let acceleration = observation.second_derivative.filter(|_| uses_derivatives).unwrap_or_default();
        let predicted = before.map(|before| self.predict(&before.filtered, acceleration));
        let mut filtered = match predicted {
            Some(predicted) => predicted.updated(0, observation.position, position_variance),
            None => State {
                mean: [observation.position, [0.0; 3]],
                covariance: [[position_variance, 0.0], [0.0, PRIOR_SPEED.powi(2)]],
            },
        };
        if let Some(derivative) = observation.derivative.filter(|_| uses_derivatives) {
            filtered = filtered.updated(1, derivative, (derivative_spread / self.derivative_trust).powi(2));
        }
        FilterStep { predicted: predicted.unwrap_or(filtered), filtered }
    }

    /// The velocity is the step that leads into a frame, so a change of it also moves the position.
    fn predict(self, state: &State, change: [f32; 3]) -> State {
        let velocity = [0, 1, 2].map(|axis| state.mean[1][axis] + change[axis]);
        let [[pp, pv], [_, vv]] = state.covariance;
        let vv = vv + self.acceleration.powi(2);
        State {
            mean: [[0, 1, 2].map(|axis| state.mean[0][axis] + velocity[axis]), velocity],
            covariance: [[pp + 2.0 * pv + vv + self.drift.powi(2), pv + vv], [pv + vv, vv]],
        }
    }
}

/// Position and velocity. The axes share one covariance.
#[derive(Clone, Copy, Debug, Default)]
struct State {
    mean: [[f32; 3]; 2],
    covariance: [[f32; 2]; 2],
}

impl State {
    fn updated(self, measured: usize, value: [f32; 3], variance: f32) -> Self {
        let shared = self.covariance[measured];
        let gain = shared.map(|entry| entry / (shared[measured] + variance));
        Self {
            mean: [0, 1].map(|i| {
                [0, 1, 2].map(|axis| self.mean[i][axis] + gain[i] * (value[axis] - self.mean[measured][axis]))
            }),
            covariance: [0, 1].map(|i| [0, 1].map(|j| self.covariance[i][j] - gain[i] * shared[j])),
        }
    }
}

/// A frame's state before and after its observation.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FilterStep {
    predicted: State,
    filtered: State,
}

impl FilterStep {
    /// The position in the first of consecutive frames, given them all.
    pub fn smooth<'a>(frames: impl DoubleEndedIterator<Item = &'a Self>) -> [f32; 3] {
        let step_back = |(later, next): ([[f32; 3]; 2], &Self), frame: &'a Self| {
            let [[a, b], [_, d]] = next.predicted.covariance;
            let determinant = (a * d - b * b).max(f32::MIN_POSITIVE);
            let mean = [0, 1].map(|i| {
                let [with_position, with_velocity] = frame.filtered.covariance[i];
                let cross = [with_position + with_velocity, with_velocity];
                let gain = [
                    (cross[0] * d - cross[1] * b) / determinant,
                    (cross[1] * a - cross[0] * b) / determinant,
                ];
                let surprise = |j: usize, axis: usize| later[j][axis] - next.predicted.mean[j][axis];
                [0, 1, 2].map(|axis| {
                    frame.filtered.mean[i][axis] + gain[0] * surprise(0, axis) + gain[1] * surprise(1, axis)
                })
            });
            (mean, frame)
        };
        let mut frames = frames.rev();
        frames.next().map_or([0.0; 3], |last| frames.fold((last.filtered.mean, last), step_back).0[0])
    }
}
