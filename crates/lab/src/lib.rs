#![doc = include_str!("../README.md")]

mod cache;
mod crnn;
mod demo;
pub mod elevation;
mod error;
#[cfg(feature = "plot")]
pub mod plot;
pub mod renderer;
mod signals;
mod sounds;
pub mod sphere;
pub mod tracker;

pub use crnn::{
    chunks::{Chunks, RecordedChunks, SimulatedScenes},
    dataset::{Dataset, Recordings, Split},
    derivative,
    evaluation::{Evaluation, evaluate, evaluate_tracker},
    examples::ChunkExamples,
    fusion,
    preset::CrnnPreset,
};
pub use demo::Demo;
pub use elevation::{
    frames::{HeadFrames, HeadFramesConfig},
    preset::ElevationPreset,
    renderer::{HeadRenderer, paper_directions},
};
pub use error::Error;
pub use sounds::FolderSounds;
