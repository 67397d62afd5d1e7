use std::f32::consts::{LN_10, PI, TAU};

use fearless_simd::{Level, dispatch, prelude::*};
use soundward_core::SPEED_OF_SOUND_M_PER_S;
use soundward_dsp::{
    Frame, Spectrum,
    vector::{LANES, Lanes, atan2, flat, flat_mut, ln},
    window,
};

use crate::{Config, Kind};

const FLOOR_POWER: f32 = 1e-10;

/// Computes the features of one frame.
#[derive(Clone)]
pub(crate) struct FrameFeatures {
    spectrum: Spectrum,
    microphones: usize,
    /// What a radian is worth in each column; zero above the cut-off.
    phase_scale: Vec<Lanes>,
    /// Real and imaginary parts at microphone 0.
    reference: Vec<[Lanes; 2]>,
    /// A row of whole vectors per channel.
    rows: Vec<Lanes>,
}

impl FrameFeatures {
    pub fn new(config: &Config) -> Self {
        let spectrum = Spectrum::new(
            &window::hann(config.fft_size),
            config.fft_size,
            config.fft_bins(),
            config.microphones,
        );
        let mut phase_scale = Lanes::zeros(config.phase_bins());
        let bin_hz = config.sample_rate_hz as f32 / config.fft_size as f32;
        for (scale, bin) in
            flat_mut(&mut phase_scale).iter_mut().zip(config.fft_bins()).take(config.phase_bins())
        {
            *scale = match config.kind {
                Kind::Lite => SPEED_OF_SOUND_M_PER_S / (TAU * bin_hz * bin as f32),
                Kind::Ipd => 1.0 / PI,
            };
        }
        Self {
            microphones: config.microphones,
            reference: vec![Default::default(); phase_scale.len()],
            rows: vec![Lanes::default(); config.channels() * spectrum.vectors()],
            phase_scale,
            spectrum,
        }
    }

    /// The distance between the channels that [`compute`](Self::compute) returns.
    pub fn row_stride(&self) -> usize {
        self.spectrum.vectors() * LANES
    }

    pub fn compute(&mut self, frame: Frame) -> &[f32] {
        dispatch!(Level::new(), simd => self.fill_rows(simd, frame));
        flat(&self.rows)
    }

    #[inline(always)]
    fn fill_rows<S: Simd>(&mut self, simd: S, frame: Frame) {
        let vectors = self.spectrum.vectors();
        let (powers, phases) = self.rows.split_at_mut(self.microphones * vectors);
        self.spectrum.transform(frame);
        for (microphone, powers) in powers.chunks_exact_mut(vectors).enumerate() {
            for (vector, power) in powers.iter_mut().enumerate() {
                let (re, im) = self.spectrum.bins(simd, microphone, vector);
                power.store(ln(re.mul_add(re, im * im).max(FLOOR_POWER)) * (10.0 / LN_10));
                let Some([re_0, im_0]) = self.reference.get_mut(vector) else { continue };
                if microphone == 0 {
                    re_0.store(re);
                    im_0.store(im);
                } else {
                    let (re_0, im_0) = (re_0.load(simd), im_0.load(simd));
                    let phase = atan2(im * re_0 - re * im_0, re.mul_add(re_0, im * im_0));
                    // Adding zero turns -0 into 0.
                    phases[(microphone - 1) * vectors + vector]
                        .store(phase.mul_add(self.phase_scale[vector].load(simd), 0.0));
                }
            }
        }
    }
}
