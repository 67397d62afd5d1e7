#![doc = include_str!("../README.md")]

mod array;
mod audio;
mod batch;
mod dataset;
mod error;
mod features;
mod folder;
mod hdf5;
mod labels;
mod names;
mod notice;
mod outputs;
mod rows;
mod sofa;
mod table;
mod timeline;
mod units;
mod warning;

pub use array::read_array;
pub use audio::{AudioReader, Encoding, RawFormat, read_audio, write_wav};
pub use batch::{Batch, BatchCounts, Inheritance, Job, JobState, Origin, Shard};
pub use dataset::{Dataset, DatasetWriter, Folds, LabelledFile, Split, classes_of_labels};
pub use error::{Cause, Error};
pub use features::{
    FEATURE_FORMAT_VERSION, FeatureFile, FeatureWriter, SCALER_FILE, read_scaler, write_scaler,
};
pub use folder::{AUDIO_EXTENSIONS, find_files, has_extension};
pub use labels::{
    LabelFile, LabelFormat, MAX_LABEL_CLASS, MAX_LABEL_FRAME, read_label_file, read_labels, write_labels,
};
pub use names::{is_ambisonic, is_fuma, open_array, open_head, open_heads, open_receiver};
pub use notice::{Notice, Notify};
pub use outputs::{RunLock, is_same_place, protect_inputs, write_file};
pub use rows::{RowFormat, RowFormatter};
pub use sofa::{Sofa, read_sofa};
pub use timeline::{read_directions, read_rotations};
pub use warning::{Concern, ReadWarning};

/// Text in UTF-8 or, with a byte-order mark, UTF-16.
fn read_text(path: &std::path::Path) -> Result<String, Cause> {
    Ok(encoding_rs::UTF_8.decode(&std::fs::read(path)?).0.into_owned())
}
