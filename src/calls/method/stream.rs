//! From a recording to its estimates.

use std::{ops::ControlFlow, path::Path, sync::Mutex};

use serde::{Deserialize, Serialize};
use soundward_core::{Audio, Estimate, Locator, Track, Warning};
use soundward_dsp::Resampler;
use soundward_io::{AudioReader, Notice, Notify};
use soundward_track::Summary;

use super::{Engine, Method};
use crate::{
    RunError,
    calls::recording::{expect_channels, pass_on_warnings},
};

/// A table of rotations that runs this many times as long as the audio has its times in milliseconds.
const MILLISECONDS_RATIO: f64 = 500.0;
/// A longer log of the same head would still have more rows a second than this.
const SPARSE_ROWS_PER_S: f64 = 2.0;

/// A piece of a recording, with the estimates that it completed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Block<'a> {
    /// Interleaved, at the rate that the method works at. The last block has none.
    pub samples: &'a [f32],
    /// That rate.
    pub sample_rate_hz: u32,
    /// In the order of their times.
    pub estimates: &'a [Estimate],
    /// The time from one estimate of a source to the next.
    pub step_s: f64,
}

/// All that a method found in a recording.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Located {
    /// A row for each source in each time step.
    pub estimates: Vec<Estimate>,
    /// The time from one estimate of a source to the next.
    pub step_s: f64,
    /// What was noticed about the file and the sound.
    pub warnings: Vec<String>,
}

impl Located {
    /// One track for each id.
    pub fn tracks(&self) -> Vec<Track> {
        Summary::from_iter(self.estimates.iter().copied()).tracks(self.step_s)
    }
}

impl Method {
    /// Locates the sources of an audio file. Only the estimates are held in memory.
    pub fn locate_file(&self, path: impl AsRef<Path>) -> Result<Located, RunError> {
        let mut located = Located::default();
        let warnings = Mutex::new(Vec::new());
        let notify = |notice| {
            if let (Notice::Warning(warning), Ok(mut warnings)) = (notice, warnings.lock()) {
                warnings.push(warning);
            }
        };
        self.stream(&mut AudioReader::open(path)?, &notify, |block| {
            located.estimates.extend_from_slice(block.estimates);
            located.step_s = block.step_s;
            ControlFlow::Continue(())
        })?;
        Ok(Located { warnings: warnings.into_inner().unwrap_or_default(), ..located })
    }

    /// The same for samples at any rate, which are resampled a block at a time.
    pub fn locate(&self, audio: &Audio) -> Result<Located, RunError> {
        const BLOCK_FRAMES: usize = 1 << 15;
        audio.expect_channels(self.channels())?;
        let mut locator = self.locator(audio.sample_rate_hz())?;
        let mut resampler =
            Resampler::new(audio.channels(), audio.sample_rate_hz(), locator.sample_rate_hz())?;
        let mut estimates = Vec::new();
        for block in audio.samples().chunks(BLOCK_FRAMES * audio.channels()) {
            resampler.push(block, |samples| locator.push(samples, &mut estimates))?;
        }
        resampler.finish(|samples| locator.push(samples, &mut estimates))?;
        locator.finish(&mut estimates)?;
        let warnings =
            std::iter::from_fn(|| locator.take_warning()).map(|warning| with_remedy(&warning)).collect();
        Ok(Located { estimates, step_s: locator.step_s(), warnings })
    }

    /// Runs over a file or a live stream in constant memory, and gives `on_block` the estimates as they come.
    /// `Break` ends the input there. If the recording has a fault, all that came before it is given first.
    pub fn stream(
        &self,
        reader: &mut AudioReader,
        notify: Notify,
        mut on_block: impl FnMut(Block) -> ControlFlow<()>,
    ) -> Result<(), RunError> {
        let name = reader.name().to_owned();
        let mut locator = self.locator_for_recording(reader)?;
        let (sample_rate_hz, step_s) = (locator.sample_rate_hz(), locator.step_s());
        let mut estimates = Vec::new();
        let mut give = |locator: &mut dyn Locator, samples: &[f32], estimates: &mut Vec<Estimate>| {
            while let Some(warning) = locator.take_warning() {
                notify(Notice::Warning(format!("{}: {}", name.display(), with_remedy(&warning))));
            }
            let flow = on_block(Block { samples, sample_rate_hz, estimates, step_s });
            estimates.clear();
            flow
        };
        let streamed = reader.stream(sample_rate_hz, |samples| {
            let pushed = locator.push(samples, &mut estimates);
            let flow = give(&mut *locator, samples, &mut estimates);
            pushed?;
            if flow.is_break() { Err(Stop::Asked) } else { Ok(()) }
        });
        pass_on_warnings(reader, notify);
        let finished = locator.finish(&mut estimates);
        let _ = give(&mut *locator, &[], &mut estimates);
        match streamed {
            Err(Stop::Failed(cause)) => Err(RunError::in_file(&name, cause)),
            Ok(()) | Err(Stop::Asked) => finished.map_err(|cause| RunError::in_file(&name, cause)),
        }
    }

    fn locator_for_recording(&self, reader: &AudioReader) -> Result<Box<dyn Locator + Send>, RunError> {
        let what = match &self.engine {
            Engine::Tracker { .. } if self.settings.hrtf.is_some() => "the head",
            Engine::Tracker { .. } => "the array",
            _ => "the model",
        };
        expect_channels(reader, what, self.channels())?;
        if let (Engine::Ears(_, rotations), Some(table)) = (&self.engine, &self.settings.rotation)
            && let Some(&(last_s, _)) = rotations.last()
            && rotations.len() as f64 <= SPARSE_ROWS_PER_S * last_s
            && !reader.is_live()
        {
            let duration_s = reader.frames()? as f64 / f64::from(reader.sample_rate_hz());
            if last_s >= MILLISECONDS_RATIO * duration_s {
                return Err(RunError::refused(
                    table,
                    format!(
                        "its times run to {last_s}, but the audio lasts {duration_s:.1} s: give seconds, not milliseconds, or cut the table to the audio"
                    ),
                ));
            }
        }
        self.locator_for(reader.sample_rate_hz(), reader.is_fuma())
            .map_err(|cause| RunError::in_file(reader.name(), cause))
    }
}

/// Why a recording was not read to its end.
enum Stop {
    Asked,
    Failed(RunError),
}

impl<E: Into<RunError>> From<E> for Stop {
    fn from(cause: E) -> Self {
        Self::Failed(cause.into())
    }
}

fn with_remedy(warning: &Warning) -> String {
    let remedy =
        if matches!(warning, Warning::OutsideBand { .. }) { "; the setting `band_hz` chooses" } else { "" };
    format!("{warning}{remedy}")
}
