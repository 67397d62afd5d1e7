use soundward_core::{Audio, Error, Estimate, LABEL_RATE_HZ, Locator};
use soundward_dsp::locate_clip;
use soundward_nn::Architecture;

use crate::{Detection, Detector, Predictor};

/// Detects and locates a model's classes in a stream.
#[derive(Debug)]
pub struct EventLocator {
    predictor: Predictor,
    detector: Detector,
}

impl EventLocator {
    pub(crate) fn new(predictor: Predictor, detection: Detection) -> Self {
        Self { detector: Detector::new(predictor.model.blueprint().network.classes, detection), predictor }
    }
}

impl Locator for EventLocator {
    fn channels(&self) -> usize {
        self.predictor.model.blueprint().array.stream_channels()
    }

    fn sample_rate_hz(&self) -> u32 {
        self.predictor.model.blueprint().input.sample_rate_hz()
    }

    fn step_s(&self) -> f64 {
        1.0 / LABEL_RATE_HZ as f64
    }

    fn latency_s(&self) -> f64 {
        self.predictor.latency_s() + self.detector.detection.fusion.lag() as f64 * self.step_s()
    }

    fn push(&mut self, block: &[f32], estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        let mut predictions = Vec::new();
        self.predictor.push(block, &mut predictions)?;
        self.detector.push(&predictions, estimates);
        Ok(())
    }

    fn finish(&mut self, estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        let mut predictions = Vec::new();
        let outcome = self.predictor.finish(&mut predictions);
        self.detector.push(&predictions, estimates);
        self.detector.finish(estimates);
        Ok(outcome?)
    }

    fn reset(&mut self) {
        self.predictor.reset();
        self.detector.finish(&mut Vec::new());
    }

    fn locate(&mut self, audio: &Audio) -> Result<Vec<Estimate>, Error> {
        locate_clip(self, audio)
    }
}
