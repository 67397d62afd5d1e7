//! What a folder's results were made from.
//!
//! A record is a folder. `origin.json` has the latest run's settings, and each run that writes anything adds
//! a numbered log of its own, so that shards on several machines never write to one file.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use soundward_core::{Fingerprint, PendingFile};

use crate::{Cause, Error, error::in_file, find_files, outputs::try_lock};

const ORIGIN: &str = "origin.json";

/// How a batch's outputs are made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The settings, with files by their names. If only `contents` changes under the same request, as when
    /// a model is trained again, the outputs are made again. Any other change is refused.
    pub request: Value,
    /// The settings, with files by their contents.
    pub contents: Fingerprint,
    /// Where the inputs come from. No other source's outputs are replaced.
    pub source: String,
}

/// One line of a log.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    /// Relative to the folder of results.
    pub output: String,
    pub source: String,
    pub contents: Fingerprint,
    /// `None` until the output is whole.
    pub whole: Option<Whole>,
}

/// The contents of a finished job's files.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Whole {
    pub input: Fingerprint,
    pub outputs: Fingerprint,
}

#[derive(Debug)]
pub(super) struct Record {
    path: PathBuf,
    pub origin: Origin,
    /// The latest for each output, when the run began.
    pub entries: BTreeMap<String, Entry>,
    log: Mutex<Option<File>>,
    /// Shared by all the runs that are under way, which have one origin.
    _running: File,
}

impl Record {
    pub fn open(path: &Path, results: &Path, origin: Origin) -> Result<Self, Error> {
        let running = fs::create_dir_all(path)
            .and_then(|()| File::options().create(true).read(true).append(true).open(path.join("running")))
            .map_err(|cause| {
                let reason = format!(
                    "its record cannot be kept in {} ({cause}): choose a folder inside it",
                    path.display()
                );
                Error::refused(results, reason)
            })?;
        in_file(results, || {
            if try_lock(&running) {
                let is_compatible =
                    |known: Origin| known.contents == origin.contents || known.request == origin.request;
                let has_results =
                    || Ok::<_, Cause>(read_entries(path)?.keys().any(|output| results.join(output).exists()));
                if !read_origin(path).is_some_and(is_compatible) && has_results()? {
                    return Err(Cause::refused(
                        "the folder holds files made in another way: choose another, or empty it",
                    ));
                }
                if read_origin(path).as_ref() != Some(&origin) {
                    PendingFile::write(&path.join(ORIGIN), format!("{:#}\n", json!(origin)).as_bytes())?;
                }
                let _ = running.unlock();
            }
            // This waits for a run that is still starting. Where there are no locks, it fails and does no harm.
            let _ = running.lock_shared();
            let is_same_run =
                |known: Origin| known.contents == origin.contents && known.source == origin.source;
            if !read_origin(path).is_some_and(is_same_run) {
                return Err(Cause::refused(
                    "another run is writing into it, from other inputs or with other settings",
                ));
            }
            Ok(())
        })?;
        let entries = in_file(path, || read_entries(path))?;
        Ok(Self { path: path.into(), origin, entries, log: Mutex::new(None), _running: running })
    }

    /// Notes that an output is being made or that it is whole.
    pub fn add(&self, output: String, whole: Option<Whole>) -> Result<(), Error> {
        let entry = Entry {
            output,
            source: self.origin.source.clone(),
            contents: self.origin.contents.clone(),
            whole,
        };
        let mut log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        in_file(&self.path, || {
            let log = match &mut *log {
                Some(log) => log,
                None => log.insert(self.new_log()?),
            };
            Ok(log.write_all(format!("{}\n", json!(entry)).as_bytes())?)
        })
    }

    fn new_log(&self) -> std::io::Result<File> {
        let mut attempts =
            (0u32..).map(|number| File::create_new(self.path.join(format!("{number:08}.jsonl"))));
        let is_taken = |attempt: &std::io::Result<File>| {
            attempt.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
        };
        attempts.find(|attempt| !is_taken(attempt)).expect("the numbers do not run out")
    }
}

fn read_origin(record: &Path) -> Option<Origin> {
    serde_json::from_slice(&fs::read(record.join(ORIGIN)).ok()?).ok()
}

/// A line that a killed run cut short is passed over.
fn read_entries(record: &Path) -> Result<BTreeMap<String, Entry>, Cause> {
    let mut entries = BTreeMap::new();
    for log in find_files(record, &["jsonl"]).map_err(|error| error.cause)? {
        let bytes = fs::read(&log)?;
        let lines =
            bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Entry>(line).ok());
        entries.extend(lines.map(|entry| (entry.output.clone(), entry)));
    }
    Ok(entries)
}
