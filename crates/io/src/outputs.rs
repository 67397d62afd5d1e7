//! Keeps an output from costing an input, or another run's work.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use same_file::{Handle, is_same_file};
use soundward_core::{FileKind, PendingFile};

use crate::{Cause, Error, error::in_file};

/// Whether two paths name one file, however they are spelt or linked, and whether or not it exists yet.
pub fn is_same_place(a: &Path, b: &Path) -> bool {
    // Opening a pipe to compare it would wait for its other end.
    if a.is_file() && b.is_file() {
        return is_same_file(a, b).unwrap_or(false);
    }
    PendingFile::resolve(a).is_ok_and(|a| PendingFile::resolve(b).is_ok_and(|b| a == b))
}

/// Refuses an output that is one of the inputs.
pub fn protect_inputs<P: AsRef<Path>>(
    output: &Path,
    inputs: impl IntoIterator<Item = P>,
) -> Result<(), Error> {
    if inputs.into_iter().any(|input| input.as_ref().exists() && is_same_place(output, input.as_ref())) {
        return Err(Error::refused(output, "it is an input, and will not be written over"));
    }
    Ok(())
}

/// Writes a whole file atomically, over nothing but one of its own kind.
pub fn write_file(kind: FileKind, path: &Path, contents: &[u8]) -> Result<(), Error> {
    in_file(path, || Ok(PendingFile::of_kind(kind, path)?.commit_with(contents)?))
}

/// Keeps other runs away from an output for as long as it lives. The system frees it if the run is killed.
#[derive(Debug)]
pub struct RunLock {
    path: PathBuf,
    _locked: Handle,
}

impl RunLock {
    /// Locks the hidden file `.NAME.lock` beside an output, or fails at once.
    pub fn new(output: &Path) -> Result<Self, Error> {
        in_file(output, || {
            let path = hidden_beside(output, "lock")?;
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            loop {
                let file = File::options().create(true).append(true).open(&path)?;
                if !try_lock(&file) {
                    return Err(Cause::refused("another run is writing it"));
                }
                // The run before may have removed the file while this one was opening it.
                let locked = Handle::from_file(file)?;
                if Handle::from_path(&path).is_ok_and(|current| current == locked) {
                    return Ok(Self { path, _locked: locked });
                }
            }
        })
    }
}

impl Drop for RunLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// `.NAME.EXTENSION`, in the folder that holds `path`.
pub(crate) fn hidden_beside(path: &Path, extension: &str) -> Result<PathBuf, Cause> {
    let path = PendingFile::resolve(path)?;
    let mut name = std::ffi::OsString::from(".");
    name.push(path.file_name().ok_or_else(|| Cause::refused("it has no name"))?);
    Ok(path.with_file_name(name).with_added_extension(extension))
}

/// Whether no other run holds the file. A cluster's file system may have no locks, and then none does.
pub(crate) fn try_lock(file: &File) -> bool {
    !matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}
