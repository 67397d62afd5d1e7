//! Refuses a row with a field too many or too few, which would move the others into the wrong columns.

use super::{Quantity, Summary, Table, cell::Cell, header::count_numbers, row::not_a_number};
use crate::Cause;

pub(super) fn check(table: &Table, header_width: usize) -> Result<(), Cause> {
    if table.has_header { check_against_header(table, header_width) } else { check_against_first_row(table) }
}

/// Notes at the end of a row may be left out, or run on past the header.
fn check_against_header(table: &Table, header_width: usize) -> Result<(), Cause> {
    let is_known = |column: &Summary| column.quantity().is_some_and(|quantity| quantity != Quantity::Remark);
    let named = &table.columns[..header_width];
    let known_width = width(named, is_known);
    let needed_width = width(named, |column| column.is_numeric() || (is_known(column) && column.texts == 0));
    for row in &table.grid.rows {
        let cells = table.grid.cells(row);
        let runs_on = width(cells, |cell| *cell != Cell::Empty) > header_width;
        // A decimal comma that is not quoted pushes a number into the notes.
        let notes_start = if table.grid.separator == b',' { known_width } else { header_width };
        let is_stray_number = |index: usize| {
            cells[index].is_number() && (table.grid.separator != b' ' || table.columns[index].is_numeric())
        };
        if cells.len() < needed_width || (runs_on && (notes_start..cells.len()).any(is_stray_number)) {
            return Err(table.grid.error(row, mismatch(cells, "the header", header_width)));
        }
    }
    Ok(())
}

/// Any other fault shows when the cell is read.
fn check_against_first_row(table: &Table) -> Result<(), Cause> {
    let Some(first_row) = table.grid.rows.first() else { return Ok(()) };
    let first_cells = table.grid.cells(first_row);
    let needed_width = width(first_cells, Cell::is_amount);
    for row in &table.grid.rows {
        let cells = table.grid.cells(row);
        if cells.len() < needed_width || width(cells, Cell::is_number) > first_cells.len() {
            return Err(table.grid.error(row, mismatch(cells, "the first row", first_cells.len())));
        }
    }
    Ok(())
}

/// Up to the last item that counts.
fn width<T>(items: &[T], counts: impl Fn(&T) -> bool) -> usize {
    items.iter().rposition(counts).map_or(0, |last| last + 1)
}

fn mismatch(cells: &[Cell], other: &str, other_width: usize) -> String {
    match cells[0].text() {
        Some(text) if count_numbers(cells) == 0 => not_a_number(text),
        _ => format!("it has {} fields, and {other} has {other_width}", cells.len()),
    }
}
