//! Weights that PyTorch stored.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufReader, Read},
    path::Path,
};

use candle_core::{
    Device, Tensor, bail,
    pickle::{Object, Stack, TensorInfo},
};
use zip::ZipArchive;

use crate::{
    Error, Result, Weights,
    error::first_line,
    file::{finite_f32, read},
};

/// The keys under which Lightning, PyTorch's tutorial and others keep the tensors.
const STATE_KEYS: [&str; 3] = ["state_dict", "model_state_dict", "model"];
/// What `DataParallel`, `torch.compile` and a wrapping module put into the tensors' names.
const WRAPPERS: [&str; 3] = ["module", "_orig_mod", "model"];

/// A plain safetensors file, or a PyTorch zip checkpoint, Lightning's included.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ForeignCheckpoint {
    /// The tensors, without any wrapper's part in their names.
    pub weights: Weights,
    /// The words and numbers that it stores under a name, at any depth: hyper-parameters and attributes.
    pub settings: BTreeMap<String, String>,
}

impl ForeignCheckpoint {
    /// Nothing in a checkpoint is executed.
    pub fn read(path: &Path) -> Result<Self> {
        let unusable = |reason: String| Error::Format {
            name: path.display().to_string(),
            expected: "safetensors file or PyTorch zip checkpoint",
            reason,
        };
        let unreadable = |cause| Error::File { path: path.into(), cause };
        let file = File::open(path).map_err(unreadable)?;
        let mut magic = Vec::new();
        (&file).take(4).read_to_end(&mut magic).map_err(unreadable)?;
        let mut settings = BTreeMap::new();
        let tensors = if magic == b"PK\x03\x04" {
            read_archive(file, &mut settings)
        } else {
            candle_core::safetensors::load_buffer(&read(path)?, &Device::Cpu).map(Vec::from_iter)
        };
        let tensors = tensors.map_err(|error| unusable(first_line(error)))?;
        let unwrapped = tensors.into_iter().map(|(name, tensor)| {
            (Vec::from_iter(name.split('.').filter(|part| !WRAPPERS.contains(part))).join("."), tensor)
        });
        Ok(Self { weights: finite_f32(unwrapped).map_err(|error| unusable(error.to_string()))?, settings })
    }
}

/// The tensors of a [`ForeignCheckpoint`].
pub fn read_foreign_weights(path: &Path) -> Result<Weights> {
    Ok(ForeignCheckpoint::read(path)?.weights)
}

fn read_archive(
    file: File,
    settings: &mut BTreeMap<String, String>,
) -> candle_core::Result<Vec<(String, Tensor)>> {
    let file_bytes = file.metadata()?.len();
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    let Some(pickle) =
        archive.file_names().flatten().find(|name| name.ends_with("data.pkl")).map(String::from)
    else {
        bail!("it has no data.pkl")
    };
    let mut stack = Stack::empty();
    stack.read_loop(&mut BufReader::new(archive.by_name(&pickle)?))?;
    let root = stack.finalize()?;
    collect_settings(&root, settings);
    let Object::Dict(mut entries) = root else {
        bail!("it holds no dictionary: save the model's `state_dict()`")
    };
    let state_at = |wanted: &&str| {
        entries
            .iter()
            .position(|entry| matches!(entry, (Object::Unicode(key), Object::Dict(_)) if key == wanted))
    };
    if let Some(place) = STATE_KEYS.iter().find_map(state_at)
        && let (_, Object::Dict(state)) = entries.swap_remove(place)
    {
        entries = state;
    }
    let storage_folder = Path::new(pickle.trim_end_matches(".pkl"));
    let mut tensors = Vec::new();
    for (name, value) in entries {
        let Some(info) = value.into_tensor_info(name, storage_folder)? else { continue };
        // PyTorch does not compress, so a storage that is larger than the file is false.
        let mut storage = Vec::with_capacity(file_bytes.min(archive.by_name(&info.path)?.size()) as usize);
        archive.by_name(&info.path)?.take(file_bytes).read_to_end(&mut storage)?;
        tensors.push((info.name.clone(), tensor_in(&storage, &info)?));
    }
    Ok(tensors)
}

/// Takes the axes in any order in memory, such as channels last. candle's own reader refuses those.
fn tensor_in(storage: &[u8], info: &TensorInfo) -> candle_core::Result<Tensor> {
    let (sizes, strides) = (info.layout.dims(), info.layout.stride());
    if sizes.len() != strides.len() {
        bail!("its tensor `{}` has no stride for each axis", info.name);
    }
    let mut stored_order = Vec::from_iter(0..sizes.len());
    stored_order.sort_by_key(|&axis| std::cmp::Reverse(strides[axis]));
    let mut values = 1usize;
    for &axis in stored_order.iter().rev() {
        if sizes[axis] > 1 && strides[axis] != values {
            bail!("its tensor `{}` has gaps in memory: save it after `.contiguous()`", info.name);
        }
        values = values.saturating_mul(sizes[axis]);
    }
    let length = values.saturating_mul(info.dtype.size_in_bytes());
    let Some(bytes) = storage.get(info.layout.start_offset()..).and_then(|rest| rest.get(..length)) else {
        bail!("its tensor `{}` claims more values than the file has", info.name)
    };
    let stored_sizes = Vec::from_iter(stored_order.iter().map(|&axis| sizes[axis]));
    let mut restoring_order = Vec::from_iter(0..sizes.len());
    restoring_order.sort_by_key(|&place| stored_order[place]);
    Tensor::from_raw_buffer(bytes, info.dtype, &stored_sizes, &Device::Cpu)?
        .permute(restoring_order)?
        .contiguous()
}

fn collect_settings(root: &Object, settings: &mut BTreeMap<String, String>) {
    let mut unvisited = vec![root];
    while let Some(object) = unvisited.pop() {
        match object {
            Object::Dict(entries) => {
                for (key, value) in entries {
                    let text = match value {
                        Object::Unicode(word) => word.clone(),
                        Object::Int(number) => number.to_string(),
                        Object::Float(number) => number.to_string(),
                        nested => {
                            unvisited.push(nested);
                            continue;
                        }
                    };
                    if let Object::Unicode(key) = key {
                        settings.entry(key.clone()).or_insert(text);
                    }
                }
            }
            Object::Build { args, .. } | Object::Reduce { args, .. } => unvisited.push(args),
            Object::List(items) | Object::Tuple(items) => unvisited.extend(items),
            _ => {}
        }
    }
}
