use std::path::PathBuf;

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
    Elevation(#[from] soundward_elevation::Error),
    #[error(transparent)]
    Network(#[from] soundward_nn::Error),
    #[error(transparent)]
    Tracker(#[from] soundward_track::Error),
    #[error(transparent)]
    Score(#[from] soundward_metrics::UnknownClass),
    #[error("{}: {reason}", path.display())]
    Data { path: PathBuf, reason: String },
    #[error("{0}")]
    Settings(String),
}

impl Error {
    pub(crate) fn other_experiment(model: PathBuf) -> Self {
        Self::data(model, "it is from an experiment with other settings: use another folder")
    }

    pub(crate) fn data(path: impl Into<PathBuf>, reason: impl ToString) -> Self {
        Self::Data { path: path.into(), reason: reason.to_string() }
    }
}
