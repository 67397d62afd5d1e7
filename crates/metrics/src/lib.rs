#![doc = include_str!("../README.md")]

mod dcase;
mod detection;
mod matching;

pub use dcase::{Dcase, Metric, Scores, UnknownClass};
pub use detection::{Cells, Detections};

/// The margin keeps an angle of exactly 20° a hit, however it was rounded.
fn is_hit(error_deg: f64) -> bool {
    error_deg <= f64::from(soundward_core::HIT_DEG) + 1e-4
}
