//! Data, scores and experiments for the CRNN.

pub(crate) mod chunks;
pub(crate) mod dataset;
pub mod derivative;
pub(crate) mod evaluation;
pub(crate) mod examples;
pub mod fusion;
pub(crate) mod preset;
