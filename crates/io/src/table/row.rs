//! The values of one row, and errors that name its line.

use soundward_core::Direction;

use super::{
    Column, Table,
    cell::{self, Cell},
    grid,
};
use crate::Cause;

/// Rounded radians overshoot a limit by up to this: 1.571 is 90.012°.
pub(crate) const ROUNDING_DEG: f64 = 0.05;

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(super) table: &'a Table<'a>,
    pub(super) row: &'a grid::Row,
}

impl Row<'_> {
    #[inline]
    pub fn value(self, column: Column) -> Result<f64, Cause> {
        match self.table.grid.cells(self.row).get(column.index) {
            Some(Cell::Number(value)) => Ok(value * column.scale),
            other => Err(self.no_value(column, other.and_then(Cell::text))),
        }
    }

    #[cold]
    fn no_value(self, column: Column, text: Option<&str>) -> Cause {
        let summary = &self.table.columns[column.index];
        self.error(match text {
            None => format!("it has no value for `{}`", self.table.name(column.index)),
            Some(text) if !self.table.has_header && !summary.is_numeric() => {
                format!("{}: if that column is a note, add a header", not_a_number(text))
            }
            Some(text) => not_a_number(text),
        })
    }

    /// 0 for a column that the table does not have.
    pub fn value_or_zero(self, column: Option<Column>) -> Result<f64, Cause> {
        column.map_or(Ok(0.0), |column| self.value(column))
    }

    pub fn direction(self, azimuth_deg: f64, elevation_deg: f64) -> Result<Direction, Cause> {
        if elevation_deg.abs() > 90.0 + ROUNDING_DEG {
            return Err(self.error(format!(
                "an elevation of {}° is not a direction: it must be within ±90°",
                elevation_deg as f32
            )));
        }
        Ok(Direction::from_degrees(azimuth_deg as f32, elevation_deg.clamp(-90.0, 90.0) as f32))
    }

    pub fn error(self, reason: impl Into<String>) -> Cause {
        self.table.grid.error(self.row, reason)
    }
}

pub(super) fn not_a_number(text: &str) -> String {
    if cell::may_group_thousands(text, b',') {
        cell::thousands_or_decimals(text)
    } else {
        format!("`{}` is not a number", text.replace(['\r', '\n'], " "))
    }
}
