use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Component, Path, PathBuf},
};

use tempfile::NamedTempFile;

/// What a writer may replace: an empty file, or one of the kind that it writes.
#[derive(Clone, Copy, Debug)]
pub struct FileKind {
    /// For messages, such as "a plot".
    pub name: &'static str,
    /// Whether the file at a path, which starts with these bytes, is of this kind.
    pub recognises: fn(&Path, &[u8]) -> bool,
}

impl FileKind {
    const START_BYTES: u64 = 4096;

    /// Fails if writing to `path` would destroy a file of another kind.
    pub fn check_replaceable(self, path: &Path) -> io::Result<()> {
        if !path.is_file() {
            return Ok(());
        }
        let mut start = Vec::new();
        File::open(path)?.take(Self::START_BYTES).read_to_end(&mut start)?;
        if start.is_empty() || (self.recognises)(path, &start) {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "it exists and is not {}, so it will not be written over: choose another name",
            self.name
        )))
    }
}

/// A file that appears whole or not at all. Dropping it leaves the destination as it was.
#[derive(Debug)]
pub struct PendingFile {
    temporary: NamedTempFile,
    destination: PathBuf,
    /// `None` if any file may be replaced.
    kind: Option<FileKind>,
}

impl PendingFile {
    /// Starts a hidden file beside `destination`, making its folder if need be. It will replace any file.
    pub fn new(destination: &Path) -> io::Result<Self> {
        let destination = Self::resolve(destination)?;
        if destination.exists() && !destination.is_file() {
            return Err(io::Error::other("it exists and is not a regular file"));
        }
        let folder = destination.parent().unwrap_or(&destination);
        if let Some(file) = folder.ancestors().find(|ancestor| ancestor.is_file()) {
            return Err(io::Error::other(format!("{} is a file, not a folder", file.display())));
        }
        fs::create_dir_all(folder)?;
        let temporary =
            tempfile::Builder::new().prefix(".partial-").make_in(folder, |path| File::create_new(path))?;
        Ok(Self { temporary, destination, kind: None })
    }

    /// The same, but it replaces only a file of its own kind. That is checked now, and again at the end.
    pub fn of_kind(kind: FileKind, destination: &Path) -> io::Result<Self> {
        let pending = Self { kind: Some(kind), ..Self::new(destination)? };
        kind.check_replaceable(&pending.destination)?;
        Ok(pending)
    }

    /// The one spelling of the place that a path names, through links, whether or not a file is there yet.
    pub fn resolve(path: &Path) -> io::Result<PathBuf> {
        let mut resolved = PathBuf::new();
        for part in std::path::absolute(path)?.components() {
            match part {
                Component::ParentDir => _ = resolved.pop(),
                part => resolved.push(part),
            }
            if resolved.file_name().is_some() {
                resolved = resolved.canonicalize().unwrap_or(resolved);
            }
        }
        Ok(resolved)
    }

    /// Where the contents go for now.
    pub fn path(&self) -> &Path {
        self.temporary.path()
    }

    /// The open file.
    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    /// Flushes the contents to the disk and moves them into place.
    pub fn commit(self) -> io::Result<()> {
        self.file().sync_all()?;
        if let Some(kind) = self.kind {
            kind.check_replaceable(&self.destination)?;
        }
        self.temporary.persist(&self.destination)?;
        Ok(())
    }

    /// Writes `contents`, and commits them.
    pub fn commit_with(self, contents: &[u8]) -> io::Result<()> {
        io::Write::write_all(&mut self.file(), contents)?;
        self.commit()
    }

    /// Writes a whole file, over any that is there.
    pub fn write(destination: &Path, contents: &[u8]) -> io::Result<()> {
        Self::new(destination)?.commit_with(contents)
    }
}
