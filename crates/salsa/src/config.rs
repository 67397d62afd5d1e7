use std::ops::Range;

use serde::{Deserialize, Serialize};
use soundward_core::check_format;
use soundward_dsp::{Framing, Padding};

use crate::Error;

/// What the spatial channels hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// SALSA-Lite: the phase difference as a difference in path, in metres.
    Lite,
    /// SALSA-IPD: the phase difference over π.
    Ipd,
}

/// The settings of the features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    /// Lite or IPD.
    pub kind: Kind,
    /// The number of microphones. The first is the phase reference.
    pub microphones: usize,
    /// The rate that features are computed at.
    pub sample_rate_hz: u32,
    /// The length of the Hann window and the transform, in samples.
    pub fft_size: usize,
    /// Samples from one frame to the next.
    pub hop: usize,
    /// The lowest frequency kept. Bin 0 never is.
    pub min_hz: f32,
    /// Spatial channels are zero above this, where the phase would wrap.
    pub phase_max_hz: f32,
    /// Bins from this frequency up are dropped.
    pub max_hz: f32,
}

impl Config {
    /// SALSA-Lite as published: 24 kHz, 80 frames a second, 191 bins, phase up to 2 kHz.
    pub fn lite(microphones: usize) -> Self {
        Self {
            kind: Kind::Lite,
            microphones,
            sample_rate_hz: 24_000,
            fft_size: 512,
            hop: 300,
            min_hz: 50.0,
            phase_max_hz: 2_000.0,
            max_hz: 9_000.0,
        }
    }

    /// SALSA-IPD as published.
    pub fn ipd(microphones: usize) -> Self {
        Self { kind: Kind::Ipd, ..Self::lite(microphones) }
    }

    /// Checks that the settings make sense together.
    pub fn validate(&self) -> Result<(), Error> {
        let Self { microphones, fft_size, hop, min_hz, phase_max_hz, max_hz, .. } = *self;
        if microphones < 2 {
            return Err(Error::Microphones(microphones));
        }
        check_format(microphones, self.sample_rate_hz)?;
        if !fft_size.is_multiple_of(2) || !(16..=65_536).contains(&fft_size) || !(1..=fft_size).contains(&hop)
        {
            return Err(Error::Framing { fft_size, hop });
        }
        let rising = 0.0 <= min_hz && min_hz < phase_max_hz && phase_max_hz <= max_hz;
        if !rising || self.bins() == 0 || self.phase_bins() == 0 {
            return Err(Error::Frequencies { min_hz, phase_max_hz, max_hz });
        }
        Ok(())
    }

    /// Channels in a frame: 2M - 1.
    pub fn channels(&self) -> usize {
        (2 * self.microphones).saturating_sub(1)
    }

    /// Columns in a frame.
    pub fn bins(&self) -> usize {
        self.fft_bins().len()
    }

    /// The leading columns of a spatial channel that are not zeroed.
    ///
    /// As in the original code, this is the cut-off's bin number although the columns start at
    /// `min_hz`, so the phase reaches that much above `phase_max_hz`.
    pub fn phase_bins(&self) -> usize {
        self.bin_at(self.phase_max_hz).min(self.bins())
    }

    /// The frames in a clip of this many samples.
    pub fn frames(&self, samples: usize) -> usize {
        self.framing().frames(samples)
    }

    pub(crate) fn fft_bins(&self) -> Range<usize> {
        self.bin_at(self.min_hz).max(1)..self.bin_at(self.max_hz)
    }

    pub(crate) fn framing(&self) -> Framing {
        Framing { window: self.fft_size, hop: self.hop, padding: Padding::Reflect }
    }

    fn bin_at(&self, hz: f32) -> usize {
        ((f64::from(hz) * self.fft_size as f64 / f64::from(self.sample_rate_hz)) as usize)
            .min(self.fft_size / 2)
    }
}
