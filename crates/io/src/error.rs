use std::path::{Path, PathBuf};

/// A file, and what is wrong with it.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Error {
    /// The file or folder.
    pub path: PathBuf,
    /// The trouble.
    pub cause: Cause,
}

impl Error {
    /// Blames a file.
    pub fn new(path: &Path, cause: impl Into<Cause>) -> Self {
        Self { path: path.into(), cause: cause.into() }
    }

    /// Says why a file or folder will not be used.
    pub fn refused(path: &Path, reason: impl ToString) -> Self {
        Self::new(path, Cause::refused(reason))
    }
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Cause {
    #[error(transparent)]
    System(#[from] std::io::Error),
    #[error(transparent)]
    Contents(#[from] soundward_core::Error),
    #[error("the file is empty")]
    Empty,
    #[error("the file has no samples")]
    NoSamples,
    #[error("the file is truncated: it ends after {found} of its {declared} frames")]
    Truncated { declared: u64, found: u64 },
    #[error("not a readable {format} file: {reason}")]
    Malformed { format: &'static str, reason: String },
    #[error("it has no known header, and raw PCM needs its sample rate and encoding to be given")]
    RawFormat,
    #[error(
        "it is joined from parts that differ: {channels} channel(s) at {sample_rate_hz} Hz, and from frame {frame} on {next_channels} at {next_sample_rate_hz} Hz"
    )]
    FormatChange {
        frame: u64,
        channels: usize,
        sample_rate_hz: u32,
        next_channels: usize,
        next_sample_rate_hz: u32,
    },
    #[error(
        "the order of its {channels} channels is unknown: Ogg Vorbis has two orders, and this file does not show which. Decode it to WAV or FLAC with the program that wrote it (sox for SoX's files, oggdec for oggenc's)"
    )]
    ChannelOrder { channels: usize },
    #[error("it has {channels} channels, but each of the {files} files must hold one microphone")]
    NotMono { channels: usize, files: usize },
    #[error("its sample rate is {sample_rate_hz} Hz, but that of {} is {other_sample_rate_hz} Hz", other.display())]
    RatesDiffer { sample_rate_hz: u32, other: PathBuf, other_sample_rate_hz: u32 },
    #[error("{0}")]
    Refused(String),
    #[error("{failed} of {total} files failed")]
    Failures { failed: usize, total: usize },
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("line {line}: {reason}")]
    Line { line: usize, reason: String },
    #[error("its rows have times, and a label file has frames")]
    TimesNotFrames,
    #[error("`{name}` has the shape {shape:?}, but {expected} is needed")]
    Shape { name: String, shape: Vec<usize>, expected: &'static str },
    #[error("{name} claims {values} values, and the limit is {limit}")]
    TooLarge { name: String, values: u64, limit: u64 },
    #[error(
        "format version {found} is newer than the {supported} that this release reads: upgrade Soundward"
    )]
    NewerFormat { found: u64, supported: u64 },
}

impl Cause {
    pub(crate) fn refused(reason: impl ToString) -> Self {
        Self::Refused(reason.to_string())
    }

    pub(crate) fn limit(name: &str, values: u64, limit: u64) -> Result<(), Self> {
        if values <= limit { Ok(()) } else { Err(Self::TooLarge { name: name.into(), values, limit }) }
    }

    pub(crate) fn malformed(format: &'static str, reason: impl ToString) -> Self {
        Self::Malformed { format, reason: reason.to_string() }
    }
}

/// Runs `work`, and names `path` in its error.
pub(crate) fn in_file<T>(path: &Path, work: impl FnOnce() -> Result<T, Cause>) -> Result<T, Error> {
    work().map_err(|cause| Error::new(path, cause))
}
