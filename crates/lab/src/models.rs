//! Models by name or file, whatever their kind.

use std::path::Path;

use soundward_crnn::{self as crnn, Crnn};
use soundward_ears::{self as ears, Ears};
use soundward_elevation::{self as elevation, Elevation};
use soundward_nn::{Architecture, ModelFile, Weights};

use crate::{Error, TrackerModel, TrackerWeights};

/// A model of any of the four kinds.
#[derive(Clone, Debug)]
pub enum AnyModel {
    /// Like `events`.
    Crnn(Box<crnn::Model>),
    /// Like `binaural`.
    Ears(Box<ears::Model>),
    /// Like `elevation`.
    Elevation(Box<elevation::Model>),
    /// Like `tracker`.
    Tracker(TrackerModel),
}

impl AnyModel {
    /// The names of the built-in models.
    pub const BUILT_IN: [&str; 4] =
        [Ears::BUILT_IN, Elevation::BUILT_IN, Crnn::BUILT_IN, TrackerWeights::BUILT_IN];

    /// A built-in model by its name in any letter case, or else a model file.
    pub fn open(name: impl AsRef<Path>) -> Result<Self, Error> {
        let name = name.as_ref();
        Ok(match &*name.to_string_lossy().to_lowercase() {
            Crnn::BUILT_IN => Self::Crnn(crnn::Model::built_in()?.into()),
            Ears::BUILT_IN => Self::Ears(ears::Model::built_in()?.into()),
            Elevation::BUILT_IN => Self::Elevation(elevation::Model::built_in()?.into()),
            TrackerWeights::BUILT_IN => Self::Tracker(TrackerModel::built_in()?),
            _ if name.exists() => {
                Self::from_file(ModelFile::load(name)?).map_err(|cause| Error::in_file(name, cause))?
            }
            _ => {
                let reason =
                    format!("no such model file, and the built-in models are {}", Self::BUILT_IN.join(", "));
                return Err(Error::refused(name, reason));
            }
        })
    }

    /// The same, where only a CRNN will do.
    pub fn open_crnn(name: impl AsRef<Path>) -> Result<crnn::Model, Error> {
        match Self::open(&name)? {
            Self::Crnn(model) => Ok(*model),
            other => Err(other.unsuited(name.as_ref(), "a CRNN")),
        }
    }

    /// The same, where only a model like `binaural` will do.
    pub fn open_ears(name: impl AsRef<Path>) -> Result<ears::Model, Error> {
        match Self::open(&name)? {
            Self::Ears(model) => Ok(*model),
            other => Err(other.unsuited(name.as_ref(), "a full-sphere model like `binaural`")),
        }
    }

    /// Its tensors by name.
    pub fn weights(&self) -> &Weights {
        match self {
            Self::Crnn(model) => model.weights(),
            Self::Ears(model) => model.weights(),
            Self::Elevation(model) => model.weights(),
            Self::Tracker(model) => model.weights(),
        }
    }

    /// Tells it from any model with other settings or weights.
    pub fn fingerprint(&self) -> Result<soundward_core::Fingerprint, Error> {
        Ok(match self {
            Self::Crnn(model) => model.fingerprint(),
            Self::Ears(model) => model.fingerprint(),
            Self::Elevation(model) => model.fingerprint(),
            Self::Tracker(model) => model.fingerprint(),
        }?)
    }

    pub(crate) fn unsuited(&self, name: &Path, needed: &str) -> Error {
        let kind = match self {
            Self::Crnn(_) => "a CRNN",
            Self::Ears(_) => "a full-sphere model for two ears",
            Self::Elevation(_) => "the elevation paper's",
            Self::Tracker(_) => "the tracker's",
        };
        Error::refused(name, format!("it is another kind of network ({kind}), where {needed} is needed"))
    }

    fn from_file(file: ModelFile) -> Result<Self, Error> {
        Ok(match file.kind() {
            Crnn::KIND => Self::Crnn(crnn::Model::from_file(file)?.into()),
            Ears::KIND => Self::Ears(ears::Model::from_file(file)?.into()),
            Elevation::KIND => Self::Elevation(elevation::Model::from_file(file)?.into()),
            TrackerWeights::KIND => Self::Tracker(TrackerModel::from_file(file)?),
            kind => return Err(Error::Settings(format!("it holds the kind `{kind}`, which is not a model"))),
        })
    }
}
