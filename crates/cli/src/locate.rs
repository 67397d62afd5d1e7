use std::{
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use soundward::{
    Estimate, PendingFile,
    crnn::{self, Detection},
    io::AudioReader,
    lab::plot,
    nn::Processor,
    track::{Fusion, Kalman, Locator, Summary},
};

use crate::{
    batch,
    common::{self, AnyModel, protect},
    rows::{Format, Rows},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// An audio file, or with --out a folder of them
    audio: PathBuf,
    /// A model file, or `events` (TAU tetrahedron) or `elevation` (KU100 dummy head)
    #[arg(long, value_name = "NAME|FILE")]
    model: Option<PathBuf>,
    /// The array that recorded it. It must be the model's, and says which channels to use
    #[arg(long, value_name = "NAME|FILE")]
    array: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "csv")]
    format: Format,
    /// Print a row for each track, not for each time step
    #[arg(long)]
    summary: bool,
    /// Draw the tracks, as .png or .svg
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Write here instead of printing
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    #[command(flatten)]
    detection: DetectionArguments,
    /// Where the network runs: cpu or cuda
    #[arg(long, default_value = "cpu")]
    device: Processor,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FusionName {
    /// The network's own output
    None,
    /// The derivative paper's update rule
    Paper,
    /// That rule, not reset at the start of an event
    PaperLiteral,
    /// That rule on its own last result
    Recursive,
    /// A Kalman filter, which adds no latency
    Kalman,
    /// A Kalman smoother, which looks 3 s ahead
    Smoother,
}

#[derive(clap::Args)]
pub struct DetectionArguments {
    /// How a CRNN's directions are combined over time [default: the model's]
    #[arg(long, value_enum)]
    fusion: Option<FusionName>,
    /// Report a CRNN's class from this probability up; 0 gives all [default: the model's]
    #[arg(long, value_name = "P", value_parser = common::probability)]
    threshold: Option<f32>,
}

impl DetectionArguments {
    pub fn for_model(&self, model: &crnn::Model) -> Result<Detection> {
        let fusion = self.fusion.map_or(model.detection().fusion, |name| match name {
            FusionName::None => Fusion::None,
            FusionName::Paper => Fusion::Paper,
            FusionName::PaperLiteral => Fusion::PaperLiteral,
            FusionName::Recursive => Fusion::Recursive,
            FusionName::Kalman => Fusion::Kalman(Kalman::FILTER),
            FusionName::Smoother => Fusion::Kalman(Kalman::SMOOTHER),
        });
        let needs_head = matches!(fusion, Fusion::Paper | Fusion::PaperLiteral | Fusion::Recursive);
        ensure!(
            !needs_head || model.blueprint().network.derivatives > 0,
            "that fusion needs a derivative head, and this model has none"
        );
        Ok(Detection { threshold: self.threshold.unwrap_or(model.detection().threshold), fusion })
    }
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        ensure!(
            !self.summary || self.format != Format::Dcase,
            "a summary has no DCASE form: use csv or jsonl"
        );
        self.plot.as_deref().map(plot::check_path).transpose()?;
        for output in self.out.iter().chain(&self.plot) {
            protect(output, [&self.audio].into_iter().chain(&self.model).chain(&self.array))?;
        }
        ensure!(self.out.is_none() || self.out != self.plot, "--out and --plot name the same file");
        let Some(name) = &self.model else { bail!("{}", advice(&self.audio)?) };
        match AnyModel::load(name)? {
            AnyModel::Crnn(mut model) => {
                if let Some(array) = &self.array {
                    *model = model.for_array(&common::array(array)?)?;
                }
                let (detection, model) = (self.detection.for_model(&model)?, model.on(self.device)?);
                self.locate_all(&model.blueprint().classes, || model.locator(detection))
            }
            AnyModel::Elevation(model) => {
                let for_crnn = self.array.is_some()
                    || self.detection.fusion.is_some()
                    || self.detection.threshold.is_some()
                    || self.format == Format::Dcase;
                ensure!(
                    !for_crnn,
                    "an elevation model takes no --array, --fusion, --threshold or --format dcase"
                );
                let model = model.on(self.device)?;
                self.locate_all(&[], || model.locator())
            }
        }
    }

    fn locate_all<L: Locator<Error: Into<anyhow::Error>>>(
        &self,
        classes: &[String],
        locator: impl Fn() -> L + Sync,
    ) -> Result<()> {
        let to_file = |audio: &Path, out: &Path| {
            let name = || out.display().to_string();
            let pending = PendingFile::new(out).with_context(name)?;
            self.locate(audio, locator(), classes, pending.file())?;
            pending.commit().with_context(name)
        };
        match (&self.out, self.audio.is_dir()) {
            (None, false) => self.locate(&self.audio, locator(), classes, std::io::stdout().lock()),
            (Some(out), false) => to_file(&self.audio, out),
            (Some(out), true) if self.plot.is_none() => {
                let jobs = batch::mirrored(
                    &self.audio,
                    out,
                    if self.format == Format::Jsonl { "jsonl" } else { "csv" },
                )?;
                if let Some((_, existing)) = jobs.iter().find(|(_, out)| out.exists()) {
                    bail!("{}: it exists: choose a new folder for the results", existing.display());
                }
                batch::run(&jobs, |(audio, out)| to_file(audio, out))
            }
            _ => bail!("{}: a folder needs --out DIR, and cannot be plotted", self.audio.display()),
        }
    }

    fn locate(
        &self,
        audio: &Path,
        mut locator: impl Locator<Error: Into<anyhow::Error>>,
        classes: &[String],
        output: impl Write,
    ) -> Result<()> {
        let (reader, name) = (AudioReader::open(audio)?, || audio.display().to_string());
        ensure!(
            reader.channels() == locator.channels(),
            "{}: it has {} channel(s), but the model needs {}",
            name(),
            reader.channels(),
            locator.channels()
        );
        let mut rows = Rows::new(BufWriter::new(output), self.format, self.summary, classes);
        let (mut fresh, mut kept, mut samples) = (Vec::new(), Vec::new(), 0);
        let mut report = |fresh: &mut Vec<Estimate>| {
            if self.summary || self.plot.is_some() {
                kept.extend_from_slice(fresh);
            }
            fresh.drain(..).filter(|_| !self.summary).try_for_each(|estimate| rows.estimate(&estimate))
        };
        reader.stream(locator.sample_rate_hz(), |block| {
            samples += block.len() / locator.channels();
            locator.push(block, &mut fresh).map_err(Into::into).with_context(name)?;
            Ok::<_, anyhow::Error>(report(&mut fresh)?)
        })?;
        locator.finish(&mut fresh).map_err(Into::into).with_context(name)?;
        report(&mut fresh)?;
        if let Some(path) = &self.plot {
            let (title, duration_s) = (
                audio.file_name().unwrap_or_default().to_string_lossy(),
                samples as f64 / f64::from(locator.sample_rate_hz()),
            );
            plot::tracks(path, &title, duration_s, &[], &plot::by_class(&kept, classes))?;
        }
        if self.summary {
            Summary::from_iter(kept)
                .tracks(locator.step_s())
                .iter()
                .try_for_each(|track| rows.track(track))?;
        }
        Ok(rows.finish()?)
    }
}

fn advice(audio: &Path) -> Result<String> {
    let own = "`soundward train crnn --array FILE` makes a model for any array";
    if audio.is_dir() {
        return Ok(format!("choose a model with --model: {own}"));
    }
    let channels = AudioReader::open(audio)?.channels();
    let fitting = match channels {
        1 => "a direction needs at least two".into(),
        2 => "`--model elevation` fits a KU100 dummy head, and `soundward train elevation` makes a model for any other head".into(),
        4 => format!("`--model events` fits the TAU tetrahedron, and {own}"),
        _ => own.into(),
    };
    Ok(format!("choose a model with --model: {} has {channels} channel(s); {fitting}", audio.display()))
}
