//! Work on many files: shards, progress, and going on past a bad one.

use std::{
    collections::{HashMap, hash_map::Entry},
    fmt::Debug,
    path::{Path, PathBuf},
    str::FromStr,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use soundward::{
    PendingFile,
    io::{AUDIO_EXTENSIONS, find_files},
};

use crate::{print::note, progress};

/// Every `count`-th item, from the `index`-th.
#[derive(Clone, Copy)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    pub fn of<T>(self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        items.into_iter().skip(self.index).step_by(self.count).collect()
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let shard = text
            .split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }));
        shard.filter(|shard| shard.index < shard.count).ok_or("write I/N, with I from 0 to N - 1")
    }
}

/// One audio file of a folder.
pub struct Job {
    pub input: PathBuf,
    pub out: PathBuf,
    /// Whether the output is there, and newer than all that it is made from.
    pub is_done: bool,
}

/// Each audio file under `folder`, with the same relative path under `out` and another extension.
/// Outputs that came from another folder, or other `settings`, are neither trusted nor replaced.
pub fn mirrored(
    folder: &Path,
    out: &Path,
    extension: &str,
    settings: &impl Debug,
    also_from: &[&PathBuf],
) -> Result<Vec<Job>> {
    let modified = |path: &PathBuf| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let (mut jobs, mut taken) = (Vec::new(), HashMap::new());
    for input in find_files(folder, AUDIO_EXTENSIONS)? {
        let out = out.join(input.strip_prefix(folder)?).with_extension(extension);
        if let Some(other) = taken.insert(out.clone(), input.clone()) {
            bail!("{} and {} would both be written to {}", other.display(), input.display(), out.display());
        }
        let is_done = out.exists()
            && also_from.iter().chain([&&input]).all(|source| modified(source) <= modified(&out));
        jobs.push(Job { input, out, is_done });
    }
    ensure!(!jobs.is_empty(), "{}: it has no audio files", folder.display());
    let source = format!("{:x}", Sha256::digest(folder.canonicalize()?.as_os_str().as_encoded_bytes()));
    record(
        &out.join(format!(".soundward-{}-{extension}", &source[..12])),
        &format!("{settings:?}\n"),
        jobs.iter().any(|job| job.out.exists()),
    )?;
    Ok(jobs)
}

/// Runs every job, a thread to each, and reports each failure as it happens.
pub fn run<T: Sync>(jobs: &[T], work: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    let (bar, next, failures) = (progress::bar(jobs.len()), AtomicUsize::new(0), AtomicUsize::new(0));
    rayon::broadcast(|_| {
        while let Some(job) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
            if let Err(error) = work(job) {
                bar.suspend(|| note(format_args!("error: {error:#}")));
                failures.fetch_add(1, Ordering::Relaxed);
            }
            bar.inc(1);
        }
    });
    bar.finish_and_clear();
    let failures = failures.into_inner();
    ensure!(failures == 0, "{failures} of {} files failed", jobs.len());
    Ok(())
}

/// What is planned once for each rate or channel count, and copied for each file.
pub struct Plans<T>(Mutex<HashMap<usize, T>>);

impl<T: Clone> Plans<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn get<E>(&self, key: usize, plan: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        Ok(match self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key) {
            Entry::Occupied(planned) => planned.get().clone(),
            Entry::Vacant(place) => place.insert(plan()?).clone(),
        })
    }
}

/// Writes what a folder's files are made with. If it is `occupied`, that must be on record already.
pub fn record(path: &Path, text: &str, occupied: bool) -> Result<()> {
    let known = std::fs::read_to_string(path).ok();
    let folder = path.parent().unwrap_or(path).display();
    ensure!(
        !occupied || known.is_some_and(|known| known == text),
        "{folder}: the folder holds files made in another way: choose another, or empty it"
    );
    PendingFile::write(path, text.as_bytes()).with_context(|| path.display().to_string())
}

/// Refuses an output that is one of the inputs.
pub fn protect<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let same = |input: &PathBuf| {
        output.canonicalize().is_ok_and(|output| input.canonicalize().is_ok_and(|input| input == output))
    };
    ensure!(
        !inputs.into_iter().any(same),
        "{}: it is an input, and will not be written over",
        output.display()
    );
    Ok(())
}
