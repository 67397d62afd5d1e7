#![doc = include_str!("../README.md")]

mod acoustics;
mod config;
mod diffuse;
mod excerpt;
mod mismatch;
mod mix;
mod pool;
mod render;
mod room;
pub mod signals;
mod simulator;
mod sounds;
pub mod spectral;
mod varied;

pub use acoustics::Acoustics;
pub use config::{SceneConfig, Span};
pub use mismatch::{mismatch_channels, mismeasured};
pub use mix::{Scene, add_white_noise};
pub use pool::{ScenePool, ScenePoolConfig};
pub use render::{Renderer, add_moving};
pub use room::Room;
pub use simulator::Simulator;
pub use sounds::{Sounds, Synthetic};
pub use varied::{Rig, VariedScene};

/// The longest scene, in 100 ms frames: an hour.
pub const MAX_SCENE_FRAMES: usize = 36_000;

/// Why a scene could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Audio(#[from] soundward_core::Error),
    #[error("the setting `{name}` must lie from {min} to {max}, with the lower end first")]
    Setting { name: &'static str, min: f32, max: f32 },
    #[error("the receiver and the source must be inside the room")]
    OutsideRoom,
    #[error("the sample rate must be a multiple of 10 Hz, for 100 ms label frames, not {0} Hz")]
    SampleRate(u32),
    #[error("the interferers are at {interferers} Hz, but the sounds at {sounds} Hz")]
    InterfererRate { interferers: u32, sounds: u32 },
    #[error("the sounds are at {found} Hz, but these scenes need {needed} Hz")]
    SoundsRate { found: u32, needed: u32 },
    #[error("a scene must last from 0.1 s to an hour, not {} s", *.0 as f64 / 10.0)]
    Length(usize),
    #[error("a scene of {samples} samples is over the limit of {limit}: make shorter ones")]
    Size { samples: usize, limit: usize },
    #[error("the labels use class {class}, but the sounds have only {classes} classes")]
    Class { class: usize, classes: usize },
    #[error("the class `{0}` has nothing audible")]
    Inaudible(String),
    #[error("the sounds are all silent")]
    Silent,
    #[error(transparent)]
    Sounds(Box<dyn std::error::Error + Send + Sync>),
}
