//! Refines what the user declared about an array, from the sound as it arrives.

mod bearings;
mod delays;
mod gains;
mod geometry;
mod vector;

pub(crate) use gains::Gains;
pub(crate) use geometry::Geometry;
