use std::ops::Range;

use soundward_core::{Direction, LABEL_RATE_HZ, Receiver, SPEED_OF_SOUND_M_PER_S, check_format};

use crate::Error;

/// More microphones would need over 100 MB while their plane waves are made.
pub(crate) const MAX_MICROPHONES: usize = 64;
/// A short window catches an onset before its echoes.
const WINDOW_S: f32 = 0.012;
/// A window outlasts the sound's way across the array this many times.
const WINDOW_CROSSINGS: f32 = 8.0;
/// Waves shorter than this share of the array make peaks too narrow for the grid.
const SHORTEST_WAVE: f32 = 0.15;

/// How the directions are weighed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Asks of each rising bin how much more it is like a plane wave than like reverberation, and
    /// lets known sources claim their bins. The most accurate in rooms.
    #[default]
    Likelihood,
    /// Steered response power with the phase transform.
    SrpPhat,
    /// The peak of each channel's phase-transformed correlation with the first. One source a step.
    GccPhat,
}

/// The settings of a [`Tracker`](crate::Tracker).
#[derive(Clone, Debug)]
pub struct TrackerConfig {
    /// What picks the sound up.
    pub receiver: Receiver,
    /// The stream's rate, from 4 kHz up. Nothing is resampled.
    pub sample_rate_hz: u32,
    /// How the directions are weighed.
    pub method: Method,
    /// The most sources reported at once, from 1 to 4.
    pub max_sources: usize,
    /// For a flat array or a line, the side that the sources are on. The default is above, or else
    /// in front, or else to the left.
    pub side: Option<Direction>,
    /// The frequencies that are used, as far as the rate carries them.
    pub band_hz: Range<f32>,
}

impl TrackerConfig {
    /// The defaults, which are the same for every receiver.
    pub fn new(receiver: impl Into<Receiver>, sample_rate_hz: u32) -> Self {
        let receiver = receiver.into();
        // Anti-alias filters cut in just under the Nyquist frequency.
        let top_hz =
            (1.0 / (SHORTEST_WAVE * crossing_s(&receiver))).min(7_500.0).min(0.47 * sample_rate_hz as f32);
        Self {
            receiver,
            sample_rate_hz,
            method: Method::default(),
            max_sources: 4,
            side: None,
            band_hz: 100.0..top_hz,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        check_format(self.receiver.channels(), self.sample_rate_hz)?;
        if self.receiver.channels() > MAX_MICROPHONES {
            return Err(Error::Microphones { found: self.receiver.channels(), limit: MAX_MICROPHONES });
        }
        if self.method != Method::Likelihood && matches!(self.receiver, Receiver::Ambisonic) {
            return Err(Error::NoDelays);
        }
        if !(1..=4).contains(&self.max_sources) {
            return Err(Error::Sources(self.max_sources));
        }
        if self.sample_rate_hz < 4_000 || self.bins().len() < 8 {
            return Err(Error::Band {
                low_hz: self.band_hz.start,
                high_hz: self.band_hz.end,
                sample_rate_hz: self.sample_rate_hz,
            });
        }
        Ok(())
    }

    /// About the same time at any rate, in a size that transforms quickly.
    pub(crate) fn window(&self) -> usize {
        let wanted = self.sample_rate_hz as f32 * WINDOW_S.max(WINDOW_CROSSINGS * crossing_s(&self.receiver));
        let step = (wanted as usize).next_power_of_two() / 8;
        (wanted / step as f32).round() as usize * step
    }

    pub(crate) fn most_frames_per_step(&self) -> usize {
        2 + self.sample_rate_hz as usize / LABEL_RATE_HZ / (self.window() / 2)
    }

    pub(crate) fn bin_hz(&self) -> f64 {
        f64::from(self.sample_rate_hz) / self.window() as f64
    }

    pub(crate) fn bins(&self) -> Range<usize> {
        let bin = |hz: f32| (hz / self.sample_rate_hz as f32 * self.window() as f32).round() as usize;
        bin(self.band_hz.start).max(1)..bin(self.band_hz.end.min(self.sample_rate_hz as f32 / 2.0))
    }
}

fn crossing_s(receiver: &Receiver) -> f32 {
    if let Receiver::Array(array) = receiver { array.aperture_m() / SPEED_OF_SOUND_M_PER_S } else { 0.0 }
}
