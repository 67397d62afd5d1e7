//! Combines one source's directions over time.

mod kalman;

use std::collections::VecDeque;

use kalman::FilterStep;
pub use kalman::Kalman;
use serde::{Deserialize, Serialize};
use soundward_dsp::median;

/// What a network says about one source in one frame. Lengths are relative to a unit vector, and
/// derivatives are per 100 ms frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    /// Towards the source; not normalised.
    pub position: [f32; 3],
    /// The change since the frame before.
    pub derivative: Option<[f32; 3]>,
    /// The change of that change.
    pub second_derivative: Option<[f32; 3]>,
    /// The lengths of error that the network expects in the position and in the derivative.
    pub spreads: Option<[f32; 2]>,
    /// Whether the source sounds. Fusion never reaches across a frame in which it does not.
    pub active: bool,
}

impl Observation {
    /// An active source, with only a position.
    pub fn at(position: [f32; 3]) -> Self {
        Self { position, derivative: None, second_derivative: None, spreads: None, active: true }
    }
}

/// How a source's observations are combined over time. A missing derivative counts as zero in the
/// paper's rules.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fusion {
    /// The network's own output.
    None,
    /// Equation 3: the mean of this position and the last raw one plus the derivative.
    // A model of release 0.1.0 could name a recursive form, which scored the same.
    #[serde(alias = "recursive")]
    Paper,
    /// The same, but also at the first frame of an event, as the equation is printed.
    PaperLiteral,
    /// The mean over a window of frames.
    Mean {
        /// Frames before this one.
        past: usize,
        /// Frames after it.
        future: usize,
    },
    /// The median of each axis over a window of frames.
    Median {
        /// Frames before this one.
        past: usize,
        /// Frames after it.
        future: usize,
    },
    /// Weighs the frames by their expected errors.
    Kalman(Kalman),
}

impl Fusion {
    /// The later frames that a frame's result waits for.
    pub fn lag(self) -> usize {
        self.reach()[1]
    }

    fn reach(self) -> [usize; 2] {
        match self {
            Self::None => [0, 0],
            Self::Paper | Self::PaperLiteral => [1, 0],
            Self::Mean { past, future } | Self::Median { past, future } => [past, future],
            Self::Kalman(kalman) => [1, kalman.lag],
        }
    }
}

/// Applies a [`Fusion`] to one source, frame by frame.
#[derive(Clone, Debug)]
pub struct Fuser {
    fusion: Fusion,
    frames: VecDeque<(Observation, FilterStep)>,
    /// The place of the first frame whose result is still due.
    due: usize,
}

impl Fuser {
    /// Starts with no frames.
    pub fn new(fusion: Fusion) -> Self {
        Self { fusion, frames: VecDeque::new(), due: 0 }
    }

    /// Takes the next frame, and returns the position for the one [`Fusion::lag`] frames before.
    pub fn push(&mut self, observation: Observation) -> Option<[f32; 3]> {
        let before = self.frames.back().filter(|(before, _)| before.active && observation.active);
        let step = match self.fusion {
            Fusion::Kalman(kalman) => kalman.filter(before.map(|(_, step)| step), &observation),
            _ => FilterStep::default(),
        };
        self.frames.push_back((observation, step));
        if self.frames.len() - self.due > self.fusion.lag() { self.drain() } else { None }
    }

    /// At the end of a stream, returns the next position that is still due.
    pub fn drain(&mut self) -> Option<[f32; 3]> {
        self.frames.get(self.due)?;
        let position = self.fuse();
        if self.due < self.fusion.reach()[0] {
            self.due += 1;
        } else {
            self.frames.pop_front();
        }
        Some(position)
    }

    fn fuse(&self) -> [f32; 3] {
        let now = &self.frames[self.due].0;
        let in_event = |index: &usize| now.active && self.frames[*index].0.active;
        let first = (0..self.due).rev().take_while(in_event).last().unwrap_or(self.due);
        let last = (self.due..self.frames.len()).take_while(in_event).last().unwrap_or(self.due);
        let along = |axis: usize| self.frames.range(first..=last).map(move |(frame, _)| frame.position[axis]);
        let update = |before: [f32; 3]| {
            [0, 1, 2].map(|axis| {
                now.position[axis].midpoint(before[axis] + now.derivative.unwrap_or_default()[axis])
            })
        };
        match self.fusion {
            Fusion::Paper if first < self.due => update(self.frames[self.due - 1].0.position),
            Fusion::PaperLiteral if self.due > 0 => update(self.frames[self.due - 1].0.position),
            Fusion::Mean { .. } => [0, 1, 2].map(|axis| along(axis).sum::<f32>() / (last - first + 1) as f32),
            Fusion::Median { .. } => [0, 1, 2].map(|axis| median(along(axis))),
            Fusion::Kalman(_) => FilterStep::smooth(self.frames.range(self.due..=last).map(|(_, step)| step)),
            _ => now.position,
        }
    }

    /// Fuses a whole sequence.
    pub fn run(fusion: Fusion, observations: impl IntoIterator<Item = Observation>) -> Vec<[f32; 3]> {
        let mut fuser = Self::new(fusion);
        let mut positions: Vec<_> =
            observations.into_iter().filter_map(|observation| fuser.push(observation)).collect();
        positions.extend(std::iter::from_fn(|| fuser.drain()));
        positions
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;

    fn along_x(x: f32, active: bool) -> Observation {
        Observation { derivative: Some([1.0, 0.0, 0.0]), active, ..Observation::at([x, 0.0, 0.0]) }
    }

    #[test]
    fn each_rule_gives_its_worked_values() {
        let frames = [
            along_x(2.0, true),
            along_x(5.0, true),
            along_x(8.0, true),
            along_x(-9.0, false),
            along_x(4.0, true),
        ];
        for (fusion, expected) in [
            (Fusion::None, [2.0, 5.0, 8.0, -9.0, 4.0]),
            (Fusion::Paper, [2.0, 4.0, 7.0, -9.0, 4.0]),
            (Fusion::PaperLiteral, [2.0, 4.0, 7.0, 0.0, -2.0]),
            (Fusion::Mean { past: 1, future: 1 }, [3.5, 5.0, 6.5, -9.0, 4.0]),
            (Fusion::Median { past: 2, future: 0 }, [2.0, 3.5, 5.0, -9.0, 4.0]),
        ] {
            assert_eq!(
                Fuser::run(fusion, frames).iter().map(|position| position[0]).collect::<Vec<_>>(),
                expected,
                "{fusion:?}"
            );
        }
    }

    #[test]
    fn exact_derivatives_cut_white_error_as_theory_says() {
        let variance_left = |fusion| {
            let mut random = soundward_core::seeded(1, "test", 0);
            let truth = |frame: usize| (frame as f32 * 0.05).sin();
            let frames = (1..=20_000).map(|frame| Observation {
                derivative: Some([truth(frame) - truth(frame - 1), 0.0, 0.0]),
                spreads: Some([0.1, 0.002]),
                ..Observation::at([truth(frame) + random.random_range(-0.1..0.1), 0.0, 0.0])
            });
            let squares = (1..)
                .zip(Fuser::run(fusion, frames))
                .map(|(frame, position)| (position[0] - truth(frame)).powi(2));
            squares.sum::<f32>() / 20_000.0 / (0.01 / 3.0)
        };
        assert!((variance_left(Fusion::Paper) - 1.0 / 2.0).abs() < 0.02);
        let trusting =
            |lag| Fusion::Kalman(Kalman { lag, acceleration: 0.01, drift: 0.01, derivative_trust: 1.0 });
        let (filtered, smoothed) = (variance_left(trusting(0)), variance_left(trusting(30)));
        assert!(filtered < 0.15, "{filtered} {smoothed}");
        assert!(smoothed < 0.7 * filtered, "{filtered} {smoothed}");
    }
}
