use std::path::PathBuf;

use anyhow::Result;
use soundward::{
    SetSimulation,
    io::Shard,
    sim::{SceneConfig, Span},
};

use crate::{print::notify, test_data::SplitName, values};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("receiver").required(true), allow_negative_numbers = true)]
pub struct Arguments {
    /// The array: a built-in name, `ambix`, or a TOML file
    #[arg(long, value_name = "NAME|FILE", group = "receiver")]
    array: Option<PathBuf>,
    /// A measured head instead
    #[arg(long, value_name = "FILE.sofa", group = "receiver")]
    hrtf: Option<PathBuf>,
    /// A folder with a subfolder of sounds for each class
    #[arg(long, value_name = "DIR")]
    sounds: PathBuf,
    /// The data set's folder. Scenes that it has already are not made again
    #[arg(long, value_name = "DIR", value_parser = values::output())]
    out: PathBuf,
    /// The number of scenes [default: 10, or one for each label file]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    scenes: Option<u32>,
    /// The length of a scene, up to 3600 [default: 60, or as long as longer labels]
    #[arg(long, value_name = "S")]
    seconds: Option<f64>,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Replay the timing, classes and trajectories of these label files
    #[arg(long, value_name = "FILE|DIR")]
    labels: Option<PathBuf>,
    /// The split that the scenes go into
    #[arg(long, value_enum, default_value = "train")]
    split: SplitName,
    /// Add unlabelled sources from this folder
    #[arg(long, value_name = "DIR")]
    interferers: Option<PathBuf>,
    /// The reverberation time in seconds; 0 is a free field [default: 0.3,0.9]
    #[arg(long, value_name = "MIN[,MAX]", value_parser = span)]
    t60: Option<Span>,
    /// The events over the diffuse ambience, in dB [default: 6,30]
    #[arg(long, value_name = "MIN[,MAX]", value_parser = span, allow_hyphen_values = true)]
    snr: Option<Span>,
    /// Add white noise to each channel, this many dB below the scene
    #[arg(long, value_name = "MIN[,MAX]", value_parser = span, allow_hyphen_values = true)]
    white_noise_snr: Option<Span>,
    /// Where sources start, in degrees [default: -45,45]
    #[arg(long, value_name = "MIN[,MAX]", value_parser = span, allow_hyphen_values = true)]
    elevation: Option<Span>,
    /// The most events at once
    #[arg(long, value_name = "N", default_value_t = 3)]
    max_overlap: usize,
    /// The share of events that move
    #[arg(long, value_name = "P", default_value_t = 0.5)]
    moving: f32,
    #[arg(long, value_name = "HZ", default_value_t = 24_000)]
    sample_rate: u32,
    /// Do only part I of N, counting from 0
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

fn span(text: &str) -> Result<Span, std::num::ParseFloatError> {
    let (low, high) = text.split_once(',').unwrap_or((text, text));
    Ok(Span(low.trim().parse()?, high.trim().parse()?))
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let simulation = SetSimulation {
            config: self.config(),
            array: self.array,
            hrtf: self.hrtf,
            sounds: self.sounds,
            interferers: self.interferers,
            labels: self.labels,
            out: self.out,
            split: self.split.into(),
            scenes: self.scenes.map(u64::from),
            seconds: self.seconds,
            sample_rate_hz: self.sample_rate,
            seed: self.seed,
            shard: self.shard.unwrap_or_default(),
        };
        simulation.run(&notify)?;
        Ok(())
    }

    fn config(&self) -> SceneConfig {
        let usual = SceneConfig::default();
        SceneConfig {
            t60_s: self.t60.unwrap_or(usual.t60_s),
            ambience_snr_db: self.snr.or(usual.ambience_snr_db),
            white_noise_share: self.white_noise_snr.is_some().into(),
            white_noise_snr_db: self.white_noise_snr.unwrap_or(usual.white_noise_snr_db),
            elevation_deg: self.elevation.unwrap_or(usual.elevation_deg),
            max_overlap: self.max_overlap,
            moving_share: self.moving,
            ..usual
        }
    }
}
