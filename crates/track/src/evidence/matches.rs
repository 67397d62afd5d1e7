//! How well each of a bin's snapshots matches each direction's wave.

use fearless_simd::{f32x16, i32x16, prelude::*};
use soundward_dsp::vector::{LANES, Lanes, flat_mut, rough_log2};

use super::{
    cues::{CUES, Cue},
    snapshots::{PRINCIPAL, PRINCIPAL_IN_NOISE, Snapshots},
};
use crate::complex::{StoredPair, add_cross, load, zero};

/// The snapshots of a bin that are matched: the frames that rise most, since an onset arrives before
/// its echoes, and the two principal components.
pub(crate) const ROWS: usize = 8;
const FRAME_ROWS: usize = ROWS - 2;
/// The likelihood ratio that stands for "no plane wave" beside the mean over all directions.
const NO_WAVE_LIKELIHOOD: f32 = 40.0;
/// The prior odds of a plane wave in [`log_score`].
const WAVE_ODDS: f32 = 0.02;

/// One bin of one step.
#[derive(Clone, Debug)]
pub(crate) struct Matches {
    /// For each vector of directions, each row's likelihood ratio (1 - γq)⁻⁴. q is the squared cosine
    /// between the whitened snapshot and the whitened wave.
    pub likelihoods: Vec<[Lanes; ROWS]>,
    pub cues: [[Lanes; CUES / LANES]; ROWS],
    /// What turns a row's likelihoods into a posterior over the directions.
    pub posterior_gains: [f32; ROWS],
    /// 0 for a row that a short step lacks, and else 1.
    pub present: [f32; ROWS],
    /// Channels × rows.
    probes: Vec<[[f32; 2]; ROWS]>,
}

/// One bin's waves.
pub(super) struct BinWaves<'a> {
    /// Vectors of directions × channels: unit vectors, whitened for the diffuse field.
    pub waves: &'a [StoredPair],
    /// For each direction 1 / (aᴴR⁻¹a), with R the noise's covariance.
    pub noise_gains: &'a [Lanes],
    /// γ, which is under 1 to allow for errors.
    pub sharpness: f32,
}

impl Matches {
    pub(super) fn new(vectors: usize, channels: usize) -> Self {
        Self {
            likelihoods: vec![Default::default(); vectors],
            cues: Default::default(),
            posterior_gains: [0.0; ROWS],
            present: [0.0; ROWS],
            probes: vec![Default::default(); channels],
        }
    }

    /// Takes one bin's rows out of its band.
    #[inline(always)]
    pub(super) fn gather(&mut self, snapshots: &Snapshots, frames: usize, lane: usize) {
        let mut slots = [PRINCIPAL; ROWS];
        slots[ROWS - 1] = PRINCIPAL_IN_NOISE;
        for (frame, ranks) in snapshots.ranks[..frames].iter().enumerate() {
            if let Some(slot) = slots[..FRAME_ROWS].get_mut(ranks.0[lane] as usize) {
                *slot = frame;
            }
        }
        self.present = std::array::from_fn(|row| f32::from(row < frames || row >= FRAME_ROWS));
        let of_step = Lanes::from_fn(|cue| snapshots.step_cues.0[LANES + cue].0[lane]);
        let channels = self.probes.len();
        for (row, slot) in slots.into_iter().enumerate() {
            self.cues[row] = [Lanes::from_fn(|cue| snapshots.cues[slot].0[cue].0[lane]), of_step];
            for (probes, [re, im]) in self.probes.iter_mut().zip(&snapshots.probes[slot * channels..]) {
                probes[row] = [re.0[lane], im.0[lane]];
            }
        }
    }

    /// `known` is the density of the sources that were found in the step before.
    #[inline(always)]
    pub(super) fn compare<S: Simd>(&mut self, simd: S, bin: &BinWaves, known: &[Lanes]) {
        // Two rows at a time fill the registers of AVX2.
        for first in (0..ROWS).step_by(2) {
            let in_noise = [first, first + 1].map(|row| self.cues[row][0].0[Cue::IsNoiseWhitened as usize]);
            let waves = bin.waves.chunks_exact(self.probes.len()).zip(bin.noise_gains);
            for (likelihoods, (wave, noise_gain)) in self.likelihoods.iter_mut().zip(waves) {
                let mut products = [zero(simd); 2];
                for (wave, probes) in wave.iter().zip(&self.probes) {
                    for (sum, &[re, im]) in products.iter_mut().zip(&probes[first..first + 2]) {
                        *sum = add_cross(
                            *sum,
                            load(simd, wave),
                            [f32x16::splat(simd, re), f32x16::splat(simd, im)],
                        );
                    }
                }
                let extra_gain = noise_gain.load(simd).mul_add(-bin.sharpness, bin.sharpness);
                for ((likelihood, [re, im]), in_noise) in
                    likelihoods[first..].iter_mut().zip(products).zip(in_noise)
                {
                    let gain = extra_gain.mul_add(in_noise, -bin.sharpness);
                    let inverse = re.mul_add(re, im * im).mul_add(gain, 1.0).approximate_recip();
                    let square = inverse * inverse;
                    likelihood.store(square * square);
                }
            }
        }
        self.summarise(simd, known);
    }

    #[inline(always)]
    fn summarise<S: Simd>(&mut self, simd: S, known: &[Lanes]) {
        let directions = (self.likelihoods.len() * LANES) as f32;
        // The rows' means and then their bests; their known likelihoods and then their known shares.
        let mut fits = Lanes::default();
        let mut claims = Lanes([1.0; LANES]);
        for row in 0..ROWS {
            let [mut total, mut best, mut claimed] = [f32x16::splat(simd, 0.0); 3];
            for (likelihoods, known) in self.likelihoods.iter().zip(known) {
                let likelihood = likelihoods[row].load(simd);
                total += likelihood;
                best = best.max(likelihood);
                claimed = likelihood.mul_add(known.load(simd), claimed);
            }
            let mean = total.reduce_sum() / directions;
            let claimed = claimed.reduce_sum();
            self.posterior_gains[row] = 1.0 / (mean + NO_WAVE_LIKELIHOOD);
            (fits.0[row], fits.0[ROWS + row]) = (mean, best.reduce_max());
            (claims.0[row], claims.0[ROWS + row]) =
                (1.0 + claimed, 1.0 + claimed * self.posterior_gains[row]);
        }
        let fits = (rough_log2(fits.load(simd)) * 0.2 - 1.2).to_array();
        let claims = rough_log2(claims.load(simd)).to_array();
        for (row, cues) in self.cues.iter_mut().enumerate() {
            let cues = flat_mut(cues);
            cues[Cue::MeanLikelihood as usize] = fits[row];
            cues[Cue::BestLikelihood as usize] = fits[ROWS + row];
            cues[Cue::KnownLikelihood as usize] = 0.2 * claims[row];
            cues[Cue::KnownShare as usize] = 0.4 * claims[ROWS + row];
        }
    }
}

/// About log₂(1 + odds × likelihood): the evidence that a snapshot may hold a direction's wave. A
/// float's bits, as an integer, are a broken line through its logarithm, which is as good here.
#[inline(always)]
pub(crate) fn log_score<S: Simd>(likelihood: f32x16<S>) -> f32x16<S> {
    let bits: i32x16<S> = likelihood.mul_add(WAVE_ODDS, 1.0).bitcast();
    f32x16::float_from(bits).mul_add(1.0 / 8_388_608.0, -127.0)
}

/// About 4γq, as steered response power sums it. Unlike the sharper scores, it can be read between the
/// points of a coarse grid. A quarter of a float's bits gives its fourth root, within a few percent.
#[inline(always)]
pub(crate) fn linear_score<S: Simd>(likelihood: f32x16<S>) -> f32x16<S> {
    const ONE: i32 = 0x3F80_0000;
    let bits: i32x16<S> = likelihood.bitcast();
    let inverse_root: f32x16<S> = (i32x16::splat(likelihood.simd, ONE + ONE / 4) - (bits >> 2)).bitcast();
    inverse_root.mul_add(-4.0, 4.0)
}
