//! Where Soundward's crates meet: folders of sounds and recordings, training data made on the fly,
//! the papers' experiments, and (with the `plot` feature) plots.
//!
//! ```
//! use soundward_core::MicArray;
//! use soundward_lab::{CrnnPreset, SimulatedScenes};
//! use soundward_sim::{SceneConfig, Sounds, Synthetic};
//!
//! let (preset, array) = (CrnnPreset::Compact, MicArray::tau());
//! let sounds = Synthetic::new(preset.sample_rate_hz());
//! let (classes, mut recipe) = (sounds.classes().to_vec(), preset.recipe());
//! (recipe.fit.steps, recipe.fit.batch_size) = (2, 2);
//!
//! let scenes = SimulatedScenes::new(&array, sounds, None::<Synthetic>, SceneConfig::training(), &recipe)?;
//! let examples = preset.examples(Box::new(scenes), &array)?;
//! let blueprint = examples.blueprint(preset.network(16, 3), array, classes);
//! soundward_crnn::train(blueprint, &recipe, &examples, Default::default(), &mut Default::default())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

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
pub use evaluation::{Evaluation, Heard, evaluate, hear};
pub use head_frames::{HeadFrames, HeadFramesConfig, HeadRenderer, paper_directions};
pub use preset::CrnnPreset;
pub use sounds::FolderSounds;
