#![doc = include_str!("../README.md")]

#[cfg(feature = "methods")]
mod calls;
#[cfg(feature = "plot")]
pub mod plot;

#[cfg(feature = "methods")]
pub use calls::*;
#[cfg(feature = "binaural")]
pub use soundward_binaural as binaural;
pub use soundward_core::*;
#[cfg(feature = "crnn")]
pub use soundward_crnn as crnn;
#[cfg(feature = "dsp")]
pub use soundward_dsp as dsp;
#[cfg(feature = "ears")]
pub use soundward_ears as ears;
#[cfg(feature = "elevation")]
pub use soundward_elevation as elevation;
#[cfg(feature = "io")]
pub use soundward_io as io;
#[cfg(feature = "lab")]
pub use soundward_lab as lab;
#[cfg(feature = "metrics")]
pub use soundward_metrics as metrics;
#[cfg(feature = "nn")]
pub use soundward_nn as nn;
#[cfg(feature = "salsa")]
pub use soundward_salsa as salsa;
#[cfg(feature = "sim")]
pub use soundward_sim as sim;
#[cfg(feature = "track")]
pub use soundward_track as track;

/// The public data sets, with their addresses, checksums, licences and layouts, as TOML.
pub const DATASETS: &str = include_str!("../datasets.toml");

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryGuide;

#[cfg(doctest)]
#[doc = include_str!("../tests/stored/v1-programs.md")]
struct ProgramsOfTheReleasedReadmes;
