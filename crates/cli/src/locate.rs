use std::{
    io::{BufWriter, Write},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use soundward::{
    Ambiguity, Estimate, MicArray, PendingFile,
    io::AudioReader,
    lab::plot::{self, Spectrogram},
    nn::Processor,
    track::{Locator, Method, Network, Summary, Tracker, TrackerConfig, Warning},
};

use crate::{
    batch::{self, Job, Plans, protect},
    inputs,
    methods::{DetectionArguments, SphereArguments, TrackerArguments},
    models::AnyModel,
    print::note,
    progress::{catch_interrupt, is_interrupted},
    raw::RawArguments,
    rows::{Format, Rows},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// An audio file; `-` for WAV or raw PCM on standard input; or with --out a folder
    audio: PathBuf,
    /// The array, for the tracker: a built-in name, `ambix`, or a TOML file. With --model, it must be the model's
    #[arg(long, value_name = "NAME|FILE")]
    array: Option<PathBuf>,
    /// A measured head, for the tracker
    #[arg(long, value_name = "FILE.sofa", conflicts_with = "array")]
    hrtf: Option<PathBuf>,
    /// A model file, or `binaural` (any head), `events` (TAU tetrahedron), `elevation` (KU100 dummy head) or `tracker` (the default with --array or --hrtf)
    #[arg(long, value_name = "NAME|FILE")]
    model: Option<PathBuf>,
    /// [default: csv, or jsonl for standard input]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Print a row for each track, not for each time step
    #[arg(long)]
    summary: bool,
    /// Draw the tracks under a spectrogram, as .png or .svg
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Write here instead of printing
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    #[command(flatten)]
    raw: RawArguments,
    #[command(flatten)]
    tracker: TrackerArguments,
    /// The frequencies that the tracker listens to, in Hz [default: 100-7500, or lower for a wide array]
    #[arg(long, value_name = "LOW-HIGH", value_parser = inputs::band)]
    band: Option<Range<f32>>,
    #[command(flatten)]
    detection: DetectionArguments,
    #[command(flatten)]
    sphere: SphereArguments,
    /// Where a network runs: cpu or cuda
    #[arg(long, default_value = "cpu")]
    device: Processor,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let dcase = self.format() == Format::Dcase;
        ensure!(!self.summary || !dcase, "a summary has no DCASE form: use csv or jsonl");
        ensure!(
            self.is_live() || self.raw.format(1).is_none(),
            "--sample-rate and --encoding are for raw PCM on standard input, named `-`"
        );
        self.plot.as_deref().map(plot::check_path).transpose()?;
        self.out.iter().chain(&self.plot).try_for_each(|output| protect(output, self.inputs()))?;
        ensure!(self.out.is_none() || self.out != self.plot, "--out and --plot name the same file");
        let model = self.model.as_deref().map(AnyModel::load).transpose()?;
        ensure!(
            !self.sphere.any() || matches!(model, Some(AnyModel::Sphere(_))),
            "--rotation and --no-look-ahead are for --model binaural, or a model like it"
        );
        ensure!(
            self.sphere.rotation.is_none() || !self.audio.is_dir(),
            "--rotation belongs to one recording, not a folder"
        );
        ensure!(
            matches!(model, None | Some(AnyModel::Tracker(_)))
                || !(self.tracker.any() || self.band.is_some() || self.hrtf.is_some()),
            "--hrtf, --method, --side, --max-sources and --band are for the tracker, and cannot be used with this model"
        );
        match model {
            Some(AnyModel::Crnn(mut model)) => {
                if let Some(array) = &self.array {
                    *model = model.for_array(&inputs::array(array)?)?;
                }
                let (detection, model) = (self.detection.for_model(&model)?, model.on(self.device)?);
                self.locate_all(
                    "model",
                    model.blueprint().array.stream_channels(),
                    &model.blueprint().classes,
                    |_| Ok(model.locator_with(detection)),
                )
            }
            Some(AnyModel::Elevation(model)) => {
                ensure!(
                    self.array.is_none() && !self.detection.any() && !dcase,
                    "an elevation model takes no --array, --fusion, --threshold or --format dcase"
                );
                let model = model.on(self.device)?;
                self.locate_all("model", 2, &[], |_| Ok(model.locator()))
            }
            Some(AnyModel::Sphere(model)) => {
                ensure!(
                    self.array.is_none() && !self.detection.any(),
                    "a binaural model takes no --array, --fusion or --threshold"
                );
                let model = model.on(self.device)?;
                self.locate_all("model", 2, &[], |reader| {
                    self.sphere.locator(&model, Some(reader).filter(|_| !self.is_live()))
                })
            }
            Some(AnyModel::Tracker(model)) => self.track(Some(model.network())),
            None => self.track(None),
        }
    }

    fn track(&self, network: Option<Arc<Network>>) -> Result<()> {
        let Some(receiver) = inputs::receiver(self.array.as_deref(), self.hrtf.as_deref())? else {
            bail!("{}", self.advice()?)
        };
        ensure!(
            !self.detection.has_fusion() && self.device == Processor::Cpu,
            "--fusion and --device are for a model, not the tracker"
        );
        ensure!(
            self.format() != Format::Dcase || !matches!(receiver.ambiguity(), Ambiguity::Cone { .. }),
            "a line of microphones gives one angle, and the DCASE format needs two"
        );
        let (what, trackers) = (if self.hrtf.is_some() { "head" } else { "array" }, Plans::new());
        self.locate_all(what, receiver.stream_channels(), &[], |reader| {
            let usual = self.tracker.config(&receiver, reader.sample_rate_hz());
            let threshold = self.detection.threshold.unwrap_or(usual.threshold);
            let band_hz = self.band.clone().unwrap_or(usual.band_hz.clone());
            let config = TrackerConfig { threshold, band_hz, network: network.clone(), ..usual };
            ensure!(
                network.is_none() || config.method == Method::Likelihood,
                "only --method likelihood uses a model"
            );
            Ok(trackers.get(reader.sample_rate_hz() as usize, || Tracker::new(config))?)
        })?;
        if receiver.ambiguity() != Ambiguity::None && !self.tracker.has_side() {
            note(format_args!("note: {}; --side chooses", receiver.ambiguity()));
        }
        Ok(())
    }

    fn is_live(&self) -> bool {
        self.audio == Path::new("-")
    }

    fn format(&self) -> Format {
        self.format.unwrap_or(if self.is_live() { Format::Jsonl } else { Format::Csv })
    }

    fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.audio]
            .into_iter()
            .chain(&self.model)
            .chain(&self.array)
            .chain(&self.hrtf)
            .chain(&self.sphere.rotation)
    }

    /// `locator` makes one for a recording.
    fn locate_all<L: Locator<Error: Into<anyhow::Error>>>(
        &self,
        what: &str,
        channels: usize,
        classes: &[String],
        locator: impl Fn(&AudioReader) -> Result<L> + Sync,
    ) -> Result<()> {
        let locate = |audio: &Path, output: &mut dyn Write| {
            let reader = if self.is_live() {
                AudioReader::live("standard input", std::io::stdin(), self.raw.format(channels))
            } else {
                AudioReader::open(audio)
            }?;
            ensure!(
                reader.channels() == channels,
                "{}: it has {} channel(s), but the {what} needs {channels}",
                reader.name().display(),
                reader.channels()
            );
            let locator = locator(&reader)?;
            self.locate(reader, locator, classes, output)
        };
        let to_file = |audio: &Path, out: &Path| {
            let name = || out.display().to_string();
            ensure!(
                !self.is_live() || !out.is_file(),
                "{}: it exists, and a live run will not write over it",
                name()
            );
            // A live run may never end, and a device cannot be replaced.
            if self.is_live() || (out.exists() && !out.is_file()) {
                return locate(audio, &mut std::fs::File::create(out).with_context(name)?);
            }
            let pending = PendingFile::new(out).with_context(name)?;
            locate(audio, &mut pending.file())?;
            pending.commit().with_context(name)
        };
        match (&self.out, self.audio.is_dir()) {
            (None, false) => locate(&self.audio, &mut std::io::stdout().lock()),
            (Some(out), false) => to_file(&self.audio, out),
            (Some(out), true) if self.plot.is_none() => {
                batch::run(&self.files_to_do(out)?, |job| to_file(&job.input, &job.out))
            }
            _ => bail!("{}: a folder needs --out DIR, and cannot be plotted", self.audio.display()),
        }
    }

    fn files_to_do(&self, folder: &Path) -> Result<Vec<Job>> {
        let settings = (
            &self.model,
            &self.array,
            &self.hrtf,
            self.format(),
            self.summary,
            &self.tracker,
            &self.detection,
        );
        let extension = if self.format() == Format::Jsonl { "jsonl" } else { "csv" };
        let band = self.band.as_ref().map_or(String::new(), |band| format!(" from {band:?} Hz"));
        let jobs = batch::mirrored(
            &self.audio,
            folder,
            extension,
            &format_args!("{settings:?}{band}{}", if self.sphere.any() { " with no look-ahead" } else { "" }),
            &self.inputs().skip(1).collect::<Vec<_>>(),
        )?;
        Ok(jobs.into_iter().filter(|job| !job.is_done).collect())
    }

    fn locate(
        &self,
        reader: AudioReader,
        mut locator: impl Locator<Error: Into<anyhow::Error>>,
        classes: &[String],
        output: impl Write,
    ) -> Result<()> {
        let (path, mut rows) = (
            reader.name().to_owned(),
            Rows::new(BufWriter::new(output), self.format(), self.summary, classes),
        );
        let mut spectrogram =
            self.plot.as_ref().map(|_| Spectrogram::new(locator.channels(), locator.sample_rate_hz()));
        let (name, mut fresh, mut kept) = (|| path.display().to_string(), Vec::new(), Vec::new());
        let mut report = |fresh: &mut Vec<Estimate>| {
            if self.summary || self.plot.is_some() {
                kept.extend_from_slice(fresh);
            }
            fresh.drain(..).filter(|_| !self.summary).try_for_each(|estimate| rows.estimate(&estimate))?;
            if self.is_live() { rows.flush() } else { Ok(()) }
        };
        // Ctrl-C is how a live run ends, and must not lose what is only written at the end.
        if self.is_live() && (self.summary || self.plot.is_some()) {
            catch_interrupt(|| true)?;
        }
        let streamed = reader.stream(locator.sample_rate_hz(), |block| {
            ensure!(!is_interrupted(), "interrupted");
            locator.push(block, &mut fresh).map_err(Into::into).with_context(name)?;
            warn(&path, &mut locator);
            spectrogram.iter_mut().try_for_each(|spectrogram| spectrogram.push(block))?;
            Ok::<_, anyhow::Error>(report(&mut fresh)?)
        });
        if !is_interrupted() {
            streamed?;
        }
        locator.finish(&mut fresh).map_err(Into::into).with_context(name)?;
        warn(&path, &mut locator);
        report(&mut fresh)?;
        if let Some((picture, spectrogram)) = self.plot.as_ref().zip(spectrogram) {
            plot::tracks(
                picture,
                &path.file_name().unwrap_or_default().to_string_lossy(),
                Some(&spectrogram),
                &[],
                &plot::by_source(&kept, classes),
            )?;
        }
        if self.summary {
            Summary::from_iter(kept)
                .tracks(locator.step_s())
                .iter()
                .try_for_each(|track| rows.track(track))?;
        }
        Ok(rows.finish()?)
    }

    fn advice(&self) -> Result<String> {
        let opening = "say what recorded it with --array, --hrtf or --model";
        if self.is_live() || self.audio.is_dir() {
            return Ok(opening.into());
        }
        let channels = AudioReader::open(&self.audio)?.channels();
        let arrays = MicArray::preset_names()
            .filter(|name| MicArray::preset(name).is_some_and(|array| array.stream_channels() == channels));
        let others: &[&str] = match channels {
            1 => {
                return Ok(format!(
                    "{}: it has one channel, and a direction needs at least two",
                    self.audio.display()
                ));
            }
            2 => &["--model binaural", "--hrtf FILE.sofa", "--model elevation"],
            4 => &["--array ambix", "--model events"],
            _ => &[],
        };
        let fitting: Vec<_> = arrays
            .map(|name| format!("--array {name}"))
            .chain(others.iter().chain(&["--array FILE.toml"]).map(|&option| option.into()))
            .collect();
        Ok(format!("{opening}: these fit its {channels} channels: {}", fitting.join(", ")))
    }
}

fn warn(audio: &Path, locator: &mut impl Locator) {
    while let Some(warning) = locator.take_warning() {
        let remedy = if matches!(warning, Warning::OutsideBand { .. }) { "; --band chooses" } else { "" };
        note(format_args!("warning: {}: {warning}{remedy}", audio.display()));
    }
}
