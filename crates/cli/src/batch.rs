//! Work on many files: shards, progress, and going on past a bad one.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    str::FromStr,
    sync::atomic::{AtomicUsize, Ordering},
};

use anyhow::{Result, bail, ensure};
use soundward::io::{AUDIO_EXTENSIONS, find_files};

use crate::{common::note, progress};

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

/// Each audio file under `folder`, with the same relative path under `out` and another extension.
pub fn mirrored(folder: &Path, out: &Path, extension: &str) -> Result<Vec<(PathBuf, PathBuf)>> {
    let (mut pairs, mut taken) = (Vec::new(), HashMap::new());
    for input in find_files(folder, AUDIO_EXTENSIONS)? {
        let output = out.join(input.strip_prefix(folder)?).with_extension(extension);
        if let Some(other) = taken.insert(output.clone(), input.clone()) {
            bail!(
                "{} and {} would both be written to {}",
                other.display(),
                input.display(),
                output.display()
            );
        }
        pairs.push((input, output));
    }
    ensure!(!pairs.is_empty(), "{}: it has no audio files", folder.display());
    Ok(pairs)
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
