//! The endless sequence of scenes that the tracker learns from.

use rand::Rng;
use rayon::prelude::*;
use soundward_core::{Head, Random, seeded};
use soundward_dsp::resample_head;
use soundward_sim::{Rig, Sounds, Span, VariedScene};
use soundward_track::{Learner, TrackerConfig};

use crate::{
    Error,
    cache::EpochCache,
    sounds::{check_rate, describe},
};

const SCENE_STEPS: usize = 90;
/// A receiver costs as much to prepare as a scene does to learn, so this many take turns for an epoch.
const RIGS: usize = 40;
const EPOCH_SCENES: usize = 8 * RIGS;
/// The share of receivers whose band is narrowed, as a low rate or `band_hz` does.
const NARROW_SHARE: f64 = 0.12;

/// A scene, and the tracker for its receiver.
pub(super) type Example = (Learner, VariedScene);

/// Simulated scenes on random receivers.
pub struct TrackerScenes {
    pub(super) sounds: Box<dyn Sounds>,
    pub(super) heads: Vec<Head>,
    seed: u64,
    rigs: EpochCache<Vec<(Rig, Learner)>>,
}

soundward_core::brief_debug!(TrackerScenes, sounds, seed);

impl TrackerScenes {
    /// The sounds are at [`Rig::SAMPLE_RATE_HZ`]. Without `heads`, the network learns only arrays.
    pub fn new(sounds: impl Sounds + 'static, heads: &[Head], seed: u64) -> Result<Self, Error> {
        check_rate(&sounds, None, Rig::SAMPLE_RATE_HZ)?;
        let heads =
            heads.iter().map(|head| resample_head(head, Rig::SAMPLE_RATE_HZ)).collect::<Result<_, _>>()?;
        Ok(Self { sounds: Box::new(sounds), heads, seed, rigs: EpochCache::new() })
    }

    pub(super) fn describe(&self) -> String {
        let heads = self.heads.len();
        let sounds = describe(&*self.sounds);
        format!("simulated scenes on random arrays and {heads} heads, with seed {}, of {sounds}", self.seed)
    }

    pub(super) fn training(&self, index: usize) -> Result<Example, Error> {
        let epoch = index / EPOCH_SCENES;
        let rig = |slot: usize| self.rig(&mut seeded(self.seed, "rig", (epoch * RIGS + slot) as u64));
        let rigs = self.rigs.get(epoch, || (0..RIGS).into_par_iter().map(rig).collect())?;
        let (rig, learner) = &rigs[index % RIGS];
        let scene = rig.scene(&*self.sounds, SCENE_STEPS, &mut seeded(self.seed, "scene", index as u64))?;
        Ok((learner.clone(), scene))
    }

    /// Each has a receiver of its own, and none depends on the seed.
    pub(super) fn validation(&self, index: usize) -> Result<Example, Error> {
        let random = &mut seeded(0, "validation", index as u64);
        let (rig, learner) = self.rig(random)?;
        Ok((learner, rig.scene(&*self.sounds, SCENE_STEPS, random)?))
    }

    fn rig(&self, random: &mut Random) -> Result<(Rig, Learner), Error> {
        let rig = Rig::draw(&self.heads, random)?;
        let mut config = TrackerConfig::new(rig.declared.clone(), Rig::SAMPLE_RATE_HZ);
        if random.random_bool(NARROW_SHARE) && config.band_hz.end > 4_000.0 {
            config.band_hz.end *= Span(0.4, 1.0).draw(random);
            if random.random() {
                config.band_hz.start = config.band_hz.end * Span(0.05, 0.75).draw(random);
            }
        }
        Ok((rig, Learner::new(config)?))
    }
}
