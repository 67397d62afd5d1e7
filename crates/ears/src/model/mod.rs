//! Azimuth and elevation all round, from two ears: the built-in model `binaural`.

mod calibration;
mod ears;
mod lattice;
mod locator;
mod network;
mod rotation;
mod steps;
mod train;

pub use calibration::ConfidenceCalibration;
pub use ears::{Bearing, Ears, EarsBlueprint, Model};
pub use locator::EarsLocator;
pub use network::EarsNetworkConfig;
pub use train::{Clips, any_head_recipe, one_head_recipe, train_ears};
