//! Values as they are typed on the command line.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use soundward::Direction;

/// A file or folder to write. Other programs take `-` for standard output, so it is not made a name.
pub fn output() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| {
        if path.as_os_str() == "-" {
            Err("this cannot go to standard output: name a file or a folder")
        } else {
            Ok(path)
        }
    })
}

/// An azimuth and an elevation.
pub fn direction(text: &str) -> Result<Direction, String> {
    let angles: Option<Vec<f32>> =
        text.split(',').map(|angle| angle.trim().trim_end_matches('°').parse().ok()).collect();
    match angles.as_deref() {
        Some(&[azimuth, elevation]) if azimuth.abs() <= 360.0 && elevation.abs() <= 90.0 => {
            Ok(Direction::from_degrees(azimuth, elevation))
        }
        _ => Err("it must be an azimuth within ±360 and an elevation within ±90, such as 30,-10".into()),
    }
}

/// A probability on the command line.
pub fn probability(text: &str) -> Result<f32, String> {
    text.parse()
        .ok()
        .filter(|value| (0.0..=1.0).contains(value))
        .ok_or("it must be a number from 0 to 1".into())
}

/// Two frequencies on the command line.
pub fn band(text: &str) -> Result<std::ops::Range<f32>, &'static str> {
    let ends = text
        .split_once('-')
        .and_then(|(low, high)| Some(low.trim().parse().ok()?..high.trim().parse::<f32>().ok()?));
    ends.filter(|band| band.start < band.end && band.end.is_finite())
        .ok_or("give two frequencies in Hz, the lower first, such as 8000-10000")
}
