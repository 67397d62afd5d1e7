//! Splits text into rows of cells.

use std::ops::Range;

use super::cell::{self, Cell};
use crate::Cause;

/// Of two that find equally many numbers the earlier is taken, so that `0,5;1,5` has two fields.
const SEPARATORS: [u8; 5] = [b';', b'\t', b',', b'|', b' '];
/// The separator is chosen on this many rows.
const SAMPLE_ROWS: usize = 100;

/// Every row of a file that is not empty, titles and comments included.
pub(super) struct Grid<'a> {
    text: &'a str,
    cells: Vec<Cell>,
    pub rows: Vec<Row>,
    pub separator: u8,
}

pub(super) struct Row {
    /// In bytes. Lines are counted only for an error.
    offset: usize,
    cells: Range<usize>,
}

/// How a file writes its decimals.
#[derive(Default)]
struct DecimalMarks {
    has_comma: bool,
    /// The first number like `1.500`, and its row's offset.
    doubtful_point: Option<(usize, String)>,
}

impl DecimalMarks {
    fn note(&mut self, number: &str, offset: usize) {
        self.has_comma |= number.contains(',');
        if self.doubtful_point.is_none() && cell::may_group_thousands(number, b'.') {
            self.doubtful_point = Some((offset, number.into()));
        }
    }
}

impl<'a> Grid<'a> {
    pub fn new(text: &'a str) -> Result<Self, Cause> {
        if text.contains('\0') {
            return Err(Cause::malformed("table", "it is not plain text: save it as CSV in UTF-8"));
        }
        let separator = choose_separator(text);
        let mut grid = Self { text, cells: Vec::new(), rows: Vec::new(), separator };
        let mut marks = DecimalMarks::default();
        let mut reader = reader(text, separator);
        let mut record = csv::StringRecord::new();
        while reader.read_record(&mut record).map_err(|error| Cause::malformed("table", error))? {
            let offset = record.position().map_or(0, |position| position.byte() as usize);
            let first = grid.cells.len();
            for field in &record {
                // Most fields of a label file are whole numbers, which are much quicker to read.
                if let Ok(whole) = field.parse::<i32>() {
                    grid.cells.push(Cell::Number(whole.into()));
                    continue;
                }
                let cell = Cell::new(field);
                if cell.is_number() {
                    marks.note(cell::bare(field), offset);
                }
                if let Some(reason) = fault(&cell, field, separator) {
                    return Err(Cause::Line { line: grid.line_at(offset), reason });
                }
                // A run of spaces is one separator.
                if separator != b' ' || !field.is_empty() {
                    grid.cells.push(cell);
                }
            }
            if grid.cells[first..].iter().any(|cell| *cell != Cell::Empty) {
                grid.rows.push(Row { offset, cells: first..grid.cells.len() });
            }
        }
        grid.settle_thousands(marks)?;
        Ok(grid)
    }

    /// Where the comma marks decimals, `1,500` is 1.5, and `1.500` is in doubt.
    fn settle_thousands(&mut self, marks: DecimalMarks) -> Result<(), Cause> {
        if let Some((offset, field)) = marks.doubtful_point.filter(|_| marks.has_comma) {
            return Err(Cause::Line {
                line: self.line_at(offset),
                reason: cell::thousands_or_decimals(&field),
            });
        }
        // Semicolons are what spreadsheets use where the comma is taken.
        if marks.has_comma || self.separator == b';' {
            for cell in &mut self.cells {
                if let Some(value) = cell.text().and_then(cell::number) {
                    *cell = Cell::Number(value);
                }
            }
        }
        Ok(())
    }

    /// At least one.
    pub fn cells(&self, row: &Row) -> &[Cell] {
        &self.cells[row.cells.clone()]
    }

    pub fn error(&self, row: &Row, reason: impl Into<String>) -> Cause {
        Cause::Line { line: self.line_at(row.offset), reason: reason.into() }
    }

    /// From 1. The csv crate's own count passes over empty lines and lone carriage returns.
    fn line_at(&self, offset: usize) -> usize {
        let bytes = self.text.as_bytes();
        let line_ends = bytes[offset..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        let line_end = if self.text.contains('\n') { b'\n' } else { b'\r' };
        1 + bytes[..offset + line_ends].iter().filter(|&&byte| byte == line_end).count()
    }
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}

fn count_numbers<'a>(fields: impl IntoIterator<Item = &'a str>) -> usize {
    fields.into_iter().filter_map(|field| cell::number(cell::bare(field))).count()
}

/// The separator that finds the most numbers.
fn choose_separator(text: &str) -> u8 {
    let numbers_found = |&separator: &u8| -> usize {
        let records = reader(text, separator).into_records().map_while(Result::ok);
        let rows = records.filter(|record| !record.as_slice().starts_with('#'));
        rows.take(SAMPLE_ROWS).map(|record| count_numbers(&record)).sum()
    };
    let present: Vec<u8> =
        SEPARATORS.into_iter().filter(|&separator| text.contains(char::from(separator))).collect();
    match present[..] {
        [only] => only,
        _ => present.into_iter().rev().max_by_key(numbers_found).unwrap_or(b','),
    }
}

/// Why a field of text spoils its file, in whichever column it stands.
fn fault(cell: &Cell, field: &str, separator: u8) -> Option<String> {
    let text = cell.text()?;
    let is_row = |line: &str| count_numbers(line.split(char::from(separator))) >= 2;
    if cell::is_error(text) {
        Some(format!("`{text}` is a spreadsheet's error: mend that cell"))
    } else if field.split(['\n', '\r']).skip(1).any(is_row) {
        Some("a quotation mark is not closed, and takes in the rows below".into())
    } else {
        None
    }
}
