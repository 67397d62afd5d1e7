//! Progress bars, and the log, checkpoint and Ctrl-C of a training run.

use std::{
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
    time::Duration,
};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use soundward::{
    PendingFile,
    lab::plot,
    nn::{Checkpoints, Processor, Progress, Record, Session},
};

use crate::print::note;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
/// Runs that have taken a step, and so have something to save.
static RUNNING: AtomicUsize = AtomicUsize::new(0);

/// Makes the first Ctrl-C only set [`is_interrupted`], if there is then something to finish.
pub fn catch_interrupt(has_work: fn() -> bool) -> Result<()> {
    Ok(ctrlc::set_handler(move || {
        if INTERRUPTED.swap(true, Ordering::Relaxed) || !has_work() {
            std::process::exit(130);
        }
    })?)
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

pub fn bar(length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg} {eta} left")
        .unwrap_or(ProgressStyle::default_bar());
    ProgressBar::new(length as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// How a training run is carried out.
#[derive(clap::Args)]
pub struct Running {
    /// Where the network runs: cpu or cuda
    #[arg(long, default_value = "cpu")]
    pub device: Processor,
    /// Seconds between checkpoints
    #[arg(long, value_name = "S", default_value_t = 60)]
    checkpoint_every: u64,
}

impl Running {
    /// Checks the device, and makes Ctrl-C save first. A second Ctrl-C stops at once.
    pub fn prepare(&self) -> Result<()> {
        self.device.device()?;
        catch_interrupt(|| RUNNING.load(Ordering::Relaxed) > 0)
    }

    /// Keeps `MODEL.checkpoint`, `MODEL.log.csv` and `MODEL.curves.png` beside a model.
    pub fn session(&self, model: &Path) -> Session<'static> {
        let checkpoints = Checkpoints {
            path: beside(model, "checkpoint"),
            every: Duration::from_secs(self.checkpoint_every),
        };
        if checkpoints.path.exists() {
            note(format_args!("resuming from {}", checkpoints.path.display()));
        }
        let mut reporter = Reporter { model: model.into(), bar: None, logged: 0, loss: 0.0 };
        Session {
            processor: self.device,
            checkpoints: Some(checkpoints),
            on_progress: Some(Box::new(move |progress| reporter.report(progress))),
        }
    }
}

fn beside(model: &Path, suffix: &str) -> PathBuf {
    model.with_added_extension(suffix)
}

struct Reporter {
    model: PathBuf,
    bar: Option<ProgressBar>,
    logged: usize,
    /// Smoothed, to be readable.
    loss: f32,
}

impl Reporter {
    fn report(&mut self, progress: Progress) -> ControlFlow<()> {
        let bar = self.bar.get_or_insert_with(|| {
            RUNNING.fetch_add(1, Ordering::Relaxed);
            self.loss = progress.loss;
            let bar = bar(progress.steps).with_position(progress.step as u64);
            bar.reset_eta();
            bar
        });
        self.loss += 0.05 * (progress.loss - self.loss);
        bar.set_message(format!("loss {:.4},", self.loss));
        bar.set_position(progress.step as u64);
        if let Some(last) = progress.history.last().filter(|_| progress.history.len() > self.logged) {
            self.logged = progress.history.len();
            let validation =
                last.validation.map_or(String::new(), |score| format!(", validation {score:.4}"));
            bar.suspend(|| {
                note(format_args!("step {}/{}: loss {:.4}{validation}", last.step, progress.steps, last.loss))
            });
            if let Err(error) = write_log(&self.model, progress.history) {
                note(format_args!("warning: the log was not written: {error}"));
            }
        }
        if !is_interrupted() {
            return ControlFlow::Continue(());
        }
        bar.suspend(|| note("saving a checkpoint: the same command resumes from it"));
        ControlFlow::Break(())
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        RUNNING.fetch_sub(self.bar.is_some().into(), Ordering::Relaxed);
    }
}

fn write_log(model: &Path, history: &[Record]) -> Result<()> {
    let mut log = csv::Writer::from_writer(Vec::new());
    history.iter().try_for_each(|record| log.serialize(record))?;
    PendingFile::write(&beside(model, "log.csv"), &log.into_inner()?)?;
    Ok(plot::learning_curves(&beside(model, "curves.png"), history)?)
}
