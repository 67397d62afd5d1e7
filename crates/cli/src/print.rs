//! Results and notes.

use std::{fmt::Display, io::Write, sync::OnceLock};

use soundward::Notice;

use crate::progress;

/// How the library names each setting of the running command, and the option that gives it.
static OPTIONS: OnceLock<Vec<(String, String)>> = OnceLock::new();

/// Prints a line of results. Unlike `println!`, it returns the error of a closed pipe.
macro_rules! say {
    ($($argument:tt)*) => {
        std::io::Write::write_all(&mut std::io::stdout(), (format!($($argument)*) + "\n").as_bytes())?
    };
}
pub(crate) use say;

/// Lets notes name this command's options where the library names its settings.
pub fn learn_options(mut command: &clap::Command, mut matches: &clap::ArgMatches) {
    while let Some((name, inner)) = matches.subcommand() {
        command = command.find_subcommand(name).unwrap_or(command);
        matches = inner;
    }
    let option = |argument: &clap::Arg| {
        Some((format!("the setting `{}`", argument.get_id()), format!("--{}", argument.get_long()?)))
    };
    OPTIONS.get_or_init(|| command.get_arguments().filter_map(option).collect());
}

/// Prints one line of progress or warning.
pub fn note(message: impl Display) {
    let mut line = message.to_string().replace(char::is_control, " ");
    for (setting, option) in OPTIONS.get().into_iter().flatten() {
        line = line.replace(setting, option);
    }
    progress::above_bar(|| _ = writeln!(std::io::stderr(), "{line}"));
}

/// Shows what the library has to tell.
pub fn notify(notice: Notice) {
    match notice {
        Notice::Note(text) => note(format_args!("note: {text}")),
        Notice::Warning(text) => note(format_args!("warning: {text}")),
        Notice::Failure(text) => note(format_args!("error: {text}")),
        Notice::Progress { done, total } => progress::show(done, total, String::new()),
        _ => {}
    }
}
