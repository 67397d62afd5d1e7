//! The options of each way of locating.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use soundward::{
    Direction, Receiver,
    crnn::{self, Detection},
    elevation::sphere::{self, SphereLocator},
    io::{AudioReader, read_rotations},
    track::{Fusion, Kalman, Method, TrackerConfig},
};

use crate::inputs;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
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

#[derive(Debug, clap::Args)]
pub struct DetectionArguments {
    /// How a CRNN's directions are combined over time [default: the model's]
    #[arg(long, value_enum)]
    fusion: Option<FusionName>,
    /// Report a source, or a CRNN's class, from this probability up [default: 0.5, or the CRNN's own]
    #[arg(long, value_name = "P", value_parser = inputs::probability)]
    pub threshold: Option<f32>,
}

impl DetectionArguments {
    pub fn any(&self) -> bool {
        self.fusion.is_some() || self.threshold.is_some()
    }

    pub fn has_fusion(&self) -> bool {
        self.fusion.is_some()
    }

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

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum MethodName {
    /// A small network over each direction's likelihood; by far the most accurate
    Likelihood,
    /// Steered response power with the phase transform
    SrpPhat,
    /// Delays from phase-transformed correlations; one source at a time
    GccPhat,
}

impl From<MethodName> for Method {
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

#[derive(Debug, clap::Args)]
pub struct TrackerArguments {
    /// How the tracker weighs directions [default: likelihood]
    #[arg(long, value_enum)]
    method: Option<MethodName>,
    /// For a flat array or a line, the side that sources are on [default: above, or else front, or else left]
    #[arg(long, value_enum)]
    side: Option<Side>,
    /// The most sources that the tracker reports at once [default: 4]
    #[arg(long, value_name = "N")]
    max_sources: Option<usize>,
}

impl TrackerArguments {
    pub fn any(&self) -> bool {
        self.method.is_some() || self.side.is_some() || self.max_sources.is_some()
    }

    pub fn has_side(&self) -> bool {
        self.side.is_some()
    }

    pub fn config(&self, receiver: &Receiver, sample_rate_hz: u32) -> TrackerConfig {
        let side = self.side.and_then(|side| {
            Direction::from_vector(match side {
                Side::Above => [0.0, 0.0, 1.0],
                Side::Below => [0.0, 0.0, -1.0],
                Side::Front => [1.0, 0.0, 0.0],
                Side::Back => [-1.0, 0.0, 0.0],
                Side::Left => [0.0, 1.0, 0.0],
                Side::Right => [0.0, -1.0, 0.0],
            })
        });
        let usual = TrackerConfig::new(receiver.clone(), sample_rate_hz);
        TrackerConfig {
            method: self.method.map_or(usual.method, Into::into),
            max_sources: self.max_sources.unwrap_or(usual.max_sources),
            side,
            ..usual
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct SphereArguments {
    /// For `binaural`, a table of time_s, yaw_deg, pitch_deg and roll_deg. Directions are then the room's, and front is told from back
    #[arg(long, value_name = "FILE.csv", alias = "head-rotation")]
    pub rotation: Option<PathBuf>,
    /// For `binaural`, answer at once instead of after hearing half a second more
    #[arg(long)]
    no_look_ahead: bool,
}

impl SphereArguments {
    pub fn any(&self) -> bool {
        self.rotation.is_some() || self.no_look_ahead
    }

    /// `audio` is the recording, unless it is live.
    pub fn locator(&self, model: &sphere::Model, audio: Option<&AudioReader>) -> Result<SphereLocator> {
        let mut locator =
            if self.no_look_ahead { model.locator().without_look_ahead() } else { model.locator() };
        let Some(table) = &self.rotation else { return Ok(locator) };
        let rotations = read_rotations(table)?;
        // A longer log of the same head would still have many rows a second.
        let sparse_end = rotations.last().filter(|(last_s, _)| rotations.len() as f64 <= 2.0 * last_s);
        if let Some((audio, &(last_s, _))) = audio.zip(sparse_end) {
            let duration_s = audio.frames()? as f64 / f64::from(audio.sample_rate_hz());
            ensure!(
                last_s < 500.0 * duration_s,
                "{}: its times run to {last_s}, but the audio lasts {duration_s:.1} s: give seconds, not milliseconds, or cut the table to the audio",
                table.display()
            );
        }
        for (time_s, orientation) in rotations {
            locator.turn_head(time_s, orientation)?;
        }
        Ok(locator)
    }
}
