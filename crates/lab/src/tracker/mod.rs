//! Training the tracker's network.

mod model;
mod scenes;
mod train;

pub use model::{TrackerBlueprint, TrackerModel};
pub use scenes::TrackerScenes;
pub use train::{recipe, train};
