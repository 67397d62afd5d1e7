use std::{
    io::{Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use ndarray::ArrayView2;
use serde::Serialize;
use soundward_core::PendingFile;

use super::{ATTRIBUTE, DATASET, FEATURE_FILE, header};
use crate::{Cause, Error, error::in_file, has_extension, hdf5};

/// Frames gathered for one write.
const SLAB_FRAMES: usize = 512;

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

soundward_core::brief_debug!(FeatureWriter, path, shape);

impl FeatureWriter {
    /// For `channels` × `frames` × `bins`, or with no channels `frames` × `bins`.
    pub fn create(
        path: impl AsRef<Path>,
        channels: Option<usize>,
        frames: usize,
        bins: usize,
        settings: &impl Serialize,
    ) -> Result<Self, Error> {
        let path = path.as_ref();
        let shape = [channels.unwrap_or(1), frames, bins];
        in_file(path, || {
            let pending = PendingFile::of_kind(FEATURE_FILE, path)?;
            let stored = &shape[usize::from(channels.is_none())..];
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
        let [_, all_frames, bins] = self.shape;
        let axes = usize::from(!self.has_channel_axis)..;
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
