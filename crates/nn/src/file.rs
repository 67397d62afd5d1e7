use std::{collections::HashMap, fs, io::Read, path::Path};

use candle_core::{DType, Device, Tensor};
use safetensors::SafeTensors;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use soundward_core::{FileKind, PendingFile};

use crate::{Error, Result, Weights, error::first_line, parameters::check_finite};

/// The version of the model and checkpoint files that this release writes.
pub const FORMAT_VERSION: u64 = 1;
const METADATA_KEY: &str = "soundward";

/// What a model may be written over.
pub const MODEL_FILE: FileKind = FileKind {
    name: "a Soundward model",
    recognises: |path, start| stored_kind(path, start).is_some_and(|kind| kind != ModelFile::CHECKPOINT),
};
const CHECKPOINT_FILE: FileKind = FileKind {
    name: "a checkpoint",
    recognises: |path, start| stored_kind(path, start).is_some_and(|kind| kind == ModelFile::CHECKPOINT),
};

/// A safetensors file that also says what it holds: a model or a checkpoint.
#[derive(Clone, Debug)]
pub struct ModelFile {
    name: String,
    header: Header,
    weights: Weights,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Header {
    format_version: u64,
    #[serde(default)]
    kind: String,
    #[serde(default)]
    description: Value,
}

impl ModelFile {
    /// The kind of a file that a training run resumes from.
    pub const CHECKPOINT: &str = "checkpoint";

    /// Writes a file atomically. A model replaces only a model, and a checkpoint a checkpoint.
    pub fn save(path: &Path, kind: &str, description: &impl Serialize, weights: &Weights) -> Result<()> {
        let failed = |reason: String| Error::File { path: path.into(), cause: std::io::Error::other(reason) };
        let description = serde_json::to_value(description).map_err(|error| failed(error.to_string()))?;
        let header = Header { format_version: FORMAT_VERSION, kind: kind.into(), description };
        let metadata = HashMap::from([(METADATA_KEY.into(), serde_json::json!(header).to_string())]);
        let bytes =
            safetensors::serialize(weights, Some(metadata)).map_err(|error| failed(error.to_string()))?;
        let replaces = if kind == Self::CHECKPOINT { CHECKPOINT_FILE } else { MODEL_FILE };
        PendingFile::of_kind(replaces, path)
            .and_then(|pending| pending.commit_with(&bytes))
            .map_err(|cause| Error::File { path: path.into(), cause })
    }

    /// Reads a file.
    pub fn load(path: &Path) -> Result<Self> {
        Self::from_bytes(&path.display().to_string(), &read(path)?)
    }

    /// Reads a file's contents. `name` is for error messages.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self> {
        let unusable = |reason: String| Error::Format { name: name.into(), expected: "model file", reason };
        let (_, metadata) = SafeTensors::read_metadata(bytes)
            .map_err(|error| unusable(format!("it is truncated or not safetensors ({error})")))?;
        let text = metadata.metadata().as_ref().and_then(|entries| entries.get(METADATA_KEY));
        let text =
            text.ok_or_else(|| unusable("it has weights but no settings: import them first".into()))?;
        let header: Header = serde_json::from_str(text).map_err(|error| unusable(error.to_string()))?;
        if header.format_version > FORMAT_VERSION {
            return Err(Error::NewerFormat { name: name.into(), found: header.format_version });
        }
        let tensors = candle_core::safetensors::load_buffer(bytes, &Device::Cpu)
            .map_err(|error| unusable(first_line(error)))?;
        let weights = finite_f32(tensors).map_err(|error| unusable(error.to_string()))?;
        Ok(Self { name: name.into(), header, weights })
    }

    /// What sort of model this is.
    pub fn kind(&self) -> &str {
        &self.header.kind
    }

    /// The settings stored with the tensors.
    pub fn description(&self) -> &Value {
        &self.header.description
    }

    /// The tensors.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// The settings and tensors, if the file is of the `expected` kind.
    pub fn into_parts<D: DeserializeOwned>(self, expected: &'static str) -> Result<(D, Weights)> {
        let Self { name, header, weights } = self;
        if header.kind != expected {
            return Err(Error::Kind { name, found: header.kind, expected });
        }
        match serde_json::from_value(header.description) {
            Ok(description) => Ok((description, weights)),
            Err(error) => Err(Error::Format { name, expected: "model file", reason: error.to_string() }),
        }
    }
}

/// Reads only the header, so a large or truncated file is recognised too.
fn stored_kind(path: &Path, start: &[u8]) -> Option<String> {
    let (length, _) = start.split_first_chunk().filter(|(_, rest)| rest.starts_with(b"{"))?;
    let mut file = std::io::BufReader::new(fs::File::open(path).ok()?);
    file.seek_relative(length.len() as i64).ok()?;
    let contents: Value = serde_json::from_reader(file.take(u64::from_le_bytes(*length))).ok()?;
    Some(serde_json::from_str::<Header>(contents["__metadata__"][METADATA_KEY].as_str()?).ok()?.kind)
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|cause| Error::File { path: path.into(), cause })
}

pub(crate) fn finite_f32(tensors: impl IntoIterator<Item = (String, Tensor)>) -> Result<Weights> {
    let convert = |(name, tensor): (String, Tensor)| {
        let tensor = tensor.to_dtype(DType::F32)?;
        check_finite(&name, &tensor)?;
        Ok((name, tensor))
    };
    tensors.into_iter().map(convert).collect()
}
