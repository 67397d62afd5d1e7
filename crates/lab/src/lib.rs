#![doc = include_str!("../README.md")]

mod cache;
mod chunks;
mod dataset;
mod demo;
pub mod derivative;
mod error;
mod evaluation;
pub mod fusion;
mod head_frames;
#[cfg(feature = "plot")]
pub mod plot;
mod preset;
mod sounds;

pub use chunks::{ChunkExamples, Chunks, RecordedChunks, SimulatedScenes};
pub use dataset::{Dataset, Recordings, Split};
pub use demo::Demo;
pub use error::Error;
pub use evaluation::{Evaluation, Heard, evaluate, evaluate_tracker, hear};
pub use head_frames::{HeadFrames, HeadFramesConfig, HeadRenderer, paper_directions};
pub use preset::CrnnPreset;
pub use sounds::FolderSounds;
