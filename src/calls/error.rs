use std::path::{Path, PathBuf};

/// Why one of this crate's calls failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum RunError {
    #[error(transparent)]
    Audio(#[from] soundward_core::Error),
    #[error(transparent)]
    File(#[from] soundward_io::Error),
    #[error(transparent)]
    Cues(#[from] soundward_binaural::Error),
    #[error(transparent)]
    Features(#[from] soundward_salsa::Error),
    #[error(transparent)]
    Tracker(#[from] soundward_track::Error),
    #[error(transparent)]
    Crnn(#[from] soundward_crnn::Error),
    #[error(transparent)]
    Ears(#[from] soundward_ears::Error),
    #[error(transparent)]
    Elevation(#[from] soundward_elevation::Error),
    #[error(transparent)]
    Network(#[from] soundward_nn::Error),
    #[error(transparent)]
    Scene(#[from] soundward_sim::Error),
    #[error(transparent)]
    Lab(#[from] soundward_lab::Error),
    #[error("say what recorded it with the setting `array`, the setting `hrtf` or the setting `model`")]
    NoReceiver,
    #[error("it has {found} channel(s), but {what} needs {expected}")]
    Channels { found: usize, what: &'static str, expected: usize },
    #[error("{0}")]
    Settings(String),
    #[error("the rows could not be written: {0}")]
    Output(std::io::Error),
    #[error("{}: {cause}", path.display())]
    InFile { path: PathBuf, cause: Box<RunError> },
    #[error("{cause}; the rows before that are in {}", rows.display())]
    Unfinished { cause: Box<RunError>, rows: PathBuf },
}

impl RunError {
    /// Names a file, unless the error does already.
    pub(crate) fn in_file(path: &Path, cause: impl Into<Self>) -> Self {
        match cause.into() {
            named @ (Self::File(_) | Self::InFile { .. }) => named,
            cause => Self::InFile { path: path.into(), cause: cause.into() },
        }
    }

    pub(crate) fn refused(path: &Path, reason: impl ToString) -> Self {
        soundward_io::Error::refused(path, reason).into()
    }
}
