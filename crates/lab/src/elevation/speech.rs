use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use soundward_io::{AUDIO_EXTENSIONS, find_files};

use crate::{Error, FolderSounds};

/// A folder of speech, in three parts that share no speaker.
#[derive(Clone, Debug)]
pub struct Speech {
    /// What is learnt from.
    pub training: FolderSounds,
    /// What chooses the weights.
    pub validation: FolderSounds,
    /// What is scored.
    pub test: FolderSounds,
}

impl Speech {
    /// Keeps the split of folders whose names start with `train`, `val` or `dev`, and `test`, in any
    /// letter case, as TIMIT's and LibriSpeech's do. A part that is missing takes a share of the
    /// speakers. If some folders have `speech` in their names, the others are passed over.
    pub fn open(folder: impl AsRef<Path>, sample_rate_hz: u32) -> Result<Self, Error> {
        let folder = folder.as_ref();
        let [training, validation, test] = split(folder, find_files(folder, AUDIO_EXTENSIONS)?)
            .ok_or_else(|| {
                Error::refused(folder, "it needs at least three audio files, to train, validate and test on")
            })?
            .map(|files| FolderSounds::of_files(folder, vec![("speech".into(), files)], sample_rate_hz));
        Ok(Self { training: training?, validation: validation?, test: test? })
    }
}

fn split(folder: &Path, mut files: Vec<PathBuf>) -> Option<[Vec<PathBuf>; 3]> {
    let is_under = |file: &PathBuf, wanted: &dyn Fn(&str) -> bool| {
        let folders = file.strip_prefix(folder).ok().and_then(Path::parent).into_iter().flatten();
        folders.map(|name| name.to_string_lossy().to_lowercase()).any(|name| wanted(&name))
    };
    let is_speech = |file: &PathBuf| is_under(file, &|name| name.contains("speech"));
    if files.iter().any(is_speech) {
        files.retain(is_speech);
    }
    let [mut test, mut validation] = [&["test"][..], &["val", "dev"]].map(|starts| {
        let is_named =
            |file: &mut PathBuf| is_under(file, &|name| starts.iter().any(|start| name.starts_with(start)));
        files.extract_if(.., is_named).collect::<Vec<_>>()
    });
    if files.is_empty() {
        files = std::mem::take(if validation.is_empty() { &mut test } else { &mut validation });
    }
    for (part, one_in) in [(&mut test, 5), (&mut validation, 10)] {
        if part.is_empty() {
            *part = take_speakers(&mut files, one_in);
        }
    }
    Some([files, validation, test]).filter(|parts| parts.iter().all(|part| !part.is_empty()))
}

/// A speaker is what precedes a hyphen in the file's name, as in LibriSpeech, or else its folder.
/// Where that gives fewer than three, each file is one.
fn take_speakers(files: &mut Vec<PathBuf>, one_in: usize) -> Vec<PathBuf> {
    let named = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.split_once('-').map_or_else(|| file.with_file_name(""), |(speaker, _)| speaker.into())
    };
    let by_name = files.iter().map(named).collect::<BTreeSet<_>>().len() >= 3;
    let speaker = |file: &PathBuf| if by_name { named(file) } else { file.clone() };
    let taken: BTreeSet<_> =
        files.iter().map(speaker).collect::<BTreeSet<_>>().into_iter().step_by(one_in).collect();
    files.extract_if(.., |file| taken.contains(&speaker(file))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(name: impl Fn(usize, usize) -> String) -> Option<[usize; 3]> {
        let files = (0..60).map(|index| Path::new("test/in").join(name(index / 3, index % 3))).collect();
        split("test/in".as_ref(), files).map(|parts| parts.map(|part| part.len()))
    }

    #[test]
    fn known_layouts_keep_their_split_and_speakers_stay_whole() {
        let part = |speaker: usize| ["TRAIN", "TRAIN", "TRAIN", "TEST"][speaker % 4];
        assert_eq!(
            sizes(|speaker, take| format!("{}/DR1/F{speaker}/SA{take}.WAV", part(speaker))),
            Some([39, 6, 15])
        );
        assert_eq!(
            sizes(|speaker, take| format!("LibriSpeech/dev-clean/{speaker}/{take}/{speaker}-{take}-0.flac")),
            Some([42, 6, 12])
        );
        assert_eq!(
            sizes(|speaker, take| format!("{}/{speaker}_{take}.wav", ["male_speech", "rain"][speaker % 2])),
            Some([21, 3, 6])
        );
        assert_eq!(split("".as_ref(), vec!["a.wav".into(), "b.wav".into()]), None);
    }
}
