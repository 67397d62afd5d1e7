use crate::{Audio, Error, Estimate, Warning};

/// Anything that turns a stream of audio into estimates, in the order of their times.
///
/// It can be used as `Box<dyn Locator + Send>`.
///
/// ```
/// use soundward_core::{Error, Estimate, Locator};
///
/// /// Feeds any method in blocks of 10 ms, as a sound card would.
/// fn follow(locator: &mut dyn Locator, samples: &[f32]) -> Result<Vec<Estimate>, Error> {
///     let block_length = locator.channels() * locator.sample_rate_hz() as usize / 100;
///     let mut estimates = Vec::new();
///     for block in samples.chunks(block_length) {
///         locator.push(block, &mut estimates)?;
///     }
///     locator.finish(&mut estimates)?;
///     Ok(estimates)
/// }
/// ```
pub trait Locator: std::fmt::Debug {
    /// The channels that the stream must have.
    fn channels(&self) -> usize;

    /// The rate that the stream must have.
    fn sample_rate_hz(&self) -> u32;

    /// The time from one estimate of a source to the next.
    fn step_s(&self) -> f64;

    /// The longest wait from the start of a time step until its estimates are given.
    fn latency_s(&self) -> f64;

    /// Takes whole interleaved frames, and appends the estimates that they complete.
    fn push(&mut self, block: &[f32], estimates: &mut Vec<Estimate>) -> Result<(), Error>;

    /// Ends the stream: appends the last estimates, and resets. A stream too short for a single
    /// time step is an error.
    fn finish(&mut self, estimates: &mut Vec<Estimate>) -> Result<(), Error>;

    /// Forgets the stream so far.
    fn reset(&mut self);

    /// The next warning that has not been taken yet. Each kind comes once in a stream, and can still
    /// be taken after [`finish`](Self::finish).
    fn take_warning(&mut self) -> Option<Warning> {
        None
    }

    /// Locates the sources of a whole clip, from a fresh start. Other rates are resampled.
    /// `soundward_dsp::locate_clip` does that for any locator.
    fn locate(&mut self, audio: &Audio) -> Result<Vec<Estimate>, Error>;
}
