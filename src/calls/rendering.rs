//! From a renderer's files to its faults.

use std::path::{Path, PathBuf};

use soundward_core::{Audio, Direction};
use soundward_ears::{Error, Finding, RendererCheck, Stretch};
use soundward_io::{AudioReader, Notify, open_head, read_directions};

use crate::{RunError, calls::recording::pass_on_warnings};

/// Where a rendered sound is meant to be.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Intended {
    /// Each of these holds for an equal part of the file.
    Directions(Vec<Direction>),
    /// A table of start, end, azimuth and elevation.
    Table(PathBuf),
}

/// A [`RendererCheck`] of files.
#[derive(Clone, Debug)]
pub struct RenderingCheck {
    /// What the renderer made: two channels, with one source at a time.
    pub rendered: PathBuf,
    /// The SOFA file that it used.
    pub hrtf: PathBuf,
    /// Where the sound is meant to be.
    pub intended: Intended,
    /// The mono sound that it was given, which helps straight ahead of and behind a symmetric head.
    pub source: Option<PathBuf>,
    /// The largest error that passes.
    pub tolerance_deg: f32,
}

impl RenderingCheck {
    /// A finding for each direction.
    pub fn run(&self, notify: Notify) -> Result<Vec<(Stretch, Finding)>, RunError> {
        let rendered = read(&self.rendered, 2, notify)?;
        let source = self.source.as_deref().map(|path| read(path, 1, notify)).transpose()?;
        let stretches = match &self.intended {
            Intended::Directions(directions) => Stretch::equal_parts(directions, rendered.duration_s()),
            Intended::Table(path) => read_directions(path)?
                .into_iter()
                .map(|(span_s, intended)| Stretch { span_s, intended })
                .collect(),
        };
        let check = RendererCheck::new(
            &open_head(&self.hrtf, notify)?,
            rendered.sample_rate_hz(),
            self.tolerance_deg,
        )?;
        check.check_stretches(&rendered, source.as_ref(), &stretches).map_err(|cause| {
            let blamed = self.source.as_ref().filter(|_| matches!(cause, Error::Source));
            RunError::in_file(blamed.unwrap_or(&self.rendered), cause)
        })
    }
}

fn read(path: &Path, channels: usize, notify: Notify) -> Result<Audio, RunError> {
    let mut reader = AudioReader::open(path)?;
    let audio = reader.read_to_end()?;
    pass_on_warnings(&mut reader, notify);
    audio.expect_channels(channels).map_err(|cause| RunError::in_file(path, cause))?;
    Ok(audio)
}
