//! Learns the microphones' gains: in free air, all hear a distant source equally loud.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use soundward_core::Receiver;
use soundward_dsp::vector::Lanes;

use crate::{
    complex::{load, power, squared_magnitude},
    spectra::{FRAMES, Spectra},
    waves::free_air_positions_s,
};

/// Equal gains count as this many onsets, and all that was heard as no more than the second.
const PRIOR_ONSETS: f32 = 200.0;
const MOST_ONSETS: f32 = 20_000.0;
/// No gain is corrected by more than this factor: 12 dB.
const MAX_CORRECTION: f32 = 4.0;

#[derive(Clone, Debug)]
pub(crate) struct Gains {
    /// Each channel's share of the power, summed over a step's onsets. It is empty for a receiver
    /// whose levels tell direction.
    shares: Vec<Lanes>,
    onsets: f32,
}

impl Gains {
    pub fn new(receiver: &Receiver) -> Self {
        let channels = free_air_positions_s(receiver).map_or(0, |positions| positions.len());
        Self { shares: vec![Lanes::default(); channels], onsets: PRIOR_ONSETS }
    }

    pub fn reset(&mut self) {
        self.onsets = PRIOR_ONSETS;
    }

    /// Moves the gains of `spectra` by what its step's onsets show.
    pub fn learn(&mut self, spectra: &mut Spectra, onsets: &[[Lanes; FRAMES]]) {
        if self.shares.is_empty() {
            return;
        }
        self.shares.fill(Lanes::default());
        let count = dispatch!(Level::new(), simd => {
            let mut count = f32x16::splat(simd, 0.0);
            for (band, onsets) in onsets.iter().enumerate() {
                for (heard, onsets) in spectra.band(band).chunks_exact(spectra.channels).zip(onsets) {
                    let weight = onsets.load(simd) / power(simd, heard).max(1e-30);
                    count += onsets.load(simd);
                    for (share, value) in self.shares.iter_mut().zip(heard) {
                        share.store(squared_magnitude(load(simd, value)).mul_add(weight, share.load(simd)));
                    }
                }
            }
            count.reduce_sum()
        });
        if count == 0.0 {
            return;
        }
        self.onsets = MOST_ONSETS.min(self.onsets + count);
        let rate = (count / self.onsets).min(1.0);
        let channels = spectra.channels as f32;
        for (gain, shares) in spectra.gains.iter_mut().zip(&self.shares) {
            let excess = (shares.0.iter().sum::<f32>() * channels / count).max(1e-3);
            *gain *= excess.powf(-0.5 * rate);
        }
        let common = (spectra.gains.iter().map(|gain| gain.ln()).sum::<f32>() / channels).exp();
        for gain in &mut spectra.gains {
            *gain = (*gain / common).clamp(1.0 / MAX_CORRECTION, MAX_CORRECTION);
        }
    }
}
