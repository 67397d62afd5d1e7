use std::path::PathBuf;

use anyhow::Result;
use soundward::{
    FeatureFormat, FeatureOutput, Features,
    binaural::{self, Cue, Mfcc},
    io::Shard,
    salsa,
};

use crate::{print::notify, values};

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
    /// An audio file, a mono file for each channel, or a folder of recordings at any depth
    #[arg(value_name = "FILE|DIR", required = true)]
    input: Vec<PathBuf>,
    /// A .h5 or .npy file, or a folder. A folder's finished files are not made again
    #[arg(long, value_name = "PATH", value_parser = values::output())]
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
    #[arg(
        help = "First filter with y[n] = x[n] - A x[n-1], where A is such as 0.97",
        long,
        value_name = "A",
        default_value_t = 0.0
    )]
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
    fn write(self, features: Features) -> Result<()> {
        let format = self
            .format
            .map(|format| if format == Format::Npy { FeatureFormat::Npy } else { FeatureFormat::Hdf5 });
        let output = FeatureOutput { out: self.out, format, shard: self.shard.unwrap_or_default() };
        Ok(features.write(&self.input, &output, &notify)?)
    }
}

impl SalsaArguments {
    fn run(self, kind: salsa::Kind) -> Result<()> {
        let config = salsa::Config { kind, phase_max_hz: self.phase_max_hz, ..salsa::Config::lite(2) };
        self.files.write(Features::Salsa { config, array: self.array, scaler: self.scaler })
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
        self.files.write(Features::Binaural(config))
    }
}
