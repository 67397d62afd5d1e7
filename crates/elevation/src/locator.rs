use ndarray::ArrayView2;
use soundward_core::{Estimate, is_flat};
use soundward_track::{Locator, TrackIds};

use crate::{Error, Model, model::BATCH_FRAMES};

/// Estimates the elevation of a stream from two ears, frame by frame.
pub struct ElevationLocator {
    model: Model,
    ids: TrackIds,
    samples: usize,
    frames: usize,
    /// The cues and indices of the frames that wait for the network.
    cues: Vec<f32>,
    waiting: Vec<usize>,
}

impl ElevationLocator {
    pub(crate) fn new(model: Model) -> Self {
        Self { model, ids: TrackIds::default(), samples: 0, frames: 0, cues: Vec::new(), waiting: Vec::new() }
    }
}

impl Locator for ElevationLocator {
    type Error = Error;

    fn channels(&self) -> usize {
        2
    }

    fn sample_rate_hz(&self) -> u32 {
        self.model.blueprint().cues.sample_rate_hz
    }

    fn step_s(&self) -> f64 {
        self.model.blueprint().cues.hop_s()
    }

    fn latency_s(&self) -> f64 {
        self.model.cues.latency() as f64 / f64::from(self.sample_rate_hz())
    }

    fn push(&mut self, block: &[f32], estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        let (width, hop, step_s) =
            (self.model.blueprint().cues.width(), self.model.blueprint().cues.hop, self.step_s());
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
            let cues = ArrayView2::from_shape((self.waiting.len(), width), &self.cues).expect("whole frames");
            for (&frame, elevation_deg) in self.waiting.iter().zip(self.model.predict(cues)?) {
                let time_s = frame as f64 * step_s;
                estimates.push(self.ids.assign(Estimate {
                    time_s,
                    track: 0,
                    class: None,
                    azimuth_deg: None,
                    elevation_deg: Some(elevation_deg),
                    confidence: None,
                }));
            }
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut Vec<Estimate>) -> Result<(), Error> {
        let (samples, needed) = (self.samples, self.model.cues.latency());
        self.reset();
        crate::check_length(samples, needed)
    }

    fn reset(&mut self) {
        self.model.cues.reset();
        (self.ids, self.samples, self.frames) = Default::default();
    }
}
