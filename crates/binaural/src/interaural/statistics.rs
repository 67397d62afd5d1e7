use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use soundward_dsp::vector::{LANES, Lanes};

use super::{InterauralConfig, summary::Summariser};
use crate::Error;

/// Sixteen bins of one frame: for the left ear and the right, the real and imaginary parts.
pub type EarBins = [[Lanes; 2]; 2];

/// Keeps silence finite and free of denormals, far below anything recorded.
const FLOOR_POWER: f32 = 1e-20;
/// The share of a frame in the running power, which then follows as reverberation would: in 40 ms.
const RECENT_RATE: f32 = 0.22;
/// A bin this far above the running power is half way to counting as an onset.
const ONSET_RATIO: f32 = 8.0;

/// The sums that are kept for each bin. `PLAIN` and `ONSETS` each start a group of five.
pub(super) const SUMS: usize = 10;
pub(super) const PLAIN: usize = 0;
pub(super) const ONSETS: usize = 5;
/// The places within a group: each ear's power, the cross-spectrum, and the fourth root of the power.
pub(super) const LEFT_POWER: usize = 0;
pub(super) const RIGHT_POWER: usize = 1;
pub(super) const CROSS_REAL: usize = 2;
pub(super) const CROSS_IMAGINARY: usize = 3;
pub(super) const POWER_ROOT: usize = 4;

/// The ears' covariance in each bin, summed over each of the last time steps: once as it is, and
/// once with weights that favour onsets, which arrive before their echoes and stand above noise.
#[derive(Clone)]
pub struct PooledStatistics {
    config: InterauralConfig,
    summariser: Summariser,
    recent: Vec<Lanes>,
    /// A ring of steps × vectors of bins.
    sums: Vec<[Lanes; SUMS]>,
    frames: usize,
}

soundward_core::brief_debug!(PooledStatistics, config);

impl PooledStatistics {
    /// An empty pool.
    pub fn new(config: InterauralConfig) -> Result<Self, Error> {
        config.validate()?;
        Ok(Self {
            summariser: Summariser::new(&config),
            recent: Lanes::zeros(config.bins()),
            sums: vec![Default::default(); config.memory_steps * config.bins() / LANES],
            frames: 0,
            config,
        })
    }

    /// Adds one frame's spectra, from the first bin above 0 Hz.
    #[doc(hidden)]
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, frame: &[EarBins]) {
        let vectors = self.recent.len();
        let step = self.frames / self.config.step_frames;
        let starts_step = self.frames_in_step() == 0;
        let starts_stream = self.frames == 0;
        let sums = &mut self.sums[step % self.config.memory_steps * vectors..][..vectors];
        if starts_step {
            sums.fill(Default::default());
        }
        for ((sums, recent), [left, right]) in sums.iter_mut().zip(&mut self.recent).zip(frame) {
            let (left_re, left_im) = (left[0].load(simd), left[1].load(simd));
            let (right_re, right_im) = (right[0].load(simd), right[1].load(simd));
            let left = left_re.mul_add(left_re, left_im.mul_add(left_im, FLOOR_POWER));
            let right = right_re.mul_add(right_re, right_im.mul_add(right_im, FLOOR_POWER));
            let re = left_re.mul_add(right_re, left_im * right_im);
            let im = left_im.mul_sub(right_re, left_re * right_im);
            let power = left + right;
            let before = if starts_stream { power } else { recent.load(simd) };
            recent.store((power - before).mul_add(RECENT_RATE, before));
            let scale = f32x16::splat(simd, 1.0) / before.mul_add(ONSET_RATIO, power);
            let onset = (power * scale).max(1e-4);
            let root = power.sqrt().sqrt();
            let weight = onset * onset;
            let (plain, onsets) = sums.split_at_mut(ONSETS);
            for ((plain, onsets), value) in plain.iter_mut().zip(&mut *onsets).zip([left, right, re, im]) {
                plain.store(plain.load(simd) + value);
                onsets.store((value * scale).mul_add(weight, onsets.load(simd)));
            }
            plain[POWER_ROOT].store(plain[POWER_ROOT].load(simd) + root);
            onsets[POWER_ROOT].store((root * onset).mul_add(weight, onsets[POWER_ROOT].load(simd)));
        }
        self.frames += 1;
    }

    /// Writes [`InterauralConfig::width`] values that describe the last `steps` steps, or as many as there
    /// are. They do not depend on the level.
    pub fn summarise(&self, steps: usize, summary: &mut [f32]) {
        let vectors = self.recent.len();
        let begun = self.frames.div_ceil(self.config.step_frames);
        let mut total = vec![[Lanes::default(); SUMS]; vectors];
        dispatch!(Level::new(), simd => {
            for step in begun.saturating_sub(steps.min(self.config.memory_steps))..begun {
                let sums = &self.sums[step % self.config.memory_steps * vectors..][..vectors];
                for (total, sum) in total.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
                    total.store(total.load(simd) + sum.load(simd));
                }
            }
            self.summariser.write(simd, &total, summary);
        });
    }

    /// The energy of each ear in the latest step: its bins' squared magnitudes, unscaled and summed.
    pub fn step_energies(&self) -> [f32; 2] {
        let vectors = self.recent.len();
        let step = self.frames.saturating_sub(1) / self.config.step_frames;
        let sums = &self.sums[step % self.config.memory_steps * vectors..][..vectors];
        [0, 1].map(|ear| sums.iter().flat_map(|sums| sums[PLAIN + ear].0).sum())
    }

    /// Forgets everything.
    pub fn reset(&mut self) {
        self.frames = 0;
    }

    pub(super) fn config(&self) -> &InterauralConfig {
        &self.config
    }

    pub(super) fn frames_in_step(&self) -> usize {
        self.frames % self.config.step_frames
    }
}
