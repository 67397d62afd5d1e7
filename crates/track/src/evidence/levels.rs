//! Each bin's power beside its past and its neighbours. Levels are the log₂ of powers: 1 is 3 dB.

use fearless_simd::{f32x16, prelude::*};
use soundward_dsp::vector::{LANES, Lanes, rough_log2};

use super::cues::{BandCues, Cue, ratio_cue};
use crate::{
    complex::power,
    spectra::{FRAMES, Spectra},
};

/// Far under the rounding noise of 24 bits. It keeps silence from decaying into slow denormals.
const LEAST_POWER: f32 = 1e-14;
/// The noise floor is the lowest of this many steps.
const FLOOR_STEPS: usize = 20;
/// The slow floor rises this much in a step, so a new steady sound stands above it for many seconds.
const SLOW_FLOOR_RISE: f32 = 0.05;
/// A frame's share of the recent mean.
const RECENT_SHARE: f32 = 0.3;
/// The decaying peak falls this much in a frame, like reverberation with a T60 of 0.6 s.
const PEAK_DECAY: f32 = 0.33;
/// The lasting peaks fall this much in a step: 1.5 dB a second.
const LASTING_DECAY: f32 = 0.05;
/// The history is taken to be complete after this many steps.
const NOVICE_STEPS: f32 = 20.0;

#[derive(Clone, Copy, Debug, Default)]
struct History {
    powers: [Lanes; FRAMES],
    previous_frame: Lanes,
    recent_power: Lanes,
    decaying_peak: Lanes,
    lasting_peak: Lanes,
    steps: [Lanes; FLOOR_STEPS],
    slow_floor: Lanes,
}

/// What holds for all bins of a step, as cues.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Broadband {
    /// 1 at the start of a stream, and 0 once the history is complete.
    pub novice: f32,
    pub over_loudest: f32,
    pub over_previous_step: f32,
    pub over_floor: f32,
    pub highest_rise: f32,
}

/// One band's levels in a step.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct BandLevels {
    pub over_floor: [Lanes; FRAMES],
    pub over_recent_mean: [Lanes; FRAMES],
    pub step_over_floor: Lanes,
}

#[derive(Clone, Debug)]
pub(super) struct Levels {
    bands: Vec<History>,
    frame_means: [f32; FRAMES],
    frame_rises: [f32; FRAMES],
    step_mean: f32,
    loudest: f32,
    /// The mean over the bins, as far as they have been described.
    over_floor: f32,
    steps: usize,
    pub broadband: Broadband,
}

impl Levels {
    pub fn new(bands: usize) -> Self {
        Self {
            bands: vec![History::default(); bands],
            frame_means: [0.0; FRAMES],
            frame_rises: [0.0; FRAMES],
            step_mean: 0.0,
            loudest: 0.0,
            over_floor: 0.0,
            steps: 0,
            broadband: Broadband::default(),
        }
    }

    pub fn reset(&mut self) {
        self.steps = 0;
        self.broadband = Broadband::default();
    }

    /// Measures a step that has frames, for [`describe`](Self::describe) to go on with.
    #[inline(always)]
    pub fn measure<S: Simd>(&mut self, simd: S, spectra: &Spectra) {
        let nothing = f32x16::splat(simd, 0.0);
        let (mut totals, mut rises) = ([nothing; FRAMES], [nothing; FRAMES]);
        for (band, history) in self.bands.iter_mut().enumerate() {
            let used = spectra.used_lanes(simd, band);
            for (frame, heard) in spectra.band(band).chunks_exact(spectra.channels).enumerate() {
                history.powers[frame].store(power(simd, heard) + LEAST_POWER);
            }
            if self.steps == 0 {
                history.start(simd, spectra.frames);
            }
            let mut before = history.previous_frame.load(simd);
            for (frame, power) in history.powers[..spectra.frames].iter().enumerate() {
                let level = rough_log2(power.load(simd));
                totals[frame] += used * power.load(simd);
                rises[frame] += used * (level - before).max(0.0);
                before = level;
            }
        }
        let bins = spectra.bins as f32;
        let mut step_total = 0.0;
        for frame in 0..spectra.frames {
            let mean = totals[frame].reduce_sum() / bins;
            step_total += mean;
            self.frame_means[frame] = mean.log2();
            self.frame_rises[frame] = rises[frame].reduce_sum() / bins;
        }
        let step_mean = (step_total / spectra.frames as f32).log2();
        if self.steps == 0 {
            self.step_mean = step_mean;
            self.loudest = step_mean;
        }
        self.loudest = step_mean.max(self.loudest - LASTING_DECAY);
        self.broadband = Broadband {
            novice: (1.0 - self.steps as f32 / NOVICE_STEPS).max(0.0).powi(2),
            over_loudest: ratio_cue(step_mean - self.loudest),
            over_previous_step: ratio_cue(step_mean - self.step_mean),
            over_floor: 0.0,
            highest_rise: ratio_cue(self.frame_rises[..spectra.frames].iter().copied().fold(0.0, f32::max)),
        };
        self.step_mean = step_mean;
        self.over_floor = 0.0;
        self.steps += 1;
    }

    /// Fills in one band's cues of level, for each frame and for the step.
    #[inline(always)]
    pub fn describe<S: Simd>(
        &mut self,
        simd: S,
        spectra: &Spectra,
        band: usize,
        frame_cues: &mut [BandCues],
        step_cues: &mut BandCues,
    ) -> BandLevels {
        let history = &mut self.bands[band];
        let frames = spectra.frames;
        let step_level = history.step_level(simd, frames);
        let previous_step = history.steps[(self.steps - 1) % FLOOR_STEPS].load(simd);
        history.steps[self.steps % FLOOR_STEPS].store(step_level);
        let mut floor = step_level;
        for level in &history.steps {
            floor = floor.min(level.load(simd));
        }
        let slow_floor = (history.slow_floor.load(simd) + SLOW_FLOOR_RISE).min(step_level);
        history.slow_floor.store(slow_floor);
        let lasting_peak = (history.lasting_peak.load(simd) - LASTING_DECAY).max(step_level);
        history.lasting_peak.store(lasting_peak);

        let used = spectra.used_lanes(simd, band);
        let mut levels = BandLevels::default();
        levels.step_over_floor.store(step_level - floor);
        self.over_floor += (used * (step_level - floor)).reduce_sum() / spectra.bins as f32;
        self.broadband.over_floor = ratio_cue(self.over_floor);
        step_cues.set_ratio(Cue::StepOverFloor, step_level - floor);
        step_cues.set_ratio(Cue::StepOverSlowFloor, step_level - slow_floor);
        step_cues.set_ratio(Cue::StepOverPreviousStep, step_level - previous_step);
        step_cues.fill(Cue::StepOverLoudest, self.broadband.over_loudest);
        step_cues.fill(Cue::Novice, self.broadband.novice);

        for (frame, cues) in frame_cues[..frames].iter_mut().enumerate() {
            let power = history.powers[frame].load(simd);
            let recent = history.recent_power.load(simd);
            let level = rough_log2(power);
            let peak = history.decaying_peak.load(simd) - PEAK_DECAY;
            let next = rough_log2(history.powers[(frame + 1).min(frames - 1)].load(simd));
            let band_mean = rough_log2(f32x16::splat(simd, power.reduce_sum() / LANES as f32));
            let over_recent_mean = level - rough_log2(recent);
            levels.over_floor[frame].store(level - floor);
            levels.over_recent_mean[frame].store(over_recent_mean);
            cues.set_ratio(Cue::OverFloor, level - floor);
            cues.set_ratio(Cue::OverPreviousFrame, level - history.previous_frame.load(simd));
            cues.set_ratio(Cue::OverRecentMean, over_recent_mean);
            cues.set_ratio(Cue::OverDecayingPeak, level - peak);
            cues.set_ratio(Cue::OverFrameMean, level - self.frame_means[frame]);
            cues.set_ratio(Cue::OverBandMean, level - band_mean);
            cues.set_ratio(Cue::OverLastingPeak, level - lasting_peak);
            cues.set_ratio(Cue::OverNextFrame, level - next);
            cues.fill(Cue::FrameRise, ratio_cue(2.0 * self.frame_rises[frame]));
            cues.fill(Cue::TimeInStep, 2.0 * frame as f32 / FRAMES as f32 - 1.0);
            history.previous_frame.store(level);
            history.recent_power.store((power - recent).mul_add(RECENT_SHARE, recent));
            history.decaying_peak.store(peak.max(level));
        }
        levels
    }
}

impl History {
    /// Takes the stream to have been like its first frames.
    #[inline(always)]
    fn start<S: Simd>(&mut self, simd: S, frames: usize) {
        self.recent_power = self.powers[0];
        self.previous_frame.store(rough_log2(self.powers[0].load(simd)));
        self.decaying_peak = self.previous_frame;
        self.slow_floor.store(self.step_level(simd, frames));
        self.lasting_peak = self.slow_floor;
        self.steps = [self.slow_floor; FLOOR_STEPS];
    }

    #[inline(always)]
    fn step_level<S: Simd>(&self, simd: S, frames: usize) -> f32x16<S> {
        let mut total = f32x16::splat(simd, 0.0);
        for power in &self.powers[..frames] {
            total += power.load(simd);
        }
        rough_log2(total / frames as f32)
    }
}
