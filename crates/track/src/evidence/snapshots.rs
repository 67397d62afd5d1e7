//! A band's snapshots in one step: the channels' values in each frame, and their principal components.

use fearless_simd::{f32x16, prelude::*};
use soundward_dsp::vector::{Lanes, rough_log2};

use super::{
    background::{Background, principal},
    cues::{BandCues, Cue},
    levels::BandLevels,
};
use crate::{
    complex::{StoredPair, inner, normalise, power, squared_magnitude},
    spectra::FRAMES,
};

/// After the frames come the principal component against the diffuse field, and against the noise.
pub(super) const PRINCIPAL: usize = FRAMES;
pub(super) const PRINCIPAL_IN_NOISE: usize = FRAMES + 1;
const SLOTS: usize = FRAMES + 2;
/// A frame this far above the floor (15 dB) is whitened for reverberation alone, and any other for
/// the steady noise too.
pub(super) const LOUD_LEVEL: f32 = 5.0;

/// What a band keeps for the next step.
#[derive(Clone, Debug)]
pub(super) struct Previous {
    frame: Vec<StoredPair>,
    principal: Vec<StoredPair>,
}

impl Previous {
    pub fn new(channels: usize) -> Self {
        Self {
            frame: vec![StoredPair::default(); channels],
            principal: vec![StoredPair::default(); channels],
        }
    }

    pub fn reset(&mut self) {
        self.frame.fill(StoredPair::default());
        self.principal.fill(StoredPair::default());
    }
}

#[derive(Clone, Debug)]
pub(super) struct Snapshots {
    /// Slots × channels. With R the background's covariance, each is R⁻¹x / √(xᴴR⁻¹x).
    pub probes: Vec<StoredPair>,
    pub cues: [BandCues; SLOTS],
    pub step_cues: BandCues,
    /// Each frame's place among the others, from 0 for the one that rises most.
    pub ranks: [Lanes; FRAMES],
    /// The same as `probes`, whitened for the noise.
    in_noise: Vec<StoredPair>,
    channels: usize,
}

impl Snapshots {
    pub fn new(channels: usize) -> Self {
        Self {
            probes: vec![StoredPair::default(); SLOTS * channels],
            cues: Default::default(),
            step_cues: BandCues::default(),
            ranks: Default::default(),
            in_noise: vec![StoredPair::default(); FRAMES * channels],
            channels,
        }
    }

    /// `heard` is frames × channels. This also lets the background learn from them.
    #[inline(always)]
    pub fn take<S: Simd>(
        &mut self,
        simd: S,
        heard: &[StoredPair],
        levels: &BandLevels,
        background: &mut Background,
        previous: &mut Previous,
    ) {
        let channels = self.channels;
        let frames = heard.len() / self.channels;
        let (units, principals) = self.probes.split_at_mut(FRAMES * channels);
        let units = &mut units[..heard.len()];
        let in_noise = &mut self.in_noise[..heard.len()];
        let (plain_principal, noise_principal) = principals.split_at_mut(channels);
        let mut shares = [Lanes::default(); FRAMES];
        let mut noise_shares = [Lanes::default(); FRAMES];

        units.copy_from_slice(heard);
        let vectors = units.chunks_exact_mut(channels).zip(in_noise.chunks_exact_mut(channels));
        for (frame, (unit, in_noise)) in vectors.enumerate() {
            let cues = &mut self.cues[frame];
            let raw_power = power(simd, unit).max(1e-30);
            background.diffuse.whiten(simd, unit);
            let white_power = normalise(simd, unit);
            in_noise.copy_from_slice(unit);
            background.noise.whiten(simd, in_noise);
            let novelty = normalise(simd, in_noise);
            shares[frame].store(white_power);
            noise_shares[frame].store(white_power * novelty.max(1e-6));
            cues.set_ratio(Cue::UnlikeDiffuse, rough_log2(white_power / raw_power) * 2.0);
            cues.set_ratio(Cue::UnlikeNoise, rough_log2(novelty) * 2.0);
            cues.set_share(Cue::LikePreviousFrame, squared_magnitude(inner(simd, unit, &previous.frame)));
            previous.frame.copy_from_slice(unit);
        }
        to_shares(simd, &mut shares[..frames]);
        to_shares(simd, &mut noise_shares[..frames]);
        background.learn(simd, units, &shares, levels.step_over_floor.load(simd));

        let share = principal(simd, units, &shares, plain_principal);
        let steadiness = squared_magnitude(inner(simd, plain_principal, &previous.principal));
        previous.principal.copy_from_slice(plain_principal);
        self.step_cues.set_share(Cue::PrincipalShare, share);
        self.step_cues.set_share(Cue::LikePreviousPrincipal, steadiness);
        self.step_cues.set(Cue::NoiseDirectivity, background.directivity.load(simd) * 0.5);
        let share_in_noise = principal(simd, in_noise, &noise_shares, noise_principal);
        background.noise.solve_adjoint(simd, noise_principal);

        let vectors = units.chunks_exact_mut(channels).zip(in_noise.chunks_exact_mut(channels));
        for (frame, (unit, in_noise)) in vectors.enumerate() {
            let cues = &mut self.cues[frame];
            cues.set_share(Cue::LikePrincipal, squared_magnitude(inner(simd, unit, plain_principal)));
            let is_faint = levels.over_floor[frame].load(simd).simd_lt(LOUD_LEVEL);
            cues.set(
                Cue::IsNoiseWhitened,
                is_faint.select(f32x16::splat(simd, 1.0), f32x16::splat(simd, 0.0)),
            );
            background.noise.solve_adjoint(simd, in_noise);
            for (part, other) in unit.as_flattened_mut().iter_mut().zip(in_noise.as_flattened()) {
                part.store(is_faint.select(other.load(simd), part.load(simd)));
            }
        }
        self.describe_principal(simd, PRINCIPAL, &shares[..frames], share);
        self.describe_principal(simd, PRINCIPAL_IN_NOISE, &noise_shares[..frames], share_in_noise);
        self.rank(simd, &levels.over_recent_mean[..frames]);
    }

    /// A principal component has the cues of its frames, weighted by their shares.
    #[inline(always)]
    fn describe_principal<S: Simd>(&mut self, simd: S, slot: usize, shares: &[Lanes], own_share: f32x16<S>) {
        for cue in 0..Cue::IsNoiseWhitened as usize {
            let mut mean = f32x16::splat(simd, 0.0);
            for (cues, share) in self.cues.iter().zip(shares) {
                mean = cues.0[cue].load(simd).mul_add(share.load(simd), mean);
            }
            self.cues[slot].0[cue].store(mean);
        }
        self.cues[slot].set_share(Cue::LikePrincipal, own_share);
        self.cues[slot].fill(Cue::IsNoiseWhitened, f32::from(slot == PRINCIPAL_IN_NOISE));
        self.cues[slot].fill(Cue::IsPrincipal, 1.0);
    }

    #[inline(always)]
    fn rank<S: Simd>(&mut self, simd: S, rises: &[Lanes]) {
        for (frame, (rank, rise)) in self.ranks.iter_mut().zip(rises).enumerate() {
            let rise = rise.load(simd);
            let mut ahead = f32x16::splat(simd, 0.0);
            for earlier in &rises[..frame] {
                ahead = earlier.load(simd).simd_ge(rise).select(ahead + 1.0, ahead);
            }
            for later in &rises[frame + 1..] {
                ahead = later.load(simd).simd_gt(rise).select(ahead + 1.0, ahead);
            }
            rank.store(ahead);
        }
    }
}

#[inline(always)]
fn to_shares<S: Simd>(simd: S, powers: &mut [Lanes]) {
    let mut total = f32x16::splat(simd, 0.0);
    for power in &*powers {
        total += power.load(simd);
    }
    for power in powers {
        power.store((power.load(simd) / total).max(1e-12));
    }
}
