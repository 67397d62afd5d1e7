use soundward_core::{Audio, Error, Estimate, Locator, Warning};
use soundward_dsp::locate_clip;

/// Gives a locator for AmbiX (W, Y, Z, X) a stream in FuMa (W, X, Y, Z, with W 3 dB down).
#[derive(Debug)]
pub(super) struct FromFuma<L> {
    locator: L,
    converted: Vec<f32>,
}

impl<L> FromFuma<L> {
    pub fn new(locator: L) -> Self {
        Self { locator, converted: Vec::new() }
    }
}

impl<L: Locator> Locator for FromFuma<L> {
    fn channels(&self) -> usize {
        self.locator.channels()
    }

    fn sample_rate_hz(&self) -> u32 {
        self.locator.sample_rate_hz()
    }

    fn step_s(&self) -> f64 {
        self.locator.step_s()
    }

    fn latency_s(&self) -> f64 {
        self.locator.latency_s()
    }

    fn push(&mut self, block: &[f32], estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        self.converted.clear();
        self.converted.extend_from_slice(block);
        for frame in self.converted.as_chunks_mut().0 {
            let [w, x, y, z] = *frame;
            *frame = [w * std::f32::consts::SQRT_2, y, z, x];
        }
        self.locator.push(&self.converted, estimates)
    }

    fn finish(&mut self, estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        self.locator.finish(estimates)
    }

    fn reset(&mut self) {
        self.locator.reset();
    }

    fn take_warning(&mut self) -> Option<Warning> {
        self.locator.take_warning()
    }

    fn locate(&mut self, audio: &Audio) -> Result<Vec<Estimate>, Error> {
        locate_clip(self, audio)
    }
}
