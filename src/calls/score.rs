//! From label files to scores.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use soundward_core::Label;
use soundward_io::{Cause, LabelFile, Notice, Notify, classes_of_labels, find_files, read_label_file};
use soundward_metrics::{Dcase, Detections, Metric, Scores, UnknownClass};

use crate::RunError;

/// What is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Score {
    /// One year's DCASE metrics.
    Dcase(Metric),
    /// The derivative paper's probability of detection.
    Detection,
    /// The same for a tracker: estimates are matched to sources whatever their classes.
    ClasslessDetection,
}

/// The scoring of estimates against a reference.
///
/// ```no_run
/// use soundward::{Score, Scored, Scoring, metrics::Metric};
///
/// let mut scoring = Scoring::new(Score::Dcase(Metric::Dcase2022));
/// scoring.classes = Some(13);
/// if let Scored::Dcase { overall, .. } = scoring.run("metadata_dev/dev-test".as_ref(), "estimates".as_ref(), &drop)? {
///     println!("F-score {:.3}", overall.f_score);
/// }
/// # Ok::<(), soundward::RunError>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Scoring {
    /// What is measured.
    pub score: Score,
    /// The number of classes. The default is that of the reference's `classes.txt`. A mean over classes needs
    /// one of the two, since a class that never sounds counts in it.
    pub classes: Option<usize>,
}

/// The scores of some files.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Scored {
    Dcase { files: usize, overall: Scores, per_class: Vec<Scores> },
    Detection { files: usize, classes: usize, detections: Detections },
}

struct Pair {
    name: PathBuf,
    reference: LabelFile,
    estimate: LabelFile,
}

impl Scoring {
    /// For the classes that the reference's set lists.
    pub fn new(score: Score) -> Self {
        Self { score, classes: None }
    }

    /// Takes two label files, or two folders whose files are paired by name at any depth.
    pub fn run(&self, reference: &Path, estimate: &Path, notify: Notify) -> Result<Scored, RunError> {
        let read_pair = |(reference, estimate): (PathBuf, PathBuf)| {
            Ok(Pair { reference: read(&reference)?, estimate: read(&estimate)?, name: reference })
        };
        let pairs = paired_paths(reference, estimate, notify)?
            .into_par_iter()
            .map(read_pair)
            .collect::<Result<Vec<_>, RunError>>()?;
        let classes = self.count_classes(reference, &pairs)?;
        self.note_what_is_lost(&pairs, classes, notify);
        let unknown = |pair: &Pair, error: UnknownClass| {
            RunError::refused(&pair.name, format!("{error}: change the setting `classes`"))
        };
        if let Score::Dcase(metric) = self.score {
            let mut scorer = Dcase::new(metric, classes);
            for pair in &pairs {
                scorer
                    .add(&pair.reference.labels, &pair.estimate.labels)
                    .map_err(|error| unknown(pair, error))?;
            }
            return Ok(Scored::Dcase {
                files: pairs.len(),
                overall: scorer.overall(),
                per_class: scorer.per_class(),
            });
        }
        let add =
            if self.score == Score::ClasslessDetection { Detections::add_classless } else { Detections::add };
        let mut detections = Detections::default();
        for pair in &pairs {
            add(&mut detections, &pair.reference.labels, &pair.estimate.labels);
            if let Some((&class, _)) = detections.classes.range(classes..).next() {
                return Err(unknown(pair, UnknownClass { class, classes }));
            }
        }
        Ok(Scored::Detection { files: pairs.len(), classes, detections })
    }

    fn count_classes(&self, reference: &Path, pairs: &[Pair]) -> Result<usize, RunError> {
        if let Some(classes) = self.classes {
            return Ok(classes);
        }
        let named = classes_of_labels(reference)?.map(|names| names.len()).filter(|&count| count > 0);
        if self.score == Score::Dcase(Metric::Dcase2022) {
            return named.ok_or_else(|| {
                RunError::Settings("a mean over classes depends on their number: give it with the setting `classes`, or in the set's classes.txt".into())
            });
        }
        let highest =
            |labels: fn(&Pair) -> &[Label]| pairs.iter().flat_map(labels).map(|label| label.class + 1).max();
        let Some(known) = highest(|pair| &pair.reference.labels).max(named) else {
            return Err(RunError::Settings(
                "the reference has no labels, so its classes are unknown: give the setting `classes`".into(),
            ));
        };
        // Pooled scores do not depend on the count, so a class that only the estimates have is just wrong.
        let estimated =
            highest(|pair| &pair.estimate.labels).filter(|_| matches!(self.score, Score::Dcase(_)));
        Ok(known.max(estimated.unwrap_or(0)))
    }

    fn note_what_is_lost(&self, pairs: &[Pair], classes: usize, notify: Notify) {
        let files = pairs.iter().flat_map(|pair| [&pair.reference, &pair.estimate]);
        let unused: BTreeSet<_> =
            files.flat_map(|file| &file.unused_columns).map(|name| format!("`{name}`")).collect();
        if !unused.is_empty() {
            notify(Notice::Note(format!(
                "this metric ignores the column(s) {}",
                Vec::from_iter(unused).join(", ")
            )));
        }
        let mut estimates = pairs.iter().flat_map(|pair| &pair.estimate.labels).peekable();
        let has_one_class = estimates.peek().is_some() && estimates.all(|label| label.class == 0);
        if has_one_class && classes > 1 && self.score != Score::ClasslessDetection {
            notify(Notice::Note(
                "every estimate is of class 0; score a tracker by P_d with the classes ignored".into(),
            ));
        }
    }
}

fn read(path: &Path) -> Result<LabelFile, RunError> {
    read_label_file(path).map_err(|error| match error.cause {
        Cause::TimesNotFrames => {
            RunError::refused(path, format!("{}: write estimates in the format `labels`", error.cause))
        }
        _ => error.into(),
    })
}

fn paired_paths(
    reference: &Path,
    estimate: &Path,
    notify: Notify,
) -> Result<Vec<(PathBuf, PathBuf)>, RunError> {
    for path in [reference, estimate] {
        path.metadata().map_err(|cause| soundward_io::Error::new(path, cause))?;
    }
    if reference.is_dir() != estimate.is_dir() {
        return Err(RunError::Settings("give two files or two folders".into()));
    }
    if !reference.is_dir() {
        return Ok(vec![(reference.into(), estimate.into())]);
    }
    let references = by_name(reference)?;
    let mut estimates: HashMap<_, _> = by_name(estimate)?.into_iter().collect();
    let pair = |(name, path): (String, PathBuf)| match estimates.remove(&name) {
        Some(estimated) => Ok((path, estimated)),
        None => Err(RunError::refused(&path, format!("{} has no estimate of that name", estimate.display()))),
    };
    let pairs = references.into_iter().map(pair).collect::<Result<_, _>>()?;
    if !estimates.is_empty() {
        notify(Notice::Warning(format!(
            "{} estimate file(s) have no reference, and are not scored",
            estimates.len()
        )));
    }
    Ok(pairs)
}

fn by_name(folder: &Path) -> Result<Vec<(String, PathBuf)>, RunError> {
    let named = |path: PathBuf| (path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase(), path);
    let mut files = Vec::from_iter(find_files(folder, &["csv"])?.into_iter().map(named));
    files.sort();
    if let Some([(_, first), (_, second)]) = files.array_windows().find(|[(a, _), (b, _)]| a == b) {
        return Err(RunError::refused(first, format!("it and {} have the same name", second.display())));
    }
    if files.is_empty() { Err(RunError::refused(folder, "it has no .csv files")) } else { Ok(files) }
}
