//! DCASE label files.

use std::path::Path;

use soundward_core::{Direction, Label, PendingFile};

use crate::{Cause, Error, error::in_file, read_text};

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

/// The numbers of a file, and the last line of words above them.
#[derive(Default)]
struct Table<'a> {
    header: Vec<&'a str>,
    width: usize,
    values: Vec<f32>,
    lines: Vec<usize>,
}

impl<'a> Table<'a> {
    fn new(text: &'a str) -> Result<Self, Cause> {
        // Where semicolons or tabs part the fields, a comma is a decimal point.
        let separator =
            [';', '\t', ',', '|'].into_iter().find(|&separator| text.matches(separator).nth(2).is_some());
        let (mut table, mut fields) = (Self::default(), Vec::new());
        for (index, line) in text.split(if text.contains('\n') { '\n' } else { '\r' }).enumerate() {
            fields.clear();
            match separator {
                Some(separator) => {
                    // An array is searched letter by letter, which for such short fields is quicker.
                    fields.extend(line.split([separator]).map(bare))
                }
                None => fields.extend(line.split_whitespace()),
            }
            while fields.pop_if(|field| field.is_empty()).is_some() {}
            let fail = |reason| Cause::Line { line: index + 1, reason };
            match fields.first() {
                None => {}
                Some(first) if first.starts_with('#') && !table.lines.is_empty() => {}
                Some(first)
                    if table.lines.is_empty()
                        && number(first).is_none()
                        && !fields.iter().skip(1).any(|field| number(field).is_some()) =>
                {
                    table.header.clone_from(&fields)
                }
                Some(_) if !table.lines.is_empty() && fields.len() != table.width => {
                    return Err(fail(format!(
                        "it has {} fields, and the rows above have {}",
                        fields.len(),
                        table.width
                    )));
                }
                Some(_) => {
                    let hint = if table.header.first() == Some(&"time_s") {
                        ": write estimates with `--format dcase`"
                    } else {
                        ""
                    };
                    for field in &fields {
                        table.values.push(
                            number(field).ok_or_else(|| fail(format!("`{field}` is not a number{hint}")))?,
                        );
                    }
                    table.width = fields.len();
                    table.lines.push(index + 1);
                }
            }
        }
        Ok(table)
    }

    fn rows(&self) -> impl Iterator<Item = &[f32]> + Clone {
        self.values.chunks(self.width.max(1))
    }

    fn named(&self, names: &[&str]) -> Option<usize> {
        let is_named = |field: &&str| {
            field
                .split(|letter: char| !letter.is_alphabetic())
                .find(|word| !word.is_empty())
                .is_some_and(|word| names.iter().any(|name| word.eq_ignore_ascii_case(name)))
        };
        self.header.iter().position(is_named).filter(|_| self.header.len() > 1)
    }
}

fn bare(field: &str) -> &str {
    match field.as_bytes() {
        [b'-' | b'0'..=b'9', .., b'0'..=b'9'] | [b'0'..=b'9'] => field,
        _ => field.trim_matches(|letter: char| letter.is_whitespace() || letter == '"'),
    }
}

#[inline]
fn number(field: &str) -> Option<f32> {
    field.parse::<i32>().ok().map(|whole| whole as f32).or_else(|| decimal(field))
}

#[inline(never)]
fn decimal(field: &str) -> Option<f32> {
    field
        .parse()
        .or_else(|_| field.replace(',', ".").replace('−', "-").parse())
        .ok()
        .filter(|value: &f32| value.is_finite())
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
        let angles = table
            .named(&["azimuth", "azi", "az"])
            .map(|azimuth| Position::Angles(azimuth, table.named(&["elevation", "ele", "elev", "el"])));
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
