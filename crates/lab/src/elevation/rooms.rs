//! The rooms that the test speech is heard in.

use std::{path::Path, sync::Arc};

use rayon::prelude::*;
use soundward_core::{Audio, seeded};
use soundward_dsp::resample;
use soundward_io::{AUDIO_EXTENSIONS, find_files, read_audio};
use soundward_sim::{
    Sounds,
    signals::{convolved, decaying_noise},
};

use super::experiment::SAMPLE_RATE_HZ;
use crate::Error;

const MAX_ROOMS: usize = 12;

/// A mono response that the test speech goes through before the head.
#[derive(Clone, Debug)]
pub struct RoomResponse {
    /// For the table.
    pub name: String,
    pub(super) response: Vec<f32>,
}

impl RoomResponse {
    /// The first channel of an audio file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let audio = read_audio(path)?;
        let mono = Audio::new(audio.channel(0).collect(), 1, audio.sample_rate_hz())?;
        let response = resample(&mono, SAMPLE_RATE_HZ)?.samples().to_vec();
        if response.iter().all(|&tap| tap == 0.0) {
            return Err(Error::refused(path, "its first channel is silent"));
        }
        Ok(Self { name: path.file_stem().unwrap_or_default().to_string_lossy().into(), response })
    }

    /// Those of a folder's audio files.
    pub fn read_folder(folder: &Path) -> Result<Vec<Self>, Error> {
        let files = find_files(folder, AUDIO_EXTENSIONS)?;
        if !(1..=MAX_ROOMS).contains(&files.len()) {
            let reason = format!("it has {} audio files, and 1 to {MAX_ROOMS} rooms are needed", files.len());
            return Err(Error::refused(folder, reason));
        }
        files.iter().map(|file| Self::read(file)).collect()
    }

    /// Decaying noise with the reverberation times of the paper's three rooms.
    pub fn simulated() -> Vec<Self> {
        let room = |t60_s: f32| {
            let taps = t60_s * SAMPLE_RATE_HZ as f32;
            Self {
                name: format!("simulated, {t60_s} s"),
                response: decaying_noise(taps as usize, taps, &mut seeded(0, "room", 0)),
            }
        };
        [0.2, 0.53, 0.71].map(room).into()
    }
}

/// Sounds after a room's response.
pub(super) struct InRoom<'a> {
    dry: &'a dyn Sounds,
    clips: Vec<Arc<[f32]>>,
}

impl<'a> InRoom<'a> {
    /// Of more clips than this, an even spread is used.
    const MAX_CLIPS: usize = 256;

    pub fn new(dry: &'a dyn Sounds, response: &[f32]) -> Result<Self, Error> {
        let chosen = (0..dry.clips(0)).into_par_iter().step_by(dry.clips(0).div_ceil(Self::MAX_CLIPS));
        let clips = chosen
            .map(|index| Ok(convolved(&dry.clip(0, index)?, response).into()))
            .collect::<Result<_, Error>>()?;
        Ok(Self { dry, clips })
    }
}

impl Sounds for InRoom<'_> {
    fn sample_rate_hz(&self) -> u32 {
        self.dry.sample_rate_hz()
    }

    fn classes(&self) -> &[String] {
        self.dry.classes()
    }

    fn clips(&self, _: usize) -> usize {
        self.clips.len()
    }

    fn clip(&self, _: usize, index: usize) -> Result<Arc<[f32]>, soundward_sim::Error> {
        Ok(self.clips[index].clone())
    }
}
