//! The experiment of O'Dwyer, Bates and Boland.

pub(crate) mod experiment;
pub(crate) mod frames;
pub(crate) mod preset;
pub(crate) mod renderer;
pub(crate) mod report;
pub(crate) mod rooms;
pub(crate) mod speech;
