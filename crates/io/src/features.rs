//! Feature and scaler files, in the layout that SALSA's loader reads.

use std::{
    io::{Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use ndarray::{Array2, ArrayD, ArrayView2, Axis, Ix3};
use serde::Serialize;
use serde_json::{Value, json};
use soundward_core::PendingFile;

use crate::{Cause, Error, error::in_file, has_extension, hdf5};

/// The version of the feature and scaler files that this release writes.
pub const FEATURE_FORMAT_VERSION: u64 = 1;
const DATASET: &str = "feature";
const ATTRIBUTE: &str = "soundward";
/// Frames gathered for one write.
const SLAB_FRAMES: usize = 512;

/// An HDF5 feature or scaler file, from Soundward or SALSA.
pub struct FeatureFile {
    path: PathBuf,
    reader: hdf5::Reader,
    settings: Option<Value>,
}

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
        let (pending, shape) = (PendingFile::new(path.as_ref())?, [mean.nrows(), 1, mean.ncols()]);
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

enum Target {
    Hdf5(hdf5::Writer),
    /// The offset of the values.
    Npy(u64),
}

/// Writes features a frame at a time, in constant memory: NumPy if the path ends in `.npy`, and
/// otherwise HDF5 with the settings.
pub struct FeatureWriter {
    path: PathBuf,
    target: Target,
    pending: PendingFile,
    has_channel_axis: bool,
    shape: [usize; 3],
    /// Each channel's frames that wait to be written.
    slabs: Vec<Vec<f32>>,
    written: usize,
    /// The first failure, which `finish` reports.
    outcome: Result<(), Cause>,
}

impl FeatureWriter {
    /// For `channels` × `frames` × `bins`, or with no channels `frames` × `bins`.
    pub fn create(
        path: impl AsRef<Path>,
        channels: Option<usize>,
        frames: usize,
        bins: usize,
        settings: &impl Serialize,
    ) -> Result<Self, Error> {
        let (path, shape) = (path.as_ref(), [channels.unwrap_or(1), frames, bins]);
        in_file(path, || {
            let (pending, stored) = (PendingFile::new(path)?, &shape[usize::from(channels.is_none())..]);
            let target = if has_extension(path, &["npy"]) {
                ndarray_npy::write_zeroed_npy::<f32, _>(pending.file(), stored)
                    .map_err(std::io::Error::other)?;
                Target::Npy(pending.file().metadata()?.len() - 4 * shape.iter().product::<usize>() as u64)
            } else {
                Target::Hdf5(hdf5::Writer::create(
                    pending.path(),
                    (ATTRIBUTE, &header(settings)),
                    &[(DATASET, stored)],
                )?)
            };
            Ok(Self {
                path: path.into(),
                target,
                pending,
                has_channel_axis: channels.is_some(),
                shape,
                slabs: vec![Vec::new(); shape[0]],
                written: 0,
                outcome: Ok(()),
            })
        })
    }

    /// Adds a frame of channels × bins.
    pub fn push(&mut self, frame: ArrayView2<f32>) {
        for (slab, row) in self.slabs.iter_mut().zip(frame.rows()) {
            match row.as_slice() {
                Some(row) => slab.extend_from_slice(row),
                None => slab.extend(row),
            }
        }
        if self.slabs.first().is_some_and(|slab| slab.len() >= SLAB_FRAMES * self.shape[2]) {
            self.flush();
        }
    }

    /// Moves the file into place, if every frame was written.
    pub fn finish(mut self) -> Result<(), Error> {
        self.flush();
        in_file(&self.path, || {
            self.outcome?;
            if self.written != self.shape[1] {
                return Err(Cause::Truncated { declared: self.shape[1] as u64, found: self.written as u64 });
            }
            if let Target::Hdf5(writer) = self.target {
                writer.close()?;
            }
            Ok(self.pending.commit()?)
        })
    }

    fn flush(&mut self) {
        let frames = self.slabs.first().map_or(0, |slab| slab.len() / self.shape[2].max(1));
        if self.outcome.is_ok() && frames > 0 {
            self.outcome = self
                .slabs
                .iter()
                .enumerate()
                .try_for_each(|(channel, slab)| self.write(channel, frames, slab));
        }
        self.slabs.iter_mut().for_each(Vec::clear);
        self.written += frames;
    }

    fn write(&self, channel: usize, frames: usize, values: &[f32]) -> Result<(), Cause> {
        let ([_, all_frames, bins], axes) = (self.shape, usize::from(!self.has_channel_axis)..);
        match &self.target {
            Target::Hdf5(writer) => {
                writer.write(0, &[channel, self.written, 0][axes.clone()], &[1, frames, bins][axes], values)
            }
            Target::Npy(offset) => {
                let mut file = self.pending.file();
                file.seek(SeekFrom::Start(
                    offset + 4 * ((channel * all_frames + self.written) * bins) as u64,
                ))?;
                Ok(file.write_all(bytemuck::cast_slice(values))?)
            }
        }
    }
}
