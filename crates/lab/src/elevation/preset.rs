use crate::{Error, FolderSounds, HeadFrames, HeadFramesConfig};
use soundward_binaural::{self as binaural, Cue};
use soundward_core::Head;
use soundward_elevation as elevation;

/// Features, data and a recipe that go together, for the elevation paper's network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ElevationPreset {
    /// Whitened features, fresh and varied excerpts, the absolute error and Adam.
    Tuned,
    /// The paper's.
    Paper,
}

impl ElevationPreset {
    /// Its form of some cues.
    pub fn cues(self, cues: &[Cue]) -> binaural::Config {
        let mut config = binaural::Config::paper(cues);
        if self == Self::Tuned {
            config.normalise_ccf = true;
            config.interpolate_itd = true;
            config.gammatone.decibels = true;
            config.pre_emphasis = 0.97;
        }
        config
    }

    /// Its network.
    pub fn network(self) -> elevation::MlpConfig {
        if self == Self::Tuned { elevation::MlpConfig::tuned() } else { elevation::MlpConfig::paper() }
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
    pub fn recipe(self, frames: &HeadFrames) -> elevation::ElevationRecipe {
        if self == Self::Tuned {
            elevation::ElevationRecipe::tuned()
        } else {
            elevation::ElevationRecipe::paper(frames.epoch_frames())
        }
    }
}
