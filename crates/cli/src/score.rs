use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use serde_json::{Value, json};
use soundward::{
    Label,
    io::{MAX_LABEL_CLASS, find_files, read_labels},
    metrics::{Cells, Dcase, Detections, Metric, Scores, UnknownClass},
};

use crate::print::{note, say};

#[derive(clap::Args)]
pub struct Arguments {
    /// The true labels: a file, or a folder of them
    reference: PathBuf,
    /// The estimates: a file, or a folder with a file of the same name for each reference
    estimate: PathBuf,
    #[arg(long, value_enum, default_value = "dcase2021")]
    metric: MetricName,
    /// The number of classes [default: the reference's highest plus one]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_LABEL_CLASS as i64 + 1))]
    classes: Option<u16>,
    /// For P_d of a tracker: match estimates to sources whatever their classes
    #[arg(long, conflicts_with = "classes")]
    ignore_classes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MetricName {
    /// Pooled over classes
    Dcase2021,
    /// 2022 and 2023: the mean over classes
    #[value(alias = "dcase2023")]
    Dcase2022,
    /// 2022 and 2023, pooled over classes
    #[value(alias = "dcase2023-micro")]
    Dcase2022Micro,
    /// The derivative paper's probability of detection
    Pd,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        ensure!(
            !self.ignore_classes || matches!(self.metric, MetricName::Pd),
            "--ignore-classes goes with --metric pd"
        );
        let read = |(reference, estimate): (PathBuf, PathBuf)| {
            Ok(([read_labels(&reference)?, read_labels(&estimate)?], reference))
        };
        let files: Vec<([Vec<Label>; 2], PathBuf)> =
            self.pairs()?.into_par_iter().map(read).collect::<Result<_>>()?;
        let highest =
            files.iter().flat_map(|([reference, _], _)| reference).map(|label| label.class + 1).max();
        let classes = self
            .classes
            .map(usize::from)
            .or(highest)
            .context("the reference has no labels, so its classes are unknown: pass --classes")?;
        let mut estimates = files.iter().flat_map(|([_, estimate], _)| estimate).peekable();
        if classes > 1
            && !self.ignore_classes
            && estimates.peek().is_some()
            && estimates.all(|label| label.class == 0)
        {
            note("note: every estimate is of class 0; to score a tracker, use --metric pd --ignore-classes");
        }
        let (metric, name) = match self.metric {
            MetricName::Dcase2021 => (Metric::Dcase2021, "DCASE 2021, micro average"),
            MetricName::Dcase2022 => (Metric::Dcase2022, "DCASE 2022/2023, macro average"),
            MetricName::Dcase2022Micro => (Metric::Dcase2022Micro, "DCASE 2022/2023, micro average"),
            MetricName::Pd => return self.print_detections(&files, classes),
        };
        // Pooled scores do not depend on the count, so a class that only the estimates have is just wrong.
        let estimated = files
            .iter()
            .flat_map(|([_, estimate], _)| estimate)
            .map(|label| label.class + 1)
            .max()
            .unwrap_or(0);
        let mut scorer = Dcase::new(
            metric,
            if self.classes.is_none() && metric != Metric::Dcase2022 {
                classes.max(estimated)
            } else {
                classes
            },
        );
        for ([reference, estimate], path) in &files {
            scorer.add(reference, estimate).map_err(|error| {
                anyhow::anyhow!("{}: {error}: set --classes", path.file_name().unwrap_or_default().display())
            })?;
        }
        if self.json {
            let mut object = json!(scorer.overall());
            (object["metric"], object["threshold_deg"], object["per_class"]) =
                (name.into(), 20.into(), json!(scorer.per_class()));
            say!("{object}");
            return Ok(());
        }
        let row = |scores: &Scores| {
            format!(
                "{:>9.6} {:>11.6} {:>9.6} {:>9.6}",
                scores.f_score, scores.localization_error_deg, scores.localization_recall, scores.seld_error
            )
        };
        say!(
            "{name}, 20 degree threshold, {} file(s)\nclass        ER         F     LE (deg)       LR      SELD",
            files.len()
        );
        say!("all   {:>9.6} {}", scorer.overall().error_rate, row(&scorer.overall()));
        for (class, scores) in scorer.per_class().iter().enumerate() {
            say!("{class:<15} {}", row(scores));
        }
        Ok(())
    }

    fn print_detections(&self, files: &[([Vec<Label>; 2], PathBuf)], classes: usize) -> Result<()> {
        let mut detections = Detections::default();
        let add = if self.ignore_classes { Detections::add_classless } else { Detections::add };
        files.iter().for_each(|([reference, estimate], _)| add(&mut detections, reference, estimate));
        if let Some(&class) = detections.classes.keys().find(|&&class| class >= classes) {
            bail!("{}: set --classes", UnknownClass { class, classes });
        }
        let object = |[still, moving]: [Cells; 2]| {
            json!({
                "static_hits": still.hits, "static_total": still.total, "static_pd": still.probability(), "static_error_deg": still.mean_error_deg(),
                "moving_hits": moving.hits, "moving_total": moving.total, "moving_pd": moving.probability(), "moving_error_deg": moving.mean_error_deg(),
            })
        };
        let (overall, per_class) = (
            [detections.still(), detections.moving()],
            (0..classes).map(|class| detections.classes.get(&class).copied().unwrap_or_default()),
        );
        if self.json {
            let mut all = object(overall);
            (all["metric"], all["threshold_deg"], all["per_class"]) =
                ("P_d".into(), 20.into(), Value::from_iter(per_class.map(object)));
            if self.ignore_classes {
                all["false_tracks_per_frame"] = detections.false_per_frame().into();
            }
            say!("{all}");
            return Ok(());
        }
        let row = |cells: [Cells; 2]| {
            cells
                .map(|cells| format!("{:>12} {:>7} {:>7.4}", cells.hits, cells.total, cells.probability()))
                .join(" ")
        };
        say!(
            "P_d, pooled over cells, 20 degree threshold, {} file(s)\nclass  static hits   cells     P_d  moving hits   cells     P_d",
            files.len()
        );
        say!("all   {}", row(overall));
        for (class, cells) in per_class.enumerate() {
            say!("{class:<5} {}", row(cells));
        }
        if self.ignore_classes {
            say!("Classes ignored; {:.3} false tracks per frame", detections.false_per_frame());
        }
        Ok(())
    }

    /// Files are paired by name, at any depth.
    fn pairs(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        for path in [&self.reference, &self.estimate] {
            path.metadata().with_context(|| path.display().to_string())?;
        }
        ensure!(self.reference.is_dir() == self.estimate.is_dir(), "give two files or two folders");
        if !self.reference.is_dir() {
            return Ok(vec![(self.reference.clone(), self.estimate.clone())]);
        }
        let (references, mut estimates) =
            (by_name(&self.reference)?, HashMap::<_, _>::from_iter(by_name(&self.estimate)?));
        let pair = |(name, reference): (String, PathBuf)| {
            let estimate = estimates.remove(&name).with_context(|| {
                format!("{}: {} has no estimate of that name", reference.display(), self.estimate.display())
            })?;
            Ok((reference, estimate))
        };
        let pairs = references.into_iter().map(pair).collect::<Result<_>>()?;
        if !estimates.is_empty() {
            note(format_args!(
                "warning: {} estimate file(s) have no reference, and are not scored",
                estimates.len()
            ));
        }
        Ok(pairs)
    }
}

fn by_name(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut files: Vec<_> = find_files(folder, &["csv"])?
        .into_iter()
        .map(|path| (path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase(), path))
        .collect();
    files.sort();
    ensure!(!files.is_empty(), "{}: it has no .csv files", folder.display());
    if let Some([(_, first), (_, second)]) = files.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        bail!("{} and {} have the same name", first.display(), second.display());
    }
    Ok(files)
}
