//! The progress bar, and the lines, curves and Ctrl-C of a training run.

use std::{
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use soundward::{
    lab::{Monitor, Running},
    nn::{Processor, Progress},
    plot,
};

use crate::print::{note, notify};

/// The share of each step's loss in the one that is shown, which is then readable.
const LOSS_SMOOTHING: f32 = 0.05;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
/// Whether a training run has taken a step and not ended, and so has something to save.
static IS_TRAINING: AtomicBool = AtomicBool::new(false);
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);
static SHOWN: Mutex<Option<Shown>> = Mutex::new(None);

/// What has been shown of the training run that is under way.
struct Shown {
    stem: PathBuf,
    records: usize,
    loss: f32,
}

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

fn bar() -> MutexGuard<'static, Option<ProgressBar>> {
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn show(done: usize, total: usize, message: String) {
    if done == total {
        return clear();
    }
    let mut bar = bar();
    let bar = bar.get_or_insert_with(|| {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg} {eta} left")
            .unwrap_or(ProgressStyle::default_bar());
        let bar = ProgressBar::new(total as u64).with_style(style).with_position(done as u64);
        bar.reset_eta();
        bar
    });
    bar.set_message(message);
    bar.set_position(done as u64);
}

pub fn clear() {
    if let Some(bar) = bar().take() {
        bar.finish_and_clear();
    }
}

pub fn above_bar(print: impl FnOnce()) {
    match &*bar() {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

/// How a training run is carried out.
#[derive(clap::Args)]
pub struct RunningArguments {
    /// Where the network runs: cpu or cuda
    #[arg(long, default_value = "cpu")]
    device: Processor,
    /// Seconds between checkpoints
    #[arg(long, value_name = "S", default_value_t = 60)]
    checkpoint_every: u64,
}

impl RunningArguments {
    pub fn running(&self) -> Running {
        Running { device: self.device, checkpoint_every: Duration::from_secs(self.checkpoint_every) }
    }
}

/// Shows a run's progress, and makes Ctrl-C save first. A second Ctrl-C stops at once.
pub fn monitor() -> Result<Monitor<'static>> {
    catch_interrupt(|| IS_TRAINING.load(Ordering::Relaxed))?;
    Ok(Monitor { notify: &notify, on_step: &on_step })
}

fn on_step(stem: &Path, progress: Progress) -> ControlFlow<()> {
    IS_TRAINING.store(progress.step < progress.steps, Ordering::Relaxed);
    let mut shown = SHOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if shown.take_if(|shown| shown.stem != stem).is_some() {
        clear();
    }
    let shown = shown.get_or_insert_with(|| Shown { stem: stem.into(), records: 0, loss: progress.loss });
    shown.loss += LOSS_SMOOTHING * (progress.loss - shown.loss);
    show(progress.step, progress.steps, format!("loss {:.4},", shown.loss));
    if let Some(last) = progress.history.last().filter(|_| progress.history.len() > shown.records) {
        shown.records = progress.history.len();
        let validation = last.validation.map_or(String::new(), |score| format!(", validation {score:.4}"));
        note(format_args!("step {}/{}: loss {:.4}{validation}", last.step, progress.steps, last.loss));
        if let Err(error) = plot::learning_curves(&stem.with_added_extension("curves.png"), progress.history)
        {
            note(format_args!("warning: the curves were not drawn: {error}"));
        }
    }
    if !is_interrupted() {
        return ControlFlow::Continue(());
    }
    note("saving a checkpoint: the same command resumes from it");
    ControlFlow::Break(())
}
