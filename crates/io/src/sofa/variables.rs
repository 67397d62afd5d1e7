//! A SOFA file's variables, each with a row per measurement and its `Type` and `Units` applied.

use ndarray::{Array2, ArrayView1, Axis, Ix2};

use crate::{
    Cause,
    hdf5::Reader,
    units::{Dimension, Unit},
};

/// Words in `Units` that call for no conversion.
const PLAIN_NUMBERS: &[&str] = &["sample", "samples", "per", "unitless", "none", "1"];

pub(super) struct Variables<'a> {
    pub file: &'a Reader,
    pub measurements: usize,
}

/// A position or an orientation, in degrees and metres.
#[derive(Clone, Copy)]
pub(super) enum Coordinates {
    Cartesian([f32; 3]),
    Spherical { azimuth_deg: f32, elevation_deg: f32, radius_m: f32 },
}

impl Variables<'_> {
    pub fn sample_rate_hz(&self) -> Result<u32, Cause> {
        let name = "Data.SamplingRate";
        let unit_hz = sizes(&self.units(name)?, Dimension::Frequency).first().copied().unwrap_or(1.0);
        let rates_hz = self.file.array(name)?.mapv(|rate| (rate * unit_hz).round() as u32);
        let first_hz = rates_hz.first().copied().unwrap_or(0);
        match rates_hz.iter().find(|&&rate_hz| rate_hz != first_hz) {
            Some(other_hz) => Err(Cause::Unsupported(format!(
                "a `{name}` that differs between measurements ({first_hz} and {other_hz} Hz)"
            ))),
            None => Ok(first_hz),
        }
    }

    /// Measurements × ears.
    pub fn delays_in_samples(&self, sample_rate_hz: u32) -> Result<Option<Array2<f32>>, Cause> {
        let name = "Data.Delay";
        if !self.file.has(name) {
            return Ok(None);
        }
        let unit_s = sizes(&self.units(name)?, Dimension::Time).first().copied();
        let unit_samples = unit_s.map_or(1.0, |unit_s| unit_s * sample_rate_hz as f32);
        Ok(Some(self.rows(name, 2)? * unit_samples))
    }

    /// Whether a variable is there, with a value other than 0.
    pub fn is_nonzero(&self, name: &str) -> Result<bool, Cause> {
        Ok(self.file.has(name) && self.file.array(name)?.iter().any(|&value| value != 0.0))
    }

    pub fn attribute(&self, name: &str, attribute: &str) -> Option<String> {
        let text = self.file.text(Some(name), attribute)?;
        Some(text.to_lowercase()).filter(|text| text.contains(char::is_alphanumeric))
    }

    /// The rows of `name`, with the `Type` and `Units` of `described_by`.
    pub fn coordinates(&self, name: &str, described_by: &str) -> Result<Vec<Coordinates>, Cause> {
        let units = self.units(described_by)?;
        let angles_deg = sizes(&units, Dimension::Angle);
        let lengths_m = sizes(&units, Dimension::Length);
        let is_spherical = match self.attribute(described_by, "Type") {
            Some(kind) if kind.contains("cartesian") => false,
            Some(kind) if kind.contains("spherical") && !kind.contains("harmonic") => true,
            Some(kind) => return Err(Cause::Unsupported(format!("a `{described_by}` of the type `{kind}`"))),
            None if units.is_empty() => name == "SourcePosition",
            None => !angles_deg.is_empty(),
        };
        // One unit stands for all the coordinates of its kind.
        let size = |sizes: &[f32], index: usize| sizes.get(index).or(sizes.first()).copied().unwrap_or(1.0);
        let convert = |row: ArrayView1<f32>| {
            if is_spherical {
                Coordinates::Spherical {
                    azimuth_deg: row[0] * size(&angles_deg, 0),
                    elevation_deg: row[1] * size(&angles_deg, 1),
                    radius_m: row[2] * size(&lengths_m, 0),
                }
            } else {
                Coordinates::Cartesian([0, 1, 2].map(|axis| row[axis] * size(&lengths_m, axis)))
            }
        };
        Ok(self.rows(name, 3)?.rows().into_iter().map(convert).collect())
    }

    /// A variable that has one row, or one for each measurement.
    pub fn rows(&self, name: &str, width: usize) -> Result<Array2<f32>, Cause> {
        let array = self.file.array(name)?;
        let rows = match array.shape() {
            // Emitters × coordinates × measurements: an emitter for each measurement, or one that moves.
            [_, _, 1] => array.index_axis(Axis(2), 0),
            [1, _, _] => array.index_axis(Axis(0), 0).reversed_axes(),
            _ => array.view(),
        };
        let rows = rows.broadcast(vec![self.measurements, width]);
        match rows.and_then(|rows| rows.into_dimensionality::<Ix2>().ok()) {
            Some(rows) => Ok(rows.to_owned()),
            None => Err(Cause::Shape {
                name: name.into(),
                shape: array.shape().into(),
                expected: "one row, or a row per measurement,",
            }),
        }
    }

    fn units(&self, name: &str) -> Result<Vec<Unit>, Cause> {
        let text = self.attribute(name, "Units").unwrap_or_default().replace('°', " degree ");
        let words = text.split(|letter: char| !letter.is_alphanumeric());
        words
            .filter(|word| !word.is_empty() && !PLAIN_NUMBERS.contains(word))
            .map(|word| {
                Unit::named(word).ok_or_else(|| Cause::Unsupported(format!("the unit `{word}` of `{name}`")))
            })
            .collect()
    }
}

fn sizes(units: &[Unit], dimension: Dimension) -> Vec<f32> {
    units.iter().filter(|unit| unit.dimension == dimension).map(|unit| unit.size as f32).collect()
}
