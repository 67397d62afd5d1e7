use std::path::PathBuf;

use crate::FORMAT_VERSION;

/// The result of this crate's functions.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a network could not be built, trained, stored or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Audio(#[from] soundward_core::Error),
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
    #[error("`{0}` would be frozen at random values: it is not among the weights that training starts from")]
    FrozenAtRandom(String),
    #[error("the weight `{0}` got no gradient: the loss does not depend on it, so freeze it or use it")]
    NoGradient(String),
    #[error("the network's output is not finite: its weights are unusable")]
    NotFinite,
    #[error(transparent)]
    Examples(Box<dyn std::error::Error + Send + Sync>),
    #[error("a network needs at most 16 hidden layers, each 1 to 4096 wide, not {0:?}")]
    Layers(Vec<usize>),
    #[error("the model reads {expected} features at a time, not {found}")]
    Width { expected: usize, found: usize },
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
    #[error("{0}")]
    Tensor(String),
}

impl Error {
    /// For [`Examples`](crate::Examples) that could not be made.
    pub fn examples(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Examples(Box::new(cause))
    }
}

impl From<Error> for soundward_core::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Audio(error) => error,
            other => Self::Inference(other.to_string()),
        }
    }
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        match error {
            candle_core::Error::WrappedContext { wrapped, .. } if wrapped.is::<Self>() => {
                *wrapped.downcast().expect("its type is checked")
            }
            other => Self::Tensor(first_line(other)),
        }
    }
}

/// candle appends a backtrace to its messages.
pub(crate) fn first_line(error: impl ToString) -> String {
    error.to_string().lines().next().unwrap_or_default().into()
}
