//! A residual block. Every direction has the same weights, and sees itself, its neighbours, the
//! whole grid and a memory of its own.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use soundward_dsp::vector::Lanes;

use super::matrix::{
    Matrix, add_input_gradients, add_matrix_gradient, add_product, add_rows, relu, relu_backward,
};
use crate::grid::Neighbours;

/// Widths, in vectors of sixteen.
pub(super) const WIDTH: usize = 2;
const HIDDEN: usize = 3;
/// The memory takes at least this share of each step, so that nothing stays in it for much over 5 s.
const LEAST_UPDATE: f32 = 0.02;

pub(super) type State = [Lanes; WIDTH];

#[derive(Clone, Debug, Default)]
pub(super) struct Block {
    pub own: Matrix<WIDTH, HIDDEN>,
    pub around: Matrix<WIDTH, HIDDEN>,
    pub pooled: Matrix<{ 2 * WIDTH }, HIDDEN>,
    pub hidden_bias: [Lanes; HIDDEN],
    /// To the logit of the memory's gate, and to its new value.
    pub gate: Matrix<HIDDEN, 2>,
    pub gate_bias: [Lanes; 2],
    pub from_hidden: Matrix<HIDDEN, WIDTH>,
    pub from_memory: Matrix<1, WIDTH>,
}

/// A block's activations in one step, or their gradients.
#[derive(Clone, Debug, Default)]
pub(super) struct BlockStep {
    around: Vec<State>,
    /// The maximum over all directions, and then the mean.
    pooled: [[Lanes; 2 * WIDTH]; 1],
    hidden: Vec<[Lanes; HIDDEN]>,
    gates: Vec<[Lanes; 2]>,
    pub memory: Vec<[Lanes; 1]>,
}

impl BlockStep {
    pub fn resize(&mut self, directions: usize) {
        self.around.resize(directions, Default::default());
        self.hidden.resize(directions, Default::default());
        self.gates.resize(directions, Default::default());
        self.memory.resize(directions, Default::default());
    }
}

/// What a block reads in one step.
pub(super) struct BlockInput<'a, const N: usize> {
    pub states: &'a [State],
    pub neighbours: &'a [Neighbours<N>],
    pub memory: &'a [[Lanes; 1]],
}

impl Block {
    pub fn forward<const N: usize>(
        &self,
        input: &BlockInput<N>,
        step: &mut BlockStep,
        outputs: &mut [State],
    ) {
        dispatch!(Level::new(), simd => {
            average_neighbours(simd, input, &mut step.around);
            step.pooled = [pool(simd, input.states)];
        });
        let mut shared = [self.hidden_bias];
        add_product(&step.pooled, &self.pooled, &mut shared);
        step.hidden.fill(shared[0]);
        add_product(input.states, &self.own, &mut step.hidden);
        add_product(&step.around, &self.around, &mut step.hidden);
        relu(&mut step.hidden);

        step.gates.fill(self.gate_bias);
        add_product(&step.hidden, &self.gate, &mut step.gates);
        dispatch!(Level::new(), simd => {
            for (([memory], [before]), [logit, value]) in step.memory.iter_mut().zip(input.memory).zip(&step.gates) {
                let (share, _) = update_share(logit.load(simd));
                memory.store((value.load(simd) - before.load(simd)).mul_add(share, before.load(simd)));
            }
        });

        outputs.copy_from_slice(input.states);
        add_product(&step.hidden, &self.from_hidden, outputs);
        add_product(&step.memory, &self.from_memory, outputs);
    }

    /// Turns the gradients of the outputs into those of the input states. `gradients.memory` brings
    /// the memory's gradient from the next step, and takes it to the one before.
    pub fn backward<const N: usize>(
        &self,
        input: &BlockInput<N>,
        step: &BlockStep,
        state_gradients: &mut [State],
        gradients: &mut BlockStep,
        total: &mut Self,
    ) {
        add_matrix_gradient(&step.hidden, state_gradients, &mut total.from_hidden);
        add_matrix_gradient(&step.memory, state_gradients, &mut total.from_memory);
        gradients.hidden.fill(Default::default());
        add_input_gradients(state_gradients, &self.from_hidden, &mut gradients.hidden);
        add_input_gradients(state_gradients, &self.from_memory, &mut gradients.memory);

        dispatch!(Level::new(), simd => {
            let forward = input.memory.iter().zip(&step.gates);
            for (([of_memory], [of_logit, of_value]), ([before], [logit, value])) in
                gradients.memory.iter_mut().zip(&mut gradients.gates).zip(forward)
            {
                let (share, slope) = update_share(logit.load(simd));
                let gradient = of_memory.load(simd);
                of_logit.store(gradient * slope * (value.load(simd) - before.load(simd)));
                of_value.store(gradient * share);
                of_memory.store(gradient - gradient * share);
            }
        });
        add_rows(&gradients.gates, &mut total.gate_bias);
        add_matrix_gradient(&step.hidden, &gradients.gates, &mut total.gate);
        add_input_gradients(&gradients.gates, &self.gate, &mut gradients.hidden);

        relu_backward(&step.hidden, &mut gradients.hidden);
        let mut shared = [[Lanes::default(); HIDDEN]];
        add_rows(&gradients.hidden, &mut shared[0]);
        add_rows(&shared, &mut total.hidden_bias);
        add_matrix_gradient(&step.pooled, &shared, &mut total.pooled);
        add_matrix_gradient(input.states, &gradients.hidden, &mut total.own);
        add_matrix_gradient(&step.around, &gradients.hidden, &mut total.around);
        gradients.pooled = Default::default();
        gradients.around.fill(Default::default());
        add_input_gradients(&shared, &self.pooled, &mut gradients.pooled);
        add_input_gradients(&gradients.hidden, &self.around, &mut gradients.around);
        add_input_gradients(&gradients.hidden, &self.own, state_gradients);
        dispatch!(Level::new(), simd => {
            spread_to_neighbours(simd, input.neighbours, &gradients.around, state_gradients);
            unpool(simd, input.states, &step.pooled[0], &gradients.pooled[0], state_gradients);
        });
    }
}

/// A sigmoid that needs no exponential, and its derivative.
#[inline(always)]
fn update_share<S: Simd>(logit: f32x16<S>) -> (f32x16<S>, f32x16<S>) {
    const HALF_RANGE: f32 = (1.0 - LEAST_UPDATE) / 2.0;
    let inverse_root = logit.mul_add(logit, 1.0).sqrt().recip();
    let share = (logit * inverse_root).mul_add(HALF_RANGE, LEAST_UPDATE + HALF_RANGE);
    (share, inverse_root * inverse_root * inverse_root * HALF_RANGE)
}

#[inline(always)]
fn average_neighbours<S: Simd, const N: usize>(simd: S, input: &BlockInput<N>, means: &mut [State]) {
    for (mean, neighbours) in means.iter_mut().zip(input.neighbours) {
        let mut sums = [f32x16::splat(simd, 0.0); WIDTH];
        for &(point, weight) in neighbours {
            for (sum, values) in sums.iter_mut().zip(&input.states[usize::from(point)]) {
                *sum = values.load(simd).mul_add(weight, *sum);
            }
        }
        mean.iter_mut().zip(sums).for_each(|(mean, sum)| mean.store(sum));
    }
}

#[inline(always)]
fn spread_to_neighbours<S: Simd, const N: usize>(
    simd: S,
    neighbours: &[Neighbours<N>],
    mean_gradients: &[State],
    gradients: &mut [State],
) {
    for (mean, neighbours) in mean_gradients.iter().zip(neighbours) {
        for &(point, weight) in neighbours {
            for (gradient, mean) in gradients[usize::from(point)].iter_mut().zip(mean) {
                gradient.store(mean.load(simd).mul_add(weight, gradient.load(simd)));
            }
        }
    }
}

#[inline(always)]
fn pool<S: Simd>(simd: S, states: &[State]) -> [Lanes; 2 * WIDTH] {
    let mut pooled = [Lanes::default(); 2 * WIDTH];
    for column in 0..WIDTH {
        let mut highest = f32x16::splat(simd, f32::MIN);
        let mut sum = f32x16::splat(simd, 0.0);
        for state in states {
            highest = highest.max(state[column].load(simd));
            sum += state[column].load(simd);
        }
        pooled[column].store(highest);
        pooled[WIDTH + column].store(sum / states.len() as f32);
    }
    pooled
}

/// Of equal maxima, the first gets the gradient.
#[inline(always)]
fn unpool<S: Simd>(
    simd: S,
    states: &[State],
    pooled: &[Lanes; 2 * WIDTH],
    pooled_gradient: &[Lanes; 2 * WIDTH],
    gradients: &mut [State],
) {
    let nothing = f32x16::splat(simd, 0.0);
    for column in 0..WIDTH {
        let mut of_highest = pooled_gradient[column].load(simd);
        let of_mean = pooled_gradient[WIDTH + column].load(simd) / states.len() as f32;
        for (gradient, state) in gradients.iter_mut().zip(states) {
            let is_highest = state[column].load(simd).simd_eq(pooled[column].load(simd));
            gradient[column]
                .store(gradient[column].load(simd) + of_mean + is_highest.select(of_highest, nothing));
            of_highest = is_highest.select(nothing, of_highest);
        }
    }
}
