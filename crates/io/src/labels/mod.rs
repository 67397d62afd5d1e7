//! DCASE label files.

mod layout;
#[cfg(test)]
mod tests;
mod write;

use std::path::Path;

use soundward_core::Label;

use self::layout::Layout;
pub use self::write::{LabelFormat, write_labels};
use crate::{Cause, Error, error::in_file, read_text, table::Table};

/// The highest frame in a label file: 100 hours.
pub const MAX_LABEL_FRAME: usize = 3_600_000;
/// The highest class in a label file.
pub const MAX_LABEL_CLASS: usize = 4095;
pub(crate) const LABEL_FILE: soundward_core::FileKind = soundward_core::FileKind {
    name: "a label file",
    recognises: |path, start| !start.contains(&0) && read_labels(path).is_ok(),
};

/// What a label file holds.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct LabelFile {
    /// In the order of the rows.
    pub labels: Vec<Label>,
    /// The numeric columns that a [`Label`] has no place for, as the header names them, or
    /// `distance` without a header. Row numbers, and distances that are all 0, do not count.
    pub unused_columns: Vec<String>,
}

/// Reads the columns of any DCASE year, with or without a header, and keeps the rows' order.
///
/// Without a header the columns are `frame, class, azimuth, elevation`, or `frame, class, id` and
/// then `azimuth, elevation` or `x, y, z`, with an optional distance that is ignored.
pub fn read_labels(path: impl AsRef<Path>) -> Result<Vec<Label>, Error> {
    Ok(read_label_file(path)?.labels)
}

/// As [`read_labels`], and tells which columns were not used.
pub fn read_label_file(path: impl AsRef<Path>) -> Result<LabelFile, Error> {
    in_file(path.as_ref(), || parse(&read_text(path.as_ref())?))
}

pub(crate) fn parse(text: &str) -> Result<LabelFile, Cause> {
    let table = Table::new(text)?;
    if table.is_only_text() {
        return Err(Cause::malformed("label", "it has text but no rows of numbers"));
    }
    let Some(first_row) = table.rows().next() else { return Ok(LabelFile::default()) };
    let layout = if table.has_header() {
        Layout::from_header(&table)?
    } else {
        Layout::from_values(&table, first_row)?
    };
    let mut labels = Vec::with_capacity(table.rows().len());
    for row in table.rows() {
        labels.push(layout.label(row)?);
    }
    Ok(LabelFile { labels, unused_columns: layout.unused_columns })
}
