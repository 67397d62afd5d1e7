use ndarray::{Array2, Array4, s};
use soundward_core::Label;

use crate::Error;

/// A source that was missing for more frames than this starts again with a derivative of zero.
const MAX_GAP_FRAMES: usize = 20;

/// What the network should say in each 100 ms frame.
#[derive(Clone, Debug, PartialEq)]
pub struct Targets {
    /// Frames × classes: 1 where the class is active.
    pub activity: Array2<f32>,
    /// Frames × (direction, derivative, second derivative) × axes × classes; 0 where inactive.
    pub motion: Array4<f32>,
}

impl Targets {
    /// Derivatives are differences along each track, not divided by any gap. Where two tracks of a
    /// class overlap, the longer one is kept. Labels past `frames` are left out.
    pub fn new(labels: &[Label], frames: usize, classes: usize) -> Result<Self, Error> {
        Self::from_frame(0, labels, frames, classes)
    }

    /// The same for the frames from `first` on.
    pub fn from_frame(first: usize, labels: &[Label], frames: usize, classes: usize) -> Result<Self, Error> {
        if let Some(label) = labels.iter().find(|label| label.class >= classes) {
            return Err(Error::Class { class: label.class, classes });
        }
        let mut tracks = Label::by_source(labels);
        tracks.sort_by_key(Vec::len);
        let mut targets = Self {
            activity: Array2::zeros((frames, classes)),
            motion: Array4::zeros((frames, 3, 3, classes)),
        };
        for track in tracks {
            for run in track.chunk_by(|a, b| b.frame - a.frame <= MAX_GAP_FRAMES + 1) {
                let mut before = [[0.0; 3]; 3];
                for (age, label) in run.iter().take_while(|label| label.frame < first + frames).enumerate() {
                    let mut motion = [label.direction.vector(), [0.0; 3], [0.0; 3]];
                    for order in 1..=age.min(2) {
                        motion[order] =
                            [0, 1, 2].map(|axis| motion[order - 1][axis] - before[order - 1][axis]);
                    }
                    before = motion;
                    let Some(frame) = label.frame.checked_sub(first) else { continue };
                    targets.activity[[frame, label.class]] = 1.0;
                    targets
                        .motion
                        .slice_mut(s![frame, .., .., label.class])
                        .assign(&ndarray::aview2(&motion));
                }
            }
        }
        Ok(targets)
    }
}

#[cfg(test)]
mod tests {
    use soundward_core::Direction;

    use super::*;

    fn label(frame: usize, track: usize, vector: [f32; 3]) -> Label {
        Label { frame, class: 1, track, direction: Direction::from_vector(vector).unwrap() }
    }

    const X: [f32; 3] = [1.0, 0.0, 0.0];
    const Y: [f32; 3] = [0.0, 1.0, 0.0];

    #[test]
    fn derivatives_bridge_twenty_missing_frames_but_not_more_or_another_track() {
        let labels = [label(0, 0, X), label(21, 0, Y), label(43, 0, X), label(44, 1, Y)];
        let targets = Targets::new(&labels, 50, 2).unwrap();
        let derivative = |frame: usize| targets.motion.slice(s![frame, 1, .., 1]).to_vec();
        assert_eq!([0, 21, 43, 44].map(derivative), [[0.0; 3], [-1.0, 1.0, 0.0], [0.0; 3], [0.0; 3]]);
        assert_eq!(targets.activity.sum(), 4.0);
    }

    #[test]
    fn two_still_sources_with_one_id_have_no_derivative() {
        let targets =
            Targets::from_frame(1, &[label(0, 0, X), label(0, 0, Y), label(1, 0, X), label(1, 0, Y)], 1, 2)
                .unwrap();
        assert_eq!(
            (targets.activity.sum(), targets.motion.slice(s![0, 1, .., 1]).to_vec()),
            (1.0, vec![0.0; 3])
        );
    }

    #[test]
    fn the_longer_of_two_overlapping_tracks_wins() {
        let targets = Targets::new(&[label(0, 0, X), label(1, 0, X), label(1, 1, Y)], 2, 2).unwrap();
        assert_eq!(targets.motion.slice(s![1, 0, .., 1]).to_vec(), X);
    }
}
