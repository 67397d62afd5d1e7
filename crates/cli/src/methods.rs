//! The options of each way of locating.

use std::{ops::Range, path::PathBuf};

use soundward::{
    Direction, MethodSettings,
    crnn::{Fusion, Kalman},
    nn::Processor,
    track::Algorithm,
};

use crate::values;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum FusionName {
    /// The network's own output
    None,
    /// The derivative paper's update rule
    Paper,
    /// That rule, not reset at the start of an event
    PaperLiteral,
    /// A Kalman filter, which adds no latency
    Kalman,
    /// A Kalman smoother, which looks 3 s ahead
    Smoother,
}

impl From<FusionName> for Fusion {
    fn from(name: FusionName) -> Self {
        match name {
            FusionName::None => Self::None,
            FusionName::Paper => Self::Paper,
            FusionName::PaperLiteral => Self::PaperLiteral,
            FusionName::Kalman => Self::Kalman(Kalman::FILTER),
            FusionName::Smoother => Self::Kalman(Kalman::SMOOTHER),
        }
    }
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum MethodName {
    /// A small network over each direction's likelihood; by far the most accurate
    Likelihood,
    /// Steered response power with the phase transform
    SrpPhat,
    /// Delays from phase-transformed correlations; one source at a time
    GccPhat,
}

impl From<MethodName> for Algorithm {
    fn from(name: MethodName) -> Self {
        match name {
            MethodName::Likelihood => Self::Likelihood,
            MethodName::SrpPhat => Self::SrpPhat,
            MethodName::GccPhat => Self::GccPhat,
        }
    }
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Side {
    Above,
    Below,
    Front,
    Back,
    Left,
    Right,
}

impl From<Side> for Direction {
    fn from(side: Side) -> Self {
        match side {
            Side::Above => Self::UP,
            Side::Below => Self::UP.mirrored(Self::UP),
            Side::Front => Self::FRONT,
            Side::Back => Self::FRONT.mirrored(Self::FRONT),
            Side::Left => Self::LEFT,
            Side::Right => Self::LEFT.mirrored(Self::LEFT),
        }
    }
}

/// The options that `locate` and `evaluate` share.
#[derive(clap::Args)]
pub struct MethodArguments {
    /// The array, for the tracker: a built-in name, `ambix`, `fuma`, or a TOML file. With a CRNN, it must be the model's
    #[arg(long, value_name = "NAME|FILE")]
    pub array: Option<PathBuf>,
    /// A model file, or `binaural` (any head), `events` (TAU tetrahedron), `elevation` (KU100 dummy head) or `tracker` (the default)
    #[arg(long, value_name = "NAME|FILE")]
    pub model: Option<PathBuf>,
    /// How the tracker weighs directions [default: likelihood]
    #[arg(long = "method", value_name = "METHOD", value_enum)]
    algorithm: Option<MethodName>,
    /// Report a source, or a CRNN's class, from this probability up [default: 0.5, or the CRNN's own]
    #[arg(long, value_name = "P", value_parser = values::probability)]
    threshold: Option<f32>,
    /// How a CRNN's directions are combined over time [default: the model's]
    #[arg(long, value_enum)]
    fusion: Option<FusionName>,
    /// Where a network runs: cpu or cuda
    #[arg(long, default_value = "cpu")]
    pub device: Processor,
}

impl MethodArguments {
    pub fn settings(&self) -> MethodSettings {
        MethodSettings {
            array: self.array.clone(),
            model: self.model.clone(),
            algorithm: self.algorithm.map(Into::into),
            threshold: self.threshold,
            fusion: self.fusion.map(Into::into),
            device: self.device,
            ..MethodSettings::default()
        }
    }
}

/// Those, and the ones that only `locate` has.
#[derive(clap::Args)]
pub struct LocatorArguments {
    #[command(flatten)]
    shared: MethodArguments,
    /// A measured head, for the tracker
    #[arg(long, value_name = "FILE.sofa", conflicts_with = "array")]
    hrtf: Option<PathBuf>,
    /// For a flat array or a line, the side that sources are on [default: above, or else front, or else left]
    #[arg(long, value_enum)]
    side: Option<Side>,
    /// The most sources that the tracker reports at once [default: 4]
    #[arg(long, value_name = "N")]
    max_sources: Option<usize>,
    /// The frequencies that the tracker listens to, in Hz [default: 100-7500, or lower for a wide array]
    #[arg(long = "band", value_name = "LOW-HIGH", value_parser = values::band)]
    band_hz: Option<Range<f32>>,
    /// For `binaural`, a table of time_s, yaw_deg, pitch_deg and roll_deg. Directions are then the room's, and front is told from back
    #[arg(long, value_name = "FILE.csv", alias = "head-rotation")]
    rotation: Option<PathBuf>,
    /// For `binaural`, answer at once instead of after hearing half a second more
    #[arg(long)]
    no_look_ahead: bool,
}

impl LocatorArguments {
    pub fn settings(&self) -> MethodSettings {
        MethodSettings {
            hrtf: self.hrtf.clone(),
            side: self.side.map(Into::into),
            max_sources: self.max_sources,
            band_hz: self.band_hz.clone(),
            rotation: self.rotation.clone(),
            no_look_ahead: self.no_look_ahead,
            ..self.shared.settings()
        }
    }
}
