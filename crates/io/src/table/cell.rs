//! What one field of a table holds.

use crate::units::Unit;

/// A number below this is still finite as an `f32`, whatever its unit.
const MAX_NUMBER: f64 = 1e30;
/// How the spreadsheets of some languages write `#N/A`. Their other errors have a `!`, `?` or `/`.
const UNMARKED_ERRORS: &[&str] =
    &["#NV", "#YOK", "#HIÁNYZIK", "#NENÍ_K_DISPOZICI", "#NEDOSTUPNÝ", "#GETTING_DATA"];
/// How LibreOffice starts `Err:502` in its languages.
const NUMBERED_ERRORS: &[&str] = &["err", "fehler", "fout", "błąd", "chyba", "ошибка"];
/// What scripts write where they have no number.
const MISSING_VALUES: &[&str] = &["nan", "na", "n/a", "inf", "null", "none"];

#[derive(Debug, PartialEq)]
pub(super) enum Cell {
    Empty,
    Number(f64),
    Text(Box<str>),
}

impl Cell {
    /// A field like `1,500` is text, until the rest of its file settles that.
    pub fn new(field: &str) -> Self {
        match bare(field) {
            "" => Self::Empty,
            field => match number(field) {
                Some(value) if !may_group_thousands(field, b',') => Self::Number(value),
                _ => Self::Text(field.into()),
            },
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Number(_))
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// A number, readable or not: `30`, `30°` or `1,500`.
    pub fn is_amount(&self) -> bool {
        let Some(text) = self.text() else { return self.is_number() };
        let digits = text.trim_end_matches(|letter: char| !letter.is_ascii_digit());
        let unit = text[digits.len()..].trim().to_lowercase();
        number(digits).is_some() && (!unit.contains(char::is_alphabetic) || Unit::named(&unit).is_some())
    }

    pub fn is_missing_value(&self) -> bool {
        self.text().is_some_and(|text| MISSING_VALUES.contains(&text.to_lowercase().as_str()))
    }
}

/// Without the spaces and quotation marks that remain of `, "3"`.
pub(super) fn bare(field: &str) -> &str {
    field.trim_matches(|letter: char| letter.is_whitespace() || letter == '"')
}

/// With a decimal point or comma, and either kind of minus sign.
pub(super) fn number(field: &str) -> Option<f64> {
    if field.ends_with(',') {
        return None;
    }
    let value = field.parse().or_else(|_| field.replace(',', ".").replace('−', "-").parse());
    value.ok().filter(|value: &f64| value.abs() < MAX_NUMBER)
}

/// Whether a field is like `1,500` with that `mark`: 1500 in some countries, and 1.5 in others.
pub(super) fn may_group_thousands(field: &str, mark: u8) -> bool {
    let all_digits = |digits: &[u8]| digits.iter().all(u8::is_ascii_digit);
    match field.trim_start_matches(['-', '+', '−']).as_bytes() {
        [b'1'..=b'9', more @ .., found, hundreds, tens, ones] if *found == mark => {
            more.len() <= 2 && all_digits(more) && all_digits(&[*hundreds, *tens, *ones])
        }
        _ => false,
    }
}

pub(super) fn thousands_or_decimals(field: &str) -> String {
    format!(
        "`{field}` could mark thousands or decimals: save the numbers with decimal points and no other mark"
    )
}

/// Whether `text` is written as spreadsheets write errors, such as `#REF` or `####`, and not as
/// people write comments.
pub(super) fn is_shaped_like_error(text: &str) -> bool {
    text.strip_prefix('#').is_some_and(|word| {
        word.starts_with(|letter: char| letter.is_uppercase() || "#¡¿".contains(letter))
            && !word.contains(|letter: char| letter.is_lowercase() || letter.is_whitespace())
    })
}

/// Whether `text` is what a spreadsheet shows for a formula that failed, in any language.
pub(super) fn is_error(text: &str) -> bool {
    match text.split_once(':') {
        Some((word, code)) => {
            code.trim().parse::<u16>().is_ok()
                && NUMBERED_ERRORS.iter().any(|start| word.to_lowercase().starts_with(start))
        }
        None => {
            is_shaped_like_error(text) && (text.contains(['!', '?', '/']) || UNMARKED_ERRORS.contains(&text))
        }
    }
}
