//! The network that decides which peaks of the evidence are sources.
//!
//! It never sees a microphone's position, so one set of weights serves every receiver. Its forward and
//! backward passes are written out here, so that this crate needs no tensor library.

mod block;
mod detector;
mod learner;
mod loss;
mod matrix;
mod stream;
#[cfg(test)]
mod tests;
mod weigher;
mod weights;

pub use learner::{Learner, Tally};
pub(crate) use stream::Stream;
pub use weights::{TensorMut, TrackerNetwork};
