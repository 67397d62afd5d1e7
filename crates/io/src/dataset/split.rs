//! Which recordings are for training, for validation and for testing.

use std::{collections::BTreeSet, path::Path};

use serde::{Deserialize, Serialize};

/// What a recording is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Split {
    /// Fitting weights.
    Train,
    /// Choosing models and settings.
    Validation,
    /// Measuring.
    Test,
}

impl Split {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Train, Self::Validation, Self::Test];

    /// `train`, `validation` or `test`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Validation => "validation",
            Self::Test => "test",
        }
    }

    /// The word in the TAU layout's folder names.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Train => "dev-train",
            Self::Validation => "dev-val",
            Self::Test => "dev-test",
        }
    }

    /// A fold of TAU-NIGENS 2021 that belongs to it.
    pub fn fold(self) -> u32 {
        match self {
            Self::Train => 1,
            Self::Validation => 5,
            Self::Test => 6,
        }
    }

    fn of_folder(path: &Path) -> Option<Self> {
        path.iter().rev().find_map(|part| {
            let part = part.to_string_lossy().to_lowercase();
            match &*part {
                "train" | "training" => Some(Self::Train),
                "val" | "valid" | "validation" => Some(Self::Validation),
                "test" | "testing" => Some(Self::Test),
                _ => Self::ALL.into_iter().find(|split| part.starts_with(split.folder())),
            }
        })
    }
}

/// The folds of each split, for files named `foldN_*`. They go before the folders' names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Folds {
    /// If there are any, a fold that is named nowhere is not used.
    pub train: Vec<u32>,
    /// The validation folds.
    pub validation: Vec<u32>,
    /// The test folds.
    pub test: Vec<u32>,
}

impl Folds {
    /// The split of each of a set's label files, or `None` for one that is not used.
    pub(super) fn splits(&self, paths: &[&Path]) -> Result<Vec<Option<Split>>, String> {
        let named = [&self.train, &self.validation, &self.test];
        let present: BTreeSet<u32> = paths.iter().filter_map(|path| fold(path)).collect();
        let mut seen = BTreeSet::new();
        for &fold in named.into_iter().flatten() {
            if !seen.insert(fold) {
                return Err(format!("fold {fold} is named twice"));
            }
            if !present.contains(&fold) {
                return Err(format!("it has no files of fold {fold}"));
            }
        }
        let loose: BTreeSet<u32> = paths
            .iter()
            .filter(|path| Split::of_folder(path).is_none())
            .filter_map(|path| fold(path))
            .collect();
        let is_placed = |path: &&Path| fold(path).is_some() || Split::of_folder(path).is_some();
        if let Some(stray) =
            paths.iter().find(|path| !is_placed(path)).filter(|_| paths.iter().any(is_placed))
        {
            return Err(format!(
                "{} has no split's folder and no fold, as the other files have: move it into `dev-train` or `dev-test`",
                stray.display()
            ));
        }
        let split = |path: &&Path| {
            let Some(fold) = fold(path) else { return Ok(Split::of_folder(path).or(Some(Split::Train))) };
            if let Some(place) = named.iter().position(|folds| folds.contains(&fold)) {
                return Ok(Some(Split::ALL[place]));
            }
            match Split::of_folder(path) {
                Some(Split::Train) | None if !self.train.is_empty() => Ok(None),
                Some(split) => Ok(Some(split)),
                None => usual_split(fold, &loose, !self.test.is_empty()).map(Some).ok_or_else(|| {
                    format!(
                        "with the folds {loose:?} in one folder, fold {fold} could be for training or for testing: say which with the setting `test_folds` or the setting `train_folds`"
                    )
                }),
            }
        };
        paths.iter().map(split).collect()
    }
}

/// TAU-NIGENS 2021 trains on folds 1 to 4, validates on 5 and tests on 6. STARSS trains on 3 and tests on 4,
/// and its synthetic companion has folds 1 and 2.
fn usual_split(fold: u32, all: &BTreeSet<u32>, has_named_test: bool) -> Option<Split> {
    match fold {
        1..=3 => Some(Split::Train),
        4 if has_named_test || (1..=6).all(|fold| all.contains(&fold)) => Some(Split::Train),
        4 if all.iter().all(|fold| [3, 4].contains(fold)) => Some(Split::Test),
        5 => Some(Split::Validation),
        6 => Some(Split::Test),
        _ => None,
    }
}

fn fold(path: &Path) -> Option<u32> {
    path.file_name()?.to_str()?.to_lowercase().strip_prefix("fold")?.split('_').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each file's split, and `-` for none.
    fn splits(folds: &Folds, names: &str) -> Result<String, String> {
        let paths = Vec::from_iter(names.split(' ').map(Path::new));
        let letter = |split: Option<Split>| split.map_or('-', |split| ['T', 'v', 'x'][split as usize]);
        Ok(folds.splits(&paths)?.into_iter().map(letter).collect())
    }

    #[test]
    fn the_known_sets_keep_their_splits() {
        for (names, expected) in [
            ("fold1_a fold2_a fold3_a fold4_a fold5_a fold6_a", "TTTTvx"),
            ("fold3_a fold4_a", "Tx"),
            ("fold1_a dev-train-sony/fold3_a dev-test-tau/fold4_a", "TTx"),
            ("dev-train/fold1_a fold3_a fold4_a", "TTx"),
            ("train/a Val/b test/c", "Tvx"),
            ("take1 take2", "TT"),
        ] {
            assert_eq!(splits(&Folds::default(), names).as_deref(), Ok(expected), "{names}");
        }
    }

    #[test]
    fn a_file_with_no_place_among_others_that_have_one_is_refused() {
        let error = splits(&Folds::default(), "fold3_a fold4_a aug_fold4_a").unwrap_err();
        assert!(error.starts_with("aug_fold4_a has no split"), "{error}");
    }

    #[test]
    fn starss_beside_synthetic_files_needs_its_folds_named() {
        let names = "fold1_a fold3_a fold4_a";
        assert!(splits(&Folds::default(), names).unwrap_err().contains("fold 4 could be"));
        let tested = Folds { test: vec![4], ..Folds::default() };
        assert_eq!(splits(&tested, names).as_deref(), Ok("TTx"));
        assert_eq!(splits(&Folds { train: vec![3], ..tested.clone() }, names).as_deref(), Ok("-Tx"));
        assert!(splits(&Folds { train: vec![4], ..tested }, names).unwrap_err().contains("named twice"));
        assert!(
            splits(&Folds { test: vec![6], ..Folds::default() }, names)
                .unwrap_err()
                .contains("no files of fold 6")
        );
    }
}
