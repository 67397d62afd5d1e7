use candle_core::{CpuStorage, CustomOp3, Device, Layout, Shape, Tensor};

use crate::{
    Builder, Init, Pass, Result,
    cpu::{self, Matrix, multiply},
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
        let input = Matrix::new(cpu::slice(input, input_layout)?, inputs);
        let mut output = cpu::slice(bias, bias_layout)?.repeat(input.rows());
        multiply(input, Matrix::new(cpu::slice(weight, weight_layout)?, outputs), &mut output);
        if self.relu {
            // Unlike `max`, this lets a NaN through to the loss.
            cpu::vectorised(
                #[inline(always)]
                || output.iter_mut().for_each(|value| *value = if *value < 0.0 { 0.0 } else { *value }),
            );
        }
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
        let (mut gradient, output) = (cpu::read(&gradient.contiguous()?)?.to_vec(), cpu::read(output)?);
        let mut of_bias = vec![0.0; outputs];
        cpu::vectorised(
            #[inline(always)]
            || {
                for (gradient, output) in gradient.chunks_exact_mut(outputs).zip(output.chunks_exact(outputs))
                {
                    for ((gradient, &output), sum) in gradient.iter_mut().zip(output).zip(&mut of_bias) {
                        *gradient = if self.relu && output <= 0.0 { 0.0 } else { *gradient };
                        *sum += *gradient;
                    }
                }
            },
        );
        let gradient = Matrix::new(&gradient, outputs);
        let (input_values, weight_values) = (cpu::read(input)?, cpu::read(weight)?);
        let (input_matrix, weight_matrix) =
            (Matrix::new(&input_values, inputs), Matrix::new(&weight_values, outputs));
        let product = |a: Matrix, b: Matrix, like: &Tensor| {
            like.track_op()
                .then(|| Tensor::from_vec(cpu::product(a, b), like.shape(), &Device::Cpu))
                .transpose()
        };
        // A thread for each product beats sharing both, which are small.
        let (of_input, of_weight) = rayon::join(
            || product(gradient, weight_matrix.transposed(), input),
            || product(input_matrix.transposed(), gradient, weight),
        );
        if let Some(of_weight) = of_weight? {
            self.gradients.add(weight, of_weight);
        }
        self.gradients.add(bias, Tensor::from_vec(of_bias, outputs, &Device::Cpu)?);
        Ok((of_input?, None, None))
    }
}
