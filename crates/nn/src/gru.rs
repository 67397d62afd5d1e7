use std::sync::OnceLock;

use candle_core::{CpuStorage, CustomOp3, DType, Layout, ModuleT, Shape, Tensor};
use candle_nn::{VarBuilder, init::ZERO};

use crate::{Linear, Pass, Result, builder::weight, cpu, dropout::ModulePasses, init::lecun};

/// Stacked GRU layers as PyTorch defines them, on batch × time × features.
///
/// A layer projects its whole input in one product, and runs its recurrence, in both directions if
/// it has two, as one operation. As a candle-nn [`ModuleT`], it starts each call from silence.
///
/// ```
/// use soundward_nn::{Builder, Gru, candle::{DType, Device, Tensor}};
///
/// let both_ways = Gru::new(&Builder::training(0, Device::Cpu), "gru", &[3, 8], true, 0.0)?;
/// let steps = Tensor::ones((1, 10, 3), DType::F32, &Device::Cpu)?;
/// assert_eq!(steps.apply_t(&both_ways, false)?.dims(), [1, 10, 16]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Gru {
    layers: Vec<Layer>,
    dropout: f32,
    passes: ModulePasses,
}

#[derive(Clone, Debug)]
struct Layer {
    input: Linear,
    /// Directions × hidden × gates, the gates in the order reset, update, new.
    weight: Tensor,
    bias: Tensor,
}

impl Layer {
    fn recur(&self, sizes: Sizes, projected: &Tensor, initial: Tensor) -> candle_core::Result<Tensor> {
        #[cfg(feature = "cuda")]
        if projected.device().is_cuda() {
            return crate::cuda::recur(sizes, [projected, &self.weight, &self.bias, &initial]);
        }
        projected.apply_op3(&self.weight, &self.bias, Recurrence { sizes, initial, gates: OnceLock::new() })
    }
}

/// What a forward-only GRU remembers between pieces of a stream. The default is silence.
#[derive(Clone, Debug, Default)]
pub struct GruState(Vec<Tensor>);

impl Gru {
    /// `sizes` is the input's width and then each layer's, per direction.
    pub fn new(
        weights: &VarBuilder,
        name: &str,
        sizes: &[usize],
        bidirectional: bool,
        dropout: f32,
    ) -> Result<Self> {
        let directions = 1 + usize::from(bidirectional);
        let layer = |(index, pair): (usize, &[usize])| {
            let inputs = if index == 0 { pair[0] } else { directions * pair[0] };
            let hidden = pair[1];
            let weights = weights.pp(name).pp(index);
            let gates = 3 * hidden;
            Ok(Layer {
                input: Linear::with_init(&weights, "input", [inputs, directions * gates], lecun(inputs))?,
                weight: weight(&weights, "weight", &[directions, hidden, gates], lecun(hidden))?,
                bias: weight(&weights, "bias", &[directions, gates], ZERO)?,
            })
        };
        Ok(Self {
            layers: sizes.windows(2).enumerate().map(layer).collect::<Result<_>>()?,
            dropout,
            passes: ModulePasses::new(&weights.pp(name).prefix()),
        })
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
            let (batch, steps, _) = signal.dims3()?;
            let (directions, hidden, _) = layer.weight.dims3()?;
            let initial = match previous.next() {
                Some(state) => state,
                None => Tensor::zeros((batch, directions * hidden), DType::F32, signal.device())?,
            };
            signal = layer.recur(
                Sizes { batch, steps, directions, hidden },
                &layer.input.forward(&signal, pass)?,
                initial,
            )?;
            state.0.push(signal.detach().narrow(1, steps.saturating_sub(1), 1)?.squeeze(1)?.contiguous()?);
        }
        Ok(signal)
    }
}

impl ModuleT for Gru {
    fn forward_t(&self, input: &Tensor, train: bool) -> candle_core::Result<Tensor> {
        self.forward(input, &mut GruState::default(), &mut self.passes.next(train))
            .map_err(candle_core::Error::wrap)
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
    /// What the backward pass needs.
    gates: OnceLock<Vec<Tensor>>,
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
        let input = cpu::slice(input, input_layout)?;
        let weight = cpu::slice(weight, weight_layout)?;
        let bias = cpu::slice(bias, bias_layout)?;
        let (output, gates) = cpu::gru::forward(self.sizes, input, weight, bias, &cpu::read(&self.initial)?)?;
        self.gates.get_or_init(|| gates);
        Ok((CpuStorage::F32(output), self.output_shape()))
    }

    fn bwd(
        &self,
        _: &Tensor,
        weight: &Tensor,
        _: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> candle_core::Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let gates = self.gates.get().expect("the forward pass came first");
        let [of_input, of_weight, of_bias] =
            cpu::gru::backward(self.sizes, weight, gates, &gradient.contiguous()?)?;
        Ok((Some(of_input), Some(of_weight), Some(of_bias)))
    }
}
