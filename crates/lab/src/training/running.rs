use std::{ops::ControlFlow, path::Path, time::Duration};

use soundward_core::FileKind;
use soundward_io::{Notice, Notify, write_file};
use soundward_nn::{Checkpoints, Processor, Progress, Record, Session};

const LOG_FILE: FileKind =
    FileKind { name: "a training log", recognises: |_, start| start.starts_with(b"step,learning_rate,") };

/// Follows a training run. The default ignores everything.
#[derive(Clone, Copy)]
pub struct Monitor<'a> {
    /// Takes notes and warnings.
    pub notify: Notify<'a>,
    /// Called after each step, with the path that the run's files start with. `Break` saves a checkpoint, and
    /// ends the run with an error.
    #[allow(clippy::type_complexity)]
    pub on_step: &'a (dyn Fn(&Path, Progress) -> ControlFlow<()> + Sync),
}

soundward_core::brief_debug!(Monitor<'_>);

impl Default for Monitor<'_> {
    fn default() -> Self {
        Self { notify: &drop, on_step: &|_, _| ControlFlow::Continue(()) }
    }
}

/// How a training run is carried out, which does not change what is learnt.
#[derive(Clone, Copy, Debug)]
pub struct Running {
    /// Where the network runs.
    pub device: Processor,
    /// The time between checkpoints.
    pub checkpoint_every: Duration,
}

impl Default for Running {
    /// On the CPU, with a checkpoint every minute.
    fn default() -> Self {
        Self { device: Processor::Cpu, checkpoint_every: Duration::from_secs(60) }
    }
}

impl Running {
    /// Keeps `STEM.checkpoint` and `STEM.log.csv`.
    pub(super) fn session<'a>(self, stem: &'a Path, monitor: Monitor<'a>) -> Session<'a> {
        let checkpoints =
            Checkpoints { path: stem.with_added_extension("checkpoint"), every: self.checkpoint_every };
        if checkpoints.path.exists() {
            (monitor.notify)(Notice::Note(format!("resuming from {}", checkpoints.path.display())));
        }
        let mut logged = 0;
        let on_progress = move |progress: Progress| {
            if progress.history.len() > logged {
                logged = progress.history.len();
                if let Err(error) =
                    write_file(LOG_FILE, &stem.with_added_extension("log.csv"), &log(progress.history))
                {
                    (monitor.notify)(Notice::Warning(format!("the log was not written: {error}")));
                }
            }
            (monitor.on_step)(stem, progress)
        };
        Session {
            processor: self.device,
            checkpoints: Some(checkpoints),
            on_progress: Some(Box::new(on_progress)),
            on_warning: Some(Box::new(move |warning| (monitor.notify)(Notice::Warning(warning)))),
        }
    }
}

fn log(history: &[Record]) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    history.iter().for_each(|record| writer.serialize(record).expect("a flat row goes into memory"));
    writer.into_inner().expect("it is in memory")
}
