use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Direction;

/// Label frames per second, as in the DCASE data sets.
pub const LABEL_RATE_HZ: usize = 10;
/// An estimate this close to the truth, or closer, is a hit: in the scores, and for a confidence.
pub const HIT_DEG: f32 = 20.0;

/// Where one source truly is during one 100 ms frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    /// The frame, from 0.
    pub frame: usize,
    /// The index of the source's class.
    pub class: usize,
    /// Tells the sources of one recording apart.
    pub track: usize,
    /// The source's direction.
    pub direction: Direction,
}

impl Label {
    /// Each source's labels in the order of their frames. Rows of one frame that share a class and a
    /// track, as STARSS's do, are different sources.
    pub fn by_source(labels: &[Self]) -> Vec<Vec<Self>> {
        let mut repeats = BTreeMap::new();
        let mut sources = BTreeMap::<_, Vec<Self>>::new();
        for label in labels {
            let repeat = *repeats
                .entry((label.frame, label.class, label.track))
                .and_modify(|count| *count += 1)
                .or_insert(0);
            sources.entry((label.class, label.track, repeat)).or_default().push(*label);
        }
        sources.values_mut().for_each(|source| source.sort_by_key(|label| label.frame));
        sources.into_values().collect()
    }

    /// The same as an estimate, with no confidence.
    pub fn estimate(&self) -> Estimate {
        Estimate {
            time_s: self.frame as f64 / LABEL_RATE_HZ as f64,
            track: self.track,
            class: Some(self.class),
            azimuth_deg: Some(self.direction.azimuth_deg()),
            elevation_deg: Some(self.direction.elevation_deg()),
            confidence: None,
        }
    }
}

/// Where one source seems to be at one moment. What a method does not estimate is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The start of the time step. In `f64`, so that hours keep their milliseconds.
    pub time_s: f64,
    /// The same for as long as the same source is followed.
    pub track: usize,
    /// An index into the model's classes.
    pub class: Option<usize>,
    /// 0 in front, +90 at the left.
    pub azimuth_deg: Option<f32>,
    /// Positive upward.
    pub elevation_deg: Option<f32>,
    /// From 0 to 1.
    pub confidence: Option<f32>,
}

impl Estimate {
    /// The full direction, if both angles were estimated.
    pub fn direction(&self) -> Option<Direction> {
        Some(Direction::from_degrees(self.azimuth_deg?, self.elevation_deg?))
    }

    /// The same as a label of the nearest frame, if it has a full direction. No class becomes class 0.
    pub fn label(&self) -> Option<Label> {
        Some(Label {
            frame: (self.time_s * LABEL_RATE_HZ as f64).round() as usize,
            class: self.class.unwrap_or(0),
            track: self.track,
            direction: self.direction()?,
        })
    }
}

/// One source over its whole life.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Track {
    /// The start of its first time step.
    pub start_s: f64,
    /// The end of its last time step.
    pub end_s: f64,
    /// Its id, class, median direction and mean confidence, dated at the track's middle.
    pub typical: Estimate,
}
