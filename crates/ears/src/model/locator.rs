use std::collections::VecDeque;

use ndarray::ArrayView2;
use soundward_binaural::interaural::Interaural;
use soundward_core::{Audio, Direction, Error, Estimate, Locator, Orientation, check_length};
use soundward_dsp::{ChannelCheck, resample};
use soundward_track::{IdRule, TrackIds};

use super::{
    Bearing, Ears,
    ears::Posterior,
    rotation::Evidence,
    steps::{Step, Steps},
};

/// A step with less than this share of the energy of the loudest near it is a pause in that sound.
const FAINT: f32 = 1e-3;
/// Steps that go through the network together, at most.
const BATCH_STEPS: usize = 512;

/// Follows the strongest source in a stream from two ears.
///
/// A step's direction comes from the second of sound around it, so the locator waits half a second.
pub struct EarsLocator {
    model: Ears,
    stream: Interaural,
    look_ahead: usize,
    steps: Steps,
    evidence: Evidence,
    /// The steps in which a source sounds, which wait for later sound.
    waiting: VecDeque<Step>,
    latest: Option<Latest>,
    channels: ChannelCheck,
    ids: TrackIds,
    samples: usize,
}

soundward_core::brief_debug!(EarsLocator, model, look_ahead);

/// The answer that the waiting steps will get.
#[derive(Clone, Copy)]
struct Latest {
    bearing: Bearing,
    /// The energy of the loudest step that it rests on.
    loudest: f32,
}

/// What the network makes of one audible step.
struct Inferred {
    /// Of the sound up to the step.
    posterior: Posterior,
    bearing: Bearing,
    /// Whether the step alone has a source.
    has_source: bool,
}

impl EarsLocator {
    pub(super) fn new(model: Ears) -> Self {
        Self {
            stream: model.stream.clone(),
            look_ahead: model.blueprint.features.memory_steps / 2,
            steps: Steps::default(),
            evidence: Evidence::default(),
            waiting: VecDeque::new(),
            latest: None,
            channels: ChannelCheck::for_ears(),
            ids: TrackIds::new(IdRule::Events, model.blueprint.features.step_s()),
            samples: 0,
            model,
        }
    }

    /// Gives each step's direction as soon as it ends, from the second before it. A sound's first
    /// rows are then less sure, and a moving source is seen half a second late.
    pub fn without_look_ahead(self) -> Self {
        Self { look_ahead: 0, ..self }
    }

    /// Says how the head is turned at a time of the stream, before the audio of that time is pushed.
    /// Between such times it turns evenly, and before the first and after the last it is still.
    ///
    /// Directions are then those in the room, and a head that turns tells front from back.
    /// [`finish`](Locator::finish) and [`reset`](Locator::reset) forget the orientations.
    /// [`locate`](Locator::locate) uses those that were given before it.
    pub fn turn_head(&mut self, time_s: f64, orientation: Orientation) -> Result<(), Error> {
        self.steps.orientations.add(time_s, orientation)
    }

    /// Runs the network on the steps that have ended, and appends the rows that need wait no longer.
    fn decide(&mut self, estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        let mut inferred = self.infer()?.into_iter();
        for step in std::mem::take(&mut self.steps.fresh) {
            if step.is_audible {
                self.take_in(step, inferred.next().expect("one for each audible step"));
            }
            if step.ends_sound {
                self.release(usize::MAX, estimates);
                self.evidence = Evidence::default();
            } else {
                self.release((step.index + 1).saturating_sub(self.look_ahead), estimates);
            }
            if self.waiting.is_empty() {
                self.latest = None;
            }
        }
        Ok(())
    }

    fn infer(&mut self) -> Result<Vec<Inferred>, Error> {
        let width = self.model.blueprint.features.width();
        let [own, pooled] = [&self.steps.own_summaries, &self.steps.pooled_summaries]
            .map(|values| ArrayView2::from_shape((values.len() / width, width), values).expect("whole rows"));
        let inferred = self.model.posteriors(pooled, Some(own), |posterior, has_source| Inferred {
            bearing: self.model.bearing(&posterior, Direction::FRONT),
            posterior,
            has_source,
        })?;
        self.steps.own_summaries.clear();
        self.steps.pooled_summaries.clear();
        Ok(inferred)
    }

    /// Queues a step in which the source sounds, and brings the latest bearing up to date.
    fn take_in(&mut self, step: Step, Inferred { posterior, mut bearing, has_source }: Inferred) {
        let source_sounds = has_source && step.energy >= FAINT * step.loudest;
        if source_sounds {
            self.waiting.push_back(step);
        }
        if let Some(head) = step.orientation {
            // A bearing of the head's own would be wrong in the room, so a pause changes nothing.
            if !source_sounds || !posterior.has_source {
                return;
            }
            bearing = self.evidence.add(&self.model, &posterior, bearing.direction, head);
        }
        if bearing.has_source {
            self.latest = Some(Latest { bearing, loudest: step.loudest });
        }
    }

    /// Gives the waiting steps before `end` the latest bearing.
    fn release(&mut self, end: usize, estimates: &mut Vec<Estimate>) {
        let first = estimates.len();
        while let Some(step) = self.waiting.pop_front_if(|step| step.index < end) {
            if let Some(Latest { bearing, .. }) =
                self.latest.filter(|latest| step.energy >= FAINT * latest.loudest)
            {
                estimates.push(Estimate {
                    time_s: step.index as f64 * self.step_s(),
                    track: 0,
                    class: None,
                    azimuth_deg: Some(bearing.direction.azimuth_deg()),
                    elevation_deg: Some(bearing.direction.elevation_deg()),
                    confidence: Some(bearing.confidence),
                });
            }
        }
        self.ids.assign(&mut estimates[first..]);
    }
}

impl Locator for EarsLocator {
    fn channels(&self) -> usize {
        2
    }

    fn sample_rate_hz(&self) -> u32 {
        self.model.blueprint.features.sample_rate_hz
    }

    fn step_s(&self) -> f64 {
        self.model.blueprint.features.step_s()
    }

    fn latency_s(&self) -> f64 {
        self.stream.latency() as f64 / f64::from(self.sample_rate_hz())
            + self.look_ahead as f64 * self.step_s()
    }

    fn push(&mut self, block: &[f32], estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        let features = &self.model.blueprint.features;
        for piece in block.chunks(BATCH_STEPS * features.step_frames * features.window) {
            self.samples += piece.len() / 2;
            self.stream.push(piece, |pool, is_audible| {
                self.steps.add(&self.model.blueprint.features, pool, is_audible)
            })?;
            self.channels.add(piece);
            self.decide(estimates)?;
        }
        Ok(())
    }

    fn finish(&mut self, estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        let features = &self.model.blueprint.features;
        self.stream.finish(|pool, is_audible| self.steps.add(features, pool, is_audible));
        let outcome = check_length(self.samples, features.window, features.sample_rate_hz)
            .and(self.channels.finish())
            .and_then(|()| self.decide(estimates));
        self.release(usize::MAX, estimates);
        self.reset();
        outcome
    }

    fn reset(&mut self) {
        *self = Self { look_ahead: self.look_ahead, ..Self::new(self.model.clone()) };
    }

    fn locate(&mut self, audio: &Audio) -> Result<Vec<Estimate>, Error> {
        audio.expect_channels(2)?;
        let orientations = std::mem::take(&mut self.steps.orientations);
        self.reset();
        self.steps.orientations = orientations;
        let mut estimates = Vec::new();
        self.push(resample(audio, self.sample_rate_hz())?.samples(), &mut estimates)?;
        self.finish(&mut estimates)?;
        Ok(estimates)
    }
}
