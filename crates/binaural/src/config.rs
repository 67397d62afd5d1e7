use std::{ops::Range, str::FromStr};

use serde::{Deserialize, Serialize};
use soundward_core::check_format;
use soundward_dsp::{Framing, Padding};

use crate::Error;
use crate::MelScale;

const MAX_WINDOW: usize = 65_536;
const MAX_BANDS: usize = 512;

/// One kind of feature. All are measured under a periodic Hamming window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cue {
    /// The level of the left ear over the right, in dB.
    Ild,
    /// The lag of the cross-correlation's peak, in samples.
    Itd,
    /// The sum of `left[n] * right[n - k]`, for `k` from `-max_lag` to `max_lag`.
    Ccf,
    /// The RMS of each gammatone band: the left ear's, then the right's.
    Gfe,
    /// Mel-frequency cepstral coefficients: the left ear's, then the right's.
    Mfcc,
}

impl Cue {
    /// Every cue.
    pub const ALL: [Self; 5] = [Self::Ild, Self::Itd, Self::Ccf, Self::Gfe, Self::Mfcc];
}

impl FromStr for Cue {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let named = |cue: &Self| format!("{cue:?}").eq_ignore_ascii_case(name.trim());
        Self::ALL.into_iter().find(named).ok_or_else(|| Error::UnknownCue(name.into()))
    }
}

/// The settings of [`Cue::Gfe`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gammatone {
    /// Bands per ear, evenly spaced in ERB rate.
    pub bands: usize,
    /// The centre of the lowest band.
    pub low_hz: f32,
    /// The centre of the highest band, at most the Nyquist frequency.
    pub high_hz: f32,
    /// Gives `20 log10` of the RMS, from -100 dB up, which suits a network far better.
    pub decibels: bool,
}

/// The settings of [`Cue::Mfcc`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mfcc {
    /// Where the bands lie, and what they sum.
    pub scale: MelScale,
    /// The window is padded with zeros to this many samples.
    pub fft_size: usize,
    /// Triangular bands.
    pub bands: usize,
    /// Coefficients per ear, from the 0th.
    pub coefficients: usize,
}

impl Mfcc {
    /// Matches `librosa.feature.mfcc` with `n_fft=window`, `n_mels=40`, `n_mfcc=13`,
    /// `window="hamming"` and `center=False`, but never clips 80 dB under the maximum.
    pub fn librosa(window: usize) -> Self {
        Self { scale: MelScale::Librosa, fft_size: window.next_multiple_of(2), bands: 40, coefficients: 13 }
    }
}

/// Which cues to compute, and how.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    /// The cues, in the order of their columns.
    pub cues: Vec<Cue>,
    /// The rate that cues are computed at.
    pub sample_rate_hz: u32,
    /// Samples in a frame.
    pub window: usize,
    /// Samples from one frame to the next.
    pub hop: usize,
    /// The largest lag of the CCF and the ITD, in samples.
    pub max_lag: usize,
    /// Each sample first loses this share of the one before, from 0 to 1. Near 1, that keeps the bass
    /// from swamping the CCF and from leaking into the high bands. The paper has none.
    #[serde(default)]
    pub pre_emphasis: f32,
    /// Divides the CCF by both ears' norms, so that it lies in -1..1 at any level.
    pub normalise_ccf: bool,
    /// Refines the ITD between samples with a parabola.
    pub interpolate_itd: bool,
    /// The gammatone bands.
    pub gammatone: Gammatone,
    /// The cepstrum.
    pub mfcc: Mfcc,
}

impl Config {
    /// The paper's settings: 16 kHz, 20 ms windows every 10 ms, lags of ±1 ms, 20 gammatone bands
    /// from 80 Hz to 8 kHz, and 13 MFCC.
    pub fn paper(cues: &[Cue]) -> Self {
        Self::at_rate(cues, 16_000)
    }

    /// The paper's durations and frequencies at another rate, less the bands that it cannot carry.
    pub fn at_rate(cues: &[Cue], sample_rate_hz: u32) -> Self {
        let samples = |ms: f64| (f64::from(sample_rate_hz) * ms / 1000.0).round() as usize;
        let window = 2 * samples(10.0);
        let nyquist_hz = sample_rate_hz as f32 / 2.0;
        let edges = MelScale::Toolbox.edges_hz(40, sample_rate_hz);
        let bands = edges[2..].iter().filter(|&&edge| edge <= nyquist_hz.into()).count();
        Self {
            cues: cues.into(),
            sample_rate_hz,
            window,
            hop: samples(10.0),
            max_lag: samples(1.0),
            pre_emphasis: 0.0,
            normalise_ccf: false,
            interpolate_itd: false,
            gammatone: Gammatone {
                bands: 20,
                low_hz: 80.0,
                high_hz: nyquist_hz.min(8_000.0),
                decibels: false,
            },
            mfcc: Mfcc {
                scale: MelScale::Toolbox,
                fft_size: window.next_power_of_two(),
                bands,
                coefficients: bands.min(13),
            },
        }
    }

    /// Checks that the settings make sense together.
    pub fn validate(&self) -> Result<(), Error> {
        let Self { window, hop, max_lag, ref cues, ref gammatone, ref mfcc, .. } = *self;
        check_format(2, self.sample_rate_hz)?;
        if cues.is_empty() || (1..cues.len()).any(|index| cues[..index].contains(&cues[index])) {
            return Err(Error::Cues);
        }
        if !(2..=MAX_WINDOW).contains(&window) || !(1..=window).contains(&hop) || max_lag >= window {
            return Err(Error::Framing { window, hop, max_lag });
        }
        if !(0.0..=1.0).contains(&self.pre_emphasis) {
            return Err(Error::PreEmphasis(self.pre_emphasis));
        }
        if cues.contains(&Cue::Gfe) {
            check_counts(gammatone.bands, gammatone.bands)?;
            self.check_band(gammatone.low_hz, gammatone.high_hz)?;
        }
        if cues.contains(&Cue::Mfcc) {
            if !mfcc.fft_size.is_multiple_of(2) || !(window..=MAX_WINDOW).contains(&mfcc.fft_size) {
                return Err(Error::FftSize { fft_size: mfcc.fft_size, window });
            }
            check_counts(mfcc.bands, mfcc.coefficients)?;
            let edges = mfcc.scale.edges_hz(mfcc.bands, self.sample_rate_hz);
            self.check_band(edges[0] as f32, edges[mfcc.bands + 1] as f32)?;
        }
        Ok(())
    }

    /// Values in a frame.
    pub fn width(&self) -> usize {
        self.cues.iter().map(|&cue| self.width_of(cue)).sum()
    }

    /// Where a cue lies in a frame, if it is computed.
    pub fn columns(&self, cue: Cue) -> Option<Range<usize>> {
        let index = self.cues.iter().position(|&other| other == cue)?;
        let start = self.cues[..index].iter().map(|&cue| self.width_of(cue)).sum();
        Some(start..start + self.width_of(cue))
    }

    /// The time from one frame to the next.
    pub fn hop_s(&self) -> f64 {
        self.hop as f64 / f64::from(self.sample_rate_hz)
    }

    /// The frames in a clip of this many samples.
    pub fn frames(&self, samples: usize) -> usize {
        self.framing().frames(samples)
    }

    pub(crate) fn framing(&self) -> Framing {
        Framing { window: self.window, hop: self.hop, padding: Padding::None }
    }

    fn width_of(&self, cue: Cue) -> usize {
        match cue {
            Cue::Ild | Cue::Itd => 1,
            Cue::Ccf => 2 * self.max_lag + 1,
            Cue::Gfe => 2 * self.gammatone.bands,
            Cue::Mfcc => 2 * self.mfcc.coefficients,
        }
    }

    fn check_band(&self, low_hz: f32, high_hz: f32) -> Result<(), Error> {
        let nyquist_hz = self.sample_rate_hz as f32 / 2.0;
        if 0.0 <= low_hz && low_hz <= high_hz && high_hz <= nyquist_hz {
            Ok(())
        } else {
            Err(Error::Bands { low_hz, high_hz, nyquist_hz })
        }
    }
}

fn check_counts(bands: usize, coefficients: usize) -> Result<(), Error> {
    if bands <= MAX_BANDS && (1..=bands).contains(&coefficients) {
        Ok(())
    } else {
        Err(Error::Counts { bands, coefficients })
    }
}
