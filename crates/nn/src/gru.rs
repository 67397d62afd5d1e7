use std::sync::OnceLock;

use candle_core::{CpuStorage, CustomOp3, DType, Layout, Shape, Tensor};

use crate::{Builder, Init, Linear, Pass, Result, cpu, pass::WeightGradients};

/// Stacked GRU layers as PyTorch defines them, on batch × time × features.
///
/// A layer projects its whole input in one product, and runs its recurrence, in both directions if
/// it has two, as one operation.
#[derive(Clone, Debug)]
pub struct Gru {
    layers: Vec<Layer>,
    dropout: f32,
}

#[derive(Clone, Debug)]
struct Layer {
    input: Linear,
    /// Directions × hidden × gates, the gates in the order reset, update, new.
    weight: Tensor,
    bias: Tensor,
}

impl Layer {
    fn recur(
        &self,
        sizes: Sizes,
        projected: &Tensor,
        initial: Tensor,
        pass: &Pass,
    ) -> candle_core::Result<Tensor> {
        let gradients = pass.weight_gradients.clone();
        #[cfg(feature = "cuda")]
        if projected.device().is_cuda() {
            return crate::cuda::recur(sizes, [projected, &self.weight, &self.bias, &initial], gradients);
        }
        projected.apply_op3(
            &self.weight,
            &self.bias,
            Recurrence { sizes, initial, gates: OnceLock::new(), gradients },
        )
    }
}

/// What a forward-only GRU remembers between pieces of a stream. The default is silence.
#[derive(Clone, Debug, Default)]
pub struct GruState(Vec<Tensor>);

impl Gru {
    /// `sizes` is the input's width and then each layer's, per direction.
    pub fn new(
        builder: &mut Builder,
        name: &str,
        sizes: &[usize],
        bidirectional: bool,
        dropout: f32,
    ) -> Result<Self> {
        let directions = 1 + usize::from(bidirectional);
        let layer = |(index, pair): (usize, &[usize])| {
            let (inputs, hidden) = (if index == 0 { pair[0] } else { directions * pair[0] }, pair[1]);
            let init = |fan_in: usize| Init::Uniform((3.0 / fan_in as f32).sqrt());
            Ok(Layer {
                input: Linear::with_init(
                    builder,
                    &format!("{name}.{index}.input"),
                    [inputs, directions * 3 * hidden],
                    init(inputs),
                )?,
                weight: builder.parameter(
                    &format!("{name}.{index}.weight"),
                    &[directions, hidden, 3 * hidden],
                    init(hidden),
                )?,
                bias: builder.parameter(
                    &format!("{name}.{index}.bias"),
                    &[directions, 3 * hidden],
                    Init::Constant(0.0),
                )?,
            })
        };
        Ok(Self { layers: sizes.windows(2).enumerate().map(layer).collect::<Result<_>>()?, dropout })
    }

    /// Runs on from `state`, and leaves the last step's in it. The forward direction comes first
    /// in the output.
    pub fn forward(&self, input: &Tensor, state: &mut GruState, pass: &mut Pass) -> Result<Tensor> {
        let mut signal = input.clone();
        let mut previous = std::mem::take(&mut state.0).into_iter();
        for (index, layer) in self.layers.iter().enumerate() {
            if index > 0 {
                signal = pass.dropout(&signal, self.dropout)?;
            }
            let ((batch, steps, _), (directions, hidden, _)) = (signal.dims3()?, layer.weight.dims3()?);
            let initial = match previous.next() {
                Some(state) => state,
                None => Tensor::zeros((batch, directions * hidden), DType::F32, signal.device())?,
            };
            signal = layer.recur(
                Sizes { batch, steps, directions, hidden },
                &layer.input.forward(&signal, pass)?,
                initial,
                pass,
            )?;
            state.0.push(signal.detach().narrow(1, steps.saturating_sub(1), 1)?.squeeze(1)?.contiguous()?);
        }
        Ok(signal)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    pub batch: usize,
    pub steps: usize,
    pub directions: usize,
    pub hidden: usize,
}

struct Recurrence {
    sizes: Sizes,
    initial: Tensor,
    /// What the way back needs.
    gates: OnceLock<Vec<Tensor>>,
    gradients: WeightGradients,
}

impl Recurrence {
    fn output_shape(&self) -> Shape {
        (self.sizes.batch, self.sizes.steps, self.sizes.directions * self.sizes.hidden).into()
    }
}

impl CustomOp3 for Recurrence {
    fn name(&self) -> &'static str {
        "gru"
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
        let (input, weight, bias) = (
            cpu::slice(input, input_layout)?,
            cpu::slice(weight, weight_layout)?,
            cpu::slice(bias, bias_layout)?,
        );
        let (output, gates) = cpu::gru::forward(self.sizes, input, weight, bias, &cpu::read(&self.initial)?)?;
        self.gates.get_or_init(|| gates);
        Ok((CpuStorage::F32(output), self.output_shape()))
    }

    fn bwd(
        &self,
        _: &Tensor,
        weight: &Tensor,
        bias: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> candle_core::Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let gates = self.gates.get().expect("the forward pass came first");
        let [of_input, of_weight, of_bias] =
            cpu::gru::backward(self.sizes, weight, gates, &gradient.contiguous()?)?;
        self.gradients.add(weight, of_weight);
        self.gradients.add(bias, of_bias);
        Ok((Some(of_input), None, None))
    }
}
