//! Training clips and tests for the model `binaural`.

pub(crate) mod clips;
pub(crate) mod evaluation;
pub(crate) mod trials;
