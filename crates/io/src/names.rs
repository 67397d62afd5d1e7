//! Arrays and heads, by a built-in name or by their files.

use std::path::{Path, PathBuf};

use soundward_core::{Head, MicArray, Receiver};

use crate::{Error, Notice, Notify, find_files, read_array, read_sofa};

/// Whether this names first-order Ambisonics: `ambix` or `foa`, or `fuma`.
pub fn is_ambisonic(name: &Path) -> bool {
    is_fuma(name) || ["ambix", "foa"].iter().any(|known| name.as_os_str().eq_ignore_ascii_case(known))
}

/// Whether this names Ambisonics in the older order and gains of Furse and Malham.
pub fn is_fuma(name: &Path) -> bool {
    name.as_os_str().eq_ignore_ascii_case("fuma")
}

/// A built-in array, or an array file.
pub fn open_array(name: &Path) -> Result<MicArray, Error> {
    if let Some(array) = name.to_str().and_then(MicArray::preset) {
        return Ok(array);
    }
    if is_ambisonic(name) {
        return Err(Error::refused(
            name,
            "Ambisonics works with the tracker and the simulator, but not here",
        ));
    }
    if !name.exists() {
        let presets = Vec::from_iter(MicArray::preset_names()).join(", ");
        return Err(Error::refused(
            name,
            format!("no such array file, and the built-in arrays are {presets}, ambix and fuma"),
        ));
    }
    read_array(name)
}

/// An array or Ambisonics by its name or file, or else a head. `None` if neither is named.
pub fn open_receiver(
    array: Option<&Path>,
    hrtf: Option<&Path>,
    notify: Notify,
) -> Result<Option<Receiver>, Error> {
    Ok(match (array, hrtf) {
        (Some(array), Some(_)) => return Err(Error::refused(array, "name an array or a head, but not both")),
        (Some(name), None) if is_ambisonic(name) => Some(Receiver::Ambisonic),
        (Some(name), None) => Some(open_array(name)?.into()),
        (None, Some(path)) => Some(open_head(path, notify)?.into()),
        (None, None) => None,
    })
}

/// Reads a SOFA file, and says what was corrected or left out.
pub fn open_head(path: &Path, notify: Notify) -> Result<Head, Error> {
    let sofa = read_sofa(path)?;
    let name = path.display();
    if sofa.mirrored {
        notify(Notice::Warning(format!(
            "{name}: its left ear is the far one for sources on the left, so its azimuths were mirrored back"
        )));
    }
    if let Some(kept_m) = sofa.distance_m.filter(|_| !sofa.other_distances_m.is_empty()) {
        let others =
            Vec::from_iter(sofa.other_distances_m.iter().map(|distance_m| format!("{distance_m:.2}")))
                .join(", ");
        notify(Notice::Note(format!(
            "{name}: its measurements at {kept_m:.2} m are used, and not those at {others} m"
        )));
    }
    Ok(sofa.head)
}

/// The heads in SOFA files and folders of them, each with its file's name.
pub fn open_heads(paths: &[PathBuf], notify: Notify) -> Result<Vec<(String, Head)>, Error> {
    let mut heads = Vec::new();
    for path in paths {
        let files = if path.is_dir() { find_files(path, &["sofa"])? } else { vec![path.clone()] };
        if files.is_empty() {
            return Err(Error::refused(path, "it has no .sofa files"));
        }
        for file in files {
            heads.push((
                file.file_stem().unwrap_or_default().to_string_lossy().into(),
                open_head(&file, notify)?,
            ));
        }
    }
    Ok(heads)
}
