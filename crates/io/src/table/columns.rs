//! Finds a table's columns, by their names or by their places.

use super::{
    Summary, Table,
    cell::Cell,
    heading::{Match, Meaning, Quantity},
};
use crate::Cause;

/// What pandas, R and people call a first column that numbers the rows.
const ROW_NUMBER_NAMES: &[&str] = &["", "#", "index", "Unnamed: 0"];

/// A column that is read.
#[derive(Clone, Copy)]
pub(crate) struct Column {
    pub(super) index: usize,
    /// Turns its values into degrees, seconds or metres.
    pub(super) scale: f64,
}

impl Table<'_> {
    pub(super) fn name(&self, index: usize) -> String {
        match self.columns[index].name.as_str() {
            "" => format!("column {}", index + 1),
            name => name.into(),
        }
    }

    /// The columns of a table with no header. Only those after the numbers can be told to be notes:
    /// text further left may stand for a value, and is an error when it is read.
    pub fn by_place(&self) -> Vec<Column> {
        let is_filled = |index: usize, wanted: fn(&Cell) -> bool| {
            self.grid.rows.iter().filter_map(|row| self.grid.cells(row).get(index)).any(wanted)
        };
        let holds_values = |&index: &usize| {
            let column = &self.columns[index];
            column.amounts > 0 || (column.texts == 0 && is_filled(index, Cell::is_missing_value))
        };
        let width = (0..self.columns.len()).rfind(holds_values).map_or(0, |last| last + 1);
        let is_margin = |&index: &usize| !is_filled(index, |cell| *cell != Cell::Empty);
        (0..width).skip_while(is_margin).map(|index| Column { index, scale: 1.0 }).collect()
    }

    /// Whether every row has an empty field after `last`. That is a column whose values are missing,
    /// or else a separator too many.
    pub fn is_blank_after(&self, last: Column) -> bool {
        self.grid.rows.iter().all(|row| self.grid.cells(row).get(last.index + 1) == Some(&Cell::Empty))
    }

    /// The column that the header names for `quantity`.
    pub fn find(&self, quantity: Quantity) -> Result<Option<Column>, Cause> {
        let candidate = |(index, column): (usize, &Summary)| {
            let meaning = column.meaning.filter(|meaning| meaning.quantity == quantity)?;
            // Words under `elevation` are a fault, but under `class_name` or `event` they are notes.
            let may_be_notes = meaning.matched != Match::Plain || quantity == Quantity::Track;
            (column.is_numeric() || !may_be_notes).then_some((index, meaning))
        };
        let rank =
            |&(index, meaning): &(usize, Meaning)| (!self.columns[index].is_numeric(), meaning.matched);
        let mut candidates: Vec<_> = self.columns.iter().enumerate().filter_map(candidate).collect();
        candidates.sort_by_key(rank);
        let reason = match candidates[..] {
            [] => return Ok(None),
            [(index, meaning), ..] if meaning.matched == Match::Unclear => {
                format!("the unit or meaning of the column `{}` is not known", self.name(index))
            }
            [first, second, ..] if rank(&first) == rank(&second) => {
                format!(
                    "the columns `{}` and `{}` name the same thing",
                    self.name(first.0),
                    self.name(second.0)
                )
            }
            [(index, meaning), ..] => return Ok(Some(Column { index, scale: meaning.scale })),
        };
        Err(Cause::malformed("table", reason))
    }

    /// Whether any column is named for `quantity`, however unclearly.
    pub fn mentions(&self, quantity: Quantity) -> bool {
        self.columns.iter().any(|column| column.quantity() == Some(quantity))
    }

    /// The numeric columns that are not `read`, less those that carry nothing: the row numbers that
    /// pandas and R add, and distances that are all 0.
    fn unread(&self, read: &[Column]) -> impl Iterator<Item = usize> {
        self.numeric_columns().filter(move |&index| {
            let column = Column { index, scale: 1.0 };
            let is_placeholder = match self.columns[index].meaning {
                Some(meaning) => meaning.quantity == Quantity::Distance && self.is_all_zero(column),
                None => index == 0 && ROW_NUMBER_NAMES.contains(&self.columns[0].name.as_str()),
            };
            !is_placeholder && read.iter().all(|column| column.index != index)
        })
    }

    pub fn unread_names(&self, read: &[Column]) -> Vec<String> {
        self.unread(read).map(|index| self.name(index)).collect()
    }

    pub fn is_all_zero(&self, column: Column) -> bool {
        self.rows().all(|row| matches!(row.value(column), Ok(0.0)))
    }

    /// For when the header does not name `absent`: refuses a numeric column that could be it.
    pub fn check_absent(&self, absent: &str, read: &[Column]) -> Result<(), Cause> {
        let quantity = |index: usize| self.columns[index].quantity();
        let Some(index) =
            self.unread(read).find(|&index| !quantity(index).is_some_and(Quantity::is_harmless))
        else {
            return Ok(());
        };
        let name = self.name(index);
        let reason = if quantity(index) == Some(Quantity::AmbiguousAngle) {
            format!(
                "conventions differ on the column `{name}`, and none is named {absent}: convert and rename it"
            )
        } else {
            format!("the column `{name}` is not known here, and none is named {absent}: rename or remove it")
        };
        Err(Cause::malformed("table", reason))
    }
}
