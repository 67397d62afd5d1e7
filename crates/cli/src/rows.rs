//! The formats that `locate` prints.

use std::io::{self, Write};

use serde_json::{Map, Value};
use soundward::{Estimate, Track, io::dcase_row};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// With a header
    Csv,
    /// A JSON object to a line
    Jsonl,
    /// frame,class,track,azimuth,elevation, which `score` reads
    Dcase,
}

const ESTIMATE_COLUMNS: [&str; 6] =
    ["time_s", "track", "class", "azimuth_deg", "elevation_deg", "confidence"];
const TRACK_COLUMNS: [&str; 7] =
    ["track", "class", "start_s", "end_s", "azimuth_deg", "elevation_deg", "confidence"];

pub struct Rows<W: Write> {
    output: W,
    format: Format,
    columns: &'static [&'static str],
    classes: Vec<Value>,
    /// Held back, so that a run that fails at once prints nothing.
    header_due: bool,
}

impl<W: Write> Rows<W> {
    pub fn new(output: W, format: Format, summary: bool, classes: &[String]) -> Self {
        let class =
            |name: &String| Value::String(if format == Format::Csv { csv_field(name) } else { name.clone() });
        Self {
            output,
            format,
            columns: if summary { &TRACK_COLUMNS } else { &ESTIMATE_COLUMNS },
            classes: classes.iter().map(class).collect(),
            header_due: format == Format::Csv,
        }
    }

    pub fn estimate(&mut self, estimate: &Estimate) -> io::Result<()> {
        if self.format == Format::Dcase {
            return estimate.label().map_or(Ok(()), |label| writeln!(self.output, "{}", dcase_row(&label)));
        }
        let [track, class, azimuth, elevation, confidence] = self.values(estimate);
        self.row(&[rounded(estimate.time_s, 4), track, class, azimuth, elevation, confidence])
    }

    pub fn track(&mut self, track: &Track) -> io::Result<()> {
        let [id, class, azimuth, elevation, confidence] = self.values(&track.typical);
        self.row(&[
            id,
            class,
            rounded(track.start_s, 4),
            rounded(track.end_s, 4),
            azimuth,
            elevation,
            confidence,
        ])
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.header()?;
        self.output.flush()
    }

    fn values(&self, estimate: &Estimate) -> [Value; 5] {
        let optional =
            |value: Option<f32>, decimals| value.map_or(Value::Null, |value| rounded(value.into(), decimals));
        let class = estimate.class.and_then(|class| self.classes.get(class)).cloned().unwrap_or_default();
        [
            estimate.track.into(),
            class,
            optional(estimate.azimuth_deg, 1),
            optional(estimate.elevation_deg, 1),
            optional(estimate.confidence, 3),
        ]
    }

    fn header(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.header_due) {
            writeln!(self.output, "{}", self.columns.join(","))
        } else {
            Ok(())
        }
    }

    fn row(&mut self, values: &[Value]) -> io::Result<()> {
        if self.format == Format::Jsonl {
            let object: Map<_, _> =
                self.columns.iter().map(|name| name.to_string()).zip(values.iter().cloned()).collect();
            return writeln!(self.output, "{}", Value::Object(object));
        }
        self.header()?;
        for (index, value) in values.iter().enumerate() {
            match value {
                Value::Null => {}
                Value::String(text) => self.output.write_all(text.as_bytes())?,
                number => serde_json::to_writer(&mut self.output, number)?,
            }
            self.output.write_all(if index + 1 < values.len() { b"," } else { b"\n" })?;
        }
        Ok(())
    }
}

fn rounded(value: f64, decimals: i32) -> Value {
    // Adding zero turns -0 into 0.
    ((value * 10f64.powi(decimals)).round() / 10f64.powi(decimals) + 0.0).into()
}

/// Quoted where CSV needs it, and kept from being a formula in a spreadsheet.
fn csv_field(text: &str) -> String {
    let text =
        if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text.into() };
    if text.contains([',', '"', '\n', '\r']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}
