//! The first channel's whole spectrum, to notice a sound that the band leaves out.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use soundward_dsp::{
    Frame, Spectrum,
    vector::{LANES, Lanes, flat},
    window,
};

use crate::{TrackerConfig, Warning, complex::squared_magnitude};

/// Rumble and hum below this are no sound that anyone looks for.
const LOWEST_HZ: f32 = 200.0;
/// A sound outside the band is 10 dB over all in it, and reaches as far as it is within 13 dB of its peak.
const OUTSIDE_RATIO: f32 = 10.0;
const EDGE_SHARE: f32 = 0.05;
/// What is this far under an offset or a rumble may be only its rounding error.
const ROUNDING_SHARE: f32 = 1e-8;

#[derive(Clone)]
pub(crate) struct Survey {
    spectrum: Spectrum,
    /// Summed over the frames.
    powers: Vec<Lanes>,
    bins: usize,
    band: Range<usize>,
    bin_hz: f32,
}

impl Survey {
    pub fn new(config: &TrackerConfig) -> Self {
        let size = config.window();
        let bins = size / 2;
        Self {
            spectrum: Spectrum::new(&window::hann(size), size, 0..bins, 1),
            powers: vec![Lanes::default(); bins.div_ceil(LANES)],
            bins,
            band: config.bins(),
            bin_hz: config.bin_hz() as f32,
        }
    }

    pub fn add(&mut self, frame: Frame) {
        dispatch!(Level::new(), simd => {
            self.spectrum.transform(frame);
            for (vector, power) in self.powers.iter_mut().enumerate() {
                power.store(power.load(simd) + squared_magnitude(self.spectrum.bins(simd, 0, vector).into()));
            }
        });
    }

    pub fn reset(&mut self) {
        self.powers.fill(Lanes::default());
    }

    /// Of the frames since the last reset.
    pub fn warning(&self) -> Option<Warning> {
        let powers = &flat(&self.powers)[..self.bins];
        let audible = || (LOWEST_HZ / self.bin_hz).ceil() as usize..self.bins;
        let peak = audible().max_by(|&a, &b| powers[a].total_cmp(&powers[b]))?;
        let telling = self.band.start.max(audible().start.min(self.band.end / 2))..self.band.end;
        let [inside, anywhere] =
            [telling, 0..self.bins].map(|bins| powers[bins].iter().copied().fold(0.0, f32::max));
        let mut strong = audible().filter(|&bin| powers[bin] > EDGE_SHARE * powers[peak]);
        let low = strong.next()?;
        let hz = |bins: Range<usize>| bins.start as f32 * self.bin_hz..bins.end as f32 * self.bin_hz;
        let sound_hz = hz(low..strong.next_back().unwrap_or(low) + 1);
        let band_hz = hz(self.band.clone());
        (powers[peak] > (OUTSIDE_RATIO * inside).max(ROUNDING_SHARE * anywhere))
            .then_some(Warning::OutsideBand { sound_hz, band_hz })
    }
}
