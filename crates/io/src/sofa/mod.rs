//! SOFA files (AES69) with two ears.

mod delays;
mod distances;
mod geometry;
#[cfg(test)]
mod tests;
mod variables;

use std::path::Path;

use ndarray::{Array1, Array3, Axis, Ix3};
use soundward_core::{Direction, Head};

use self::{distances::Selection, variables::Variables};
use crate::{Cause, Error, error::in_file, hdf5::Reader};

/// Keeps the level of a silent response finite.
const ENERGY_FLOOR: f32 = 1e-30;
/// Directions whose left-right coordinate varies by less than this (a standard deviation) are at one side.
const MIN_LATERAL_SPREAD: f32 = 0.1;
/// A mirrored file's level difference falls by more than this from the middle to the left. A real
/// head's rises by about 15 dB.
const MIRRORED_SLOPE_DB: f32 = -1.0;

/// A head as a SOFA file gave it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sofa {
    /// The responses with their delays applied, and the directions as the listener sees them.
    pub head: Head,
    /// The taps of each response in the file.
    pub taps: usize,
    /// The file had its left ear louder for sources on the right. `head` is corrected, and the user
    /// should be told.
    pub mirrored: bool,
    /// The median distance of the measurements in `head`, or `None` if the file gives some none.
    pub distance_m: Option<f32>,
    /// The distances that were left out, nearest first. If there are any, the user should be told.
    pub other_distances_m: Vec<f32>,
}

/// Reads head-related or binaural room impulse responses. Receiver 0 is taken as the left ear,
/// since `ReceiverPosition` is often wrong.
///
/// Of directions that were measured at several distances, it keeps the farthest distance that has
/// about the full coverage.
pub fn read_sofa(path: impl AsRef<Path>) -> Result<Sofa, Error> {
    in_file(path.as_ref(), || read(&Reader::open(path.as_ref())?))
}

fn read(file: &Reader) -> Result<Sofa, Cause> {
    let shape = file.shape("Data.IR")?;
    let [measurements @ (1..), 2, taps @ (1..)] = shape[..] else {
        return Err(Cause::Shape {
            name: "Data.IR".into(),
            shape,
            expected: "measurements × 2 ears × samples",
        });
    };
    let variables = Variables { file, measurements };
    let sources = geometry::sources(&variables)?;
    let Selection { kept, distance_m, other_distances_m } = distances::select(&sources);
    let sample_rate_hz = variables.sample_rate_hz()?;

    let mut responses =
        file.array("Data.IR")?.into_dimensionality::<Ix3>().expect("three axes, checked above");
    if kept.len() < measurements {
        responses = responses.select(Axis(0), &kept);
    }
    if let Some(delays) = variables.delays_in_samples(sample_rate_hz)? {
        responses = delays::apply(responses, &delays.select(Axis(0), &kept))?;
    }

    let mut directions: Vec<_> = kept.iter().map(|&index| sources[index].direction).collect();
    let mirrored = is_mirrored(&directions, &responses);
    if mirrored {
        directions.iter_mut().for_each(|direction| *direction = direction.mirrored(Direction::LEFT));
    }
    let head = Head::new(directions, responses, sample_rate_hz)?;
    Ok(Sofa { head, taps, mirrored, distance_m, other_distances_m })
}

/// Whether the level difference falls as the source moves to the left. A gain difference between
/// the ears does not change that slope.
fn is_mirrored(directions: &[Direction], responses: &Array3<f32>) -> bool {
    let levels_db = responses.map_axis(Axis(2), |taps| 10.0 * (taps.dot(&taps) + ENERGY_FLOOR).log10());
    let differences_db = &levels_db.column(0) - &levels_db.column(1);
    let mut leftward: Array1<f32> = directions.iter().map(|direction| direction.vector()[1]).collect();
    if leftward.std(0.0) > MIN_LATERAL_SPREAD {
        leftward -= leftward.mean().unwrap_or(0.0);
    }
    // Least squares, with a ridge of 1 so that the median plane alone gives no slope.
    let slope_db = leftward.dot(&differences_db) / (leftward.dot(&leftward) + 1.0);
    slope_db < MIRRORED_SLOPE_DB
}
