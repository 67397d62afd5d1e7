use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use soundward_dsp::{
    Frame, peak_offset,
    vector::{LANES, dot},
    window,
};

use crate::{
    Config, Cue, CueFrame,
    gammatone::{GammatoneBank, erb_centres_hz},
    mel::Cepstrum,
};

/// Keeps ratios of energies finite in silence, far below anything recorded.
const MIN_ENERGY: f32 = 1e-20;
const MIN_BAND_RMS: f32 = 1e-5;

/// Computes the cues of one frame.
#[derive(Clone)]
pub(crate) struct FrameCues {
    config: Config,
    window: Vec<f32>,
    /// Each ear under the window, with `max_lag` zeros before it and more after.
    windowed: [Vec<f32>; 2],
    correlation: Vec<f32>,
    gammatone: Option<(GammatoneBank, Range<usize>)>,
    cepstrum: Option<(Cepstrum, Range<usize>)>,
    /// The samples of the next frame that the gammatone filters have already had.
    overlap: usize,
    features: Vec<f32>,
}

impl FrameCues {
    pub fn new(config: &Config) -> Self {
        let Config { gammatone, mfcc, sample_rate_hz, .. } = config;
        let window = window::hamming(config.window);
        let padded = vec![0.0; config.window.next_multiple_of(LANES) + 2 * config.max_lag];
        let correlates = config.cues.contains(&Cue::Ccf) || config.cues.contains(&Cue::Itd);
        Self {
            windowed: [padded.clone(), padded],
            correlation: vec![0.0; if correlates { 2 * config.max_lag + 1 } else { 0 }],
            gammatone: config.columns(Cue::Gfe).map(|columns| {
                let centres = erb_centres_hz(gammatone.low_hz, gammatone.high_hz, gammatone.bands);
                (GammatoneBank::new(&centres, &window, *sample_rate_hz), columns)
            }),
            cepstrum: config.columns(Cue::Mfcc).map(|columns| {
                (
                    Cepstrum::new(
                        mfcc.scale,
                        &window,
                        mfcc.fft_size,
                        *sample_rate_hz,
                        mfcc.bands,
                        mfcc.coefficients,
                    ),
                    columns,
                )
            }),
            overlap: 0,
            features: vec![0.0; config.width()],
            config: config.clone(),
            window,
        }
    }

    pub fn reset(&mut self) {
        self.overlap = 0;
        if let Some((bank, _)) = &mut self.gammatone {
            bank.reset();
        }
    }

    pub fn compute<'a>(&'a mut self, frame: Frame<'a>) -> CueFrame<'a> {
        dispatch!(Level::new(), simd => {
            self.spectral_cues(simd, frame);
            if !self.correlation.is_empty() || self.config.cues.contains(&Cue::Ild) {
                self.interaural_cues(simd, frame);
            }
        });
        CueFrame { features: &self.features, ears: [frame.channel(0), frame.channel(1)] }
    }

    #[inline(always)]
    fn spectral_cues<S: Simd>(&mut self, simd: S, frame: Frame) {
        if let Some((bank, columns)) = &mut self.gammatone {
            let levels = &mut self.features[columns.clone()];
            bank.process(simd, &frame.channel(0)[self.overlap..], &frame.channel(1)[self.overlap..], levels);
            self.overlap = self.config.window - self.config.hop;
            if self.config.gammatone.decibels {
                levels.iter_mut().for_each(|level| *level = 20.0 * level.max(MIN_BAND_RMS).log10());
            }
        }
        if let Some((cepstrum, columns)) = &mut self.cepstrum {
            cepstrum.process(simd, frame, &mut self.features[columns.clone()]);
        }
    }

    #[inline(always)]
    fn interaural_cues<S: Simd>(&mut self, simd: S, frame: Frame) {
        let max_lag = self.config.max_lag;
        let span = self.window.len().next_multiple_of(LANES);
        let mut energies = [0.0; 2];
        for (ear, (windowed, energy)) in self.windowed.iter_mut().zip(&mut energies).enumerate() {
            let windowed = &mut windowed[max_lag..][..span];
            for ((out, sample), weight) in windowed.iter_mut().zip(frame.channel(ear)).zip(&self.window) {
                *out = sample * weight;
            }
            *energy = dot(simd, windowed, windowed).max(MIN_ENERGY);
        }
        let [left, right] = &self.windowed;
        for (index, sum) in self.correlation.iter_mut().enumerate() {
            *sum = dot(simd, &left[max_lag..][..span], &right[2 * max_lag - index..][..span]);
        }
        if let Some(columns) = self.config.columns(Cue::Ild) {
            self.features[columns.start] = 10.0 * (energies[0].log10() - energies[1].log10());
        }
        if let Some(columns) = self.config.columns(Cue::Itd) {
            self.features[columns.start] = peak_lag(&self.correlation, self.config.interpolate_itd);
        }
        if let Some(columns) = self.config.columns(Cue::Ccf) {
            let scale =
                if self.config.normalise_ccf { 1.0 / (energies[0].sqrt() * energies[1].sqrt()) } else { 1.0 };
            for (out, sum) in self.features[columns].iter_mut().zip(&self.correlation) {
                *out = sum * scale;
            }
        }
    }
}

/// The place of the highest value relative to the middle, which wins a tie: silence has no lag.
fn peak_lag(correlation: &[f32], interpolate: bool) -> f32 {
    let middle = correlation.len() / 2;
    let peak = (0..correlation.len())
        .fold(middle, |best, index| if correlation[index] > correlation[best] { index } else { best });
    let offset = match correlation.get(peak.wrapping_sub(1)..peak + 2) {
        Some(&[before, at, after]) if interpolate => peak_offset([before, at, after]),
        _ => 0.0,
    };
    peak as f32 - middle as f32 + offset
}
