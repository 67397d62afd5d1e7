//! The recordings that `evaluate` and `reproduce` measure on.

use anyhow::{Context, Result};
use soundward::{
    MicArray,
    lab::{Dataset, FolderSounds, Recordings, Split},
};
use std::path::PathBuf;

/// The rate of the TAU recordings, and so of their simulated stand-ins.
pub const SAMPLE_RATE_HZ: u32 = 24_000;

/// Recordings to measure on: real ones, or real labels with simulated audio.
#[derive(clap::Args)]
pub struct TestData {
    /// A data set in the TAU layout. With --sounds, only its labels are needed
    #[arg(long, value_name = "DIR", required = true)]
    data: Option<PathBuf>,
    /// Simulate the audio from this folder's `train`, `validation` and `test` sounds
    #[arg(long, value_name = "DIR")]
    pub sounds: Option<PathBuf>,
    /// Use only the first N recordings of a split
    #[arg(long, value_name = "N")]
    recordings: Option<usize>,
}

impl TestData {
    pub fn dataset(&self) -> Result<Dataset> {
        Ok(Dataset::open(self.data.as_ref().context("name a data set with --data")?)?)
    }

    pub fn sounds(&self, split: Split) -> Result<Option<FolderSounds>> {
        let name = match split {
            Split::Train => "train",
            Split::Validation => "validation",
            Split::Test => "test",
        };
        Ok(self
            .sounds
            .as_ref()
            .map(|folder| FolderSounds::open(folder.join(name), &[], SAMPLE_RATE_HZ))
            .transpose()?)
    }

    pub fn recordings(&self, split: Split, array: &MicArray) -> Result<Recordings> {
        let recordings = self.dataset()?.recordings(split)?.first(self.recordings.unwrap_or(usize::MAX));
        Ok(match self.sounds(split)? {
            Some(sounds) => recordings.simulated(array, sounds)?,
            None => recordings,
        })
    }
}

pub fn describe(recordings: &Recordings) -> String {
    format!(
        "{} {} recordings",
        recordings.count(),
        if recordings.is_simulated() { "simulated" } else { "stored" }
    )
}

pub fn condition(snr_db: Option<f32>) -> String {
    snr_db.map_or("clean".into(), |snr_db| format!("{snr_db} dB"))
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum SplitName {
    Train,
    #[value(alias = "val")]
    Validation,
    Test,
}

impl From<SplitName> for Split {
    fn from(name: SplitName) -> Self {
        match name {
            SplitName::Train => Self::Train,
            SplitName::Validation => Self::Validation,
            SplitName::Test => Self::Test,
        }
    }
}
