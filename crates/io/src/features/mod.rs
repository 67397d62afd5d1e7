//! Feature and scaler files, in the layout that SALSA's loader reads.

mod writer;

use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayD, ArrayView2, Axis, Ix3};
use serde::Serialize;
use serde_json::{Value, json};
use soundward_core::{FileKind, PendingFile};
pub use writer::FeatureWriter;

use crate::{Cause, Error, error::in_file, hdf5};

/// The version of the feature and scaler files that this release writes.
pub const FEATURE_FORMAT_VERSION: u64 = 1;
const DATASET: &str = "feature";
const ATTRIBUTE: &str = "soundward";

/// SOFA files and others are HDF5 too, so the dataset must be there.
const FEATURE_FILE: FileKind = FileKind {
    name: "a feature file",
    recognises: |path, start| has_npy_features(start) || has_dataset(path, DATASET),
};
/// What [`write_scaler`] may write over.
pub const SCALER_FILE: FileKind =
    FileKind { name: "a scaler", recognises: |path, _| has_dataset(path, "mean") };

/// A NumPy file has no room for a mark, so only its type and its axes tell.
fn has_npy_features(mut start: &[u8]) -> bool {
    ndarray_npy::npy::header::Header::from_reader(&mut start).is_ok_and(|header| {
        header.type_descriptor.as_string().is_some_and(|kind| kind == "<f4")
            && matches!(header.shape.len(), 2 | 3)
    })
}

fn has_dataset(path: &Path, name: &str) -> bool {
    hdf5::Reader::open(path).is_ok_and(|reader| reader.has(name))
}

/// An HDF5 feature or scaler file, from Soundward or SALSA.
pub struct FeatureFile {
    path: PathBuf,
    reader: hdf5::Reader,
    settings: Option<Value>,
}

soundward_core::brief_debug!(FeatureFile, path, settings);

impl FeatureFile {
    /// Opens a file and checks its version.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        in_file(path, || {
            let reader = hdf5::Reader::open(path)?;
            let header: Option<Value> = reader
                .text(None, ATTRIBUTE)
                .map(|text| serde_json::from_str(&text))
                .transpose()
                .map_err(|error| Cause::malformed("feature", error))?;
            match header.as_ref().and_then(|header| header["format_version"].as_u64()) {
                Some(found) if found > FEATURE_FORMAT_VERSION => {
                    Err(Cause::NewerFormat { found, supported: FEATURE_FORMAT_VERSION })
                }
                _ => Ok(Self {
                    path: path.into(),
                    reader,
                    settings: header.and_then(|header| header.get("settings").cloned()),
                }),
            }
        })
    }

    /// The settings that the features were made with. SALSA's own files have none.
    pub fn settings(&self) -> Option<&Value> {
        self.settings.as_ref()
    }

    /// The shape of the features, or of a scaler's means.
    pub fn shape(&self) -> Result<Vec<usize>, Error> {
        in_file(&self.path, || self.reader.shape(if self.reader.has("mean") { "mean" } else { DATASET }))
    }

    /// The features.
    pub fn features(&self) -> Result<ArrayD<f32>, Error> {
        in_file(&self.path, || self.reader.array(DATASET))
    }
}

/// The means and standard deviations in a scaler file, each microphones × bins.
pub fn read_scaler(file: &FeatureFile) -> Result<[Array2<f32>; 2], Error> {
    let read = |name: &str| {
        let array = file.reader.array(name)?;
        let wrong = Cause::Shape {
            name: name.into(),
            shape: array.shape().into(),
            expected: "microphones × 1 × bins",
        };
        Ok::<_, Cause>(
            array
                .into_dimensionality::<Ix3>()
                .ok()
                .filter(|array| array.dim().1 == 1)
                .ok_or(wrong)?
                .remove_axis(Axis(1)),
        )
    };
    in_file(&file.path, || Ok([read("mean")?, read("std")?]))
}

/// Writes a scaler file from means and standard deviations, each microphones × bins.
pub fn write_scaler(
    path: impl AsRef<Path>,
    mean: ArrayView2<f32>,
    deviation: ArrayView2<f32>,
    settings: &impl Serialize,
) -> Result<(), Error> {
    in_file(path.as_ref(), || {
        let pending = PendingFile::of_kind(SCALER_FILE, path.as_ref())?;
        let shape = [mean.nrows(), 1, mean.ncols()];
        let writer = hdf5::Writer::create(
            pending.path(),
            (ATTRIBUTE, &header(settings)),
            &[("mean", &shape), ("std", &shape)],
        )?;
        for (dataset, values) in [mean.iter(), deviation.iter()].into_iter().enumerate() {
            writer.write(dataset, &[0; 3], &shape, &values.copied().collect::<Vec<_>>())?;
        }
        writer.close()?;
        Ok(pending.commit()?)
    })
}

fn header(settings: &impl Serialize) -> String {
    json!({ "format_version": FEATURE_FORMAT_VERSION, "settings": settings }).to_string()
}
