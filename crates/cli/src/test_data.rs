//! The recordings that `evaluate` and `reproduce` measure on.

use std::path::PathBuf;

use anyhow::{Context, Result};
use soundward::{
    io::{Folds, Split},
    lab::TestSet,
};

use crate::print::notify;

/// For files named foldN_*.
#[derive(clap::Args)]
#[group(id = "folds", requires = "data")]
pub struct FoldArguments {
    /// The folds of the data set to train on; others that are not named are then left out [default: by their folders, or as the set has them]
    #[arg(long, value_name = "N,N", value_delimiter = ',')]
    train_folds: Vec<u32>,
    /// Those to validate on
    #[arg(long, value_name = "N,N", value_delimiter = ',', alias = "val-folds")]
    validation_folds: Vec<u32>,
    /// Those to test on
    #[arg(long, value_name = "N,N", value_delimiter = ',')]
    test_folds: Vec<u32>,
}

impl FoldArguments {
    pub fn folds(&self) -> Folds {
        Folds {
            train: self.train_folds.clone(),
            validation: self.validation_folds.clone(),
            test: self.test_folds.clone(),
        }
    }
}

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
    #[command(flatten)]
    folds: FoldArguments,
}

impl TestData {
    pub fn open(&self) -> Result<TestSet> {
        let set = TestSet::open(
            self.data.as_ref().context("name a data set with --data")?,
            &self.folds.folds(),
            &notify,
        )?;
        Ok(TestSet { sounds: self.sounds.clone(), most_recordings: self.recordings, ..set })
    }
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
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
