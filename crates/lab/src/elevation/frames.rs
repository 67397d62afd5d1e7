//! Sounds through a measured head, as frames for the elevation network.

use std::ops::Range;

use ndarray::{Array2, Axis, s};
use rand::Rng;
use serde::Serialize;
use soundward_binaural::{self as binaural, Binaural};
use soundward_core::{Fingerprint, Head, seeded};
use soundward_elevation::Frames;
use soundward_nn::Examples;
use soundward_sim::Sounds;

use crate::{
    Error, HeadRenderer,
    cache::{EpochCache, shuffled},
    sounds::{check_rate, describe, fingerprint},
};

/// What one epoch of frames is made of.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct HeadFramesConfig {
    /// Excerpts from each direction.
    pub clips: usize,
    /// Frames in an excerpt.
    pub clip_frames: usize,
    /// Draws new excerpts for each epoch, with varied spectra, levels and precisions.
    pub augment: bool,
}

soundward_core::brief_debug!(HeadFrames, config, sounds, seed);

impl HeadFramesConfig {
    /// The paper's: the same five utterances per direction in every epoch, here 3 s each.
    pub const PAPER: Self = Self { clips: 5, clip_frames: 300, augment: false };
    /// Many short excerpts, never the same twice.
    pub const TUNED: Self = Self { clips: 16, clip_frames: 24, augment: true };
    /// For held-out speakers: four excerpts of a quarter of a second.
    const VALIDATION: Self = Self { clips: 4, clip_frames: 24, augment: false };

    pub(super) fn clip_length(&self, cues: &binaural::Config) -> usize {
        cues.window + (self.clip_frames - 1) * cues.hop
    }
}

/// Shuffled training frames. Only one epoch is in memory, however many sounds there are.
pub struct HeadFrames {
    renderer: HeadRenderer,
    cues: Binaural,
    sounds: Box<dyn Sounds>,
    config: HeadFramesConfig,
    seed: u64,
    validation: Frames,
    /// Of the head and the validation sounds.
    fingerprint: Fingerprint,
    frames: EpochCache<Frames>,
    order: EpochCache<Vec<u32>>,
}

impl HeadFrames {
    /// The sounds must have the cues' sample rate.
    pub fn new(
        head: &Head,
        cues: binaural::Config,
        sounds: impl Sounds + 'static,
        validation: Option<&dyn Sounds>,
        config: HeadFramesConfig,
        seed: u64,
    ) -> Result<Self, Error> {
        check_rate(&sounds, validation, cues.sample_rate_hz)?;
        if config.clips == 0 || config.clip_frames == 0 {
            return Err(Error::Settings("an epoch needs at least one frame of one clip".into()));
        }
        let renderer = HeadRenderer::new(head, cues.sample_rate_hz)?;
        let cues = Binaural::new(cues)?;
        let fingerprint = fingerprint(validation, &[head.fingerprint()])?;
        let validation = validation
            .map(|sounds| renderer.frames(&cues, sounds, &HeadFramesConfig::VALIDATION, 0))
            .transpose()?
            .unwrap_or_default();
        Ok(Self {
            renderer,
            cues,
            sounds: Box::new(sounds),
            config,
            seed,
            validation,
            fingerprint,
            frames: EpochCache::new(),
            order: EpochCache::new(),
        })
    }

    /// The frames in an epoch.
    pub fn epoch_frames(&self) -> usize {
        self.renderer.directions().len() * self.config.clips * self.config.clip_frames
    }

    /// The data, in words.
    pub fn describe(&self) -> String {
        format!(
            "{} directions in front, anechoic, with these sounds (clips): {}",
            self.renderer.directions().len(),
            describe(&*self.sounds)
        )
    }

    fn gather(&self, first: usize, count: usize) -> Result<Frames, Error> {
        let mut batch =
            Frames { cues: Array2::zeros((0, self.cues.config().width())), elevations_deg: Vec::new() };
        let size = self.epoch_frames();
        while batch.elevations_deg.len() < count {
            let next = first + batch.elevations_deg.len();
            let epoch = next / size;
            let draw = if self.config.augment { epoch } else { 0 };
            let frames = self.frames.get(draw, || {
                self.renderer.frames(
                    &self.cues,
                    &*self.sounds,
                    &self.config,
                    seeded(self.seed, "epoch", draw as u64).random(),
                )
            })?;
            let order = self.order.get(epoch, || Ok::<_, Error>(shuffled(size, self.seed, epoch)))?;
            let rows: Vec<usize> =
                order[next % size..].iter().take(first + count - next).map(|&row| row as usize).collect();
            batch.cues.append(Axis(0), frames.cues.select(Axis(0), &rows).view()).expect("equal widths");
            batch.elevations_deg.extend(rows.iter().map(|&row| frames.elevations_deg[row]));
        }
        Ok(batch)
    }
}

impl Examples<Frames> for HeadFrames {
    fn identity(&self) -> String {
        let energy = self.renderer.head.responses().fold(0.0, |sum, &tap| sum + f64::from(tap).powi(2));
        soundward_nn::identity(&(
            self.describe(),
            &self.config,
            format!("{energy:.3e}"),
            self.validation.elevations_deg.len(),
        ))
    }

    fn fingerprint(&self) -> soundward_nn::Result<Fingerprint> {
        Ok(fingerprint([&*self.sounds], std::slice::from_ref(&self.fingerprint))?)
    }

    fn training(&self, indices: Range<usize>) -> soundward_nn::Result<Frames> {
        Ok(self.gather(indices.start, indices.len())?)
    }

    fn validation_count(&self) -> usize {
        self.validation.elevations_deg.len()
    }

    fn validation(&self, indices: Range<usize>) -> soundward_nn::Result<Frames> {
        let cues = self.validation.cues.slice(s![indices.clone(), ..]).to_owned();
        Ok(Frames { cues, elevations_deg: self.validation.elevations_deg[indices].into() })
    }
}
