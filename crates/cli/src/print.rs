//! Results, notes and tables.

use std::{fmt::Display, io::Write};

/// Prints a line of results. Unlike `println!`, it returns the error of a closed pipe.
macro_rules! say {
    ($($argument:tt)*) => {
        std::io::Write::write_all(&mut std::io::stdout(), (format!($($argument)*) + "\n").as_bytes())?
    };
}
pub(crate) use say;

/// Prints one line of progress or warning.
pub fn note(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", message.to_string().replace(char::is_control, " "));
}

/// Users' text as a cell of a Markdown table.
pub fn cell(text: &str) -> String {
    text.replace(char::is_control, " ").replace('|', "\\|")
}
