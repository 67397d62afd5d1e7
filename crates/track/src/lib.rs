//! From frame-wise estimates to tracks: the interface of every locator, the derivative paper's
//! update rule and its successors, track ids, and summaries.
//!
//! ```
//! use soundward_track::{Fuser, Fusion, Observation};
//!
//! let mut fuser = Fuser::new(Fusion::Paper);
//! fuser.push(Observation::at([1.0, 0.0, 0.0]));
//! let moved = Observation { derivative: Some([0.0, 0.2, 0.0]), ..Observation::at([1.0, 0.4, 0.0]) };
//! assert_eq!(fuser.push(moved), Some([1.0, 0.3, 0.0]));
//! ```

mod fusion;
mod ids;
mod kalman;
mod locator;
mod summary;

pub use fusion::{Fuser, Fusion, Observation};
pub use ids::TrackIds;
pub use kalman::Kalman;
pub use locator::Locator;
pub use summary::Summary;
