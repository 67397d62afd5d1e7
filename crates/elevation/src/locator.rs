use ndarray::ArrayView2;
use soundward_core::{Audio, Error, Estimate, Locator, check_length, is_flat};
use soundward_dsp::{ChannelCheck, locate_clip};
use soundward_track::{IdRule, TrackIds};

use crate::{Elevation, model::BATCH_FRAMES};

/// Estimates the elevation of a stream from two ears, frame by frame.
#[derive(Debug)]
pub struct ElevationLocator {
    model: Elevation,
    channels: ChannelCheck,
    ids: TrackIds,
    samples: usize,
    frames: usize,
    /// The cues and indices of the frames that wait for the network.
    cues: Vec<f32>,
    waiting: Vec<usize>,
}

impl ElevationLocator {
    pub(crate) fn new(model: Elevation) -> Self {
        Self {
            channels: ChannelCheck::for_ears(),
            ids: TrackIds::new(IdRule::Events, model.blueprint.cues.hop_s()),
            model,
            samples: 0,
            frames: 0,
            cues: Vec::new(),
            waiting: Vec::new(),
        }
    }
}

impl Locator for ElevationLocator {
    fn channels(&self) -> usize {
        2
    }

    fn sample_rate_hz(&self) -> u32 {
        self.model.blueprint.cues.sample_rate_hz
    }

    fn step_s(&self) -> f64 {
        self.model.blueprint.cues.hop_s()
    }

    fn latency_s(&self) -> f64 {
        self.model.cues.latency() as f64 / f64::from(self.sample_rate_hz())
    }

    fn push(&mut self, block: &[f32], estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        let width = self.model.blueprint.cues.width();
        let hop = self.model.blueprint.cues.hop;
        let step_s = self.step_s();
        for piece in block.chunks(2 * hop * 16 * BATCH_FRAMES) {
            self.cues.clear();
            self.waiting.clear();
            self.samples += piece.len() / 2;
            self.model.cues.push(piece, |frame| {
                if !frame.ears.into_iter().all(is_flat) {
                    self.cues.extend_from_slice(frame.features);
                    self.waiting.push(self.frames);
                }
                self.frames += 1;
            })?;
            self.channels.add(piece);
            let first = estimates.len();
            let cues = ArrayView2::from_shape((self.waiting.len(), width), &self.cues).expect("whole frames");
            for (&frame, elevation_deg) in self.waiting.iter().zip(self.model.predict(cues)?) {
                let time_s = frame as f64 * step_s;
                estimates.push(Estimate {
                    time_s,
                    track: 0,
                    class: None,
                    azimuth_deg: None,
                    elevation_deg: Some(elevation_deg),
                    confidence: None,
                });
            }
            self.ids.assign(&mut estimates[first..]);
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut Vec<Estimate>) -> Result<(), Error> {
        let outcome = check_length(self.samples, self.model.cues.latency(), self.sample_rate_hz());
        let outcome = outcome.and(self.channels.finish());
        self.reset();
        outcome
    }

    fn reset(&mut self) {
        self.model.cues.reset();
        self.channels.reset();
        self.ids.reset();
        self.samples = 0;
        self.frames = 0;
    }

    fn locate(&mut self, audio: &Audio) -> Result<Vec<Estimate>, Error> {
        locate_clip(self, audio)
    }
}
