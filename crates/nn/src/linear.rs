use candle_core::{CpuStorage, CustomOp3, Device, Layout, Shape, Tensor};
use rayon::prelude::*;

use crate::{
    Builder, Init, Pass, Result,
    cpu::{self, Matrix, rows_per_thread, run_alone},
    pass::WeightGradients,
};

/// A fully connected layer on the last axis, with an optional ReLU, as one operation.
#[derive(Clone, Debug)]
pub struct Linear {
    /// Inputs × outputs.
    weight: Tensor,
    bias: Tensor,
    relu: bool,
}

impl Linear {
    /// Takes `NAME.weight` (inputs × outputs) and `NAME.bias`.
    pub fn new(builder: &mut Builder, name: &str, inputs: usize, outputs: usize) -> Result<Self> {
        Self::with_init(builder, name, [inputs, outputs], Init::xavier(inputs, outputs))
    }

    /// The same for a shape of inputs × outputs, with new weights drawn in another way.
    pub fn with_init(builder: &mut Builder, name: &str, shape: [usize; 2], init: Init) -> Result<Self> {
        Ok(Self {
            weight: builder.parameter(&format!("{name}.weight"), &shape, init)?,
            bias: builder.parameter(&format!("{name}.bias"), &shape[1..], Init::Constant(0.0))?,
            relu: false,
        })
    }

    /// Follows the layer with a ReLU.
    pub fn with_relu(self) -> Self {
        Self { relu: true, ..self }
    }

    /// Applies the layer.
    pub fn forward(&self, input: &Tensor, pass: &Pass) -> Result<Tensor> {
        if input.device().is_cpu() {
            return Ok(input.contiguous()?.apply_op3(
                &self.weight,
                &self.bias,
                Dense { relu: self.relu, gradients: pass.weight_gradients.clone() },
            )?);
        }
        self.composed(input)
    }

    /// The same from candle's own operations, which on a GPU are fast enough.
    fn composed(&self, input: &Tensor) -> Result<Tensor> {
        let (inputs, outputs) = self.weight.dims2()?;
        let rows = input.reshape(((), inputs))?.matmul(&self.weight)?.broadcast_add(&self.bias)?;
        let output = rows.reshape(with_last(input.dims(), outputs))?;
        Ok(if self.relu { output.relu()? } else { output })
    }
}

fn with_last(dims: &[usize], last: usize) -> Vec<usize> {
    dims.iter().take(dims.len().saturating_sub(1)).copied().chain([last]).collect()
}

struct Dense {
    relu: bool,
    gradients: WeightGradients,
}

impl CustomOp3 for Dense {
    fn name(&self) -> &'static str {
        "dense"
    }

    fn cpu_fwd(
        &self,
        input: &CpuStorage,
        input_layout: &Layout,
        weight: &CpuStorage,
        weight_layout: &Layout,
        bias: &CpuStorage,
        bias_layout: &Layout,
    ) -> candle_core::Result<(CpuStorage, Shape)> {
        let (inputs, outputs) = weight_layout.shape().dims2()?;
        if input_layout.dims().last() != Some(&inputs) {
            candle_core::bail!("a layer with {inputs} inputs was given the shape {:?}", input_layout.dims());
        }
        let (input, bias) = (cpu::slice(input, input_layout)?, cpu::slice(bias, bias_layout)?);
        let (weight, rows) = (Matrix::new(cpu::slice(weight, weight_layout)?, outputs), input.len() / inputs);
        let (mut output, share) = (vec![0.0; rows * outputs], rows_per_thread(rows, inputs * outputs));
        output.par_chunks_mut(share * outputs).zip(input.par_chunks(share * inputs)).for_each(
            |(output, input)| {
                run_alone(Matrix::new(input, inputs), weight, output, false);
                cpu::vectorised(
                    #[inline(always)]
                    || {
                        for row in output.chunks_exact_mut(outputs) {
                            for (value, bias) in row.iter_mut().zip(bias) {
                                // Unlike `max`, this lets a NaN through to the loss.
                                *value = if self.relu && *value + bias < 0.0 { 0.0 } else { *value + bias };
                            }
                        }
                    },
                );
            },
        );
        Ok((CpuStorage::F32(output), with_last(input_layout.dims(), outputs).into()))
    }

    fn bwd(
        &self,
        input: &Tensor,
        weight: &Tensor,
        bias: &Tensor,
        output: &Tensor,
        gradient: &Tensor,
    ) -> candle_core::Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let (inputs, outputs) = weight.dims2()?;
        let (gradient, rows) = (gradient.contiguous()?, input.elem_count() / inputs);
        let values = [cpu::read(input)?, cpu::read(weight)?, cpu::read(output)?, cpu::read(&gradient)?];
        let [input_values, weight_values, output, gradient] = values.each_ref().map(|values| &**values);
        let (mut of_input, share) = (vec![0.0; rows * inputs], rows_per_thread(rows, inputs * outputs));
        // Each thread keeps to its rows, and the sums over the rows are added up afterwards.
        let part = |(index, of_input): (usize, &mut [f32])| {
            let own = |width: usize| index * share * width..rows.min((index + 1) * share) * width;
            let (masked, of_bias) = self.mask(&gradient[own(outputs)], &output[own(outputs)], outputs);
            let (masked, own_input) =
                (Matrix::new(&masked, outputs), Matrix::new(&input_values[own(inputs)], inputs));
            let mut of_weight = vec![0.0; if weight.track_op() { inputs * outputs } else { 0 }];
            // With one part, a thread for each product beats sharing both, which are small.
            rayon::join(
                || {
                    input.track_op().then(|| {
                        run_alone(masked, Matrix::new(weight_values, outputs).transposed(), of_input, false)
                    })
                },
                || {
                    weight
                        .track_op()
                        .then(|| run_alone(own_input.transposed(), masked, &mut of_weight, false))
                },
            );
            [of_weight, of_bias]
        };
        let parts: Vec<_> = of_input.par_chunks_mut(share * inputs).enumerate().map(part).collect();
        let add = |mut sums: [Vec<f32>; 2], part: [Vec<f32>; 2]| {
            sums.iter_mut()
                .zip(part)
                .for_each(|(sums, part)| sums.iter_mut().zip(part).for_each(|(sum, value)| *sum += value));
            sums
        };
        for (values, like) in parts.into_iter().reduce(add).into_iter().flatten().zip([weight, bias]) {
            if !values.is_empty() {
                self.gradients.add(like, Tensor::from_vec(values, like.shape(), &Device::Cpu)?);
            }
        }
        Ok((
            input.track_op().then(|| Tensor::from_vec(of_input, input.shape(), &Device::Cpu)).transpose()?,
            None,
            None,
        ))
    }
}

impl Dense {
    /// The gradient before the ReLU, and its sum over the rows.
    fn mask(&self, gradient: &[f32], output: &[f32], width: usize) -> (Vec<f32>, Vec<f32>) {
        let (mut masked, mut sums) = (gradient.to_vec(), vec![0.0; width]);
        cpu::vectorised(
            #[inline(always)]
            || {
                for (gradient, output) in masked.chunks_exact_mut(width).zip(output.chunks_exact(width)) {
                    for ((gradient, &output), sum) in gradient.iter_mut().zip(output).zip(&mut sums) {
                        *gradient = if self.relu && output <= 0.0 { 0.0 } else { *gradient };
                        *sum += *gradient;
                    }
                }
            },
        );
        (masked, sums)
    }
}

#[cfg(test)]
mod tests {
    use candle_core::Var;

    use super::*;

    #[test]
    fn rows_shared_among_threads_match_candles_own_layer() -> Result<()> {
        let layer = Linear::new(&mut Builder::training(0, Device::Cpu), "layer", 200, 170)?;
        let values = Tensor::from_iter((0..601 * 200).map(|n| (n as f32 * 0.37).sin()), &Device::Cpu)?;
        let input = Var::from_tensor(&values.reshape((601, 200))?)?;
        let results = |fused: bool| {
            let pass = Pass::training(0);
            let output = if fused { layer.forward(&input, &pass) } else { layer.composed(&input) }?;
            let gradients = pass.backward(&output.sqr()?.sum_all()?)?;
            let [a, b, c] =
                [&*input, &layer.weight, &layer.bias].map(|tensor| gradients.get(tensor).unwrap().clone());
            Ok::<_, crate::Error>([output, a, b, c])
        };
        let found =
            rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap().install(|| results(true))?;
        for (found, expected) in found.iter().zip(results(false)?) {
            let [error, size] =
                [(found - &expected)?, expected].map(|tensor| tensor.abs()?.max_all()?.to_scalar::<f32>());
            assert!(error? < 1e-3 * size?);
        }
        Ok(())
    }
}
