use serde::{Deserialize, Serialize};
use soundward_core::{Direction, HIT_DEG};
use soundward_ears::Bearing;

/// A source this near the plane through the ears and the crown is neither in front nor behind.
const SIDEWAYS_DEG: f32 = 10.0;

/// One clip's outcome.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// Where the sound was.
    pub truth: Direction,
    /// What the model said.
    pub bearing: Bearing,
}

/// Outcomes, and the figures that sum them up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trials(pub Vec<Trial>);

impl Trials {
    fn mean(&self, value: impl Fn(&Trial) -> Option<f32>) -> f32 {
        let values: Vec<_> = self.0.iter().filter_map(value).collect();
        values.iter().sum::<f32>() / values.len().max(1) as f32
    }

    /// The mean absolute error of the elevation.
    pub fn elevation_error_deg(&self) -> f32 {
        self.mean(|trial| Some((trial.bearing.direction.elevation_deg() - trial.truth.elevation_deg()).abs()))
    }

    /// The mean absolute error of the angle from the plane between the ears.
    pub fn left_right_error_deg(&self) -> f32 {
        let angle = |direction: Direction| direction.angle_to_deg(Direction::LEFT);
        self.mean(|trial| Some((angle(trial.bearing.direction) - angle(trial.truth)).abs()))
    }

    /// The share of answers on the wrong side, of the sources over 10° in front or behind.
    pub fn front_back_confusions(&self) -> f32 {
        self.mean(|trial| {
            let [truth, found] =
                [trial.truth, trial.bearing.direction].map(|direction| direction.vector()[0]);
            (truth.abs() > SIDEWAYS_DEG.to_radians().sin()).then(|| f32::from(truth * found < 0.0))
        })
    }

    /// The share of answers within 20° of the truth.
    pub fn hits(&self) -> f32 {
        self.mean(|trial| Some(f32::from(trial.bearing.direction.angle_to_deg(trial.truth) <= HIT_DEG)))
    }

    /// The mean confidence.
    pub fn confidence(&self) -> f32 {
        self.mean(|trial| Some(trial.bearing.confidence))
    }

    /// The share of clips that were taken for noise alone. Their answers count all the same.
    pub fn missed(&self) -> f32 {
        self.mean(|trial| Some(f32::from(!trial.bearing.has_source)))
    }

    /// The trials in each of `bins` equal ranges of confidence, from the lowest up.
    pub fn by_confidence<'a>(all: impl IntoIterator<Item = &'a Self>, bins: usize) -> Vec<Self> {
        let mut binned = vec![Self::default(); bins];
        for trial in all.into_iter().flat_map(|trials| &trials.0).filter(|_| bins > 0) {
            binned[((bins as f32 * trial.bearing.confidence) as usize).min(bins - 1)].0.push(*trial);
        }
        binned
    }
}
