//! Each thing that the command does, as one call.

mod demo;
mod describe;
mod error;
mod features;
mod figures;
mod import;
mod method;
mod plans;
mod recording;
mod rendering;
mod score;
mod simulate;

pub use demo::Demo;
pub use describe::describe;
pub use error::RunError;
pub use features::{FeatureFormat, FeatureOutput, Features};
pub use figures::{draw_derivative_report, draw_elevation_report};
pub use import::SalsaImport;
pub use method::{Block, Evaluated, Located, Method, MethodSettings, RowSettings};
pub use rendering::{Intended, RenderingCheck};
pub use score::{Score, Scored, Scoring};
pub use simulate::SetSimulation;
pub use soundward_io::{Notice, Notify};
