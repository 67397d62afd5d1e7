use std::{ops::Range, sync::Arc};

use soundward_core::{Direction, LABEL_RATE_HZ, Receiver, check_format};
use soundward_dsp::PlaneWaves;

use crate::{Error, TrackerNetwork};

/// The work grows with the square of the microphones.
pub(crate) const MAX_MICROPHONES: usize = 64;
/// A short window catches an onset before its echoes.
const WINDOW_S: f32 = 0.016;
/// A window outlasts the sound's way across the array this many times.
const WINDOW_CROSSINGS: f32 = 8.0;
/// Waves shorter than this share of the array make peaks too narrow for the grid.
const SHORTEST_WAVE: f32 = 0.15;

/// The default band's ends. Only a wide array goes lower, to keep this ratio between the two.
const BAND_HZ: Range<f32> = 100.0..7_500.0;
const LEAST_BAND_RATIO: f32 = 10.0;
const LEAST_BINS: usize = 8;
/// The plane waves of this many bins, over all channels, take up to 300 MB.
const MAX_CHANNEL_BINS: usize = 25_000;
pub(crate) const LEAST_RATE_HZ: u32 = 4_000;

/// How the directions are weighed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Algorithm {
    /// Asks of each bin how much more it is like a plane wave than like reverberation and noise, and
    /// lets a small network decide which peaks are sources. The most accurate by far.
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
    pub method: Algorithm,
    /// The most sources reported at once, from 1 to 4.
    pub max_sources: usize,
    /// For a flat array or a line, the side that the sources are on. The default is above, or else
    /// in front, or else to the left.
    pub side: Option<Direction>,
    /// The frequencies that are used, as far as the rate carries them.
    pub band_hz: Range<f32>,
    /// A source is reported from this confidence up.
    pub threshold: f32,
    /// The weights for [`Algorithm::Likelihood`]. `None` stands for the built-in ones.
    pub network: Option<Arc<TrackerNetwork>>,
}

impl TrackerConfig {
    /// The defaults, which are the same for every receiver.
    pub fn new(receiver: impl Into<Receiver>, sample_rate_hz: u32) -> Self {
        let receiver = receiver.into();
        // Anti-alias filters cut in just under the Nyquist frequency.
        let top_hz = (1.0 / (SHORTEST_WAVE * crossing_s(&receiver)))
            .min(BAND_HZ.end)
            .min(0.47 * sample_rate_hz as f32);
        Self {
            receiver,
            sample_rate_hz,
            method: Algorithm::default(),
            max_sources: 4,
            side: None,
            band_hz: BAND_HZ.start.min(top_hz / LEAST_BAND_RATIO)..top_hz,
            threshold: 0.5,
            network: None,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        check_format(self.receiver.channels(), self.sample_rate_hz)?;
        if self.receiver.channels() > MAX_MICROPHONES {
            return Err(Error::Microphones { found: self.receiver.channels(), limit: MAX_MICROPHONES });
        }
        if self.method != Algorithm::Likelihood && matches!(self.receiver, Receiver::Ambisonic) {
            return Err(Error::NoDelays);
        }
        if !(1..=4).contains(&self.max_sources) {
            return Err(Error::Sources(self.max_sources));
        }
        if !(0.0..=1.0).contains(&self.threshold) {
            return Err(Error::Threshold(self.threshold));
        }
        let Range { start: low_hz, end: high_hz } = self.band_hz.clone();
        let sample_rate_hz = self.sample_rate_hz;
        if sample_rate_hz < LEAST_RATE_HZ {
            return Err(Error::SampleRate(sample_rate_hz));
        }
        if self.bins().len() < LEAST_BINS {
            return Err(Error::Band { low_hz, high_hz, sample_rate_hz });
        }
        let most_bins = MAX_CHANNEL_BINS / self.receiver.channels();
        if self.bins().len() > most_bins {
            return Err(Error::WideBand {
                low_hz,
                high_hz,
                most_hz: (most_bins as f64 * self.bin_hz()).floor() as f32,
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

    /// The frame of the stream at which a step starts.
    pub(crate) fn step_start(&self, step: u64) -> u64 {
        (step * u64::from(self.sample_rate_hz)).div_ceil(LABEL_RATE_HZ as u64)
    }

    /// The time that sound takes to cross the array. It is 0 for other receivers.
    pub(crate) fn crossing_s(&self) -> f32 {
        crossing_s(&self.receiver)
    }

    /// The array's size in the shortest waves of the band. It is 0 for other receivers.
    pub(crate) fn aperture_wavelengths(&self) -> f32 {
        crossing_s(&self.receiver) * self.bins().end as f32 * self.bin_hz() as f32
    }

    /// Only the responses' spectra are wanted, so a head need not be resampled.
    pub(crate) fn plane_waves(&self) -> Result<PlaneWaves, Error> {
        let rate_hz = if let Receiver::Head(head) = &self.receiver {
            head.sample_rate_hz()
        } else {
            self.sample_rate_hz
        };
        Ok(PlaneWaves::new(&self.receiver, rate_hz)?)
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
    if let Receiver::Array(array) = receiver {
        array.aperture_m() / array.speed_of_sound_m_per_s()
    } else {
        0.0
    }
}
