//! A chain of fully connected layers as one operation. Each thread takes its own rows through all of
//! them, and back. In training on a small batch, each takes its own weights of every layer instead.

use std::{
    ops::{Deref, DerefMut},
    sync::OnceLock,
};

use candle_core::{CpuStorage, CustomOp2, Device, Error, Layout, Result, Shape, Tensor, bail};
use rayon::prelude::*;

use super::{
    Arena, LANES, Matrix,
    arena::Buffer,
    matrix::{rows_per_thread, run_alone, run_by_columns, run_by_depth},
    read, slice, vectorised, write,
};
use crate::{
    Linear,
    graph::{WeightGradients, anchor_gradient},
    linear::with_last,
};

pub struct Dense {
    layers: Vec<Linear>,
    arena: Arena,
    /// `None` if there will be no backward pass.
    gradients: Option<WeightGradients>,
    /// The rows in a part, and each part's output of each layer but the last.
    hidden: OnceLock<(usize, Vec<Vec<Values>>)>,
}

/// One part's rows in the backward pass: each layer's input and, from the last layer back, its gradient
/// before the ReLU.
struct Part<'a> {
    inputs: Vec<&'a [f32]>,
    of_sums: Vec<Values>,
}

impl Dense {
    pub fn new(layers: &[Linear], arena: Arena, gradients: Option<WeightGradients>) -> Self {
        Self { layers: layers.into(), arena, gradients, hidden: OnceLock::new() }
    }

    fn widths(&self) -> [usize; 2] {
        [self.layers[0].shape[0], self.layers[self.layers.len() - 1].shape[1]]
    }

    /// Whether each thread should keep a share of the weights rather than of the rows: whichever leaves less
    /// to pass between the cores' caches at every step.
    fn shares_weights(&self, rows: usize) -> bool {
        let widths: usize = self.layers.iter().map(|layer| layer.shape[1]).sum();
        self.gradients.is_some()
            && 2 * rows * widths < self.weights()
            && rows_per_thread(rows, self.weights()) < rows
    }

    fn weights(&self) -> usize {
        self.layers.iter().map(|layer| layer.weight.elem_count()).sum()
    }

    fn take(&self, length: usize) -> Result<Values> {
        Ok(Values(self.arena.take(length.div_ceil(LANES)).map_err(Error::wrap)?, length))
    }

    fn forward(&self, input: &[f32], output: &mut [f32], by_weights: bool) -> Result<Vec<Values>> {
        let (last, earlier) = self.layers.split_last().expect("a chain has a layer");
        let rows = output.len() / last.shape[1];
        let mut hidden = Vec::<Values>::new();
        for layer in earlier {
            let mut values = self.take(rows * layer.shape[1])?;
            apply(layer, hidden.last().map_or(input, |values| values), &mut values, by_weights)?;
            if self.gradients.is_none() {
                hidden.clear();
            }
            hidden.push(values);
        }
        apply(last, hidden.last().map_or(input, |values| values), output, by_weights)?;
        Ok(hidden)
    }

    /// `of_input` is empty where it is not wanted.
    fn backward<'a>(
        &self,
        inputs: Vec<&'a [f32]>,
        [output, gradient]: [&[f32]; 2],
        of_input: &mut [f32],
        by_weights: bool,
    ) -> Result<Part<'a>> {
        let mut of_sums = Vec::new();
        let mut next = self.take(gradient.len())?;
        next.copy_from_slice(gradient);
        let is_needed = |layer: &Linear| !of_input.is_empty() || layer.is_trained();
        let first = self.layers.iter().position(is_needed).unwrap_or(0);
        for (index, layer) in self.layers.iter().enumerate().skip(first).rev() {
            if layer.relu {
                mask(&mut next, inputs.get(index + 1).unwrap_or(&output));
            }
            let mut earlier = self.take(if index > first { inputs[index].len() } else { 0 })?;
            let target = if index > first { &mut *earlier } else { &mut *of_input };
            if !target.is_empty() {
                let weight = read(&layer.weight)?;
                let width = layer.shape[1];
                run_by_columns(
                    Matrix::new(&next, width),
                    Matrix::new(&weight, width).transposed(),
                    target,
                    inputs_per_thread(layer, by_weights),
                );
            }
            of_sums.push(std::mem::replace(&mut next, earlier));
        }
        Ok(Part { inputs, of_sums })
    }

    /// Writes the gradient of a layer's weight, and returns that of its bias.
    fn parameter_gradients(
        &self,
        index: usize,
        parts: &[Part],
        by_weights: bool,
        of_weight: &mut [f32],
    ) -> Vec<f32> {
        let [inputs, outputs] = self.layers[index].shape;
        let from_last = self.layers.len() - 1 - index;
        let mut of_bias = vec![0.0; outputs];
        let share = inputs_per_thread(&self.layers[index], by_weights || parts.len() > 1);
        if parts.is_empty() {
            of_weight.fill(0.0);
        }
        of_weight.par_chunks_mut(share * outputs).enumerate().for_each(|(piece, of_weight)| {
            for (number, part) in parts.iter().enumerate() {
                let input =
                    Matrix::new(part.inputs[index], inputs).transposed().some_rows(piece * share, share);
                run_alone(input, Matrix::new(&part.of_sums[from_last], outputs), of_weight, number > 0);
            }
        });
        vectorised(
            #[inline(always)]
            || {
                for row in parts.iter().flat_map(|part| part.of_sums[from_last].chunks_exact(outputs)) {
                    of_bias.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
                }
            },
        );
        of_bias
    }
}

/// The second argument is any trained tensor of the layers, which makes candle take the backward pass.
impl CustomOp2 for Dense {
    fn name(&self) -> &'static str {
        "dense"
    }

    fn cpu_fwd(
        &self,
        input: &CpuStorage,
        layout: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let mut width = layout.dims().last().copied();
        for &Linear { shape: [inputs, outputs], .. } in &self.layers {
            if width.replace(outputs) != Some(inputs) {
                bail!(
                    "a layer with {inputs} inputs does not fit what comes from the shape {:?}",
                    layout.dims()
                );
            }
        }
        let input = slice(input, layout)?;
        let [inputs, outputs] = self.widths();
        let rows = input.len() / inputs;
        let by_weights = self.shares_weights(input.len() / inputs);
        let share = if by_weights { rows } else { rows_per_thread(rows, self.weights()) };
        let mut output = vec![0.0; rows * outputs];
        let parts = input.par_chunks(share * inputs).zip(output.par_chunks_mut(share * outputs));
        let hidden =
            parts.map(|(input, output)| self.forward(input, output, by_weights)).collect::<Result<_>>()?;
        if self.gradients.is_some() {
            self.hidden.get_or_init(|| (share, hidden));
        }
        Ok((CpuStorage::F32(output), with_last(layout.dims(), outputs).into()))
    }

    fn bwd(
        &self,
        input: &Tensor,
        anchor: &Tensor,
        output: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let (Some(gradients), Some((share, hidden))) = (&self.gradients, self.hidden.get()) else {
            bail!("the layers' outputs were not kept")
        };
        let gradient = gradient.contiguous()?;
        let [inputs, outputs] = self.widths();
        let values = [read(input)?, read(output)?, read(&gradient)?];
        let [rows, output, gradient] = values.each_ref().map(|values| &**values);
        let by_weights = self.shares_weights(rows.len() / inputs);
        let mut of_input = vec![0.0; if input.track_op() { rows.len() } else { 0 }];
        let mut pieces: Vec<_> = of_input.chunks_mut(share * inputs).collect();
        pieces.resize_with(hidden.len(), Default::default);
        let ends = (output.par_chunks(share * outputs), gradient.par_chunks(share * outputs));
        let parts = (rows.par_chunks(share * inputs), hidden, ends, pieces).into_par_iter();
        let parts = parts.map(|(rows, hidden, ends, of_input)| {
            self.backward(
                [rows].into_iter().chain(hidden.iter().map(|values| &**values)).collect(),
                ends.into(),
                of_input,
                by_weights,
            )
        });
        let parts = parts.collect::<Result<Vec<_>>>()?;
        for (index, layer) in self.layers.iter().enumerate().filter(|(_, layer)| layer.is_trained()) {
            let of_weight = gradients.room_for(&layer.weight)?;
            write(&of_weight, |values| {
                let of_bias = self.parameter_gradients(index, &parts, by_weights, values);
                gradients.add(&layer.bias, Tensor::new(of_bias, &Device::Cpu)?);
                Ok(())
            })?;
            gradients.add(&layer.weight, of_weight);
        }
        Ok((
            input.track_op().then(|| Tensor::from_vec(of_input, input.shape(), &Device::Cpu)).transpose()?,
            anchor_gradient(anchor)?,
        ))
    }
}

fn inputs_per_thread(layer: &Linear, is_shared: bool) -> usize {
    layer.shape[0].div_ceil(if is_shared { super::owners(layer.weight.elem_count()) } else { 1 })
}

fn apply(layer: &Linear, input: &[f32], output: &mut [f32], by_weights: bool) -> Result<()> {
    let [inputs, outputs] = layer.shape;
    let weight = read(&layer.weight)?;
    let bias = read(&layer.bias)?;
    let bias = &*bias;
    let relu = layer.relu;
    run_by_depth(
        Matrix::new(input, inputs),
        Matrix::new(&weight, outputs),
        output,
        inputs_per_thread(layer, by_weights),
    );
    vectorised(
        #[inline(always)]
        || {
            for row in output.chunks_exact_mut(outputs) {
                for (value, bias) in row.iter_mut().zip(bias) {
                    // Unlike `max`, this lets a NaN through to the loss.
                    *value = if relu && *value + bias < 0.0 { 0.0 } else { *value + bias };
                }
            }
        },
    );
    Ok(())
}

/// Takes a gradient back through a ReLU.
fn mask(gradient: &mut [f32], output: &[f32]) {
    vectorised(
        #[inline(always)]
        || {
            for (gradient, &output) in gradient.iter_mut().zip(output) {
                *gradient = if output <= 0.0 { 0.0 } else { *gradient };
            }
        },
    );
}

/// The start of a buffer.
struct Values(Buffer, usize);

impl Deref for Values {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.0.as_flattened()[..self.1]
    }
}

impl DerefMut for Values {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.0.as_flattened_mut()[..self.1]
    }
}
