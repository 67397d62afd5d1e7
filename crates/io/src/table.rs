//! Tables of numbers, as spreadsheets and scripts save them.

use crate::Cause;

pub(crate) const AZIMUTH: &[&str] = &["azimuth", "azi", "az"];
pub(crate) const ELEVATION: &[&str] = &["elevation", "ele", "elev", "el"];

/// The numbers of a file, and the last line of words above them.
#[derive(Default)]
pub(crate) struct Table<'a> {
    pub header: Vec<&'a str>,
    pub width: usize,
    values: Vec<f32>,
    /// The line of each row, from 1.
    pub lines: Vec<usize>,
}

impl<'a> Table<'a> {
    pub fn new(text: &'a str) -> Result<Self, Cause> {
        // Where semicolons or tabs part the fields, a comma is a decimal point.
        let mut rows_of_numbers = text.split(['\n', '\r']).filter(|line| {
            line.trim_start_matches([' ', '"', '-', '+', '.'])
                .starts_with(|letter: char| letter.is_ascii_digit())
        });
        let last_row = rows_of_numbers.next_back().unwrap_or(text).trim();
        let separator = [';', '\t', ',', '|'].into_iter().find(|&separator| last_row.contains(separator));
        let (mut table, mut fields) = (Self::default(), Vec::new());
        for (index, line) in text.split(if text.contains('\n') { '\n' } else { '\r' }).enumerate() {
            fields.clear();
            match separator {
                Some(separator) => {
                    // An array is searched letter by letter, which for such short fields is quicker.
                    fields.extend(line.split([separator]).map(bare))
                }
                None => fields.extend(line.split_whitespace()),
            }
            while fields.pop_if(|field| field.is_empty()).is_some() {}
            let fail = |reason| Cause::Line { line: index + 1, reason };
            match fields.first() {
                None => {}
                Some(first)
                    if first.starts_with('#')
                        && (!table.lines.is_empty()
                            || fields.iter().any(|field| number(field).is_some())) => {}
                Some(first)
                    if table.lines.is_empty()
                        && number(first).is_none()
                        && !fields.iter().skip(1).any(|field| number(field).is_some()) =>
                {
                    table.header.clone_from(&fields)
                }
                Some(_) if !table.lines.is_empty() && fields.len() != table.width => {
                    return Err(fail(format!(
                        "it has {} fields, and the rows above have {}",
                        fields.len(),
                        table.width
                    )));
                }
                Some(_) => {
                    let hint = if table.header.starts_with(&["time_s", "track"]) {
                        ": write estimates with `--format dcase`"
                    } else {
                        ""
                    };
                    for field in &fields {
                        table.values.push(
                            number(field).ok_or_else(|| fail(format!("`{field}` is not a number{hint}")))?,
                        );
                    }
                    table.width = fields.len();
                    table.lines.push(index + 1);
                }
            }
        }
        Ok(table)
    }

    pub fn rows(&self) -> impl Iterator<Item = &[f32]> + Clone {
        self.values.chunks(self.width.max(1))
    }

    pub fn named(&self, names: &[&str]) -> Option<usize> {
        let is_named = |field: &&str| {
            field
                .split(|letter: char| !letter.is_alphabetic())
                .find(|word| !word.is_empty())
                .is_some_and(|word| names.iter().any(|name| word.eq_ignore_ascii_case(name)))
        };
        self.header.iter().position(is_named).filter(|_| self.header.len() > 1)
    }
}

fn bare(field: &str) -> &str {
    match field.as_bytes() {
        [b'-' | b'0'..=b'9', .., b'0'..=b'9'] | [b'0'..=b'9'] => field,
        _ => field.trim_matches(|letter: char| letter.is_whitespace() || letter == '"'),
    }
}

#[inline]
fn number(field: &str) -> Option<f32> {
    field.parse::<i32>().ok().map(|whole| whole as f32).or_else(|| decimal(field))
}

#[inline(never)]
fn decimal(field: &str) -> Option<f32> {
    field
        .parse()
        .or_else(|_| field.replace(',', ".").replace('−', "-").parse())
        .ok()
        .filter(|value: &f32| value.is_finite())
}
