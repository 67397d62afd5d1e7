//! Which column of a label file holds what.

use soundward_core::{Direction, Label};

use super::{MAX_LABEL_CLASS, MAX_LABEL_FRAME};
use crate::{
    Cause,
    table::{Column, Quantity, ROUNDING_DEG, Row, Table},
};

const MAX_TRACK: usize = 1 << 24;
/// The axes of a direction are never beyond this, however a network scales them.
const MAX_AXIS: f64 = 2.0;
/// No source is nearer than this, in metres or centimetres.
const MIN_DISTANCE: f64 = 0.01;
const EXAMPLE_HEADER: &str = "frame,class,source,azimuth,elevation";

#[derive(Clone, Copy)]
enum Position {
    /// Files for stereo have no elevation.
    Angles {
        azimuth: Column,
        elevation: Option<Column>,
    },
    Axes([Column; 3]),
}

impl Position {
    fn angles(azimuth: Column, elevation: Column) -> Self {
        Self::Angles { azimuth, elevation: Some(elevation) }
    }

    fn from_header(table: &Table) -> Result<Option<Self>, Cause> {
        let azimuth = table.find(Quantity::Azimuth)?;
        let elevation = table.find(Quantity::Elevation)?;
        if let (Some(azimuth), Some(elevation)) = (azimuth, elevation) {
            return Ok(Some(Self::angles(azimuth, elevation)));
        }
        Ok(match [table.find(Quantity::X)?, table.find(Quantity::Y)?, table.find(Quantity::Z)?] {
            [Some(x), Some(y), Some(z)] => Some(Self::Axes([x, y, z])),
            _ => azimuth.map(|azimuth| Self::Angles { azimuth, elevation: None }),
        })
    }

    fn columns(self) -> Vec<Column> {
        match self {
            Self::Angles { azimuth, elevation } => [azimuth].into_iter().chain(elevation).collect(),
            Self::Axes(axes) => axes.into(),
        }
    }

    fn direction(self, row: Row) -> Result<Direction, Cause> {
        match self {
            Self::Axes(axes) => Direction::from_vector(values(row, axes)?.map(|axis| axis as f32))
                .ok_or_else(|| row.error("x, y and z are all zero")),
            Self::Angles { azimuth, elevation } => {
                let azimuth_deg = row.value(azimuth)?;
                if azimuth_deg.abs() > 360.0 + ROUNDING_DEG {
                    return Err(row.error(format!(
                        "an azimuth of {}° is not a direction: it must be within ±360°",
                        azimuth_deg as f32
                    )));
                }
                row.direction(azimuth_deg, row.value_or_zero(elevation)?)
            }
        }
    }
}

pub(super) struct Layout {
    frame: Column,
    class: Column,
    track: Option<Column>,
    position: Position,
    pub unused_columns: Vec<String>,
}

impl Layout {
    pub fn from_header(table: &Table) -> Result<Self, Cause> {
        let frame = table.find(Quantity::Frame)?;
        if frame.is_none() && table.mentions(Quantity::Time) {
            return Err(Cause::TimesNotFrames);
        }
        let class = table.find(Quantity::Class)?;
        let track = table.find(Quantity::Track)?;
        let position = Position::from_header(table)?;
        let mut read: Vec<_> = [frame, class, track].into_iter().flatten().collect();
        read.extend(position.into_iter().flat_map(Position::columns));

        let missing = |name: &str| match table.check_absent(name, &read) {
            Err(unknown_column) => unknown_column,
            Ok(()) => {
                Cause::malformed("label", format!("the header must name {name}, as in {EXAMPLE_HEADER}"))
            }
        };
        let frame = frame.ok_or_else(|| missing("`frame`"))?;
        let class = class.ok_or_else(|| missing("`class`"))?;
        let position = position.ok_or_else(|| missing("`azimuth`, or `x`, `y` and `z`"))?;
        if let Position::Angles { elevation: None, .. } = position {
            table.check_absent("`elevation`", &read)?;
        }
        Ok(Self { frame, class, track, position, unused_columns: table.unread_names(&read) })
    }

    /// Without a header, the number of columns and their values tell the year.
    pub fn from_values(table: &Table, first_row: Row) -> Result<Self, Cause> {
        let columns = table.by_place();
        for &column in &columns {
            first_row.value(column)?;
        }
        let (position, distance) = match columns[..] {
            [_, _, third, last] if table.is_blank_after(last) && could_be_ids(table, third) => {
                return Err(
                    first_row.error("its fifth field is empty, and could be the elevation: add a header")
                );
            }
            [_, _, azimuth, elevation] | [_, _, _, azimuth, elevation] => {
                (Position::angles(azimuth, elevation), None)
            }
            [_, _, _, x, y, z] if could_be_axes(table, [x, y, z])? => {
                if could_be_angles_and_distance(table, [x, y, z]) {
                    return Err(first_row.error(
                        "the last three columns could be x, y, z or azimuth, elevation, distance: add a header that names all columns",
                    ));
                }
                (Position::Axes([x, y, z]), None)
            }
            [_, _, _, azimuth, elevation, distance] => (Position::angles(azimuth, elevation), Some(distance)),
            [_, _, _, x, y, z, distance] if could_be_axes(table, [x, y, z])? => {
                (Position::Axes([x, y, z]), Some(distance))
            }
            _ => {
                return Err(first_row.error(format!(
                    "no DCASE layout has these {} columns: add a header such as {EXAMPLE_HEADER}",
                    columns.len()
                )));
            }
        };
        let has_distances = distance.is_some_and(|distance| !table.is_all_zero(distance));
        Ok(Self {
            frame: columns[0],
            class: columns[1],
            track: (columns.len() > 4).then_some(columns[2]),
            position,
            unused_columns: has_distances.then(|| "distance".into()).into_iter().collect(),
        })
    }

    pub fn label(&self, row: Row) -> Result<Label, Cause> {
        let index = |column: Column, name: &str, max: usize| match row.value(column)? {
            value if f64::from(value as u32) == value && value <= max as f64 => Ok(value as usize),
            value => {
                Err(row.error(format!("the {name} must be a whole number from 0 to {max}, not {value}")))
            }
        };
        Ok(Label {
            frame: index(self.frame, "frame", MAX_LABEL_FRAME)?,
            class: index(self.class, "class", MAX_LABEL_CLASS)?,
            track: self.track.map_or(Ok(0), |track| index(track, "source id", MAX_TRACK))?,
            direction: self.position.direction(row)?,
        })
    }
}

fn values(row: Row, [first, second, third]: [Column; 3]) -> Result<[f64; 3], Cause> {
    Ok([row.value(first)?, row.value(second)?, row.value(third)?])
}

fn could_be_ids(table: &Table, column: Column) -> bool {
    table.rows().all(|row| row.value(column).is_ok_and(|id| id >= 0.0 && id.fract() == 0.0))
}

fn could_be_axes(table: &Table, columns: [Column; 3]) -> Result<bool, Cause> {
    for row in table.rows() {
        if values(row, columns)?.iter().any(|axis| axis.abs() > MAX_AXIS) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// DCASE's references have whole degrees.
fn could_be_angles_and_distance(table: &Table, columns: [Column; 3]) -> bool {
    table.rows().all(|row| {
        values(row, columns).is_ok_and(|[azimuth, elevation, distance]| {
            azimuth.fract() == 0.0 && elevation.fract() == 0.0 && distance >= MIN_DISTANCE
        })
    })
}
