use std::path::PathBuf;

use anyhow::{Context, Result};
use soundward::{
    Label, MicArray, PendingFile,
    lab::{
        Dataset, Split,
        derivative::{Experiment, Report, Row, SNRS_DB, Scale, TrainingData},
        fusion, plot,
    },
    metrics::{Cells, Detections},
    sim::Sounds,
};

use crate::{
    common::{self, cell, note, say},
    evaluate::{TestData, condition, describe},
    progress::Running,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Tables I and II and the figures of Pandey et al., with controls
    Derivative(DerivativeArguments),
    /// Tune and compare the ways of fusing a model's directions over time
    Fusion(FusionArguments),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Derivative(arguments) => arguments.run(),
            Self::Fusion(arguments) => arguments.run(),
        }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ScaleName {
    /// The published network and schedule, which need a GPU
    Paper,
    /// A quarter of the width, bins up to 3 kHz, and 1,200 steps
    Small,
}

#[derive(clap::Args)]
pub struct DerivativeArguments {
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

impl DerivativeArguments {
    fn run(self) -> Result<()> {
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
                None => Dataset::open(&self.data.data).and_then(|dataset| {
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
        let pretrained = self.pretrained.as_deref().map(common::crnn_model).transpose()?;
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

#[derive(clap::Args)]
pub struct FusionArguments {
    /// A CRNN's model file, or `events`. Repeat it to compare networks
    #[arg(long, value_name = "NAME|FILE", required = true)]
    model: Vec<PathBuf>,
    #[command(flatten)]
    data: TestData,
    /// The 100 ms frames that fusion may wait for [default: 30, or 0 for a causal model]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(..=600))]
    lag: Option<u16>,
}

impl FusionArguments {
    fn run(self) -> Result<()> {
        let models = self.model.iter().map(|name| common::crnn_model(name)).collect::<Result<Vec<_>>>()?;
        for (name, model) in self.model.iter().zip(&models) {
            let [validation, test] = [Split::Validation, Split::Test]
                .map(|split| self.data.recordings(split, &model.blueprint().array));
            let (test, lag) = (
                test?,
                self.lag.map_or(if model.blueprint().network.body.causal { 0 } else { 30 }, usize::from),
            );
            let outcomes = fusion::compare(model, &validation?, &test, lag)?;
            say!(
                "{}: {}, true activity, waiting for at most {lag} frame(s).\n",
                cell(&name.to_string_lossy()),
                describe(&test)
            );
            say!(
                "| Fusion | Error, moving | Error, static | P_d moving | P_d static | Settings from validation |\n|---|---|---|---|---|---|"
            );
            for outcome in outcomes {
                let (moving, still) = (outcome.detections.moving(), outcome.detections.still());
                say!(
                    "| {} | {:.2}° | {:.2}° | {:.1} | {:.1} | {} |",
                    outcome.method,
                    moving.mean_error_deg(),
                    still.mean_error_deg(),
                    100.0 * moving.probability(),
                    100.0 * still.probability(),
                    serde_json::to_string(&outcome.fusion)?
                );
            }
            say!("");
        }
        Ok(())
    }
}
