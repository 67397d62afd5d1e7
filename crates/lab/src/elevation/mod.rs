//! The experiment of O'Dwyer, Bates and Boland.

mod experiment;
pub(crate) mod frames;
pub(crate) mod preset;
pub(crate) mod renderer;
mod speech;

pub use experiment::{Accuracy, Experiment, Outcome, PAPER, Room, SAMPLE_RATE_HZ, name};
pub use speech::Speech;
