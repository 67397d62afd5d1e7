//! Rendered audio and a head's responses, in the form in which they are compared.

use num_complex::Complex32;
use soundward_core::{Audio, check_length, is_flat};
use soundward_dsp::{ChannelCheck, Framer, Framing, Padding, forward_fft, window};

use super::Fault;
use crate::Error;

const TOP_HZ: f32 = 16_000.0;
/// Bins in a band, which is then 60 to 125 Hz wide.
const BAND_BINS: usize = 8;
/// A sound needs this many bands within 55 dB of its loudest.
const MIN_BANDS: usize = 8;
const RANGE_NEPERS: f32 = 6.33;

/// The transform and its bands.
pub(super) struct Analysis {
    pub sample_rate_hz: u32,
    /// About 0.1 s: long beside a head's response, so that filtering is a product of spectra.
    pub size: usize,
    pub bands: usize,
}

impl Analysis {
    pub fn new(sample_rate_hz: u32, head_rate_hz: u32) -> Self {
        let size = (sample_rate_hz as usize / 16).next_power_of_two();
        let top_hz = TOP_HZ.min(0.45 * sample_rate_hz.min(head_rate_hz) as f32);
        Self {
            sample_rate_hz,
            size,
            bands: (top_hz * size as f32 / sample_rate_hz as f32) as usize / BAND_BINS,
        }
    }

    /// Band `n`, from 0, is centred on `n + 1` times this.
    pub fn band_hz(&self) -> f32 {
        (BAND_BINS * self.sample_rate_hz as usize) as f32 / self.size as f32
    }

    /// Each band's covariance of two spectra.
    pub fn covariances<'a>(
        &self,
        left: &'a [Complex32],
        right: &'a [Complex32],
    ) -> impl Iterator<Item = Covariance> + 'a {
        let [left, right] = [left, right].map(|spectrum| spectrum[BAND_BINS / 2..].chunks_exact(BAND_BINS));
        let add = |sum: Covariance, (left, right): (&Complex32, &Complex32)| Covariance {
            powers: [sum.powers[0] + left.norm_sqr(), sum.powers[1] + right.norm_sqr()],
            cross: sum.cross + left * right.conj(),
        };
        left.zip(right)
            .take(self.bands)
            .map(move |(left, right)| left.iter().zip(right).fold(Covariance::default(), add))
    }

    /// Bands far under the loudest get no weight: they hold only rounding, which is alike in both
    /// ears where the ears are.
    fn filled_bands(&self, audio: &Audio) -> Result<Vec<Band>, Error> {
        let mut bands: Vec<_> = self.pool(audio)?.iter().map(|sum| sum.band(4.0)).collect();
        let loudest = bands.iter().fold(f32::MIN, |loudest, band| loudest.max(band.level));
        bands
            .iter_mut()
            .filter(|band| band.level < loudest - RANGE_NEPERS)
            .for_each(|band| band.weight = 0.0);
        Ok(bands)
    }

    /// The sum over the frames, each scaled in each band to the fourth root of its power, so that a
    /// few loud moments do not rule. Of one channel, both ears are that channel.
    fn pool(&self, audio: &Audio) -> Result<Vec<Covariance>, Error> {
        let hann = window::hann(self.size);
        let mut sums = vec![Covariance::default(); self.bands];
        let framing = Framing { window: self.size, hop: self.size / 2, padding: Padding::None };
        check_length(audio.frames(), self.size, self.sample_rate_hz)?;
        Framer::new(framing, audio.channels()).push(audio.samples(), |frame| {
            let [left, right] = [0, audio.channels() - 1].map(|channel| {
                forward_fft(
                    &Vec::from_iter(
                        frame.channel(channel).iter().zip(&hann).map(|(sample, weight)| sample * weight),
                    ),
                    self.size,
                )
            });
            // Clipping spreads errors over every band, so such frames count only if there are no others.
            let is_clipped = (0..audio.channels())
                .flat_map(|channel| frame.channel(channel))
                .any(|sample| (0.9999..=1.0).contains(&sample.abs()));
            let share = if is_clipped { 1e-4 } else { 1.0 };
            for (sum, band) in sums.iter_mut().zip(self.covariances(&left, &right)) {
                let scale = share * band.power().powf(-0.75);
                *sum = Covariance {
                    powers: [0, 1].map(|ear| sum.powers[ear] + scale * band.powers[ear]),
                    cross: sum.cross + scale * band.cross,
                };
            }
        })?;
        Ok(sums)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Covariance {
    powers: [f32; 2],
    cross: Complex32,
}

impl Covariance {
    fn power(self) -> f32 {
        self.powers[0] + self.powers[1] + 1e-20
    }

    /// `exponent` turns its power back into a true one.
    pub fn band(self, exponent: f32) -> Band {
        let difference = (self.powers[0] - self.powers[1]) / self.power();
        let cross = 2.0 * self.cross / self.power();
        let size = cross.norm().max(1e-6);
        Band {
            level_difference: (difference / size).asinh(),
            phasor: cross / size,
            weight: size * size * (difference * difference + size * size).powi(8),
            level: 0.5 * exponent * self.power().ln(),
        }
    }
}

/// Levels are in nepers.
#[derive(Clone, Copy)]
pub(super) struct Band {
    pub level_difference: f32,
    /// The phase difference, as a point on the unit circle.
    pub phasor: Complex32,
    /// Near 1 where both ears hear one source, and little else.
    pub weight: f32,
    pub level: f32,
}

/// A stretch of rendered audio.
pub(super) struct Rendering {
    /// If the dry sound is known, levels are relative to it.
    pub bands: Vec<Band>,
}

impl Rendering {
    /// The inner error says why the audio cannot tell a direction.
    pub fn new(
        analysis: &Analysis,
        rendered: &Audio,
        dry: Option<&Audio>,
    ) -> Result<Result<Self, Fault>, Error> {
        let mut bands = analysis.filled_bands(rendered)?;
        let wide = bands.iter().filter(|band| band.weight > 0.0).count() >= MIN_BANDS;
        for (band, dry) in
            bands.iter_mut().zip(dry.map(|dry| analysis.filled_bands(dry)).transpose()?.into_iter().flatten())
        {
            (band.level, band.weight) = (band.level - dry.level, band.weight * dry.weight);
        }
        let mut channels = ChannelCheck::for_ears();
        channels.add(rendered.samples());
        Ok(if (0..2).all(|ear| is_flat(&Vec::from_iter(rendered.channel(ear)))) {
            Err(Fault::Silent)
        } else if channels.finish().is_err() {
            Err(Fault::DeadEar)
        } else if wide {
            Ok(Self { bands })
        } else {
            Err(Fault::Narrow)
        })
    }

    pub fn swapped(&self) -> Self {
        Self {
            bands: self
                .bands
                .iter()
                .map(|band| Band {
                    level_difference: -band.level_difference,
                    phasor: band.phasor.conj(),
                    ..*band
                })
                .collect(),
        }
    }
}
