//! Angles over time, as small tables.

use std::{ops::Range, path::Path};

use soundward_core::{Direction, Orientation};

use crate::{
    Cause, Error,
    error::in_file,
    read_text,
    table::{Column, Quantity, Table},
};

/// A first time beyond this is surely a clock's.
const MAX_START_S: f64 = 3600.0;
const ROTATIONS_HEADER: &str = "time_s,yaw_deg,pitch_deg,roll_deg";
const DIRECTIONS_HEADER: &str = "start_s,end_s,azimuth_deg,elevation_deg";

/// Reads how a head turns: `time_s`, and any of `yaw_deg`, `pitch_deg` and `roll_deg`. Without a
/// header the columns are in that order. A header may name other units. Times must not fall.
pub fn read_rotations(path: impl AsRef<Path>) -> Result<Vec<(f64, Orientation)>, Error> {
    in_file(path.as_ref(), || parse_rotations(&read_text(path.as_ref())?))
}

/// Reads where a source is meant to be: `start_s`, `azimuth_deg`, `elevation_deg` and optionally
/// `end_s`, without which a row holds until the next. Without a header the columns are those three,
/// or `start_s, end_s, azimuth_deg, elevation_deg`. A header may name other units.
pub fn read_directions(path: impl AsRef<Path>) -> Result<Vec<(Range<f64>, Direction)>, Error> {
    in_file(path.as_ref(), || parse_directions(&read_text(path.as_ref())?))
}

pub(crate) fn parse_rotations(text: &str) -> Result<Vec<(f64, Orientation)>, Cause> {
    let table = table_with_rows(text, ROTATIONS_HEADER)?;
    let (time, [yaw, pitch, roll]) = if table.has_header() {
        let yaw = match table.find(Quantity::Yaw)? {
            None => table.find(Quantity::Azimuth)?,
            yaw => yaw,
        };
        let pitch = table.find(Quantity::Pitch)?;
        let roll = table.find(Quantity::Roll)?;
        let time = table.find(Quantity::Time)?;
        check_absent(&table, [("`time`", time), ("`yaw`", yaw), ("`pitch`", pitch), ("`roll`", roll)])?;
        (time, [yaw, pitch, roll])
    } else {
        match table.by_place()[..] {
            [time, ref angles @ ..] if angles.len() <= 3 => {
                (Some(time), std::array::from_fn(|index| angles.get(index).copied()))
            }
            _ => return Err(unusable("its columns are not known", ROTATIONS_HEADER)),
        }
    };
    let (Some(time), Some(_)) = (time, yaw.or(pitch).or(roll)) else {
        return Err(unusable("it needs a time and an angle", ROTATIONS_HEADER));
    };

    let mut rotations = Vec::new();
    for (row, time_s) in table.rows().zip(rising_times_s(&table, time)?) {
        if rotations.is_empty() && time_s.abs() > MAX_START_S {
            return Err(row.error("its time must count from the start of the audio"));
        }
        let angle_deg = |column| row.value_or_zero(column).map(|angle| angle as f32);
        let orientation = Orientation::from_degrees(angle_deg(yaw)?, angle_deg(pitch)?, angle_deg(roll)?);
        rotations.push((time_s, orientation.ok_or_else(|| row.error("its angles are not finite"))?));
    }
    Ok(rotations)
}

pub(crate) fn parse_directions(text: &str) -> Result<Vec<(Range<f64>, Direction)>, Cause> {
    let table = table_with_rows(text, DIRECTIONS_HEADER)?;
    let [start, end, azimuth, elevation] = if table.has_header() {
        let start = table.find(Quantity::Time)?;
        let end = table.find(Quantity::End)?;
        let azimuth = table.find(Quantity::Azimuth)?;
        let elevation = table.find(Quantity::Elevation)?;
        check_absent(
            &table,
            [("`start`", start), ("`azimuth`", azimuth), ("`elevation`", elevation), ("`end`", end)],
        )?;
        [start, end, azimuth, elevation]
    } else {
        match table.by_place()[..] {
            [start, second, last] if table.is_blank_after(last) && could_be_ends(&table, start, second) => {
                return Err(unusable(
                    "its fourth column is empty, and could be the elevation",
                    DIRECTIONS_HEADER,
                ));
            }
            [start, azimuth, elevation] => [Some(start), None, Some(azimuth), Some(elevation)],
            [start, end, azimuth, elevation] => [start, end, azimuth, elevation].map(Some),
            _ => return Err(unusable("its columns are not known", DIRECTIONS_HEADER)),
        }
    };
    let (Some(start), Some(_)) = (start, azimuth.or(elevation)) else {
        return Err(unusable("it needs a time and an angle", DIRECTIONS_HEADER));
    };

    let starts_s = rising_times_s(&table, start)?;
    let mut directions = Vec::new();
    for (index, row) in table.rows().enumerate() {
        let next_start_s = starts_s.get(index + 1).copied().unwrap_or(f64::INFINITY);
        let span_s = starts_s[index]..end.map_or(Ok(next_start_s), |end| row.value(end))?;
        if span_s.is_empty() || span_s.start < 0.0 {
            return Err(row.error("it must start from 0 s on, and before its end"));
        }
        directions.push((span_s, row.direction(row.value_or_zero(azimuth)?, row.value_or_zero(elevation)?)?));
    }
    Ok(directions)
}

fn unusable(reason: &str, example: &str) -> Cause {
    Cause::malformed("table", format!("{reason}: use a header such as {example}"))
}

fn table_with_rows<'a>(text: &'a str, example: &str) -> Result<Table<'a>, Cause> {
    let table = Table::new(text)?;
    if table.rows().len() == 0 {
        return Err(unusable("it has no rows of numbers", example));
    }
    Ok(table)
}

/// Refuses an unknown numeric column unless all of `columns` were found.
fn check_absent(table: &Table, columns: [(&str, Option<Column>); 4]) -> Result<(), Cause> {
    let read: Vec<_> = columns.iter().filter_map(|(_, column)| *column).collect();
    let absent: Vec<_> =
        columns.iter().filter(|(_, column)| column.is_none()).map(|(name, _)| *name).collect();
    if absent.is_empty() { Ok(()) } else { table.check_absent(&absent.join(" or "), &read) }
}

fn could_be_ends(table: &Table, start: Column, column: Column) -> bool {
    table
        .rows()
        .all(|row| matches!((row.value(start), row.value(column)), (Ok(start), Ok(end)) if end > start))
}

fn rising_times_s(table: &Table, time: Column) -> Result<Vec<f64>, Cause> {
    let mut times_s = Vec::new();
    for row in table.rows() {
        let time_s = row.value(time)?;
        if times_s.last().is_some_and(|&before_s| time_s < before_s) {
            return Err(row.error("its time is before that of the row above"));
        }
        times_s.push(time_s);
    }
    Ok(times_s)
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
            "Time (ms),Azimuth\n0,0\n1500,30\n",
            "timestamp,yaw,pitch,roll,yaw_rate,battery\n0,0,0,0,9,99\n1.5,30,0,0,9,98\n",
        ] {
            assert_eq!(read(text, read_rotations), Ok(expected.clone()), "{text}");
        }
        for (text, cause) in [
            ("1,0\n0,0\n", "line 2"),
            ("time,qw,qx,qy\n0,1,0,0\n", "not known"),
            ("time_s,yaw_grad\n0,1\n", "`yaw_grad`"),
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
