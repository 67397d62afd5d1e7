//! Two-ear training clips that are mixed as spectra. Many heads then share one sound and room, at a
//! fraction of the cost of convolving for each.

mod listener;
mod measured;
mod mixing;
mod scene;

pub use listener::Listener;
pub use measured::MeasuredHead;
pub use scene::{SpectralNoise, SpectralScene};
