//! The `soundward` command. It parses, reports and prints; the library does the work.

mod check;
mod check_renderer;
mod data;
mod demo;
mod evaluate;
mod features;
mod import;
mod info;
mod locate;
mod methods;
mod print;
mod progress;
mod raw;
mod reproduce;
mod score;
mod simulate;
mod test_data;
mod train;
mod values;

use std::{
    io::{ErrorKind, Write},
    num::NonZeroU16,
    process::ExitCode,
};

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use soundward::RunError;

/// Tells where a sound comes from.
///
/// Azimuth is 0 in front and +90 at the left. Elevation is positive upward.
#[derive(Parser)]
#[command(name = "soundward", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Threads to use [default: one per core]
    #[arg(long, global = true, value_name = "N", display_order = 100)]
    threads: Option<NonZeroU16>,
}

#[derive(Subcommand)]
enum Command {
    /// Simulate a scene, locate its source, and plot the result against the truth
    Demo(demo::Arguments),
    /// Print where the sounds in a recording come from
    Locate(locate::Arguments),
    /// Check that a binaural renderer put a sound where it was meant to be. Exits with 3 if not
    CheckRenderer(check_renderer::Arguments),
    /// Write SALSA or binaural features as HDF5 or NumPy files
    Features(features::Arguments),
    /// Write labelled scenes for an array or a head, in the TAU layout
    Simulate(simulate::Arguments),
    /// Train a model
    #[command(subcommand)]
    Train(train::Command),
    /// Score label files against a reference
    Score(score::Arguments),
    /// Run a model or the tracker over a test set, clean and in noise, and print its scores
    Evaluate(evaluate::Arguments),
    /// Run a paper's experiment
    #[command(subcommand)]
    Reproduce(reproduce::Command),
    /// Turn SALSA weights and their scaler into a model
    Import(import::Arguments),
    /// Describe a model, an array, or an audio, SOFA or feature file
    Info(info::Arguments),
    /// Check every GPU operation against the CPU, and time a training step
    Check(check::Arguments),
    /// List, fetch and verify public data sets
    Data(data::Arguments),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

fn run(arguments: Arguments) -> Result<ExitCode> {
    let threads = arguments.threads.map_or(0, |threads| threads.get().into());
    // With the main thread in the pool, one thread means one thread.
    rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global()?;
    match arguments.command {
        Command::Demo(arguments) => arguments.run(),
        Command::Locate(arguments) => arguments.run(),
        Command::CheckRenderer(arguments) => return arguments.run(),
        Command::Features(arguments) => arguments.run(),
        Command::Simulate(arguments) => arguments.run(),
        Command::Train(command) => command.run(),
        Command::Score(arguments) => arguments.run(),
        Command::Evaluate(arguments) => arguments.run(),
        Command::Reproduce(command) => command.run(),
        Command::Import(arguments) => arguments.run(),
        Command::Info(arguments) => arguments.run(),
        Command::Check(arguments) => arguments.run(),
        Command::Data(arguments) => arguments.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "soundward", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
    }
    .map(|()| ExitCode::SUCCESS)
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = match error.downcast_ref() {
        Some(RunError::Output(cause)) => Some(cause),
        _ => error.downcast_ref::<std::io::Error>(),
    };
    cause.is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}

fn main() -> ExitCode {
    let mut command = Arguments::command();
    let matches = command.get_matches_mut();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    print::learn_options(&command, &matches);
    let outcome = run(arguments);
    progress::clear();
    match outcome {
        Ok(code) => code,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            print::note(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
