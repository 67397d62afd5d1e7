//! From a recording to rows of text, and a plot.

use std::{
    fs::File,
    io::{self, ErrorKind, Seek, Write},
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use soundward_core::{Ambiguity, Error, PendingFile};
use soundward_io::{AudioReader, Notify, RowFormat, RowFormatter, is_same_place, protect_inputs};

use super::{Engine, Located, Method};
use crate::{
    RunError,
    plot::{self, Spectrogram},
};

/// What is written of a recording.
#[derive(Clone, Debug, Default)]
pub struct RowSettings {
    /// The rows' format.
    pub format: RowFormat,
    /// A row for each track, and not for each time step.
    pub summary: bool,
    /// Also draws the tracks under a spectrogram, as `.png` or `.svg`.
    pub plot: Option<PathBuf>,
    /// Asked after each block. Once it says so, the input ends there, as if it had no more. A folder's
    /// run stops between recordings.
    pub is_stopped: Option<fn() -> bool>,
}

/// Holds the header back, so that a run that fails at once writes nothing, and keeps the first failure.
struct RowSink<'a> {
    output: &'a mut dyn Write,
    header: Vec<u8>,
    failure: Option<io::Error>,
}

impl RowSink<'_> {
    fn write(&mut self, lines: &[u8]) {
        if self.failure.is_none() {
            let lines = [&std::mem::take(&mut self.header), lines].concat();
            self.failure = self.output.write_all(&lines).and_then(|()| self.output.flush()).err();
        }
    }

    fn is_closed(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.kind() == ErrorKind::BrokenPipe)
    }
}

impl Method {
    /// Writes a recording's rows as they come. A fault late in the recording, or a reader that goes away, costs
    /// neither the rows before it nor the plot.
    pub fn write_rows(
        &self,
        reader: &mut AudioReader,
        settings: &RowSettings,
        output: &mut dyn Write,
        notify: Notify,
    ) -> Result<(), RunError> {
        self.check_rows(settings)?;
        let formatter = RowFormatter::new(settings.format, self.classes());
        let mut sink = RowSink { output, header: formatter.header(settings.summary), failure: None };
        // A file is still worth reading for its plot, but a live stream might never end.
        let outlasts_reader = settings.plot.is_some() && !reader.is_live();
        let mut kept = Located::default();
        let mut spectrogram = None;
        let streamed = self.stream(reader, notify, |block| {
            if settings.summary || settings.plot.is_some() {
                kept.estimates.extend_from_slice(block.estimates);
                kept.step_s = block.step_s;
            }
            if settings.plot.is_some() && !block.samples.is_empty() {
                let spectrogram = spectrogram
                    .get_or_insert_with(|| Spectrogram::new(self.channels(), block.sample_rate_hz));
                // It fails only on samples that the locator has refused too.
                let _ = spectrogram.push(block.samples);
            }
            if !settings.summary && !block.estimates.is_empty() {
                sink.write(&formatter.estimates(block.estimates));
            }
            let has_no_use = sink.failure.is_some() && !(sink.is_closed() && outlasts_reader);
            let is_stopped = settings.is_stopped.is_some_and(|is_stopped| is_stopped());
            if has_no_use || is_stopped { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let mut drawn = Ok(());
        if streamed.as_ref().err().is_none_or(|error| !kept.estimates.is_empty() && !self.spoils_rows(error))
        {
            sink.write(&if settings.summary { formatter.tracks(&kept.tracks()) } else { Vec::new() });
            if let Some(path) = &settings.plot {
                let title = reader.name().file_name().unwrap_or_default().to_string_lossy();
                let series = plot::by_source(&kept.estimates, self.classes());
                drawn = plot::tracks(path, &title, spectrogram.as_ref(), &[], &series);
            }
        }
        streamed?;
        drawn?;
        sink.failure.map_or(Ok(()), |failure| Err(RunError::Output(failure)))
    }

    /// The same into a file, which replaces only a file of rows. It appears when the recording ends, or has a
    /// fault after some rows; for a live stream it grows as they come, and must be new.
    pub fn save_rows(
        &self,
        reader: &mut AudioReader,
        settings: &RowSettings,
        out: &Path,
        notify: Notify,
    ) -> Result<(), RunError> {
        let failed = |cause: io::Error| soundward_io::Error::new(out, cause);
        protect_inputs(out, self.settings.files().chain([reader.name()]))?;
        if settings.plot.as_ref().is_some_and(|plot| is_same_place(plot, out)) {
            return Err(RunError::refused(out, "the rows and the plot would go into the same file"));
        }
        self.check_rows(settings)?;
        if out.exists() && !out.is_file() {
            // A device or a pipe cannot be replaced.
            return self.write_rows(reader, settings, &mut File::create(out).map_err(failed)?, notify);
        }
        let start = || PendingFile::of_kind(settings.format.file_kind(), out).map_err(failed);
        start()?;
        if reader.is_live() {
            if out.exists() {
                return Err(RunError::refused(out, "it exists, and a live run will not write over it"));
            }
            return self.write_rows(reader, settings, &mut File::create_new(out).map_err(failed)?, notify);
        }
        // With no name, the unfinished rows cannot be left among the results by a run that is killed.
        let mut rows = tempfile::tempfile().map_err(failed)?;
        let outcome = self.write_rows(reader, settings, &mut rows, notify);
        let has_rows = rows.stream_position().map_err(failed)? > 0;
        let is_kept = outcome.as_ref().err().is_none_or(|error| has_rows && !self.spoils_rows(error));
        if !is_kept {
            return outcome;
        }
        let pending = start()?;
        rows.rewind().and_then(|()| io::copy(&mut rows, &mut pending.file())).map_err(failed)?;
        pending.commit().map_err(failed)?;
        outcome.map_err(|cause| RunError::Unfinished { cause: cause.into(), rows: out.into() })
    }

    /// A model judges its channels over the whole recording, so such a fault is in the rows that it has given.
    fn spoils_rows(&self, error: &RunError) -> bool {
        match error {
            RunError::InFile { cause, .. } => self.spoils_rows(cause),
            RunError::Audio(Error::DeadChannel(_) | Error::DeadEar(_) | Error::IdenticalChannels) => {
                !matches!(self.engine, Engine::Tracker { .. })
            }
            other => matches!(other, RunError::Output(_)),
        }
    }

    pub(super) fn check_rows(&self, settings: &RowSettings) -> Result<(), RunError> {
        settings.plot.as_deref().map(plot::check_path).transpose()?;
        let gives_one_angle =
            matches!(self.ambiguity(), Ambiguity::Cone { .. }) || matches!(self.engine, Engine::Elevation(_));
        let problem = match settings.format {
            RowFormat::Labels(_) if settings.summary => "a summary has no form as labels: use csv or jsonl",
            RowFormat::Labels(_) if gives_one_angle => {
                "a line of microphones or an elevation model gives one angle, and labels need two"
            }
            _ => return Ok(()),
        };
        Err(RunError::Settings(problem.into()))
    }
}
