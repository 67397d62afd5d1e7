//! Writes labels as references, or as each year's official scorer takes predictions.

use std::path::Path;

use soundward_core::{Direction, Label, PendingFile};

use super::LABEL_FILE;
use crate::{Error, error::in_file};

/// x, y and z are written to six decimals.
const AXIS_STEPS: f64 = 1e6;

/// The columns of a label file, which has no header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LabelFormat {
    /// As references have them: `frame,class,id,azimuth,elevation`, to a tenth of a degree.
    Labels,
    /// Predictions for the 2021 scorer: `frame,class,id,x,y,z`.
    Dcase2021,
    /// Predictions for the 2022 scorer, which are as 2021's.
    Dcase2022,
    /// Predictions for the 2023 scorer: `frame,class,id,x,y,z,0`. The 0 stands for a distance, which
    /// that scorer needs and ignores.
    Dcase2023,
}

impl LabelFormat {
    /// One row, without its line end.
    pub fn row(self, label: &Label) -> String {
        let position = match self {
            Self::Labels => angles(label.direction),
            Self::Dcase2021 | Self::Dcase2022 => axes(label.direction),
            Self::Dcase2023 => axes(label.direction) + ",0",
        };
        format!("{},{},{},{position}", label.frame, label.class, label.track)
    }
}

/// Writes a label file in [`LabelFormat::Labels`].
pub fn write_labels(path: impl AsRef<Path>, labels: &[Label]) -> Result<(), Error> {
    let text: String = labels.iter().map(|label| LabelFormat::Labels.row(label) + "\n").collect();
    in_file(path.as_ref(), || {
        Ok(PendingFile::of_kind(LABEL_FILE, path.as_ref())?.commit_with(text.as_bytes())?)
    })
}

fn angles(direction: Direction) -> String {
    // Adding zero turns -0 into 0.
    let rounded = |angle_deg: f32| (angle_deg * 10.0).round() / 10.0 + 0.0;
    let azimuth = match rounded(direction.azimuth_deg()) {
        180.0 => -180.0,
        azimuth => azimuth,
    };
    format!("{azimuth},{}", rounded(direction.elevation_deg()))
}

fn axes(direction: Direction) -> String {
    let rounded = direction.vector().map(|axis| (f64::from(axis) * AXIS_STEPS).round() / AXIS_STEPS + 0.0);
    let [x, y, z] = match rounded {
        // `0,0,1` is also straight ahead at one metre, in 2024's columns.
        [0.0, 0.0, 1.0] => [1.0 / AXIS_STEPS, 0.0, 1.0],
        axes => axes,
    };
    format!("{x},{y},{z}")
}
