use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use rand::Rng;
use serde::{Deserialize, Serialize};
use soundward_core::{Random, seeded};

use crate::{
    Error, Room, Scene, Simulator,
    mix::{Event, Mix},
};

/// The share of scenes with no labelled event, from which a model learns to say nothing.
const EMPTY_SHARE: f64 = 0.03;
/// With interferers, one event in this many is one.
const INTERFERER_EVERY: u64 = 8;

/// How a [`ScenePool`] trades variety for speed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScenePoolConfig {
    /// The rendered events that a scene chooses from.
    pub events: u32,
    /// How many of them are replaced for each scene.
    pub fresh_per_scene: f32,
}

soundward_core::brief_debug!(ScenePool, simulator);

impl Default for ScenePoolConfig {
    fn default() -> Self {
        Self { events: 256, fresh_per_scene: 0.4 }
    }
}

/// Training scenes, remixed from a window of rendered events that slides with the scene's index.
///
/// A scene depends only on the seed and its index. Scenes are cheap when they are asked for in
/// about their order, and memory stays constant. The events of a scene are from different rooms.
pub struct ScenePool {
    simulator: Simulator,
    config: ScenePoolConfig,
    seed: u64,
    rendered: Mutex<BTreeMap<u64, Arc<Event>>>,
}

impl ScenePool {
    /// What renders the events.
    pub fn simulator(&self) -> &Simulator {
        &self.simulator
    }

    /// Starts with nothing rendered.
    pub fn new(simulator: Simulator, config: ScenePoolConfig, seed: u64) -> Self {
        Self { simulator, config, seed, rendered: Mutex::default() }
    }

    /// A scene of `frames` 100 ms frames.
    pub fn scene(&self, index: u64, frames: usize) -> Result<Scene, Error> {
        let Simulator { renderer, config, interferers, .. } = &self.simulator;
        let random = &mut seeded(self.seed, "remix", index);
        let oldest = (index as f64 * f64::from(self.config.fresh_per_scene)) as u64;
        let size = u64::from(self.config.events).max(INTERFERER_EVERY);
        let pick = |interferes: bool, random: &mut Random| loop {
            let event = oldest + random.random_range(0..size);
            if (interferers.is_some() && event.is_multiple_of(INTERFERER_EVERY)) == interferes {
                return self.event(event, interferes, oldest.saturating_sub(size / 4));
            }
        };
        let mut mix = Mix::new(renderer, config, frames, random)?;
        let lanes = if random.random_bool(EMPTY_SHARE) { 0 } else { config.draw_overlap(random) };
        for _ in 0..lanes {
            mix.fill_lane(random, |random| pick(false, random))?;
        }
        if interferers.is_some() && random.random() {
            mix.fill_lane(random, |random| pick(true, random))?;
        }
        mix.finish(random)
    }

    fn event(&self, index: u64, interferes: bool, keep_from: u64) -> Result<Arc<Event>, Error> {
        let lock = || self.rendered.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(event) = lock().get(&index) {
            return Ok(event.clone());
        }
        let random = &mut seeded(self.seed, "event", index);
        let event = Arc::new(self.simulator.event(
            &Room::draw(&self.simulator.config, random),
            interferes,
            random,
        )?);
        let mut rendered = lock();
        *rendered = rendered.split_off(&keep_from);
        rendered.insert(index, event.clone());
        Ok(event)
    }
}
