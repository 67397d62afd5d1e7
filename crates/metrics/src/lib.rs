//! Scores for sound localization: the derivative paper's P_d, and the DCASE 2021 to 2023 metrics.
//!
//! A scorer takes one recording's reference and estimate at a time, and pools the counts.
//!
//! ```
//! use soundward_core::{Direction, Label};
//! use soundward_metrics::{Dcase, Metric};
//!
//! let label = |azimuth| Label { frame: 3, class: 0, track: 0, direction: Direction::from_degrees(azimuth, 0.0) };
//! let mut scorer = Dcase::new(Metric::Dcase2021, 1);
//! scorer.add(&[label(10.0)], &[label(25.0)])?;
//! assert!((scorer.overall().localization_error_deg - 15.0).abs() < 1e-4);
//! # Ok::<(), soundward_metrics::UnknownClass>(())
//! ```

mod dcase;
mod detection;
mod matching;

pub use dcase::{Dcase, Metric, Scores, UnknownClass};
pub use detection::{Cells, Detections};

/// An estimate this close to the truth, or closer, is a hit.
pub const THRESHOLD_DEG: f64 = 20.0;

/// The margin keeps an angle of exactly 20° a hit, however it was rounded.
fn is_hit(error_deg: f64) -> bool {
    error_deg <= THRESHOLD_DEG + 1e-4
}
