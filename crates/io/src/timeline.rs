//! Angles over time, as small tables.

use std::{ops::Range, path::Path};

use soundward_core::{Direction, Orientation};

use crate::{
    Cause, Error,
    error::in_file,
    read_text,
    table::{AZIMUTH, ELEVATION, Table},
};

/// A first time beyond this is surely a clock's.
const MAX_START_S: f32 = 3600.0;
const TIME: &[&str] = &["time", "start", "t", "timestamp"];

/// Reads how a head turns: `time_s`, and any of `yaw_deg`, `pitch_deg` and `roll_deg`. Without a
/// header the columns are in that order. Times must not fall.
pub fn read_rotations(path: impl AsRef<Path>) -> Result<Vec<(f64, Orientation)>, Error> {
    in_file(path.as_ref(), || {
        let text = read_text(path.as_ref())?;
        let table = Table::new(&text)?;
        let names = [TIME, &["yaw", "heading", "azimuth"], &["pitch"], &["roll"]];
        let (time, angles) = columns(&table, names, 2..5, "time_s,yaw_deg,pitch_deg,roll_deg")?;
        let rows = in_order(&table, time)?;
        if table.rows().take(1).any(|row| row[time].abs() > MAX_START_S) {
            return Err(Cause::Line {
                line: table.lines[0],
                reason: "its time must be in seconds from the start of the audio".into(),
            });
        }
        let turn = |row: &[f32]| {
            let [yaw, pitch, roll] = angles.map(|column| column.map_or(0.0, |column| row[column]));
            Some((f64::from(row[time]), Orientation::from_degrees(yaw, pitch, roll)?))
        };
        Ok(rows.filter_map(|(_, row)| turn(row)).collect())
    })
}

/// Reads where a source is meant to be: `start_s`, `azimuth_deg`, `elevation_deg` and optionally
/// `end_s`, without which a row holds until the next. Without a header the columns are those three,
/// or `start_s, end_s, azimuth_deg, elevation_deg`.
pub fn read_directions(path: impl AsRef<Path>) -> Result<Vec<(Range<f64>, Direction)>, Error> {
    in_file(path.as_ref(), || {
        let text = read_text(path.as_ref())?;
        let table = Table::new(&text)?;
        let names = [TIME, AZIMUTH, ELEVATION, &["end", "stop"]];
        let (start, mut others) = columns(&table, names, 3..5, "start_s,end_s,azimuth_deg,elevation_deg")?;
        if table.header.len() != table.width && table.width == 4 {
            others.rotate_left(1);
        }
        let [azimuth, elevation, end] = others;
        let starts_after = table.rows().skip(1).map(|row| row[start]).chain([f32::INFINITY]);
        let stretch = |((line, row), next): ((usize, &[f32]), f32)| {
            let [azimuth, elevation] =
                [azimuth, elevation].map(|column| column.map_or(0.0, |column| row[column]));
            let span = f64::from(row[start])..f64::from(end.map_or(next, |end| row[end]));
            if span.is_empty() || span.start < 0.0 || elevation.abs() > 90.0 {
                return Err(Cause::Line {
                    line,
                    reason: "it must start from 0 s on and before its end, with an elevation within ±90"
                        .into(),
                });
            }
            Ok((span, Direction::from_degrees(azimuth, elevation)))
        };
        in_order(&table, start)?.zip(starts_after).map(stretch).collect()
    })
}

/// The time's column and the others', by their names or else by their places.
fn columns(
    table: &Table,
    names: [&[&str]; 4],
    widths: Range<usize>,
    example: &str,
) -> Result<(usize, [Option<usize>; 3]), Cause> {
    let has_word = |field: &str, words: &[&str]| {
        field.to_lowercase().split(|letter: char| !letter.is_alphabetic()).any(|word| words.contains(&word))
    };
    // From the last name to the first, so that `end_time` is an end.
    let meaning = |field: &&str| names.iter().rposition(|words| has_word(field, words));
    let meanings: Vec<_> = table.header.iter().map(meaning).collect();
    let column = |name: usize| meanings.iter().position(|&meaning| meaning == Some(name));
    let unusable =
        |reason: &str| Err(Cause::malformed("table", format!("{reason}: use a header such as {example}")));
    if table.lines.is_empty() {
        return unusable("it has no rows of numbers");
    }
    if table.header.len() != table.width {
        let by_place = (0, [1, 2, 3].map(|column| (column < table.width).then_some(column)));
        return if widths.contains(&table.width) && meanings.iter().flatten().count() < 2 {
            Ok(by_place)
        } else {
            unusable("its columns are not known")
        };
    }
    if table.header.iter().any(|field| has_word(field, &["rad", "radians", "ms"])) {
        return unusable("its times must be in seconds, and its angles in degrees");
    }
    match ((0..table.width).find(|&index| meanings[index].and_then(column) != Some(index)), column(0)) {
        (Some(index), _) => {
            unusable(&format!("the column `{}` is not known, or stands twice", table.header[index]))
        }
        (None, Some(time)) if table.width > 1 => Ok((time, [1, 2, 3].map(column))),
        _ => unusable("it needs a time and an angle"),
    }
}

/// Each row with its line, if the times never fall.
fn in_order<'a>(table: &'a Table, time: usize) -> Result<impl Iterator<Item = (usize, &'a [f32])>, Cause> {
    let rows = table.lines.iter().copied().zip(table.rows());
    match rows.clone().skip(1).zip(table.rows()).find(|((_, row), before)| row[time] < before[time]) {
        Some(((line, _), _)) => {
            Err(Cause::Line { line, reason: "its time is before that of the row above".into() })
        }
        None => Ok(rows),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read<T>(text: &str, reader: fn(std::path::PathBuf) -> Result<T, Error>) -> Result<T, String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.csv"), text).unwrap();
        reader(folder.path().join("a.csv")).map_err(|error| error.to_string())
    }

    #[test]
    fn rotations_read_the_same_however_they_are_saved() {
        let expected = vec![
            (0.0, Orientation::from_degrees(0.0, 0.0, 0.0).unwrap()),
            (1.5, Orientation::from_degrees(30.0, 0.0, 0.0).unwrap()),
        ];
        for text in [
            "0,0\n1.5,30",
            "My turn\r\n\r\nYaw (deg);Time [s]\r\n0;0\r\n30;1,5\r\n",
            "# made in 2024, 100\ntime_s,head_yaw_deg,roll_deg\n0,0,0\n1.5,30,0\n",
            "0 0\n1.5 30\n",
        ] {
            assert_eq!(read(text, read_rotations), Ok(expected.clone()), "{text}");
        }
        for (text, cause) in [
            ("1,0\n0,0\n", "line 2"),
            ("time,qw,qx,qy\n0,1,0,0\n", "not known"),
            ("time_s,yaw_rad\n0,1\n", "degrees"),
            ("", "no rows"),
            ("1700000000,0\n", "start of the audio"),
        ] {
            assert!(read(text, read_rotations).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn a_direction_holds_until_its_end_or_the_next() {
        let [first, second] = [(10.0, 20.0), (-90.0, 0.0)]
            .map(|(azimuth, elevation)| Direction::from_degrees(azimuth, elevation));
        assert_eq!(
            read("0,10,20\n2,-90,0\n", read_directions),
            Ok(vec![(0.0..2.0, first), (2.0..f64::INFINITY, second)])
        );
        for text in ["0,1,10,20\n2,3,-90,0\n", "Elevation\tAzimuth\tStart\tEnd\n20\t10\t0\t1\n0\t-90\t2\t3\n"]
        {
            assert_eq!(read(text, read_directions), Ok(vec![(0.0..1.0, first), (2.0..3.0, second)]));
        }
        assert!(read("0,10,120\n", read_directions).unwrap_err().contains("line 1"));
    }
}
