use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::Error;

/// The extensions of the audio files that are looked for in folders.
pub const AUDIO_EXTENSIONS: &[&str] =
    &["wav", "wave", "rf64", "bwf", "flac", "ogg", "oga", "aif", "aiff", "aifc", "mp3", "sph"];

/// Whether a path ends in one of these extensions, in any letter case.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|found| extensions.iter().any(|extension| found.eq_ignore_ascii_case(extension)))
}

/// The files with one of these extensions at any depth, in the order of their paths.
/// Hidden files and folders, such as macOS's `._x.wav`, are passed over.
pub fn find_files(folder: impl AsRef<Path>, extensions: &[&str]) -> Result<Vec<PathBuf>, Error> {
    let walk = WalkDir::new(&folder).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && has_extension(entry.path(), extensions) => {
                files.push(entry.into_path())
            }
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(folder.as_ref()).to_owned();
                // A broken link to something else, or a disk's own folder, is as stray as a note.
                let stray = error.depth() > 0
                    && (is_hidden(&path)
                        || path.ends_with("lost+found")
                        || !(path.is_dir() || has_extension(&path, extensions)));
                if !stray {
                    return Err(Error::new(
                        &path,
                        error
                            .into_io_error()
                            .unwrap_or_else(|| std::io::Error::other("its links form a loop")),
                    ));
                }
            }
        }
    }
    Ok(files)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
