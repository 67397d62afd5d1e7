//! Arrays, heads, sounds and numbers, as they are named on the command line.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use soundward::{
    Head, MicArray, Receiver,
    io::{find_files, read_array, read_sofa},
    lab::FolderSounds,
};

use crate::print::note;

pub fn array(name: &Path) -> Result<MicArray> {
    match name.to_str().and_then(MicArray::preset) {
        Some(array) => Ok(array),
        None if is_ambix(name) => bail!("Ambisonics works with the tracker and the simulator, but not here"),
        None if !name.exists() => bail!(
            "{}: no such array file, and the built-in arrays are {} and ambix",
            name.display(),
            Vec::from_iter(MicArray::preset_names()).join(", ")
        ),
        None => Ok(read_array(name)?),
    }
}

pub fn is_ambix(name: &Path) -> bool {
    ["ambix", "foa"].iter().any(|known| name.as_os_str().eq_ignore_ascii_case(known))
}

pub fn receiver(array_name: Option<&Path>, hrtf: Option<&Path>) -> Result<Option<Receiver>> {
    match array_name {
        Some(name) if is_ambix(name) => Ok(Some(Receiver::Ambisonic)),
        Some(name) => Ok(Some(array(name)?.into())),
        None => Ok(hrtf.map(head).transpose()?.map(Into::into)),
    }
}

pub fn head(path: &Path) -> Result<Head> {
    let sofa = read_sofa(path)?;
    if sofa.mirrored {
        note(format_args!(
            "warning: {}: its left ear is the far one for sources on the left, so its azimuths were mirrored back",
            path.display()
        ));
    }
    Ok(sofa.head)
}

/// The heads in SOFA files and folders of them, each with its file's name.
pub fn heads(paths: &[PathBuf]) -> Result<Vec<(String, Head)>> {
    let mut heads = Vec::new();
    for path in paths {
        let files = if path.is_dir() { find_files(path, &["sofa"])? } else { vec![path.clone()] };
        ensure!(!files.is_empty(), "{}: it has no .sofa files", path.display());
        for file in files {
            heads.push((file.file_stem().unwrap_or_default().to_string_lossy().into(), head(&file)?));
        }
    }
    Ok(heads)
}

/// All the sounds in a folder, or those of some of its classes.
pub fn sounds(folder: &Path, classes: &[String], sample_rate_hz: u32) -> Result<FolderSounds> {
    Ok(match classes {
        [] => FolderSounds::open_unclassed(folder, sample_rate_hz),
        classes => FolderSounds::open(folder, classes, sample_rate_hz),
    }?)
}

/// A probability on the command line.
pub fn probability(text: &str) -> Result<f32, String> {
    text.parse()
        .ok()
        .filter(|value| (0.0..=1.0).contains(value))
        .ok_or("it must be a number from 0 to 1".into())
}

/// Two frequencies on the command line.
pub fn band(text: &str) -> Result<std::ops::Range<f32>, &'static str> {
    let ends = text
        .split_once('-')
        .and_then(|(low, high)| Some(low.trim().parse().ok()?..high.trim().parse::<f32>().ok()?));
    ends.filter(|band| band.start < band.end && band.end.is_finite())
        .ok_or("give two frequencies in Hz, the lower first, such as 8000-10000")
}
