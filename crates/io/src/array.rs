use std::path::Path;

use soundward_core::MicArray;

use crate::{Cause, Error, error::in_file, read_text};

/// Reads an array file: TOML with `positions` in metres, and optionally `channels`,
/// `stream_channels`, `sphere_radius`, `speed_of_sound` and `wide`.
pub fn read_array(path: impl AsRef<Path>) -> Result<MicArray, Error> {
    in_file(path.as_ref(), || {
        let text = read_text(path.as_ref())?;
        toml::from_str(&text).map_err(|error: toml::de::Error| {
            let reason = error.message().to_string();
            match error.span().filter(|span| span.end > 0).and_then(|span| text.get(..span.start)) {
                Some(before) => Cause::Line { line: 1 + before.matches('\n').count(), reason },
                None => Cause::malformed("array", reason),
            }
        })
    })
}
