use std::{f32::consts::TAU, path::Path};

use ndarray::{Array2, Array3, ArrayView1, Axis, Ix2, Ix3};
use num_complex::Complex32;
use soundward_core::{Direction, Head};
use soundward_dsp::{forward_fft, inverse_fft};

use crate::{Cause, Error, error::in_file, hdf5::Reader};

const MAX_DELAY_SAMPLES: f32 = 4096.0;
const MAX_DELAYED_VALUES: u64 = 1 << 28;
/// Taps added for the ringing of a delay that is not a whole number of samples.
const RINGING: usize = 16;

/// A head as a SOFA file gave it.
#[derive(Clone, Debug)]
pub struct Sofa {
    /// The responses with their delays applied, and the directions as the listener sees them.
    pub head: Head,
    /// The taps of each response in the file.
    pub taps: usize,
    /// The file had its left ear louder for sources on the right. `head` is corrected, and the user
    /// should be told.
    pub mirrored: bool,
}

/// Reads head-related or binaural room impulse responses. Receiver 0 is taken as the left ear,
/// since `ReceiverPosition` is often wrong.
pub fn read_sofa(path: impl AsRef<Path>) -> Result<Sofa, Error> {
    in_file(path.as_ref(), || {
        let file = Reader::open(path.as_ref())?;
        let shape = file.shape("Data.IR")?;
        let [count @ (1..), 2, taps @ (1..)] = shape[..] else {
            return Err(Cause::Shape {
                name: "Data.IR".into(),
                shape,
                expected: "measurements × 2 ears × samples",
            });
        };
        let mut responses =
            file.array("Data.IR")?.into_dimensionality::<Ix3>().expect("three axes, checked above");
        if file.has("Data.Delay") {
            responses = delayed(responses, &per_measurement(&file, "Data.Delay", count, 2)?)?;
        }
        let rate_hz = file.array("Data.SamplingRate")?.first().map_or(0, |rate| rate.round() as u32);
        let mut directions = directions(&file, count)?;
        let mirrored = is_mirrored(&directions, &responses);
        for direction in directions.iter_mut().filter(|_| mirrored) {
            *direction = direction.mirrored(Direction::LEFT);
        }
        Ok(Sofa { head: Head::new(directions, responses, rate_hz)?, taps, mirrored })
    })
}

/// A variable that has one row, or one for each measurement.
fn per_measurement(file: &Reader, name: &str, count: usize, width: usize) -> Result<Array2<f32>, Cause> {
    let array = file.array(name)?;
    let rows = array.broadcast(vec![count, width]).and_then(|rows| rows.into_dimensionality::<Ix2>().ok());
    rows.map(|rows| rows.to_owned()).ok_or_else(|| Cause::Shape {
        name: name.into(),
        shape: array.shape().into(),
        expected: "one row, or a row per measurement,",
    })
}

fn vectors(file: &Reader, name: &str, count: usize, default: [f32; 3]) -> Result<Vec<[f32; 3]>, Cause> {
    if name != "SourcePosition" && !file.has(name) {
        return Ok(vec![default; count]);
    }
    // ListenerUp shares ListenerView's type.
    let kind = file
        .text(Some(name), "Type")
        .or_else(|| file.text(Some("ListenerView"), "Type").filter(|_| name == "ListenerUp"));
    let spherical = kind.map_or(name == "SourcePosition", |kind| kind.to_lowercase().contains("spherical"));
    let vector = |row: ArrayView1<f32>| match spherical {
        true => Direction::from_degrees(row[0], row[1])
            .vector()
            .map(|axis| axis * if row[2] == 0.0 && name != "ListenerPosition" { 1.0 } else { row[2] }),
        false => [row[0], row[1], row[2]],
    };
    Ok(per_measurement(file, name, count, 3)?.rows().into_iter().map(vector).collect())
}

fn directions(file: &Reader, count: usize) -> Result<Vec<Direction>, Cause> {
    let (sources, listeners) = (
        vectors(file, "SourcePosition", count, [0.0; 3])?,
        vectors(file, "ListenerPosition", count, [0.0; 3])?,
    );
    let (views, ups) = (
        vectors(file, "ListenerView", count, Direction::FRONT.vector())?,
        vectors(file, "ListenerUp", count, Direction::UP.vector())?,
    );
    let direction = |index: usize| {
        let front = Direction::from_vector(views[index])?;
        let left = [ups[index], Direction::UP.vector()]
            .into_iter()
            .find_map(|up| Direction::from_vector(front.cross(up.map(|axis| -axis))))?;
        let up = Direction::from_vector(front.cross(left.vector()))?;
        let offset = [0, 1, 2].map(|axis| sources[index][axis] - listeners[index][axis]);
        Direction::from_vector([front, left, up].map(|axis| axis.dot(offset)))
    };
    (0..count)
        .map(|index| {
            direction(index)
                .ok_or_else(|| Cause::malformed("SOFA", format!("measurement {index} has no direction")))
        })
        .collect()
}

fn delayed(responses: Array3<f32>, delays: &Array2<f32>) -> Result<Array3<f32>, Cause> {
    if let Some(delay) = delays.iter().find(|delay| !(0.0..=MAX_DELAY_SAMPLES).contains(&delay.abs())) {
        return Err(Cause::malformed(
            "SOFA",
            format!("a delay of {delay} samples is beyond the limit of {MAX_DELAY_SAMPLES}"),
        ));
    }
    if delays.iter().all(|&delay| delay == 0.0) {
        return Ok(responses);
    }
    let margin = if delays.iter().all(|delay| delay.fract() == 0.0) { 0 } else { RINGING };
    let (earliest, latest) =
        delays.fold((0f32, 0f32), |(low, high), &delay| (low.min(delay), high.max(delay)));
    let (count, ears, taps) = responses.dim();
    let length = taps + (latest - earliest).ceil() as usize + 2 * margin;
    Cause::limit("Data.IR with its delays", (count * ears * length) as u64, MAX_DELAYED_VALUES)?;
    let (mut output, size) = (Array3::zeros((count, ears, length)), (2 * length).next_power_of_two());
    for ((mut out, response), delay) in output.rows_mut().into_iter().zip(responses.rows()).zip(delays) {
        let mut spectrum = forward_fft(&response.to_vec(), size);
        let turns_per_bin = (delay - earliest + margin as f32) / size as f32;
        spectrum
            .iter_mut()
            .enumerate()
            .for_each(|(bin, value)| *value *= Complex32::cis(-TAU * (bin as f32 * turns_per_bin).fract()));
        out.assign(&ArrayView1::from(&inverse_fft(spectrum)[..length]));
    }
    Ok(output)
}

/// Whether the level difference falls as the source moves to the left. A gain difference between
/// the ears does not change that slope.
fn is_mirrored(directions: &[Direction], responses: &Array3<f32>) -> bool {
    let levels_db = responses.map_axis(Axis(2), |taps| 10.0 * (taps.dot(&taps) + 1e-30).log10());
    let differences_db = &levels_db.column(0) - &levels_db.column(1);
    let mut sides: ndarray::Array1<f32> = directions.iter().map(|direction| direction.vector()[1]).collect();
    if sides.std(0.0) > 0.1 {
        sides -= sides.mean().unwrap_or(0.0);
    }
    // A real head gains about 15 dB from the middle to the side.
    sides.dot(&differences_db) < -(sides.dot(&sides) + 1.0)
}
