use serde::{Deserialize, Serialize};

/// How the learning rate changes over a run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Schedule {
    /// Not at all.
    Constant,
    /// Constant, and then falling in a straight line.
    HoldThenFall {
        /// The share of the steps at the full rate.
        hold: f32,
        /// The share of the rate left at the last step.
        end: f32,
    },
    /// Rising for the first 5% of the steps, and then falling to nothing along half a cosine.
    OneCycle,
}

impl Schedule {
    /// The share of the highest rate at a step, counted from 0.
    pub fn factor(self, step: usize, steps: usize) -> f32 {
        match self {
            Self::Constant => 1.0,
            Self::HoldThenFall { hold, end } => {
                let fallen = (((step + 1) as f32 / steps as f32 - hold) / (1.0 - hold)).max(0.0);
                1.0 + (end - 1.0) * fallen
            }
            Self::OneCycle => {
                const RISE: f32 = 0.05;
                let done = (step as f32 + 0.5) / steps as f32;
                if done < RISE {
                    done / RISE
                } else {
                    0.5 + 0.5 * (std::f32::consts::PI * (done - RISE) / (1.0 - RISE)).cos()
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_derivative_papers_rate_falls_to_a_third_over_15_of_70_epochs() {
        let schedule = Schedule::HoldThenFall { hold: 55.0 / 70.0, end: 1.0 / 3.0 };
        for (step, factor) in [(0, 1.0), (549, 1.0), (624, 2.0 / 3.0), (699, 1.0 / 3.0)] {
            assert!((schedule.factor(step, 700) - factor).abs() < 1e-5);
        }
    }
}
