//! What every call does with a recording.

use std::path::{Path, PathBuf};

use soundward_core::PendingFile;
use soundward_io::{AudioReader, Notice, Notify};

use crate::RunError;

pub(super) fn expect_channels(
    reader: &AudioReader,
    what: &'static str,
    expected: usize,
) -> Result<(), RunError> {
    match reader.channels() {
        found if found == expected => Ok(()),
        found => Err(RunError::in_file(reader.name(), RunError::Channels { found, what, expected })),
    }
}

pub(super) fn pass_on_warnings(reader: &mut AudioReader, notify: Notify) {
    reader.take_warnings().iter().for_each(|warning| notify(Notice::Warning(warning.to_string())));
}

/// A file's or a folder's one spelling, or a built-in name as it is.
pub(super) fn resolved_name(name: &Path) -> String {
    let path = PendingFile::resolve(name).ok().filter(|path| path.exists());
    path.as_deref().unwrap_or(name).to_string_lossy().into()
}

/// A folder's path as seen from its results, which stays the same when the two move together.
pub(super) fn way_to(folder: &Path, results: &Path) -> String {
    let [folder, results] = [folder, results].map(|path| PendingFile::resolve(path).unwrap_or(path.into()));
    let shared = folder.iter().zip(&results).take_while(|(a, b)| a == b).count();
    let up = results.iter().skip(shared).map(|_| "..".as_ref());
    PathBuf::from_iter(up.chain(folder.iter().skip(shared))).to_string_lossy().into()
}
