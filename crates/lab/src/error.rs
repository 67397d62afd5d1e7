use std::path::{Path, PathBuf};

/// Why data could not be prepared, or an experiment run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Audio(#[from] soundward_core::Error),
    #[error(transparent)]
    File(#[from] soundward_io::Error),
    #[error(transparent)]
    Scene(#[from] soundward_sim::Error),
    #[error(transparent)]
    Cues(#[from] soundward_binaural::Error),
    #[error(transparent)]
    Features(#[from] soundward_salsa::Error),
    #[error(transparent)]
    Crnn(#[from] soundward_crnn::Error),
    #[error(transparent)]
    Ears(#[from] soundward_ears::Error),
    #[error(transparent)]
    Elevation(#[from] soundward_elevation::Error),
    #[error(transparent)]
    Network(#[from] soundward_nn::Error),
    #[error(transparent)]
    Tracker(#[from] soundward_track::Error),
    #[error(transparent)]
    Score(#[from] soundward_metrics::UnknownClass),
    #[error("{}: {cause}", path.display())]
    InFile { path: PathBuf, cause: Box<Error> },
    #[error("{0}")]
    Settings(String),
}

impl Error {
    pub(crate) fn refused(path: impl AsRef<Path>, reason: impl ToString) -> Self {
        soundward_io::Error::refused(path.as_ref(), reason).into()
    }

    pub(crate) fn in_file(path: &Path, cause: impl Into<Self>) -> Self {
        Self::InFile { path: path.into(), cause: Box::new(cause.into()) }
    }
}

/// For [`Examples`](soundward_nn::Examples) that could not be made.
impl From<Error> for soundward_nn::Error {
    fn from(error: Error) -> Self {
        Self::examples(error)
    }
}
