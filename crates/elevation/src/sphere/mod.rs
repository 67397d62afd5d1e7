//! Azimuth and elevation on the full sphere, from two ears: the built-in model `binaural`.

mod calibration;
mod lattice;
mod locator;
mod model;
mod network;
mod rotation;
mod steps;
mod train;

pub use calibration::Calibration;
pub use locator::SphereLocator;
pub use model::{Blueprint, Model, Verdict};
pub use network::NetworkConfig;
pub use train::{Clips, Examples, Recipe, train};
