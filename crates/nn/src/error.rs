use std::path::PathBuf;

use crate::FORMAT_VERSION;

/// The result of this crate's functions.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a network could not be built, trained, stored or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("{name}: not a usable {expected}: {reason}")]
    Format { name: String, expected: &'static str, reason: String },
    #[error(
        "{name}: format version {found} is newer than the {FORMAT_VERSION} that this release reads: upgrade Soundward"
    )]
    NewerFormat { name: String, found: u64 },
    #[error("{name}: it holds the kind `{found}`, but `{expected}` is needed")]
    Kind { name: String, found: String, expected: &'static str },
    #[error("the weights have no tensor `{0}`")]
    MissingTensor(String),
    #[error("the network has no place for the tensor `{0}`")]
    ExtraTensor(String),
    #[error("the tensor `{name}` has the shape {found:?}, but the network needs {expected:?}")]
    TensorShape { name: String, found: Vec<usize>, expected: Vec<usize> },
    #[error("the tensor `{0}` has values that are not finite")]
    TensorValues(String),
    #[error("no layer's name starts with `{0}`, so there is nothing to freeze")]
    NothingToFreeze(String),
    #[error("{0}")]
    Settings(String),
    #[error("training stopped at step {step} because {what} is not finite: lower the learning rate")]
    Diverged { step: usize, what: String },
    #[error("training was interrupted after step {0}")]
    Interrupted(usize),
    #[error("{}: this checkpoint is from a run with other settings or data: delete it to start afresh", .0.display())]
    OtherRun(PathBuf),
    #[error("cannot use CUDA: {0}")]
    NoCuda(String),
    #[error("tensor operation failed: {0}")]
    Tensor(String),
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::Tensor(first_line(error))
    }
}

/// candle appends a backtrace to its messages.
pub(crate) fn first_line(error: impl ToString) -> String {
    error.to_string().lines().next().unwrap_or_default().into()
}
