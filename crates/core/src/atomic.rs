use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

/// A file that appears whole or not at all. Dropping it leaves the destination as it was.
#[derive(Debug)]
pub struct PendingFile {
    temporary: NamedTempFile,
    destination: PathBuf,
}

impl PendingFile {
    /// Starts a hidden file beside `destination`, making its folder if need be.
    pub fn new(destination: &Path) -> io::Result<Self> {
        // Write through a link rather than replace it.
        let destination = destination.canonicalize().or_else(|_| std::path::absolute(destination))?;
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
        Ok(Self { temporary, destination })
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
        self.temporary.persist(&self.destination)?;
        Ok(())
    }

    /// Writes a whole file.
    pub fn write(destination: &Path, contents: &[u8]) -> io::Result<()> {
        let pending = Self::new(destination)?;
        io::Write::write_all(&mut pending.file(), contents)?;
        pending.commit()
    }
}
