use std::collections::VecDeque;

use ndarray::ArrayView2;
use soundward_binaural::interaural::Interaural;
use soundward_core::{Direction, Estimate, Orientation};
use soundward_track::{Locator, TrackIds};

use super::{
    Model, Verdict,
    rotation::{Evidence, Turns},
    steps::{Step, Steps},
};
use crate::{Error, check_length};

/// A step with less than this share of the energy of the loudest near it is a pause in that sound.
const FAINT: f32 = 1e-3;
/// Steps that go through the network together, at most.
const BATCH_STEPS: usize = 512;

/// Follows the strongest source in a stream from two ears.
///
/// A step's direction comes from the second of sound around it, so the locator waits half a second.
pub struct SphereLocator {
    model: Model,
    stream: Interaural,
    look_ahead: usize,
    steps: Steps,
    evidence: Evidence,
    /// The steps in which a source sounds, which wait for later sound.
    waiting: VecDeque<Step>,
    /// The last verdict, and the energy of the loudest step that it rests on.
    verdict: Option<(Verdict, f32)>,
    ids: TrackIds,
    samples: usize,
}

impl SphereLocator {
    pub(super) fn new(model: Model) -> Self {
        Self {
            stream: model.stream.clone(),
            look_ahead: model.blueprint().features.memory_steps / 2,
            steps: Steps::default(),
            evidence: Evidence::default(),
            waiting: VecDeque::new(),
            verdict: None,
            ids: TrackIds::default(),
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
    /// [`finish`](Locator::finish) forgets the orientations.
    pub fn turn_head(&mut self, time_s: f64, orientation: Orientation) -> Result<(), Error> {
        self.steps.turns.add(time_s, orientation)
    }

    fn decide(&mut self, estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        let (model, width) = (&self.model, self.model.blueprint().features.width());
        let [own, pooled] =
            self.steps.summaries.each_ref().map(|values| {
                ArrayView2::from_shape((values.len() / width, width), values).expect("whole rows")
            });
        let judge = |belief, sounds| (sounds, (model.verdict(&belief, Direction::FRONT), belief));
        let mut heard = model.believe(pooled, Some(own), judge)?.into_iter();
        self.steps.summaries.iter_mut().for_each(Vec::clear);
        for step in std::mem::take(&mut self.steps.fresh) {
            if let Some((sounds, (mut verdict, belief))) = step.is_audible.then(|| heard.next()).flatten() {
                let sounds = sounds && step.energy >= FAINT * step.loudest;
                self.waiting.extend(sounds.then_some(step));
                if let Some(head) = step.orientation.filter(|_| sounds && belief.has_source) {
                    verdict = self.evidence.add(&self.model, &belief, verdict.direction, head);
                }
                if verdict.has_source && (sounds || step.orientation.is_none()) {
                    self.verdict = Some((verdict, step.loudest));
                }
            }
            self.release(
                if step.ends_sound { usize::MAX } else { (step.index + 1).saturating_sub(self.look_ahead) },
                estimates,
            );
            if step.ends_sound {
                self.evidence = Evidence::default();
            }
            if self.waiting.is_empty() {
                self.verdict = None;
            }
        }
        Ok(())
    }

    /// Gives the waiting steps before `end` the latest verdict.
    fn release(&mut self, end: usize, estimates: &mut Vec<Estimate>) {
        while let Some(step) = self.waiting.pop_front_if(|step| step.index < end) {
            if let Some((verdict, _)) = self.verdict.filter(|(_, loudest)| step.energy >= FAINT * loudest) {
                estimates.push(self.ids.assign(Estimate {
                    time_s: step.index as f64 * self.step_s(),
                    track: 0,
                    class: None,
                    azimuth_deg: Some(verdict.direction.azimuth_deg()),
                    elevation_deg: Some(verdict.direction.elevation_deg()),
                    confidence: Some(verdict.confidence),
                }));
            }
        }
    }
}

impl Locator for SphereLocator {
    type Error = Error;

    fn channels(&self) -> usize {
        2
    }

    fn sample_rate_hz(&self) -> u32 {
        self.model.blueprint().features.sample_rate_hz
    }

    fn step_s(&self) -> f64 {
        self.model.blueprint().features.step_s()
    }

    fn latency_s(&self) -> f64 {
        self.stream.latency() as f64 / f64::from(self.sample_rate_hz())
            + self.look_ahead as f64 * self.step_s()
    }

    fn push(&mut self, block: &[f32], estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        let features = &self.model.blueprint().features;
        for piece in block.chunks(BATCH_STEPS * features.step_frames * features.window) {
            self.samples += piece.len() / 2;
            self.stream.push(piece, |pool, is_audible| {
                self.steps.add(&self.model.blueprint().features, pool, is_audible)
            })?;
            self.decide(estimates)?;
        }
        Ok(())
    }

    fn finish(&mut self, estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        let features = &self.model.blueprint().features;
        self.stream.finish(|pool, is_audible| self.steps.add(features, pool, is_audible));
        let outcome = check_length(self.samples, features.window)
            .and(self.steps.check_ears())
            .and_then(|()| self.decide(estimates));
        self.release(usize::MAX, estimates);
        self.steps.turns = Turns::default();
        self.reset();
        outcome
    }

    /// Keeps the orientations, whose times then count from the new start, so that
    /// [`turn_head`](Self::turn_head) can precede [`locate`](Locator::locate).
    fn reset(&mut self) {
        self.stream.reset();
        self.steps.reset();
        (self.evidence, self.waiting, self.verdict, self.ids, self.samples) = Default::default();
    }
}
