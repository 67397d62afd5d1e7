//! Work on many files, of which a second run does only what is missing or out of date.

mod record;
mod shard;

use std::{
    collections::{HashMap, HashSet},
    fmt::Display,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
};

pub use record::Origin;
use record::{Entry, Record, Whole};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
pub use shard::Shard;
use soundward_core::{Fingerprint, Fingerprinter};

use crate::{Cause, Error, Notice, Notify, error::in_file, folder::find_recordings, outputs::hidden_beside};

/// One unit of a batch.
#[derive(Clone, Debug)]
pub struct Job {
    /// The file that it is made from, if any.
    pub input: Option<PathBuf>,
    /// A number that its result also depends on.
    pub index: u64,
    /// What it writes: at least one file, inside the batch's folder.
    pub outputs: Vec<PathBuf>,
}

impl Job {
    /// A job for each audio file under `folder`, with the same relative path under `out` and another extension.
    pub fn for_recordings(
        folder: &Path,
        out: &Path,
        extension: &str,
        notify: Notify,
    ) -> Result<Vec<Self>, Error> {
        let mut inputs_by_output = HashMap::new();
        let mut jobs = Vec::new();
        for input in find_recordings(folder, notify)? {
            let output = out.join(input.strip_prefix(folder).unwrap_or(&input)).with_extension(extension);
            if let Some(other) = inputs_by_output.insert(output.clone(), input.clone()) {
                let reason =
                    format!("it and {} would both be written to {}", other.display(), output.display());
                return Err(Error::refused(&input, reason));
            }
            jobs.push(Self { input: Some(input), index: 0, outputs: vec![output] });
        }
        if jobs.is_empty() { Err(Error::refused(folder, "it has no audio files")) } else { Ok(jobs) }
    }

    fn fingerprint(&self) -> Result<Fingerprint, Error> {
        let mut all = Fingerprinter::default();
        if let Some(input) = &self.input {
            all.add_file(input).map_err(|cause| Error::new(input, cause))?;
        }
        Ok(all.add(self.index.to_le_bytes()).finish())
    }

    /// Each output's length and start, which show nearly any change and are quick to read.
    fn output_fingerprint(&self) -> Result<Fingerprint, Error> {
        const START_BYTES: u64 = 1 << 20;
        let mut all = Fingerprinter::default();
        for output in &self.outputs {
            in_file(output, || {
                let file = File::open(output)?;
                let mut start = file.metadata()?.len().to_le_bytes().to_vec();
                file.take(START_BYTES).read_to_end(&mut start)?;
                all.add(start);
                Ok(())
            })?;
        }
        Ok(all.finish())
    }

    fn existing_output(&self) -> Option<&PathBuf> {
        self.outputs.iter().find(|output| output.exists())
    }
}

/// What a job's outputs are, when its turn comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobState {
    /// Missing, or made from other contents.
    Due,
    /// Up to date.
    Done,
    /// There, but [`Inheritance::Vouched`] is all that is known of them.
    Unrecorded,
}

/// What is known of outputs that the record lacks, since release 0.1.0 kept none.
#[derive(Clone, Debug)]
pub enum Inheritance {
    /// Nothing, so they are not touched.
    Unknown,
    /// This hidden file of that release's says that they are this batch's. They are made again, and it is removed.
    Marked(PathBuf),
    /// The caller knows that they were made with these settings.
    Vouched,
}

impl Inheritance {
    /// Looks for the marker that release 0.1.0 left in `out` for a folder of recordings, holding `settings`.
    pub fn of_recordings(folder: &Path, out: &Path, extension: &str, settings: &str) -> Self {
        let Ok(folder) = folder.canonicalize() else { return Self::Unknown };
        let source = format!("{:x}", Sha256::digest(folder.as_os_str().as_encoded_bytes()));
        let marker = out.join(format!(".soundward-{}-{extension}", &source[..12]));
        let matches = std::fs::read_to_string(&marker).is_ok_and(|text| text.trim_end() == settings);
        if matches { Self::Marked(marker) } else { Self::Unknown }
    }
}

/// What a batch did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BatchCounts {
    /// The jobs whose outputs were written.
    pub written: usize,
    /// Those that were up to date.
    pub skipped: usize,
}

/// Jobs that write into one folder, with a record of the contents that each output was made from.
/// Outputs of other inputs or settings are neither trusted nor replaced.
#[derive(Debug)]
pub struct Batch {
    folder: PathBuf,
    jobs: Vec<Job>,
    record: Record,
    is_vouched: bool,
}

impl Batch {
    /// The place for the record of one kind of output, hidden inside their folder.
    pub fn record_inside(folder: &Path, kind: &str) -> PathBuf {
        folder.join(".soundward").join(kind)
    }

    /// The same beside the folder, for one that must hold nothing but results.
    pub fn record_beside(folder: &Path, kind: &str) -> Result<PathBuf, Error> {
        in_file(folder, || Ok(hidden_beside(folder, "soundward")?.join(kind)))
    }

    /// Fails, before any output is written, if one would replace another run's.
    pub fn open(
        folder: &Path,
        record: &Path,
        origin: Origin,
        inheritance: &Inheritance,
        jobs: Vec<Job>,
    ) -> Result<Self, Error> {
        if folder.is_file() {
            return Err(Error::refused(folder, "it is a file, and a folder is needed"));
        }
        // Looked for before the record is read, since another shard notes each output and then writes it.
        let existing = Vec::from_iter(jobs.iter().map(|job| job.existing_output().cloned()));
        let is_vouched = matches!(inheritance, Inheritance::Vouched);
        let batch =
            Self { folder: folder.into(), jobs, record: Record::open(record, folder, origin)?, is_vouched };
        let mut inherited = Vec::new();
        for (job, output) in batch.jobs.iter().zip(existing) {
            let Some(output) = &output else { continue };
            let is_ours = match (batch.entry(job), inheritance) {
                (Some(entry), _) => {
                    entry.source == batch.record.origin.source || batch.is_current(entry, &job.fingerprint()?)
                }
                (None, Inheritance::Marked(_)) => {
                    inherited.push(batch.key(job));
                    true
                }
                (None, Inheritance::Vouched) => true,
                (None, Inheritance::Unknown) => false,
            };
            if !is_ours {
                let reason = "it was made in another way, or from another folder: choose another folder for the results, or empty this one";
                return Err(Error::refused(output, reason));
            }
        }
        if let Inheritance::Marked(marker) = inheritance {
            inherited.into_iter().try_for_each(|output| batch.record.add(output, None))?;
            // Another shard may have removed it already.
            let _ = std::fs::remove_file(marker);
        }
        Ok(batch)
    }

    /// Runs a shard's jobs, a thread to each, and goes on past any that fails. `work` returns whether it wrote
    /// the outputs.
    pub fn run<E: Display + From<Error>>(
        &self,
        shard: Shard,
        notify: Notify,
        work: impl Fn(&Job, JobState) -> Result<bool, E> + Sync,
    ) -> Result<BatchCounts, Error> {
        let jobs = shard.of(&self.jobs);
        let total = jobs.len();
        let [next, done, written, failed] = [0; 4].map(AtomicUsize::new);
        let count = |counter: &AtomicUsize| counter.fetch_add(1, Ordering::Relaxed);
        rayon::broadcast(|_| {
            while let Some(job) = jobs.get(count(&next)) {
                match self.run_job(job, notify, &work) {
                    Ok(true) => _ = count(&written),
                    Ok(false) => {}
                    Err(error) => {
                        count(&failed);
                        notify(Notice::Failure(error.to_string()));
                    }
                }
                notify(Notice::Progress { done: count(&done) + 1, total });
            }
        });
        let [written, failed] = [written, failed].map(AtomicUsize::into_inner);
        let skipped = total - written - failed;
        if skipped > 0 {
            notify(Notice::Note(format!(
                "skipped {skipped} of {total} file(s), whose results are up to date"
            )));
        }
        self.warn_of_leftovers(notify);
        if failed > 0 {
            return Err(Error::new(&self.folder, Cause::Failures { failed, total }));
        }
        Ok(BatchCounts { written, skipped })
    }

    fn run_job<E: From<Error>>(
        &self,
        job: &Job,
        notify: Notify,
        work: impl Fn(&Job, JobState) -> Result<bool, E>,
    ) -> Result<bool, E> {
        let input = job.fingerprint()?;
        let entry = self.entry(job);
        let state = match entry {
            _ if !job.outputs.iter().all(|output| output.exists()) => JobState::Due,
            Some(entry) if self.is_current(entry, &input) => JobState::Done,
            Some(_) => JobState::Due,
            None if self.is_vouched => JobState::Unrecorded,
            None => JobState::Due,
        };
        if let Some(whole) = entry.and_then(|entry| entry.whole.as_ref())
            && job.output_fingerprint().is_ok_and(|found| found != whole.outputs)
        {
            let changed = Error::refused(
                &job.outputs[0],
                "it has changed since it was written, and is kept: delete it to have it made again",
            );
            if state == JobState::Due {
                return Err(changed.into());
            }
            notify(Notice::Warning(changed.to_string()));
            return work(job, state);
        }
        if state == JobState::Due {
            // A run that is killed after writing the output must still own it.
            self.record.add(self.key(job), None)?;
        }
        let has_written = work(job, state)?;
        if state != JobState::Done || entry.is_some_and(|entry| entry.source != self.record.origin.source) {
            self.record.add(self.key(job), Some(Whole { input, outputs: job.output_fingerprint()? }))?;
        }
        Ok(has_written)
    }

    fn warn_of_leftovers(&self, notify: Notify) {
        let origin = &self.record.origin;
        let keys: HashSet<_> = self.jobs.iter().map(|job| self.key(job)).collect();
        let is_left = |entry: &&Entry| {
            let is_another_folders = entry.source != origin.source && entry.contents == origin.contents;
            !keys.contains(&entry.output) && !is_another_folders && self.folder.join(&entry.output).exists()
        };
        let left = Vec::from_iter(self.record.entries.values().filter(is_left));
        if let Some(first) = left.first() {
            notify(Notice::Warning(format!(
                "{}: it also holds {} result(s) of an earlier run that this one does not make, such as {}",
                self.folder.display(),
                left.len(),
                first.output
            )));
        }
    }

    fn key(&self, job: &Job) -> String {
        job.outputs[0].strip_prefix(&self.folder).unwrap_or(&job.outputs[0]).to_string_lossy().into()
    }

    fn entry(&self, job: &Job) -> Option<&Entry> {
        self.record.entries.get(&self.key(job))
    }

    fn is_current(&self, entry: &Entry, input: &Fingerprint) -> bool {
        entry.whole.as_ref().is_some_and(|whole| whole.input == *input)
            && entry.contents == self.record.origin.contents
    }
}
