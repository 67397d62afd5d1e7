#![doc = include_str!("../README.md")]

mod array;
mod audio;
mod error;
mod features;
mod folder;
mod hdf5;
mod labels;
mod sofa;
mod table;
mod timeline;

pub use array::read_array;
pub use audio::{AudioReader, Encoding, RawFormat, read_audio, write_wav};
pub use error::{Cause, Error};
pub use features::{FEATURE_FORMAT_VERSION, FeatureFile, FeatureWriter, read_scaler, write_scaler};
pub use folder::{AUDIO_EXTENSIONS, find_files, has_extension};
pub use labels::{MAX_LABEL_CLASS, MAX_LABEL_FRAME, dcase_row, read_labels, write_labels};
pub use sofa::{Sofa, read_sofa};
pub use timeline::{read_directions, read_rotations};

/// Text in UTF-8 or, with a byte-order mark, UTF-16.
fn read_text(path: &std::path::Path) -> Result<String, Cause> {
    Ok(encoding_rs::UTF_8.decode(&std::fs::read(path)?).0.into_owned())
}
