//! Estimates and tracks as text.

use std::path::Path;

use serde::Serialize;
use soundward_core::{Estimate, FileKind, Track};

use crate::{LabelFormat, dataset::LABEL_FOLDER, labels::LABEL_FILE};

const ESTIMATE_HEADER: &str = "time_s,track,class,azimuth_deg,elevation_deg,confidence";
const TRACK_HEADER: &str = "track,class,start_s,end_s,azimuth_deg,elevation_deg,confidence";
/// A spreadsheet takes a cell that starts with one of these for a formula.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// How rows are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RowFormat {
    /// With a header.
    #[default]
    Csv,
    /// A JSON object to a line.
    Jsonl,
    /// A label file, which has only the rows with a full direction.
    Labels(LabelFormat),
}

impl RowFormat {
    /// A name that stays the same in every release.
    pub fn name(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Jsonl => "jsonl",
            Self::Labels(LabelFormat::Labels) => "labels",
            Self::Labels(LabelFormat::Dcase2021) => "dcase2021",
            Self::Labels(LabelFormat::Dcase2022) => "dcase2022",
            Self::Labels(LabelFormat::Dcase2023) => "dcase2023",
        }
    }

    /// The extension of its files.
    pub fn extension(self) -> &'static str {
        if self == Self::Jsonl { "jsonl" } else { "csv" }
    }

    /// What it may be written over. That is never a reference.
    pub fn file_kind(self) -> FileKind {
        let name = "a table of estimates";
        match self {
            Self::Labels(_) => FileKind {
                name,
                recognises: |path, start| has_our_rows(start) || has_estimated_labels(path, start),
            },
            _ => FileKind { name, recognises: |_, start| has_our_rows(start) },
        }
    }
}

/// References have the same columns. But they lie in a data set's label folder, or are in whole degrees, as
/// more than a few estimates never are.
fn has_estimated_labels(path: &Path, start: &[u8]) -> bool {
    const FEW_ROWS: usize = 2;
    let is_in_a_set = path.canonicalize().is_ok_and(|path| path.iter().any(|part| part == LABEL_FOLDER));
    let has_fractions = start.contains(&b'.') || String::from_utf8_lossy(start).lines().count() <= FEW_ROWS;
    !is_in_a_set && has_fractions && (LABEL_FILE.recognises)(path, start)
}

fn has_our_rows(start: &[u8]) -> bool {
    let text = String::from_utf8_lossy(start);
    let first_line = text.lines().next().unwrap_or_default();
    let is_our_object =
        |object: serde_json::Value| ["track", "azimuth_deg"].iter().all(|key| object.get(key).is_some());
    [ESTIMATE_HEADER, TRACK_HEADER].contains(&first_line)
        || serde_json::from_str(first_line).is_ok_and(is_our_object)
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    time_s: Option<f64>,
    track: usize,
    class: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    start_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    end_s: Option<f64>,
    azimuth_deg: Option<f64>,
    elevation_deg: Option<f64>,
    confidence: Option<f64>,
}

/// Turns estimates, or tracks, into the lines of a file.
///
/// ```
/// use soundward_core::{Direction, Label};
/// use soundward_io::{RowFormat, RowFormatter};
///
/// let estimate = Label { frame: 3, class: 0, track: 1, direction: Direction::LEFT }.estimate();
/// let formatter = RowFormatter::new(RowFormat::Csv, &["dog".into()]);
/// assert_eq!(formatter.estimates(&[estimate]), b"0.3,1,dog,90.0,0.0,\n");
/// ```
#[derive(Clone, Debug)]
pub struct RowFormatter {
    format: RowFormat,
    classes: Vec<String>,
}

impl RowFormatter {
    /// `classes` names the estimates' classes, if they have any.
    pub fn new(format: RowFormat, classes: &[String]) -> Self {
        let as_text = |name: &String| {
            if format == RowFormat::Csv && name.starts_with(FORMULA_STARTS) {
                format!("'{name}")
            } else {
                name.clone()
            }
        };
        Self { format, classes: classes.iter().map(as_text).collect() }
    }

    /// What comes before the first estimate, or with `of_tracks` the first track.
    pub fn header(&self, of_tracks: bool) -> Vec<u8> {
        let header = if of_tracks { TRACK_HEADER } else { ESTIMATE_HEADER };
        if self.format == RowFormat::Csv { format!("{header}\n").into() } else { Vec::new() }
    }

    /// A line for each.
    pub fn estimates(&self, estimates: &[Estimate]) -> Vec<u8> {
        if let RowFormat::Labels(format) = self.format {
            let lines = estimates.iter().filter_map(Estimate::label).map(|label| format.row(&label) + "\n");
            return lines.collect::<String>().into();
        }
        self.lines(
            estimates
                .iter()
                .map(|estimate| Row { time_s: Some(seconds(estimate.time_s)), ..self.row(estimate) }),
        )
    }

    /// A line for each. Tracks have no form as labels, so those formats give CSV.
    pub fn tracks(&self, tracks: &[Track]) -> Vec<u8> {
        self.lines(tracks.iter().map(|track| Row {
            start_s: Some(seconds(track.start_s)),
            end_s: Some(seconds(track.end_s)),
            ..self.row(&track.typical)
        }))
    }

    fn row(&self, estimate: &Estimate) -> Row<'_> {
        let degrees = |angle: f32| rounded(angle.into(), 1);
        Row {
            time_s: None,
            track: estimate.track,
            class: estimate.class.and_then(|class| self.classes.get(class)).map(String::as_str),
            start_s: None,
            end_s: None,
            azimuth_deg: estimate.azimuth_deg.map(degrees),
            elevation_deg: estimate.elevation_deg.map(degrees),
            confidence: estimate.confidence.map(|confidence| rounded(confidence.into(), 3)),
        }
    }

    fn lines<'a>(&self, rows: impl Iterator<Item = Row<'a>>) -> Vec<u8> {
        if self.format == RowFormat::Jsonl {
            return rows.map(|row| format!("{}\n", serde_json::json!(row))).collect::<String>().into();
        }
        let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
        rows.for_each(|row| writer.serialize(row).expect("a flat row goes into memory"));
        writer.into_inner().expect("it is in memory")
    }
}

fn seconds(time_s: f64) -> f64 {
    rounded(time_s, 4)
}

fn rounded(value: f64, decimals: i32) -> f64 {
    // Adding zero turns -0 into 0.
    (value * 10f64.powi(decimals)).round() / 10f64.powi(decimals) + 0.0
}
