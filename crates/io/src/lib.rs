//! The files that Soundward reads and writes: audio, SOFA heads, arrays, labels and features.
//!
//! Every error names its file. Every writer is atomic: a file appears whole or not at all.
//!
//! ```
//! use soundward_core::Audio;
//!
//! let folder = tempfile::tempdir()?;
//! let (path, audio) = (folder.path().join("clip.wav"), Audio::new(vec![0.25; 200], 2, 16_000)?);
//! soundward_io::write_wav(&path, &audio)?;
//! assert_eq!(soundward_io::read_audio(&path)?, audio);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod array;
mod audio;
mod error;
mod features;
mod folder;
mod hdf5;
mod labels;
mod sofa;

pub use array::read_array;
pub use audio::{AudioReader, read_audio, write_wav};
pub use error::{Cause, Error};
pub use features::{FEATURE_FORMAT_VERSION, FeatureFile, FeatureWriter, read_scaler, write_scaler};
pub use folder::{AUDIO_EXTENSIONS, find_files, has_extension};
pub use labels::{MAX_LABEL_CLASS, MAX_LABEL_FRAME, dcase_row, read_labels, write_labels};
pub use sofa::{Sofa, read_sofa};

/// Text in UTF-8 or, with a byte-order mark, UTF-16.
fn read_text(path: &std::path::Path) -> Result<String, Cause> {
    Ok(encoding_rs::UTF_8.decode(&std::fs::read(path)?).0.into_owned())
}
