use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use soundward_core::Label;

use crate::{
    is_hit,
    matching::{groups, pair, sorted},
};

/// The counts for one kind of cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cells {
    /// All cells.
    pub total: usize,
    /// Those with an estimate within 20°.
    pub hits: usize,
    /// Those with any estimate.
    pub estimated: usize,
    /// The sum of those estimates' errors.
    pub error_sum_deg: f64,
}

impl Cells {
    /// P_d, from 0 to 1.
    pub fn probability(self) -> f64 {
        self.hits as f64 / self.total.max(1) as f64
    }

    /// The mean error of the cells that have an estimate, or 180 if none has.
    pub fn mean_error_deg(self) -> f64 {
        if self.estimated == 0 { 180.0 } else { self.error_sum_deg / self.estimated as f64 }
    }
}

impl std::ops::Add for Cells {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            total: self.total + other.total,
            hits: self.hits + other.hits,
            estimated: self.estimated + other.estimated,
            error_sum_deg: self.error_sum_deg + other.error_sum_deg,
        }
    }
}

/// The derivative paper's probability of detection.
///
/// A cell is a frame and class with exactly one labelled source. It is static if it is the class's
/// first in its recording or has the direction of the one before, and otherwise moving. Its estimate
/// is the nearest of that frame and class.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Detections {
    /// The static and then the moving cells of each class that has any.
    pub classes: BTreeMap<usize, [Cells; 2]>,
    /// For estimates without classes: those that no source is within 20° of, one to one.
    pub false_estimates: usize,
    /// And the frames up to each recording's last row.
    pub frames: usize,
}

impl Detections {
    /// Counts one recording in.
    pub fn add(&mut self, reference: &[Label], estimate: &[Label]) {
        let key = |label: &Label| (label.class, label.frame);
        let (references, estimates) = (sorted(reference, key), sorted(estimate, key));
        let mut previous = None;
        for (_, references, estimates) in groups(&references, &estimates, key) {
            let &[label] = references else { continue };
            let moved = previous.replace(label).is_some_and(|previous| {
                previous.class == label.class && previous.direction != label.direction
            });
            let cells = &mut self.classes.entry(label.class).or_default()[usize::from(moved)];
            cells.total += 1;
            pair(references, estimates, |_, error_deg| {
                *cells = *cells
                    + Cells {
                        total: 0,
                        hits: is_hit(error_deg).into(),
                        estimated: 1,
                        error_sum_deg: error_deg,
                    };
            });
        }
    }

    /// Counts one recording in, for a method that has no classes: in each frame, its estimates are
    /// matched one to one with the sources.
    pub fn add_classless(&mut self, reference: &[Label], estimate: &[Label]) {
        let key = |label: &Label| label.frame;
        let references = sorted(reference, key);
        let estimates = sorted(estimate, key);
        let mut matched = Vec::new();
        for (_, references, estimates) in groups(&references, &estimates, key) {
            self.false_estimates += estimates.len();
            pair(references, estimates, |[source, own], error_deg| {
                matched.push(Label { class: references[source].class, ..*estimates[own] });
                self.false_estimates -= usize::from(is_hit(error_deg));
            });
        }
        self.frames += reference.iter().chain(estimate).map(|label| label.frame + 1).max().unwrap_or(0);
        self.add(reference, &matched);
    }

    /// The estimates without classes that were false, on average in a frame.
    pub fn false_per_frame(&self) -> f64 {
        self.false_estimates as f64 / self.frames.max(1) as f64
    }

    /// Counts other recordings in.
    pub fn merge(&mut self, other: &Self) {
        self.false_estimates += other.false_estimates;
        self.frames += other.frames;
        for (&class, &[still, moving]) in &other.classes {
            let cells = self.classes.entry(class).or_default();
            *cells = [cells[0] + still, cells[1] + moving];
        }
    }

    /// The static cells of all classes.
    pub fn still(&self) -> Cells {
        self.classes.values().fold(Cells::default(), |sum, cells| sum + cells[0])
    }

    /// The moving cells of all classes.
    pub fn moving(&self) -> Cells {
        self.classes.values().fold(Cells::default(), |sum, cells| sum + cells[1])
    }
}
