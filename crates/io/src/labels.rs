//! DCASE label files.

use std::path::Path;

use soundward_core::{Direction, Label, PendingFile};

use crate::{
    Cause, Error,
    error::in_file,
    read_text,
    table::{AZIMUTH, ELEVATION, Table},
};

/// The highest frame in a label file: 100 hours.
pub const MAX_LABEL_FRAME: usize = 3_600_000;
/// The highest class in a label file.
pub const MAX_LABEL_CLASS: usize = 4095;
/// The axes of a direction are never beyond this, however a network scales them.
const MAX_AXIS: f32 = 2.0;

/// Reads the columns of any DCASE year, with or without a header, and keeps the rows' order.
///
/// Without a header the columns are `frame, class, azimuth, elevation`, or `frame, class, id` and
/// then `azimuth, elevation` or `x, y, z`, with an optional distance that is ignored.
pub fn read_labels(path: impl AsRef<Path>) -> Result<Vec<Label>, Error> {
    in_file(path.as_ref(), || parse(&read_text(path.as_ref())?))
}

/// One row of a label file, without its line end: `frame,class,id,azimuth,elevation`.
pub fn dcase_row(label: &Label) -> String {
    // Adding zero turns -0 into 0.
    let [azimuth, elevation] = [label.direction.azimuth_deg(), label.direction.elevation_deg()]
        .map(|angle| (angle * 10.0).round() / 10.0 + 0.0);
    format!(
        "{},{},{},{},{elevation}",
        label.frame,
        label.class,
        label.track,
        if azimuth == 180.0 { -180.0 } else { azimuth }
    )
}

/// Writes a label file, with angles to a tenth of a degree.
pub fn write_labels(path: impl AsRef<Path>, labels: &[Label]) -> Result<(), Error> {
    let text: String = labels.iter().map(|label| dcase_row(label) + "\n").collect();
    in_file(path.as_ref(), || Ok(PendingFile::write(path.as_ref(), text.as_bytes())?))
}

enum Position {
    /// Azimuth, and elevation unless the file is for stereo.
    Angles(usize, Option<usize>),
    Axes([usize; 3]),
}

struct Columns {
    frame: usize,
    class: usize,
    track: Option<usize>,
    position: Position,
}

impl Columns {
    fn from_header(table: &Table) -> Option<Self> {
        let axes =
            || Some(Position::Axes([table.named(&["x"])?, table.named(&["y"])?, table.named(&["z"])?]));
        let angles = table.named(AZIMUTH).map(|azimuth| Position::Angles(azimuth, table.named(ELEVATION)));
        Some(Self {
            frame: table.named(&["frame"])?,
            class: table.named(&["class"])?,
            track: table.named(&["source", "track", "event", "id"]),
            position: angles.or_else(axes)?,
        })
    }

    fn from_values(table: &Table) -> Result<Self, String> {
        let could_be_axes =
            table.rows().all(|row| row.iter().skip(3).take(3).all(|value| value.abs() <= MAX_AXIS));
        let could_be_angles = table
            .rows()
            .all(|row| row.len() == 6 && row[3].fract() == 0.0 && row[4].fract() == 0.0 && row[5] > 0.0);
        let position = match table.width {
            _ if table.named(&["time"]).is_some() => return Err("its rows have times and not frames: write estimates with `--format dcase`".into()),
            4 => return Ok(Self { frame: 0, class: 1, track: None, position: Position::Angles(2, Some(3)) }),
            6 if could_be_axes && could_be_angles => return Err("the last three columns could be x, y, z or azimuth, elevation, distance: add a header that names all columns".into()),
            6 | 7 if could_be_axes => Position::Axes([3, 4, 5]),
            5 | 6 => Position::Angles(3, Some(4)),
            width => return Err(format!("no DCASE layout has these {width} columns: add a header such as frame,class,source,azimuth,elevation")),
        };
        Ok(Self { frame: 0, class: 1, track: Some(2), position })
    }

    fn label(&self, row: &[f32]) -> Result<Label, String> {
        let index = |column: usize, name: &str, max: usize| match row[column] {
            value if value as u32 as f32 == value && value <= max as f32 => Ok(value as u32 as usize),
            value => Err(format!("the {name} must be a whole number from 0 to {max}, not {value}")),
        };
        let direction = match self.position {
            Position::Axes(columns) => {
                Direction::from_vector(columns.map(|column| row[column])).ok_or("x, y and z are all zero")?
            }
            Position::Angles(azimuth, elevation) => {
                match (row[azimuth], elevation.map_or(0.0, |column| row[column])) {
                    (azimuth, elevation) if azimuth.abs() <= 360.0 && elevation.abs() <= 90.0 => {
                        Direction::from_degrees(azimuth, elevation)
                    }
                    (azimuth, elevation) => {
                        return Err(format!(
                            "azimuth {azimuth} and elevation {elevation} are not a direction in degrees"
                        ));
                    }
                }
            }
        };
        let track = self.track.map_or(Ok(0), |column| index(column, "source id", 1 << 24))?;
        Ok(Label {
            frame: index(self.frame, "frame", MAX_LABEL_FRAME)?,
            class: index(self.class, "class", MAX_LABEL_CLASS)?,
            track,
            direction,
        })
    }
}

fn parse(text: &str) -> Result<Vec<Label>, Cause> {
    let table = Table::new(text)?;
    let Some(&line) = table.lines.first() else {
        let is_header =
            |field: &&str| ["frame", "time"].iter().any(|name| field.to_lowercase().contains(name));
        return if table.header.is_empty() || table.header.iter().any(is_header) {
            Ok(Vec::new())
        } else {
            Err(Cause::malformed("label", "it has text but no rows of numbers"))
        };
    };
    let columns = match (table.named(&["frame"]), Columns::from_header(&table)) {
        (None, _) => Columns::from_values(&table),
        (_, Some(columns)) if table.header.len() == table.width => Ok(columns),
        (_, Some(_)) => Err(format!("it has {} fields, and the header {}", table.width, table.header.len())),
        (_, None) => Err("the header must name the frame, the class, and the azimuth or x, y and z".into()),
    };
    let columns = columns.map_err(|reason| Cause::Line { line, reason })?;
    table
        .rows()
        .zip(&table.lines)
        .map(|(row, &line)| columns.label(row).map_err(|reason| Cause::Line { line, reason }))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str) -> Result<String, String> {
        parse(text)
            .map(|labels| labels.iter().map(dcase_row).collect::<Vec<_>>().join(" "))
            .map_err(|cause| cause.to_string())
    }

    #[test]
    fn every_year_and_spelling_gives_the_same_labels() {
        for text in [
            "3,1,0,90,0\n4,1,0,-45.5,0",
            "3,1,90,0\r\n\r\n4,1,-45.5,0\r\n",
            "My labels\nFrame;Class;Source;Azimuth (deg);Elevation\n3,0;1;0;90;0\n;;;;\n4;1;0;-45,5;0\n",
            "3 1 0  90 0 200\r4 1 0 -45.5 0 2.55\r",
            "\"3\", \"1\", 0, 0, 1, 0\n4.0,1,0,0.7009,-0.7133,0,\n",
            "3,1,0,0,0.5,0,2.0\n4,1,0,0.7009,-0.7133,0,2.0\n",
            "frame,class,source,azimuth,distance,onscreen\n3,1,0,90,200,1\n4,1,0,-45.5,200,0\n",
            "elevation\tazimuth\tclass\tframe\n0\t90\t1\t3\n0\t-45.5\t1\t4\n",
        ] {
            assert_eq!(rows(text).as_deref(), Ok("3,1,0,90,0 4,1,0,-45.5,0"), "{text}");
        }
        assert_eq!(rows("").as_deref(), Ok(""));
    }

    #[test]
    fn doubtful_files_say_why() {
        for (text, reason) in [
            ("3,1,0,0,0,1", "could be x, y, z or"),
            ("3,1,0,90,0\n4,1,0,90", "line 2: it has 4 fields"),
            ("3,1,0,90,120", "not a direction"),
            ("3.5,1,0,90,0", "whole number"),
            ("x3,1,0,90,0", "`x3` is not a number"),
            ("3,1,0,nan,0", "`nan` is not a number"),
            ("frame,class,azimuth,elevation\n3,1,0,90,0", "and the header 4"),
            ("frame,event,azimuth,elevation,distance\n3,1,0,90,0", "must name"),
            ("just some notes", "no rows"),
            ("time_s,track,class,azimuth_deg,elevation_deg,confidence\n0,0,1,5,5,0.5", "--format dcase"),
        ] {
            assert!(rows(text).is_err_and(|message| message.contains(reason)), "{text}");
        }
    }
}
