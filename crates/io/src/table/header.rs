//! Tells a table's header from its titles, its comments and its rows.

use super::{
    cell::{self, Cell},
    grid::Grid,
    heading::{self, Meaning},
};

/// A line with this many known names is a header, whatever else it has.
const KNOWN_NAMES: usize = 2;

pub(super) struct Header {
    /// Empty if the table has no header.
    pub names: Vec<String>,
    /// The first row of the grid below it.
    pub body_start: usize,
}

impl Header {
    pub fn find(grid: &Grid) -> Self {
        let rows = || grid.rows.iter().map(|row| grid.cells(row));
        let first_numbers = rows().position(|cells| count_numbers(cells) > 0 && !is_comment(cells));
        let Some(index) = with_known_names(grid).or_else(|| with_other_names(grid, first_numbers?)) else {
            return Self { names: Vec::new(), body_start: first_numbers.unwrap_or(grid.rows.len()) };
        };
        let mut header = Self { names: names(grid, index), body_start: index + 1 };
        if let Some(units) = rows().nth(header.body_start).filter(|cells| is_row_of_units(cells)) {
            for (name, unit) in header.names.iter_mut().zip(units) {
                name.extend(unit.text().map(|unit| format!(" {unit}")));
            }
            header.body_start += 1;
        }
        header
    }
}

/// A line that starts with `#`, unless it is a row of numbers whose first cell is spoilt.
pub(super) fn is_comment(cells: &[Cell]) -> bool {
    cells[0].text().is_some_and(|first| {
        first.starts_with('#') && !(cell::is_shaped_like_error(first) && count_numbers(cells) > 0)
    })
}

pub(super) fn count_numbers(cells: &[Cell]) -> usize {
    cells.iter().filter(|cell| cell.is_number()).count()
}

fn count_known(names: &[String]) -> usize {
    names.iter().filter_map(|name| Meaning::of(name)).count()
}

fn is_row_of_units(cells: &[Cell]) -> bool {
    count_numbers(cells) == 0 && cells.iter().filter_map(Cell::text).all(heading::is_only_units)
}

/// The line above the numbers that has the most known names. A title above it may have numbers too.
fn with_known_names(grid: &Grid) -> Option<usize> {
    let mut best = None;
    let mut most_known = KNOWN_NAMES;
    for (index, row) in grid.rows.iter().enumerate() {
        let cells = grid.cells(row);
        let numbers = count_numbers(cells);
        if numbers == 0 {
            let names = names(grid, index);
            let known = count_known(&names);
            let is_prose = is_comment(cells) && 2 * known <= names.len();
            if known >= most_known && !is_prose {
                best = Some(index);
                most_known = known;
            }
        } else if !is_comment(cells) && (best.is_some() || (numbers > 1 && cells[0].is_number())) {
            break;
        }
    }
    best
}

/// A line with a name for each number of the first row. Taken for a title, it would let columns
/// that it calls something else be read by their places.
fn with_other_names(grid: &Grid, first_row: usize) -> Option<usize> {
    let cells = grid.cells(&grid.rows[first_row]);
    (0..first_row).rev().find(|&index| {
        let names = names(grid, index);
        let is_remark = is_comment(grid.cells(&grid.rows[index])) && count_known(&names) == 0;
        (count_numbers(cells).max(2)..=cells.len()).contains(&names.len()) && !is_remark
    })
}

fn names(grid: &Grid, row: usize) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for cell in grid.cells(&grid.rows[row]) {
        let text = cell.text().unwrap_or_default();
        match names.last_mut() {
            // Spaces part `# time (ms)` into three fields, but it is one name.
            Some(last) if grid.separator == b' ' && (last == "#" || text.starts_with(['(', '['])) => {
                *last = format!("{last} {text}")
            }
            _ => names.push(text.into()),
        }
    }
    while names.pop_if(|name| name.is_empty()).is_some() {}
    names
}
