//! The recurrence of a GRU layer, a thread to each direction.

use candle_core::{Device, Result, Tensor};
use rayon::prelude::*;

use super::{Matrix, exp, multiply, product, read, vectorised};
use crate::gru::Sizes;

/// Kept for each value: the previous state, the reset, update and new gates, and the recurrent
/// part of the new gate.
const SAVED: usize = 5;

impl Sizes {
    /// Where a direction's `width` values for one clip start, at its `iteration`-th step.
    fn place(self, direction: usize, iteration: usize, clip: usize, width: usize) -> usize {
        let step = if direction == 0 { iteration } else { self.steps - 1 - iteration };
        ((clip * self.steps + step) * self.directions + direction) * width
    }

    /// From each direction's iterations × batch × width to batch × steps × directions × width.
    fn interleave<'a>(self, directions: impl Iterator<Item = &'a Vec<f32>>, width: usize) -> Vec<f32> {
        let mut output = vec![0.0; self.batch * self.steps * self.directions * width];
        for (direction, values) in directions.enumerate() {
            for (index, row) in values.chunks_exact(width).enumerate() {
                output[self.place(direction, index / self.batch, index % self.batch, width)..][..width]
                    .copy_from_slice(row);
            }
        }
        output
    }
}

/// Returns the output, and each direction's saved values: 5 × iterations × batch × hidden.
pub fn forward(
    sizes: Sizes,
    input: &[f32],
    weight: &[f32],
    bias: &[f32],
    initial: &[f32],
) -> Result<(Vec<f32>, Vec<Tensor>)> {
    let Sizes { batch, steps, directions, hidden } = sizes;
    let gates = 3 * hidden;
    let length = steps * batch * hidden;
    let run = |direction: usize| {
        let weight = Matrix::new(&weight[direction * hidden * gates..][..hidden * gates], gates);
        let biases = bias[direction * gates..][..gates].repeat(batch);
        let mut state: Vec<f32> =
            initial.chunks(hidden).skip(direction).step_by(directions).flatten().copied().collect();
        let mut output = Vec::with_capacity(length);
        let mut saved = vec![0.0; SAVED * length];
        let mut recurrent = biases.clone();
        for iteration in 0..steps {
            recurrent.copy_from_slice(&biases);
            multiply(Matrix::new(&state, hidden), weight, &mut recurrent);
            for (clip, (state, recurrent)) in
                state.chunks_exact_mut(hidden).zip(recurrent.chunks_exact(gates)).enumerate()
            {
                let mut planes = saved
                    .chunks_exact_mut(length)
                    .map(|plane| &mut plane[(iteration * batch + clip) * hidden..][..hidden]);
                let saved = std::array::from_fn(|_| planes.next().expect("five planes"));
                advance(
                    state,
                    &input[sizes.place(direction, iteration, clip, gates)..][..gates],
                    recurrent,
                    saved,
                );
            }
            output.extend_from_slice(&state);
        }
        (output, saved)
    };
    let (outputs, saved): (Vec<_>, Vec<_>) = (0..directions).into_par_iter().map(run).unzip();
    let saved = saved
        .into_iter()
        .map(|values| Tensor::from_vec(values, SAVED * length, &Device::Cpu))
        .collect::<Result<_>>()?;
    Ok((sizes.interleave(outputs.iter(), hidden), saved))
}

fn advance(
    state: &mut [f32],
    input: &[f32],
    recurrent: &[f32],
    [previous, reset, update, new, carried]: [&mut [f32]; SAVED],
) {
    let hidden = state.len();
    previous.copy_from_slice(state);
    carried.copy_from_slice(&recurrent[2 * hidden..]);
    vectorised(
        #[inline(always)]
        || {
            for (gate, offset) in [(&mut *reset, 0), (&mut *update, hidden)] {
                for ((gate, input), recurrent) in
                    gate.iter_mut().zip(&input[offset..]).zip(&recurrent[offset..])
                {
                    *gate = sigmoid(input + recurrent);
                }
            }
            for (((new, input), reset), carried) in
                new.iter_mut().zip(&input[2 * hidden..]).zip(&*reset).zip(&*carried)
            {
                *new = 2.0 * sigmoid(2.0 * (input + reset * carried)) - 1.0;
            }
            for ((state, new), update) in state.iter_mut().zip(&*new).zip(&*update) {
                *state = new + update * (*state - new);
            }
        },
    );
}

#[inline(always)]
fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

/// The gradients of the projected input, the recurrent weight and its bias.
pub fn backward(sizes: Sizes, weight: &Tensor, saved: &[Tensor], gradient: &Tensor) -> Result<[Tensor; 3]> {
    let Sizes { batch, steps, directions, hidden } = sizes;
    let gates = 3 * hidden;
    let length = steps * batch * hidden;
    let run = |direction: usize| {
        let saved = read(&saved[direction])?;
        let gradient = read(gradient)?;
        // Transposed once here, rather than repacked at every step.
        let weight = weight.detach().get(direction)?.t()?.contiguous()?;
        let weight = read(&weight)?;
        let mut of_input = vec![0.0; 3 * length];
        let mut of_recurrent = vec![0.0; 3 * length];
        let mut of_state = vec![0.0; batch * hidden];
        for iteration in (0..steps).rev() {
            for (clip, of_state) in of_state.chunks_exact_mut(hidden).enumerate() {
                let row = iteration * batch + clip;
                let saved = std::array::from_fn(|plane| &saved[plane * length + row * hidden..][..hidden]);
                let of_output = &gradient[sizes.place(direction, iteration, clip, hidden)..][..hidden];
                retreat(
                    of_state,
                    of_output,
                    saved,
                    &mut of_input[row * gates..][..gates],
                    &mut of_recurrent[row * gates..][..gates],
                );
            }
            multiply(
                Matrix::new(&of_recurrent[iteration * batch * gates..][..batch * gates], gates),
                Matrix::new(&weight, hidden),
                &mut of_state,
            );
        }
        let of_recurrent = Matrix::new(&of_recurrent, gates);
        let of_weight = product(Matrix::new(&saved[..length], hidden).transposed(), of_recurrent);
        let of_bias = product(Matrix::new(&vec![1.0; steps * batch], steps * batch), of_recurrent);
        Ok([of_input, of_weight, of_bias])
    };
    let parts: Vec<[Vec<f32>; 3]> = (0..directions).into_par_iter().map(run).collect::<Result<_>>()?;
    let joined = |which: usize| parts.iter().map(|part| &part[which][..]).collect::<Vec<_>>().concat();
    Ok([
        Tensor::from_vec(
            sizes.interleave(parts.iter().map(|part| &part[0]), gates),
            (batch, steps, directions * gates),
            &Device::Cpu,
        )?,
        Tensor::from_vec(joined(1), weight.shape(), &Device::Cpu)?,
        Tensor::from_vec(joined(2), (directions, gates), &Device::Cpu)?,
    ])
}

fn retreat(
    of_state: &mut [f32],
    of_output: &[f32],
    saved: [&[f32]; SAVED],
    of_input: &mut [f32],
    of_recurrent: &mut [f32],
) {
    let hidden = of_state.len();
    vectorised(
        #[inline(always)]
        || {
            let [previous, reset, update, new, carried] = saved.map(|plane| &plane[..hidden]);
            let (of_reset, rest) = of_input.split_at_mut(hidden);
            let (of_update, of_new) = rest.split_at_mut(hidden);
            let of_new = &mut of_new[..hidden];
            let of_output = &of_output[..hidden];
            let of_carried = &mut of_recurrent[2 * hidden..][..hidden];
            for i in 0..hidden {
                let total = of_state[i] + of_output[i];
                of_new[i] = total * (1.0 - update[i]) * (1.0 - new[i] * new[i]);
                of_update[i] = total * (previous[i] - new[i]) * update[i] * (1.0 - update[i]);
                of_reset[i] = of_new[i] * carried[i] * reset[i] * (1.0 - reset[i]);
                of_carried[i] = of_new[i] * reset[i];
                of_state[i] = total * update[i];
            }
        },
    );
    of_recurrent[..2 * hidden].copy_from_slice(&of_input[..2 * hidden]);
}
