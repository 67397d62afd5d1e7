use soundward_core::{Audio, Estimate};
use soundward_dsp::resample;

use crate::Warning;

/// Anything that turns a stream of audio into estimates, in the order of their times.
pub trait Locator {
    /// What can go wrong.
    type Error: From<soundward_core::Error>;

    /// The channels that the stream must have.
    fn channels(&self) -> usize;

    /// The rate that the stream must have.
    fn sample_rate_hz(&self) -> u32;

    /// The time from one estimate of a source to the next.
    fn step_s(&self) -> f64;

    /// The longest wait from the start of a time step until its estimates are given.
    fn latency_s(&self) -> f64;

    /// Takes whole interleaved frames, and appends the estimates that they complete.
    fn push(&mut self, block: &[f32], estimates: &mut Vec<Estimate>) -> Result<(), Self::Error>;

    /// Ends the stream: appends the last estimates, and resets. A stream too short for a single
    /// time step is an error.
    fn finish(&mut self, estimates: &mut Vec<Estimate>) -> Result<(), Self::Error>;

    /// Forgets the stream so far.
    fn reset(&mut self);

    /// The next warning that has not been taken yet. Each kind comes once in a stream, and can still
    /// be taken after [`finish`](Self::finish).
    fn take_warning(&mut self) -> Option<Warning> {
        None
    }

    /// Locates the sources of a whole clip. Other rates are resampled.
    fn locate(&mut self, audio: &Audio) -> Result<Vec<Estimate>, Self::Error> {
        audio.expect_channels(self.channels())?;
        let mut estimates = Vec::new();
        self.reset();
        self.push(resample(audio, self.sample_rate_hz())?.samples(), &mut estimates)?;
        self.finish(&mut estimates)?;
        Ok(estimates)
    }
}
