use std::{
    fmt::Debug,
    path::{Path, PathBuf},
    sync::Mutex,
};

use anyhow::{Context, Result, anyhow, ensure};
use soundward::{
    MicArray,
    binaural::{self, Binaural, Cue, Mfcc},
    io::{AudioReader, FeatureWriter, has_extension, write_scaler},
    salsa::{
        self, Salsa, ScalerFit,
        ndarray::{ArrayView2, Axis, aview1},
    },
};

use crate::{
    batch::{self, Plans, Shard, protect},
    inputs,
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    kind: Kind,
}

#[derive(clap::Subcommand)]
enum Kind {
    /// Log-power spectra and path differences: (2M - 1) x frames x bins
    SalsaLite(SalsaArguments),
    /// Log-power spectra and phase differences: (2M - 1) x frames x bins
    SalsaIpd(SalsaArguments),
    /// Cues of two ears: frames x columns
    Binaural(BinauralArguments),
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    H5,
    Npy,
}

#[derive(clap::Args)]
struct Files {
    /// An audio file, or a folder of them at any depth
    #[arg(value_name = "FILE|DIR")]
    input: PathBuf,
    /// A .h5 or .npy file, or a folder. A folder's finished files are not made again
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// The files written into a folder [default: h5, which also holds the settings]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Do only part I of N, counting from 0
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

#[derive(clap::Args)]
struct SalsaArguments {
    #[command(flatten)]
    files: Files,
    /// Use only this array's channels [default: every channel]
    #[arg(long, value_name = "NAME|FILE")]
    array: Option<PathBuf>,
    /// Keep the phase up to this frequency
    #[arg(long, value_name = "HZ", default_value_t = 2000.0)]
    phase_max_hz: f32,
    /// Also fit a scaler to all the input, and write it to this HDF5 file
    #[arg(long, value_name = "FILE.h5", conflicts_with = "shard")]
    scaler: Option<PathBuf>,
}

#[derive(clap::Args)]
struct BinauralArguments {
    #[command(flatten)]
    files: Files,
    /// The cues, in the order of their columns
    #[arg(long, value_delimiter = ',', default_value = "ild,itd,ccf,gfe,mfcc")]
    cues: Vec<Cue>,
    /// The rate to compute them at
    #[arg(long, value_name = "HZ", default_value_t = 16_000)]
    sample_rate: u32,
    /// Compute MFCC as librosa does, not as the paper does
    #[arg(long)]
    librosa: bool,
    /// First take this share of the sample before from each one, such as 0.97
    #[arg(long, value_name = "SHARE", default_value_t = 0.0)]
    pre_emphasis: f32,
    /// Scale the cross-correlation to lie from -1 to 1
    #[arg(long)]
    normalise_ccf: bool,
    /// Refine the ITD between samples
    #[arg(long)]
    interpolate_itd: bool,
    /// Give gammatone energies in dB
    #[arg(long)]
    gfe_db: bool,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        match self.kind {
            Kind::SalsaLite(arguments) => arguments.run(salsa::Kind::Lite),
            Kind::SalsaIpd(arguments) => arguments.run(salsa::Kind::Ipd),
            Kind::Binaural(arguments) => arguments.run(),
        }
    }
}

impl Files {
    /// `work` gets no output for a file that is done already.
    fn for_each(
        &self,
        settings: &impl Debug,
        work: impl Fn(&Path, Option<&Path>) -> Result<()> + Sync,
    ) -> Result<()> {
        let extension = if self.format == Some(Format::Npy) { "npy" } else { "h5" };
        let (shard, names_file) =
            (self.shard.unwrap_or(Shard::WHOLE), has_extension(&self.out, &["h5", "hdf5", "npy"]));
        if self.input.is_dir() {
            ensure!(!names_file, "{}: the features of a folder go into a folder", self.out.display());
            let jobs = shard.of(batch::mirrored(&self.input, &self.out, extension, settings, &[])?);
            return batch::run(&jobs, |job| work(&job.input, (!job.is_done).then_some(&job.out)));
        }
        protect(&self.out, [&self.input])?;
        ensure!(
            names_file || self.out.is_dir() || self.out.extension().is_none(),
            "{}: name a .h5 or .npy file, or a folder",
            self.out.display()
        );
        let out = if names_file {
            self.out.clone()
        } else {
            self.out.join(self.input.file_name().unwrap_or_default()).with_extension(extension)
        };
        ensure!(
            self.format.is_none_or(|format| (format == Format::Npy) == has_extension(&out, &["npy"])),
            "--format and --out name different formats"
        );
        shard.of([out]).iter().try_for_each(|out| work(&self.input, Some(out)))
    }
}

/// The samples of a file at a rate, which must be at least `needed`.
fn length(input: &Path, reader: &AudioReader, rate_hz: u32, needed: usize) -> Result<usize> {
    let samples =
        (reader.frames()?.saturating_mul(rate_hz.into())).div_ceil(reader.sample_rate_hz().into()) as usize;
    ensure!(
        samples >= needed,
        "{}: the audio is too short: {samples} samples at {rate_hz} Hz, where one frame needs {needed}",
        input.display()
    );
    Ok(samples)
}

impl SalsaArguments {
    fn run(self, kind: salsa::Kind) -> Result<()> {
        let array = self.array.as_deref().map(inputs::array).transpose()?;
        let config = salsa::Config { kind, phase_max_hz: self.phase_max_hz, ..salsa::Config::lite(2) };
        config.validate()?;
        if let Some(scaler) = &self.scaler {
            protect(scaler, [&self.files.input].into_iter().chain(&self.array))?;
            ensure!(
                has_extension(scaler, &["h5", "hdf5"]) && *scaler != self.files.out,
                "{}: the scaler needs a .h5 file of its own",
                scaler.display()
            );
        }
        let total: Mutex<Option<(salsa::Config, ScalerFit)>> = Mutex::new(None);
        let plans = Plans::new();
        self.files.for_each(&(&config, &array), |input, out| {
            let (config, fit) = self.extract(input, out, array.as_ref(), &config, &plans)?;
            let mut total = total.lock().map_err(|_| anyhow!("another file failed"))?;
            match (&mut *total, fit) {
                (Some((_, total)), Some(fit)) => {
                    total.merge(&fit).with_context(|| input.display().to_string())?
                }
                (total, fit) => *total = fit.map(|fit| (config, fit)),
            }
            Ok(())
        })?;
        if let (Some(path), Ok(Some((config, fit)))) = (&self.scaler, total.into_inner()) {
            let scaler = fit.finish()?;
            write_scaler(path, scaler.mean(), scaler.deviation(), &config)?;
        }
        Ok(())
    }

    fn extract(
        &self,
        input: &Path,
        out: Option<&Path>,
        array: Option<&MicArray>,
        config: &salsa::Config,
        plans: &Plans<Salsa>,
    ) -> Result<(salsa::Config, Option<ScalerFit>)> {
        let (reader, name) = (AudioReader::open(input)?, || input.display().to_string());
        let expected = array.map_or(reader.channels(), MicArray::stream_channels);
        ensure!(
            reader.channels() == expected,
            "{}: it has {} channel(s), but the array needs {expected}",
            name(),
            reader.channels()
        );
        let config = salsa::Config {
            microphones: array.map_or(expected, |array| array.channels().len()),
            ..config.clone()
        };
        let mut salsa = plans.get(config.microphones, || Salsa::new(config.clone())).with_context(name)?;
        let frames = config.frames(length(input, &reader, config.sample_rate_hz, salsa.latency())?);
        let mut writer = out
            .map(|out| FeatureWriter::create(out, Some(config.channels()), frames, config.bins(), &config))
            .transpose()?;
        let mut fit = self.scaler.as_ref().map(|_| ScalerFit::new(&config));
        if writer.is_none() && fit.is_none() {
            return Ok((config, None));
        }
        let mut store = |frame: ArrayView2<f32>| {
            writer.iter_mut().for_each(|writer| writer.push(frame));
            fit.iter_mut()
                .for_each(|fit| fit.add(frame.insert_axis(Axis(1))).expect("made with the same settings"));
        };
        let mut selected = Vec::new();
        reader.stream(config.sample_rate_hz, |block| {
            salsa
                .push(array.map_or(block, |array| array.select(block, &mut selected)), &mut store)
                .with_context(name)
        })?;
        salsa.finish(store);
        writer.map(FeatureWriter::finish).transpose()?;
        Ok((config, fit))
    }
}

impl BinauralArguments {
    fn run(self) -> Result<()> {
        let mut config = binaural::Config {
            pre_emphasis: self.pre_emphasis,
            normalise_ccf: self.normalise_ccf,
            interpolate_itd: self.interpolate_itd,
            ..binaural::Config::at_rate(&self.cues, self.sample_rate)
        };
        config.gammatone.decibels = self.gfe_db;
        if self.librosa {
            config.mfcc = Mfcc::librosa(config.window);
        }
        let planned = Binaural::new(config.clone())?;
        self.files.for_each(&config, |input, out| {
            let Some(out) = out else { return Ok(()) };
            let (reader, name, mut cues) =
                (AudioReader::open(input)?, || input.display().to_string(), planned.clone());
            ensure!(
                reader.channels() == 2,
                "{}: it has {} channel(s), but binaural cues need 2",
                name(),
                reader.channels()
            );
            let frames = config.frames(length(input, &reader, config.sample_rate_hz, cues.latency())?);
            let mut writer = FeatureWriter::create(out, None, frames, config.width(), &config)?;
            reader.stream(config.sample_rate_hz, |block| {
                cues.push(block, |frame| writer.push(aview1(frame.features).insert_axis(Axis(0))))
                    .with_context(name)
            })?;
            Ok(writer.finish()?)
        })
    }
}
