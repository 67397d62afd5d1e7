//! Training the tracker's network.

pub(crate) mod model;
pub(crate) mod scenes;
pub(crate) mod train;
