use std::{
    fmt,
    path::{Path, PathBuf},
};

/// Something about a file that its user should know, but that does not stop it from being read.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ReadWarning {
    /// The file, or the stream's name.
    pub path: PathBuf,
    /// What was noticed.
    pub concern: Concern,
}

impl ReadWarning {
    pub(crate) fn new(path: &Path, concern: Concern) -> Self {
        Self { path: path.into(), concern }
    }
}

impl fmt::Display for ReadWarning {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.path.display(), self.concern)
    }
}

/// What a [`ReadWarning`] is about.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Concern {
    #[error("its header is unfinished: it gives {declared} frames, but more follow, and they are read too")]
    UnfinishedHeader { declared: u64 },
    #[error(
        "it ends inside a frame, whose {bytes} byte(s) are left: it was cut short, or has another format"
    )]
    PartialFrame { bytes: usize },
    #[error("{bytes} byte(s) after frame {frame} are not known as audio or tags, and are left")]
    UnreadBytes { frame: u64, bytes: u64 },
    #[error("what follows frame {frames} is left, because {} ends there", shortest.display())]
    LongerChannel { frames: u64, shortest: PathBuf },
}
