//! The first part of the network: it weighs each snapshot by its cues, and sums them into maps.

use fearless_simd::{f32x16, prelude::*};
use soundward_dsp::vector::{LANES, Lanes};

use super::matrix::{
    Matrix, add_input_gradients, add_matrix_gradient, add_product, add_rows, relu, relu_backward,
};
use crate::evidence::{CUES, Matches, ROWS, Sink, linear_score, log_score};

/// Half of the maps sum posteriors, a quarter log scores and a quarter linear scores.
pub(crate) const MAPS: usize = LANES;
const HIDDEN: usize = 2;
/// The maps that are summed in registers together.
const TILE: usize = 4;
/// Brings a clear source's sum over the usual number of bins to a few units.
const MAP_SCALE: f32 = 1.0 / 256.0;
const USUAL_BINS: f32 = 120.0;

/// All maps, for one vector of directions.
pub(crate) type Maps = [Lanes; MAPS];

#[derive(Clone, Debug, Default)]
pub(super) struct Weigher {
    pub hidden: Matrix<{ CUES / LANES }, HIDDEN>,
    pub output: Matrix<HIDDEN, 1>,
    pub output_bias: [Lanes; 1],
}

/// The weigher's activations for one bin.
struct Weighed {
    hidden: [[Lanes; HIDDEN]; ROWS],
    /// Each row's weight in each map.
    weights: [Lanes; ROWS],
    /// The derivative of a weight by its logit.
    slopes: [Lanes; ROWS],
}

impl Weigher {
    #[inline(always)]
    fn weigh<S: Simd>(&self, simd: S, matches: &Matches, bins: usize) -> Weighed {
        let mut weighed =
            Weighed { hidden: Default::default(), weights: Default::default(), slopes: Default::default() };
        add_product(&matches.cues, &self.hidden, &mut weighed.hidden);
        relu(&mut weighed.hidden);
        let mut logits = [self.output_bias; ROWS];
        add_product(&weighed.hidden, &self.output, &mut logits);
        let scale = MAP_SCALE * (USUAL_BINS / bins as f32).min(1.0);
        let is_posterior = f32x16::from_fn(simd, |map| map as f32).simd_lt((MAPS / 2) as f32);
        for (row, [logit]) in logits.iter().enumerate() {
            let gain = is_posterior
                .select(f32x16::splat(simd, matches.posterior_gains[row]), f32x16::splat(simd, 1.0));
            // Like an exponential near 0, but a square or its inverse far from it.
            let root = logit.load(simd).mul_add(logit.load(simd), 4.0).sqrt();
            let half_sum = (logit.load(simd) + root) * 0.5;
            let weight = half_sum * half_sum * gain * (scale * matches.present[row]);
            weighed.weights[row].store(weight);
            weighed.slopes[row].store((weight + weight) / root);
        }
        weighed
    }
}

/// The forward pass.
pub(super) struct MapSums<'a> {
    pub weigher: &'a Weigher,
    pub bins: usize,
    pub maps: &'a mut [Maps],
}

impl Sink for MapSums<'_> {
    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, matches: &Matches) {
        let weights = self.weigher.weigh(simd, matches, self.bins).weights;
        for (maps, likelihoods) in self.maps.iter_mut().zip(&matches.likelihoods) {
            for (tile, maps) in maps.as_chunks_mut::<TILE>().0.iter_mut().enumerate() {
                let mut sums = [f32x16::splat(simd, 0.0); TILE];
                for (sum, map) in sums.iter_mut().zip(&*maps) {
                    *sum = map.load(simd);
                }
                for (likelihood, weights) in likelihoods.iter().zip(&weights) {
                    let score = score(tile, likelihood.load(simd));
                    for (sum, &weight) in sums.iter_mut().zip(&weights.0.as_chunks::<TILE>().0[tile]) {
                        *sum = score.mul_add(weight, *sum);
                    }
                }
                maps.iter_mut().zip(sums).for_each(|(map, sum)| map.store(sum));
            }
        }
    }
}

/// The backward pass. It takes the matches a second time, which is quicker than storing them.
pub(super) struct WeigherGradients<'a> {
    pub weigher: &'a Weigher,
    pub bins: usize,
    /// `None` leaves the step out.
    pub map_gradients: Option<&'a [Maps]>,
    pub gradient: &'a mut Weigher,
}

impl Sink for WeigherGradients<'_> {
    fn wants_matches(&self) -> bool {
        self.map_gradients.is_some()
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, matches: &Matches) {
        let weighed = self.weigher.weigh(simd, matches, self.bins);
        let mut logit_gradients = [[Lanes::default()]; ROWS];
        for (row, [logit_gradient]) in logit_gradients.iter_mut().enumerate() {
            for (tile, totals) in logit_gradient.0.as_chunks_mut::<TILE>().0.iter_mut().enumerate() {
                let mut sums = [f32x16::splat(simd, 0.0); TILE];
                for (gradients, likelihoods) in
                    self.map_gradients.unwrap_or_default().iter().zip(&matches.likelihoods)
                {
                    let score = score(tile, likelihoods[row].load(simd));
                    for (sum, gradient) in sums.iter_mut().zip(&gradients.as_chunks::<TILE>().0[tile]) {
                        *sum = score.mul_add(gradient.load(simd), *sum);
                    }
                }
                for (total, sum) in totals.iter_mut().zip(sums) {
                    *total = sum.reduce_sum();
                }
            }
            logit_gradient.store(logit_gradient.load(simd) * weighed.slopes[row].load(simd));
        }
        add_rows(&logit_gradients, &mut self.gradient.output_bias);
        add_matrix_gradient(&weighed.hidden, &logit_gradients, &mut self.gradient.output);
        let mut hidden_gradients = [[Lanes::default(); HIDDEN]; ROWS];
        add_input_gradients(&logit_gradients, &self.weigher.output, &mut hidden_gradients);
        relu_backward(&weighed.hidden, &mut hidden_gradients);
        add_matrix_gradient(&matches.cues, &hidden_gradients, &mut self.gradient.hidden);
    }
}

/// What a tile of maps sums. A posterior's normalisation is in its weight.
#[inline(always)]
fn score<S: Simd>(tile: usize, likelihood: f32x16<S>) -> f32x16<S> {
    match tile {
        0 | 1 => likelihood,
        2 => log_score(likelihood),
        _ => linear_score(likelihood),
    }
}
