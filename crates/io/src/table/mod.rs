//! Tables of numbers, as people, spreadsheets and scripts save them.

mod cell;
mod columns;
mod grid;
mod header;
mod heading;
mod row;
#[cfg(test)]
mod tests;
mod widths;

use self::{
    cell::Cell,
    grid::Grid,
    header::{Header, count_numbers, is_comment},
    heading::Meaning,
};
pub(crate) use self::{
    columns::Column,
    heading::Quantity,
    row::{ROUNDING_DEG, Row},
};
use crate::Cause;

/// The rows of a file, and what is known of its columns.
pub(crate) struct Table<'a> {
    grid: Grid<'a>,
    columns: Vec<Summary>,
    has_header: bool,
    has_title: bool,
}

#[derive(Default)]
struct Summary {
    name: String,
    meaning: Option<Meaning>,
    /// How many cells hold a number, readable or not.
    amounts: usize,
    /// How many hold words, apart from `nan` and the like.
    texts: usize,
}

impl Summary {
    /// A few words among numbers are faults, and a few numbers among words are notes.
    fn is_numeric(&self) -> bool {
        self.amounts > 0 && self.amounts >= self.texts
    }

    fn quantity(&self) -> Option<Quantity> {
        self.meaning.map(|meaning| meaning.quantity)
    }
}

impl<'a> Table<'a> {
    pub fn new(text: &'a str) -> Result<Self, Cause> {
        let mut grid = Grid::new(text)?;
        let Header { names, body_start } = Header::find(&grid);
        let body = grid.rows.split_off(body_start);
        let (comments, rows): (Vec<_>, Vec<_>) =
            body.into_iter().partition(|row| is_comment(grid.cells(row)));
        grid.rows = rows;
        let named =
            |name: &String| Summary { name: name.clone(), meaning: Meaning::of(name), ..Summary::default() };
        let mut table = Self {
            grid,
            columns: names.iter().map(named).collect(),
            has_header: !names.is_empty(),
            has_title: names.is_empty() && body_start > 0,
        };
        table.count_cells();
        table.check_comments(&comments)?;
        table.drop_lone_notes();
        widths::check(&table, names.len())?;
        Ok(table)
    }

    fn count_cells(&mut self) {
        for row in &self.grid.rows {
            let cells = self.grid.cells(row);
            if cells.len() > self.columns.len() {
                self.columns.resize_with(cells.len(), Summary::default);
            }
            for (column, cell) in self.columns.iter_mut().zip(cells) {
                match cell {
                    Cell::Number(_) => column.amounts += 1,
                    Cell::Text(_) if cell.is_amount() => column.amounts += 1,
                    Cell::Text(_) if !cell.is_missing_value() => column.texts += 1,
                    _ => {}
                }
            }
        }
    }

    /// Where the first column is text, `#2,0,30` could be a row as well as a comment.
    fn check_comments(&self, comments: &[grid::Row]) -> Result<(), Cause> {
        let starts_with_text = self
            .columns
            .first()
            .is_some_and(|first| !first.is_numeric() && first.quantity().is_none_or(Quantity::is_harmless));
        match comments.iter().find(|row| starts_with_text && count_numbers(self.grid.cells(row)) > 1) {
            Some(row) => Err(self.grid.error(row, "it could be a comment or a row: remove it, or its `#`")),
            None => Ok(()),
        }
    }

    /// A row that has only a note is an empty row.
    fn drop_lone_notes(&mut self) {
        let numeric: Vec<_> = self.numeric_columns().collect();
        let mut rows = std::mem::take(&mut self.grid.rows);
        rows.retain(|row| {
            let is_filled =
                |&index: &usize| self.grid.cells(row).get(index).is_some_and(|cell| *cell != Cell::Empty);
            numeric.is_empty() || numeric.iter().any(is_filled)
        });
        self.grid.rows = rows;
    }

    pub fn has_header(&self) -> bool {
        self.has_header
    }

    /// Whether the file has text, but neither a header nor a number.
    pub fn is_only_text(&self) -> bool {
        self.has_title && self.grid.rows.is_empty()
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        self.grid.rows.iter().map(|row| Row { table: self, row })
    }

    fn numeric_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.columns.len()).filter(|&index| self.columns[index].is_numeric())
    }
}
