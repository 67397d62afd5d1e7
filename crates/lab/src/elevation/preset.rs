use crate::{Error, FolderSounds, HeadFrames, HeadFramesConfig};
use soundward_binaural::{self as binaural, Cue};
use soundward_core::Head;
use soundward_elevation as elevation;

/// Features, data and a recipe that go together, for the elevation paper's network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElevationPreset {
    /// Whitened features, fresh and varied excerpts, the absolute error and Adam.
    Tuned,
    /// The paper's.
    Paper,
}

impl ElevationPreset {
    /// Its form of some cues.
    pub fn cues(self, cues: &[Cue]) -> binaural::Config {
        let (mut config, tuned) = (binaural::Config::paper(cues), self == Self::Tuned);
        (config.normalise_ccf, config.interpolate_itd, config.gammatone.decibels) = (tuned, tuned, tuned);
        config.pre_emphasis = if tuned { 0.97 } else { 0.0 };
        config
    }

    /// Its network.
    pub fn network(self) -> elevation::NetworkConfig {
        if self == Self::Tuned {
            elevation::NetworkConfig::tuned()
        } else {
            elevation::NetworkConfig::paper()
        }
    }

    /// Its training frames.
    pub fn frames(
        self,
        head: &Head,
        cues: binaural::Config,
        sounds: FolderSounds,
        validation: Option<&FolderSounds>,
        seed: u64,
    ) -> Result<HeadFrames, Error> {
        let epoch = if self == Self::Tuned { HeadFramesConfig::TUNED } else { HeadFramesConfig::PAPER };
        HeadFrames::new(head, cues, sounds, validation.map(|sounds| sounds as _), epoch, seed)
    }

    /// Its loss and schedule for those frames.
    pub fn recipe(self, frames: &HeadFrames) -> elevation::Recipe {
        if self == Self::Tuned {
            elevation::Recipe::tuned()
        } else {
            elevation::Recipe::paper(frames.epoch_frames())
        }
    }
}
