use serde::Serialize;
use soundward_core::Label;

use crate::{
    is_hit,
    matching::{groups, pair, sorted},
};

const BLOCK_FRAMES: usize = 10;

/// Which year's definitions to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Metric {
    /// Pooled over classes. The official scorer stops at 60 s; this one scores longer files whole.
    Dcase2021,
    /// 2022 and 2023: a match that is too far costs twice as much, and the scores are the mean over
    /// all classes. Blocks from the reference's highest frame on are left out, as officially.
    Dcase2022,
    /// The same, pooled over classes.
    Dcase2022Micro,
}

/// Rates run from 0 to 1, though the error rate can exceed 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Scores {
    /// Substitutions, deletions and insertions over the reference's count. Never per class.
    pub error_rate: f64,
    /// The F-score of detections within 20°.
    pub f_score: f64,
    /// The mean angle of the matches, or 180 if there are none.
    pub localization_error_deg: f64,
    /// The share of the reference that was matched, at any angle.
    pub localization_recall: f64,
    /// The mean of the four, each turned into an error.
    pub seld_error: f64,
}

/// A label's class is beyond those being scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a row has class {class}, but {classes} classes are scored")]
#[allow(missing_docs)]
pub struct UnknownClass {
    pub class: usize,
    pub classes: usize,
}

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    hits: usize,
    too_far: usize,
    extra: usize,
    missed: usize,
    error_sum_deg: f64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.hits += other.hits;
        self.too_far += other.too_far;
        self.extra += other.extra;
        self.missed += other.missed;
        self.error_sum_deg += other.error_sum_deg;
    }
}

/// The location-aware detection metrics of the DCASE challenges, over one-second blocks.
///
/// ```
/// use soundward_core::{Direction, Label};
/// use soundward_metrics::{Dcase, Metric};
///
/// let at = |azimuth| [Label { frame: 0, class: 0, track: 0, direction: Direction::from_degrees(azimuth, 0.0) }];
/// let mut scorer = Dcase::new(Metric::Dcase2021, 1);
/// scorer.add(&at(30.0), &at(35.0))?;
/// assert!((scorer.overall().localization_error_deg - 5.0).abs() < 0.01);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dcase {
    metric: Metric,
    classes: Vec<Counts>,
    errors: usize,
    references: usize,
}

impl Dcase {
    /// Starts with no recordings.
    pub fn new(metric: Metric, classes: usize) -> Self {
        Self { metric, classes: vec![Counts::default(); classes], errors: 0, references: 0 }
    }

    /// Counts one recording in. Track ids are ignored; the order of a frame's rows is not.
    pub fn add(&mut self, reference: &[Label], estimate: &[Label]) -> Result<(), UnknownClass> {
        if let Some(label) = reference.iter().chain(estimate).find(|label| label.class >= self.classes.len())
        {
            return Err(UnknownClass { class: label.class, classes: self.classes.len() });
        }
        let end = match (self.metric, reference.iter().map(|label| label.frame).max()) {
            (Metric::Dcase2022 | Metric::Dcase2022Micro, Some(last)) => {
                last.next_multiple_of(BLOCK_FRAMES).max(BLOCK_FRAMES)
            }
            _ => usize::MAX,
        };
        let [references, estimates] = [reference, estimate].map(|labels| {
            sorted(labels.iter().filter(|label| label.frame < end), |label| {
                (label.frame / BLOCK_FRAMES * self.classes.len() + label.class) * BLOCK_FRAMES
                    + label.frame % BLOCK_FRAMES
            })
        });
        for (_, references, estimates) in groups(&references, &estimates, |label| label.frame / BLOCK_FRAMES)
        {
            let mut block = Counts::default();
            for (class, references, estimates) in groups(references, estimates, |label| label.class) {
                let counts = count_block(references, estimates);
                self.references += most_at_once(references);
                self.classes[class] += counts;
                block += counts;
            }
            self.errors += block.missed.max(block.extra + block.too_far);
        }
        Ok(())
    }

    /// The metric's headline scores.
    pub fn overall(&self) -> Scores {
        if self.metric != Metric::Dcase2022 || self.classes.is_empty() {
            let mut pooled = Counts::default();
            self.classes.iter().for_each(|&counts| pooled += counts);
            return self.scores(pooled);
        }
        let classes = self.per_class();
        let mean = |score: fn(&Scores) -> f64| classes.iter().map(score).sum::<f64>() / classes.len() as f64;
        Scores {
            error_rate: classes[0].error_rate,
            f_score: mean(|scores| scores.f_score),
            localization_error_deg: mean(|scores| scores.localization_error_deg),
            localization_recall: mean(|scores| scores.localization_recall),
            seld_error: mean(|scores| scores.seld_error),
        }
    }

    /// The scores of each class.
    pub fn per_class(&self) -> Vec<Scores> {
        self.classes.iter().map(|&counts| self.scores(counts)).collect()
    }

    fn scores(&self, counts: Counts) -> Scores {
        let [hits, too_far, extra, missed] =
            [counts.hits, counts.too_far, counts.extra, counts.missed].map(|count| count as f64);
        let too_far_cost = if self.metric == Metric::Dcase2021 { 0.5 } else { 1.0 };
        let error_rate = self.errors as f64 / self.references.max(1) as f64;
        let f_score = hits / (hits + too_far_cost * too_far + (extra + missed) / 2.0).max(0.5);
        let localization_error_deg =
            if hits + too_far == 0.0 { 180.0 } else { counts.error_sum_deg / (hits + too_far) };
        let localization_recall = (hits + too_far) / (hits + too_far + missed).max(1.0);
        let seld_error =
            (error_rate + 1.0 - f_score + localization_error_deg / 180.0 + 1.0 - localization_recall) / 4.0;
        Scores { error_rate, f_score, localization_error_deg, localization_recall, seld_error }
    }
}

fn most_at_once(labels: &[&Label]) -> usize {
    labels.chunk_by(|a, b| a.frame == b.frame).map(<[_]>::len).max().unwrap_or(0)
}

/// One class in one block.
fn count_block(references: &[&Label], estimates: &[&Label]) -> Counts {
    let (wanted, given) = (most_at_once(references), most_at_once(estimates));
    // The sum and number of angles for each place among a frame's reference rows.
    let mut places = vec![(0.0, 0usize); wanted];
    for (_, references, estimates) in groups(references, estimates, |label| label.frame) {
        pair(references, estimates, |[place, _], angle| {
            places[place] = (places[place].0 + angle, places[place].1 + 1)
        });
    }
    let mut counts = Counts {
        extra: given.saturating_sub(wanted),
        missed: wanted.saturating_sub(given),
        ..Counts::default()
    };
    for error_deg in places.iter().filter(|(_, count)| *count > 0).map(|&(sum, count)| sum / count as f64) {
        counts += Counts {
            hits: is_hit(error_deg).into(),
            too_far: (!is_hit(error_deg)).into(),
            error_sum_deg: error_deg,
            ..Counts::default()
        };
    }
    if wanted > 0 && given > 0 && counts.hits + counts.too_far == 0 {
        // With no frame in common, the official scorers count the estimates as the misses.
        return Counts { missed: given, ..Counts::default() };
    }
    counts
}
