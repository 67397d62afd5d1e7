//! Data, scores and experiments for the CRNN.

pub(crate) mod chunks;
pub(crate) mod derivative;
pub(crate) mod evaluation;
pub(crate) mod examples;
pub(crate) mod fusion;
pub(crate) mod predicted;
pub(crate) mod preset;
pub(crate) mod recordings;
