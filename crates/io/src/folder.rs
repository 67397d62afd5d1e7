use std::path::{Path, PathBuf};

use file_format::{FileFormat, Kind};
use walkdir::WalkDir;

use crate::{Error, Notice, Notify};

/// The extensions of the audio files that are looked for in folders. Well-known formats that are
/// not read are among them, so that such a file is refused by name rather than passed over.
#[rustfmt::skip]
pub const AUDIO_EXTENSIONS: &[&str] = &[
    // Read.
    "wav", "wave", "rf64", "bw64", "bwf", "amb", "flac", "ogg", "oga", "aif", "aiff", "aifc", "mp2", "mp3", "sph",
    // Refused.
    "aac", "ac3", "amr", "ape", "au", "caf", "dsf", "m4a", "m4b", "mka", "mpc", "opus", "snd", "spx", "w64",
    "weba", "wma", "wv",
];
/// Sound that its contents do not give away.
const HEADERLESS_EXTENSIONS: &[&str] = &["gsm", "pcm", "raw"];

/// Whether a path ends in one of these extensions, in any letter case.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|found| extensions.iter().any(|extension| found.eq_ignore_ascii_case(extension)))
}

/// The files with one of these extensions at any depth, in the order of their paths.
/// Hidden files and folders, such as macOS's `._x.wav`, are passed over.
pub fn find_files(folder: impl AsRef<Path>, extensions: &[&str]) -> Result<Vec<PathBuf>, Error> {
    walk(folder.as_ref(), |path| has_extension(path, extensions))
}

/// The audio files in a folder. Sound or video under another name is passed over with a warning.
pub(crate) fn find_recordings(folder: &Path, notify: Notify) -> Result<Vec<PathBuf>, Error> {
    let has_sound = |path: &Path| {
        has_extension(path, HEADERLESS_EXTENSIONS)
            || FileFormat::from_file(path)
                .is_ok_and(|format| matches!(format.kind(), Kind::Audio | Kind::Video))
    };
    let is_named_as_audio = |path: &Path| has_extension(path, AUDIO_EXTENSIONS);
    let found = walk(folder, |path| is_named_as_audio(path) || has_sound(path))?;
    let (recordings, others): (Vec<_>, Vec<_>) = found.into_iter().partition(|path| is_named_as_audio(path));
    if let Some(first) = others.first() {
        notify(Notice::Warning(format!(
            "{} file(s) that may hold sound are passed over, such as {}: only audio files with their usual extensions are read",
            others.len(),
            first.display()
        )));
    }
    Ok(recordings)
}

/// A broken link is listed as any file is, so that it fails alone when it is opened.
fn walk(folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>, Error> {
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())) {
        let error = match entry {
            Ok(entry) if entry.file_type().is_file() && is_wanted(entry.path()) => {
                files.push(entry.into_path());
                continue;
            }
            Ok(_) => continue,
            Err(error) => error,
        };
        let path = error.path().unwrap_or(folder).to_owned();
        let is_stray = is_hidden(&path) || path.ends_with("lost+found");
        if error.depth() == 0 || (path.is_dir() && !is_stray) {
            let cause =
                error.into_io_error().unwrap_or_else(|| std::io::Error::other("its links form a loop"));
            return Err(Error::new(&path, cause));
        }
        if !is_stray && is_wanted(&path) {
            files.push(path);
        }
    }
    Ok(files)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
