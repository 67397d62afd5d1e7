use std::{collections::HashMap, fs, io::Read, path::Path};

use candle_core::{DType, Device, Tensor, pickle};
use safetensors::SafeTensors;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use soundward_core::PendingFile;

use crate::{Error, Result, Weights, error::first_line, parameters::check_finite};

/// The version of the model and checkpoint files that this release writes.
pub const FORMAT_VERSION: u64 = 1;
const METADATA_KEY: &str = "soundward";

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
    /// Writes a file atomically.
    pub fn save(path: &Path, kind: &str, description: &impl Serialize, weights: &Weights) -> Result<()> {
        let failed = |reason: String| Error::File { path: path.into(), cause: std::io::Error::other(reason) };
        let description = serde_json::to_value(description).map_err(|error| failed(error.to_string()))?;
        let header = Header { format_version: FORMAT_VERSION, kind: kind.into(), description };
        let metadata = HashMap::from([(METADATA_KEY.into(), serde_json::json!(header).to_string())]);
        let bytes =
            safetensors::serialize(weights, Some(metadata)).map_err(|error| failed(error.to_string()))?;
        PendingFile::write(path, &bytes).map_err(|cause| Error::File { path: path.into(), cause })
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
        let text = text
            .ok_or_else(|| unusable("it has weights but no settings: `soundward import` adds them".into()))?;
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

/// Reads the tensors of a plain safetensors file or a PyTorch zip checkpoint, Lightning's included.
/// Nothing in a checkpoint is executed.
pub fn read_foreign_weights(path: &Path) -> Result<Weights> {
    let unusable = |reason: String| Error::Format {
        name: path.display().to_string(),
        expected: "safetensors file or PyTorch zip checkpoint",
        reason,
    };
    let mut magic = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(4).read_to_end(&mut magic))
        .map_err(|cause| Error::File { path: path.into(), cause })?;
    let tensors = if magic == b"PK\x03\x04" {
        read_checkpoint(path)
    } else {
        candle_core::safetensors::load_buffer(&read(path)?, &Device::Cpu).map(Vec::from_iter)
    };
    finite_f32(tensors.map_err(|error| unusable(first_line(error)))?)
        .map_err(|error| unusable(error.to_string()))
}

fn read_checkpoint(path: &Path) -> candle_core::Result<Vec<(String, Tensor)>> {
    let (key, listed) = match pickle::read_pth_tensor_info(path, false, Some("state_dict")) {
        Ok(listed) => (Some("state_dict"), listed),
        Err(_) => (None, pickle::read_pth_tensor_info(path, false, None)?),
    };
    // PyTorch does not compress, so a larger claim is false, and must not be allocated.
    let file_bytes = path.metadata()?.len() as usize;
    let values = |info: &pickle::TensorInfo| {
        info.layout.dims().iter().fold(1usize, |values, &size| values.saturating_mul(size.max(1)))
    };
    if let Some(info) = listed.iter().find(|info| values(info) > file_bytes) {
        candle_core::bail!("its tensor `{}` claims more values than the file has bytes", info.name);
    }
    pickle::read_all_with_key(path, key)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|cause| Error::File { path: path.into(), cause })
}

fn finite_f32(tensors: impl IntoIterator<Item = (String, Tensor)>) -> Result<Weights> {
    let convert = |(name, tensor): (String, Tensor)| {
        let tensor = tensor.to_dtype(DType::F32)?;
        check_finite(&name, &tensor)?;
        Ok((name, tensor))
    };
    tensors.into_iter().map(convert).collect()
}
