//! Products of many short rows with a small matrix. Sizes count vectors of sixteen values.
//!
//! A general matrix product would allocate, and spend most of its time packing matrices this small.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use soundward_dsp::vector::{LANES, Lanes};

/// A row for each of `I` vectors of inputs.
pub(super) type Matrix<const I: usize, const O: usize> = [[[Lanes; O]; LANES]; I];

/// The sums that are kept in registers together.
const TILE: usize = 4;
/// The rows that the gradient of a matrix takes at a time, to stay in the first-level cache.
const CACHED_ROWS: usize = 64;

/// outputs += inputs × matrix.
pub(super) fn add_product<const I: usize, const O: usize>(
    inputs: &[[Lanes; I]],
    matrix: &Matrix<I, O>,
    outputs: &mut [[Lanes; O]],
) {
    dispatch!(Level::new(), simd => {
        let (input_tiles, inputs) = inputs.as_chunks::<TILE>();
        let (output_tiles, outputs) = outputs.as_chunks_mut();
        for (inputs, outputs) in input_tiles.iter().zip(output_tiles) {
            add_tile(simd, inputs, matrix, outputs);
        }
        for (input, output) in inputs.iter().zip(outputs) {
            add_tile(simd, std::array::from_ref(input), matrix, std::array::from_mut(output));
        }
    });
}

#[inline(always)]
fn add_tile<S: Simd, const R: usize, const I: usize, const O: usize>(
    simd: S,
    inputs: &[[Lanes; I]; R],
    matrix: &Matrix<I, O>,
    outputs: &mut [[Lanes; O]; R],
) {
    for column in 0..O {
        let mut sums = [f32x16::splat(simd, 0.0); R];
        for (sum, output) in sums.iter_mut().zip(&*outputs) {
            *sum = output[column].load(simd);
        }
        for (vector, rows) in matrix.iter().enumerate() {
            for (lane, row) in rows.iter().enumerate() {
                let weights = row[column].load(simd);
                for (sum, input) in sums.iter_mut().zip(inputs) {
                    *sum = weights.mul_add(input[vector].0[lane], *sum);
                }
            }
        }
        for (output, sum) in outputs.iter_mut().zip(sums) {
            output[column].store(sum);
        }
    }
}

/// The backward pass to the inputs: input gradients += output gradients × matrixᵀ.
pub(super) fn add_input_gradients<const I: usize, const O: usize>(
    output_gradients: &[[Lanes; O]],
    matrix: &Matrix<I, O>,
    input_gradients: &mut [[Lanes; I]],
) {
    let mut transposed: Matrix<O, I> = [[[Lanes::default(); I]; LANES]; O];
    for (output, row) in transposed.as_flattened_mut().iter_mut().enumerate() {
        for (values, rows) in row.iter_mut().zip(matrix) {
            *values = Lanes::from_fn(|lane| rows[lane][output / LANES].0[output % LANES]);
        }
    }
    add_product(output_gradients, &transposed, input_gradients);
}

/// The backward pass to the matrix: its gradient += inputsᵀ × output gradients.
pub(super) fn add_matrix_gradient<const I: usize, const O: usize>(
    inputs: &[[Lanes; I]],
    output_gradients: &[[Lanes; O]],
    gradient: &mut Matrix<I, O>,
) {
    dispatch!(Level::new(), simd => {
        for (inputs, output_gradients) in inputs.chunks(CACHED_ROWS).zip(output_gradients.chunks(CACHED_ROWS)) {
            for (vector, rows) in gradient.iter_mut().enumerate() {
                for (tile, rows) in rows.as_chunks_mut::<TILE>().0.iter_mut().enumerate() {
                    for column in 0..O {
                        let mut sums = [f32x16::splat(simd, 0.0); TILE];
                        for (input, output_gradient) in inputs.iter().zip(output_gradients) {
                            let output_gradient = output_gradient[column].load(simd);
                            for (sum, &input) in sums.iter_mut().zip(&input[vector].0.as_chunks::<TILE>().0[tile]) {
                                *sum = output_gradient.mul_add(input, *sum);
                            }
                        }
                        for (row, sum) in rows.iter_mut().zip(sums) {
                            row[column].store(row[column].load(simd) + sum);
                        }
                    }
                }
            }
        }
    });
}

/// total += each row.
pub(super) fn add_rows<const N: usize>(rows: &[[Lanes; N]], total: &mut [Lanes; N]) {
    dispatch!(Level::new(), simd => {
        for (column, total) in total.iter_mut().enumerate() {
            let mut sum = total.load(simd);
            for row in rows {
                sum += row[column].load(simd);
            }
            total.store(sum);
        }
    });
}

pub(super) fn relu<const N: usize>(rows: &mut [[Lanes; N]]) {
    dispatch!(Level::new(), simd => {
        for values in rows.as_flattened_mut() {
            values.store(values.load(simd).max(0.0));
        }
    });
}

/// Takes gradients back through a ReLU that gave `outputs`.
pub(super) fn relu_backward<const N: usize>(outputs: &[[Lanes; N]], gradients: &mut [[Lanes; N]]) {
    dispatch!(Level::new(), simd => {
        for (gradient, output) in gradients.as_flattened_mut().iter_mut().zip(outputs.as_flattened()) {
            gradient.store(output.load(simd).simd_gt(0.0).select(gradient.load(simd), f32x16::splat(simd, 0.0)));
        }
    });
}
