use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use soundward::{
    HIT_DEG, Score, Scored, Scoring,
    io::MAX_LABEL_CLASS,
    metrics::{Cells, Detections, Metric, Scores},
};

use crate::print::{notify, say};

#[derive(clap::Args)]
pub struct Arguments {
    /// The true labels: a file, or a folder of them
    reference: PathBuf,
    /// The estimates: a file, or a folder with a file of the same name for each reference
    estimate: PathBuf,
    #[arg(long, value_enum, default_value = "dcase2021")]
    metric: MetricName,
    /// The number of classes, which a mean over them needs [default: those of the set's classes.txt]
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
        let (score, name) = match self.metric {
            MetricName::Dcase2021 => (Score::Dcase(Metric::Dcase2021), "DCASE 2021, micro average"),
            MetricName::Dcase2022 => (Score::Dcase(Metric::Dcase2022), "DCASE 2022/2023, macro average"),
            MetricName::Dcase2022Micro => {
                (Score::Dcase(Metric::Dcase2022Micro), "DCASE 2022/2023, micro average")
            }
            MetricName::Pd if self.ignore_classes => (Score::ClasslessDetection, "P_d"),
            MetricName::Pd => (Score::Detection, "P_d"),
        };
        let mut scoring = Scoring::new(score);
        scoring.classes = self.classes.map(usize::from);
        match scoring.run(&self.reference, &self.estimate, &notify)? {
            Scored::Dcase { files, overall, per_class } => {
                self.print_dcase(name, files, &overall, &per_class)
            }
            Scored::Detection { files, classes, detections } => {
                self.print_detections(name, files, classes, &detections)
            }
            other => anyhow::bail!("these scores have no table: {other:?}"),
        }
    }

    fn print_dcase(&self, name: &str, files: usize, overall: &Scores, per_class: &[Scores]) -> Result<()> {
        if self.json {
            say!("{}", with_context(json!(overall), name, json!(per_class)));
            return Ok(());
        }
        let row = |scores: &Scores| {
            format!(
                "{:>9.6} {:>11.6} {:>9.6} {:>9.6}",
                scores.f_score, scores.localization_error_deg, scores.localization_recall, scores.seld_error
            )
        };
        say!("{name}, {HIT_DEG} degree threshold, {files} file(s)");
        say!("class        ER         F     LE (deg)       LR      SELD");
        say!("all   {:>9.6} {}", overall.error_rate, row(overall));
        for (class, scores) in per_class.iter().enumerate() {
            say!("{class:<15} {}", row(scores));
        }
        Ok(())
    }

    fn print_detections(
        &self,
        name: &str,
        files: usize,
        classes: usize,
        detections: &Detections,
    ) -> Result<()> {
        let object = |[still, moving]: [Cells; 2]| {
            json!({
                "static_hits": still.hits, "static_total": still.total, "static_pd": still.probability(), "static_error_deg": still.mean_error_deg(),
                "moving_hits": moving.hits, "moving_total": moving.total, "moving_pd": moving.probability(), "moving_error_deg": moving.mean_error_deg(),
            })
        };
        let overall = [detections.still(), detections.moving()];
        let per_class = (0..classes).map(|class| detections.classes.get(&class).copied().unwrap_or_default());
        if self.json {
            let mut all = with_context(object(overall), name, per_class.map(object).collect());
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
        say!("{name}, pooled over cells, {HIT_DEG} degree threshold, {files} file(s)");
        say!("class  static hits   cells     P_d  moving hits   cells     P_d");
        say!("all   {}", row(overall));
        for (class, cells) in per_class.enumerate() {
            say!("{class:<5} {}", row(cells));
        }
        if self.ignore_classes {
            say!("Classes ignored; {:.3} false tracks per frame", detections.false_per_frame());
        }
        Ok(())
    }
}

fn with_context(mut overall: Value, metric: &str, per_class: Value) -> Value {
    overall["metric"] = metric.into();
    overall["threshold_deg"] = (HIT_DEG as u32).into();
    overall["per_class"] = per_class;
    overall
}
