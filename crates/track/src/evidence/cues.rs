//! What the network is told of a bin, to decide how much its evidence is worth.

use fearless_simd::{f32x16, prelude::*};
use soundward_dsp::vector::{LANES, Lanes};

pub(crate) const CUES: usize = 2 * LANES;

/// A cue's place in the network's input. No cue depends on the recording's level.
#[derive(Clone, Copy)]
pub(super) enum Cue {
    // Of one frame.
    OverFloor,
    OverPreviousFrame,
    OverRecentMean,
    OverDecayingPeak,
    OverFrameMean,
    OverBandMean,
    OverLastingPeak,
    OverNextFrame,
    FrameRise,
    TimeInStep,
    LikePreviousFrame,
    LikePrincipal,
    UnlikeNoise,
    UnlikeDiffuse,
    IsNoiseWhitened,
    IsPrincipal,
    // Of the step.
    PrincipalShare,
    LikePreviousPrincipal,
    StepOverFloor,
    StepOverSlowFloor,
    StepOverPreviousStep,
    StepOverLoudest,
    NoiseDirectivity,
    Novice,
    // Of the receiver.
    Frequency,
    Resolution,
    FewChannels,
    One,
    // Of the match with the directions.
    MeanLikelihood,
    BestLikelihood,
    KnownLikelihood,
    KnownShare,
}

/// The cues of sixteen bins.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct BandCues(pub [Lanes; CUES]);

impl BandCues {
    #[inline(always)]
    pub fn set<S: Simd>(&mut self, cue: Cue, value: f32x16<S>) {
        self.0[cue as usize].store(value);
    }

    #[inline(always)]
    pub fn fill(&mut self, cue: Cue, value: f32) {
        self.0[cue as usize] = Lanes([value; LANES]);
    }

    /// From the log₂ of a ratio of powers.
    #[inline(always)]
    pub fn set_ratio<S: Simd>(&mut self, cue: Cue, log_ratio: f32x16<S>) {
        self.set(cue, (log_ratio * RATIO_SCALE).max(-RATIO_LIMIT).min(RATIO_LIMIT));
    }

    /// From a share of 0 to 1.
    #[inline(always)]
    pub fn set_share<S: Simd>(&mut self, cue: Cue, share: f32x16<S>) {
        self.set(cue, share.mul_add(3.0, -2.0));
    }
}

/// A cue of 1 is 12 dB, and ratios are cut off at 60 dB.
const RATIO_SCALE: f32 = 0.25;
const RATIO_LIMIT: f32 = 5.0;

/// The cue for the log₂ of one ratio of powers.
#[inline(always)]
pub(super) fn ratio_cue(log_ratio: f32) -> f32 {
    (log_ratio * RATIO_SCALE).clamp(-RATIO_LIMIT, RATIO_LIMIT)
}
