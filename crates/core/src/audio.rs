use std::ops::RangeInclusive;

use crate::Error;

/// The most channels that a recording or an array may have.
pub const MAX_CHANNELS: usize = 256;
/// The sample rates that are accepted.
pub const SAMPLE_RATES_HZ: RangeInclusive<u32> = 1_000..=768_000;
/// Admits unscaled 32-bit integers, and keeps every power spectrum finite in `f32`.
const MAX_MAGNITUDE: f32 = 4.3e9;

/// Interleaved samples with their rate. Every sample is finite.
///
/// ```
/// let audio = soundward_core::Audio::from_channels(&[[0.1, 0.2], [0.3, 0.4]], 16_000)?;
/// assert_eq!(audio.samples(), [0.1, 0.3, 0.2, 0.4]);
/// # Ok::<(), soundward_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Audio {
    samples: Vec<f32>,
    channels: usize,
    sample_rate_hz: u32,
}

impl Audio {
    /// Wraps interleaved samples.
    pub fn new(samples: Vec<f32>, channels: usize, sample_rate_hz: u32) -> Result<Self, Error> {
        check_format(channels, sample_rate_hz)?;
        check_samples(&samples, channels, 0)?;
        Ok(Self { samples, channels, sample_rate_hz })
    }

    /// Interleaves one signal per channel. Shorter ones end in silence.
    pub fn from_channels(signals: &[impl AsRef<[f32]>], sample_rate_hz: u32) -> Result<Self, Error> {
        let frames = signals.iter().map(|signal| signal.as_ref().len()).max().unwrap_or(0);
        let mut samples = vec![0.0; frames * signals.len()];
        // A block at a time, which stays in the cache from one channel to the next.
        const BLOCK: usize = 512;
        for (index, block) in samples.chunks_mut(BLOCK * signals.len().max(1)).enumerate() {
            for (channel, signal) in signals.iter().enumerate() {
                let signal = signal.as_ref().get(index * BLOCK..).unwrap_or_default();
                block
                    .chunks_exact_mut(signals.len())
                    .zip(signal)
                    .for_each(|(frame, &sample)| frame[channel] = sample);
            }
        }
        Self::new(samples, signals.len(), sample_rate_hz)
    }

    /// The interleaved samples.
    pub fn samples(&self) -> &[f32] {
        &self.samples
    }

    /// The samples of one channel.
    ///
    /// # Panics
    /// If there is no such channel.
    pub fn channel(&self, index: usize) -> impl ExactSizeIterator<Item = f32> + '_ {
        assert!(index < self.channels, "channel {index} of {}", self.channels);
        self.samples.chunks_exact(self.channels).map(move |frame| frame[index])
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The number of samples in each channel.
    pub fn frames(&self) -> usize {
        self.samples.len() / self.channels
    }

    /// Frames per second.
    pub fn sample_rate_hz(&self) -> u32 {
        self.sample_rate_hz
    }

    /// The length in seconds.
    pub fn duration_s(&self) -> f64 {
        self.frames() as f64 / f64::from(self.sample_rate_hz)
    }

    /// Cut, or filled up with silence, to a number of frames.
    pub fn resized(mut self, frames: usize) -> Self {
        self.samples.resize(frames * self.channels, 0.0);
        self
    }

    /// Fails unless there are exactly `expected` channels.
    pub fn expect_channels(&self, expected: usize) -> Result<(), Error> {
        if self.channels == expected {
            Ok(())
        } else {
            Err(Error::ChannelMismatch { expected, found: self.channels })
        }
    }
}

/// Whether every sample is under -82 dBFS: digital silence, or the dither of 16 bits.
pub fn is_silent(samples: &[f32]) -> bool {
    samples.iter().all(|sample| sample.abs() < 8e-5)
}

/// Whether one channel is [silent](is_silent), but for a constant offset.
pub fn is_flat(channel: &[f32]) -> bool {
    is_silent(channel) || channel.iter().all(|sample| is_silent(&[sample - channel[0]]))
}

/// Checks a channel count and a rate against [`MAX_CHANNELS`] and [`SAMPLE_RATES_HZ`].
pub fn check_format(channels: usize, sample_rate_hz: u32) -> Result<(), Error> {
    if !(1..=MAX_CHANNELS).contains(&channels) {
        return Err(Error::ChannelCount(channels));
    }
    if !SAMPLE_RATES_HZ.contains(&sample_rate_hz) {
        return Err(Error::SampleRate(sample_rate_hz));
    }
    Ok(())
}

/// Fails unless audio has at least the `needed` frames.
pub fn check_length(frames: usize, needed: usize, sample_rate_hz: u32) -> Result<(), Error> {
    if frames >= needed {
        return Ok(());
    }
    let [found_s, needed_s] = [frames, needed].map(|frames| frames as f64 / f64::from(sample_rate_hz));
    Err(Error::TooShort { found_s, needed_s })
}

/// Checks that an interleaved block holds whole frames of usable samples.
/// `first_frame` is the block's place in its stream, for the error message.
#[inline(always)]
pub fn check_samples(block: &[f32], channels: usize, first_frame: u64) -> Result<(), Error> {
    if !block.len().is_multiple_of(channels) {
        return Err(Error::PartialFrame { samples: block.len(), channels });
    }
    let usable = |sample: &f32| sample.abs() <= MAX_MAGNITUDE;
    // A fold vectorises, which a search that stops early does not.
    if block.iter().fold(true, |all, sample| all & usable(sample)) {
        return Ok(());
    }
    let index = block.iter().take_while(|sample| usable(sample)).count();
    Err(Error::BadSample {
        frame: first_frame + (index / channels) as u64,
        channel: index % channels,
        value: block[index],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn channels_interleave_and_come_back() {
        let audio = Audio::from_channels(&[vec![1.0, 2.0], vec![3.0]], 16_000).unwrap();
        assert_eq!(audio.samples(), [1.0, 3.0, 2.0, 0.0]);
        assert_eq!(audio.channel(1).collect::<Vec<_>>(), [3.0, 0.0]);
    }

    #[test]
    fn unusable_samples_are_located() {
        for (value, text) in [(f32::NAN, "NaN"), (f32::NEG_INFINITY, "-inf"), (1e30, "1e30")] {
            let error = Audio::new(vec![0.0, 0.0, 0.0, value], 2, 16_000).unwrap_err();
            assert!(error.to_string().starts_with(&format!("frame 1 of channel 1 is {text}")));
        }
    }

    #[test]
    fn impossible_formats_are_refused() {
        assert_eq!(Audio::new(vec![], 0, 16_000), Err(Error::ChannelCount(0)));
        assert_eq!(Audio::new(vec![], 1, 0), Err(Error::SampleRate(0)));
        assert!(matches!(Audio::new(vec![0.0; 3], 2, 16_000), Err(Error::PartialFrame { .. })));
    }
}
