#![cfg_attr(feature = "model", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "model"), doc = "A check of binaural renderers.")]

#[cfg(feature = "model")]
mod model;
mod renderer;

#[cfg(feature = "model")]
pub use model::*;
pub use renderer::{Fault, Finding, RendererCheck, Stretch};
pub use soundward_core::{Audio, Direction, Estimate, Locator, Orientation};

/// Why a model could not be built or trained, or a rendering checked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Audio(#[from] soundward_core::Error),
    #[cfg(feature = "model")]
    #[error(transparent)]
    Features(#[from] soundward_binaural::Error),
    #[cfg(feature = "model")]
    #[error(transparent)]
    Network(#[from] soundward_nn::Error),
    #[error(
        "patches of {patch_bands} bands must divide the {bands} bands, and the directions ({directions}) be from 100 to 20000"
    )]
    Shape { bands: usize, patch_bands: usize, directions: usize },
    #[error("the tolerance must be above 0 and at most 180 degrees, not {0}")]
    Tolerance(f32),
    #[error("the source is silent, or much shorter than the rendering")]
    Source,
    #[error("the rendering ends at {end_s:.2} s, but a direction starts at {start_s:.2} s")]
    PastTheEnd { start_s: f64, end_s: f64 },
    #[error("from {start_s:.2} s: {cause}")]
    Stretch { start_s: f64, cause: Box<Error> },
}
