use std::path::PathBuf;

use anyhow::{Context, Result};
use soundward::{
    Label, MicArray, PendingFile,
    lab::{
        Split,
        derivative::{Experiment, Report, Row, SNRS_DB, Scale, TrainingData},
        plot,
    },
    metrics::{Cells, Detections},
    sim::Sounds,
};

use crate::{
    models::crnn_model,
    print::{note, say},
    progress::Running,
    test_data::{TestData, condition, describe},
};

#[derive(Clone, Copy, clap::ValueEnum)]
enum ScaleName {
    /// The published network and schedule, which need a GPU
    Paper,
    /// A quarter of the width, bins up to 3 kHz, and 1,200 steps
    Small,
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    data: TestData,
    /// The folder for models, logs, tables and figures. A stopped run resumes from it
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// [default: paper for stored audio, small for simulated]
    #[arg(long, value_enum)]
    scale: Option<ScaleName>,
    /// Train each network for this many steps instead
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// How many times each network is trained
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=100))]
    seeds: u64,
    /// Apply SALSA's channel swaps, frequency shifts and cut-outs
    #[arg(long)]
    augment: bool,
    /// The model whose body Table II freezes [default: one is trained with SALSA's loss]
    #[arg(long, value_name = "MODEL")]
    pretrained: Option<PathBuf>,
    #[command(flatten)]
    running: Running,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        self.running.prepare()?;
        let (validation, test) = (
            self.data.recordings(Split::Validation, &MicArray::tau())?,
            self.data.recordings(Split::Test, &MicArray::tau())?,
        );
        let (classes, data, usual) =
            match self.data.sounds(Split::Train)?.zip(self.data.sounds(Split::Validation)?) {
                Some((sounds, held_out)) => {
                    (sounds.classes().to_vec(), TrainingData::Simulated(sounds, held_out), ScaleName::Small)
                }
                None => self.data.dataset().and_then(|dataset| {
                    Ok((dataset.classes()?, TrainingData::Recorded(dataset), ScaleName::Paper))
                })?,
            };
        let mut scale = match self.scale.unwrap_or(usual) {
            ScaleName::Paper => Scale::paper(),
            ScaleName::Small => Scale::small(),
        };
        if let Some(steps) = self.steps {
            (scale.recipe.fit.steps, scale.pretraining.fit.steps) = (steps, steps);
        }
        let pretrained = self.pretrained.as_deref().map(crnn_model).transpose()?;
        let experiment = Experiment {
            scale,
            data,
            classes,
            seeds: self.seeds,
            augment: self.augment,
            pretrained,
            folder: self.out.clone(),
        };
        let report = experiment.run(&validation, &test, |name| {
            note(format_args!("training {name}"));
            self.running.session(&self.out.join(name))
        })?;
        let (scale, fit) = (&experiment.scale, &experiment.scale.recipe.fit);
        let mut text = format!(
            "{}; stem width {}, {} bins, {} steps of {} chunks. P_d in percent: the mean over {} seed(s) ± its standard deviation.\n",
            describe(&test),
            scale.width,
            scale.features.bins(),
            fit.steps,
            fit.batch_size,
            self.seeds
        );
        for (title, rows) in
            ["Table I: from scratch", "Table II: on a frozen, pretrained body"].iter().zip(&report.tables)
        {
            text += &format!("\n{title}\n\n{}", table(rows));
        }
        let path = self.out.join("tables.md");
        PendingFile::write(&path, text.as_bytes()).with_context(|| path.display().to_string())?;
        self.draw(&report, &experiment.classes)?;
        say!("{}", text.trim_end());
        Ok(())
    }

    fn draw(&self, report: &Report, classes: &[String]) -> Result<()> {
        let [truth, with, without] = report
            .trajectories
            .each_ref()
            .map(|labels| labels.iter().map(Label::estimate).collect::<Vec<_>>());
        plot::tracks(
            &self.out.join("trajectories.png"),
            "The first test recording",
            None,
            &truth,
            &[("Model 1".into(), with), ("Model 2".into(), without)],
        )?;
        let errors = |row: &Row| {
            let cells = |class: usize| {
                row.detections[0]
                    .iter()
                    .filter_map(|seed| seed.classes.get(&class))
                    .flatten()
                    .fold(Cells::default(), |sum, &cells| sum + cells)
            };
            (0..classes.len())
                .map(cells)
                .map(|cells| if cells.total == 0 { 0.0 } else { cells.mean_error_deg() })
                .collect()
        };
        let series = [("Model 1", errors(&report.tables[0][0])), ("Model 2", errors(&report.tables[0][1]))];
        plot::bars(
            &self.out.join("errors.png"),
            "Error per class, clean, from scratch",
            "mean error (°)",
            classes,
            &series,
        )?;
        note(format_args!("tables and figures are in {}", self.out.display()));
        Ok(())
    }
}

fn table(rows: &[Row]) -> String {
    let mut text = "| SNR | Method | TP static | TP moving | FN static | FN moving | P_d static | P_d moving |\n|---|---|---|---|---|---|---|---|\n".to_string();
    for (index, &snr_db) in SNRS_DB.iter().enumerate() {
        for row in rows {
            let seeds = &row.detections[index];
            let [still, moving] = [Detections::still, Detections::moving].map(|kind| {
                let mean = |value: &dyn Fn(Cells) -> f64| {
                    seeds.iter().map(|seed| value(kind(seed))).sum::<f64>() / seeds.len() as f64
                };
                let probability = mean(&Cells::probability);
                let variance = mean(&|cells| (cells.probability() - probability).powi(2))
                    * seeds.len() as f64
                    / (seeds.len() as f64 - 1.0);
                let spread = if seeds.len() > 1 {
                    format!(" ± {:.1}", 100.0 * variance.sqrt())
                } else {
                    String::new()
                };
                let hits = mean(&|cells| cells.hits as f64).round();
                (
                    hits,
                    mean(&|cells| cells.total as f64) - hits,
                    format!("{:.1}{spread}", 100.0 * probability),
                )
            });
            text += &format!(
                "| {} | {} | {} | {} | {} | {} | {} | {} |\n",
                condition(snr_db),
                row.method,
                still.0,
                moving.0,
                still.1,
                moving.1,
                still.2,
                moving.2
            );
        }
    }
    text
}
