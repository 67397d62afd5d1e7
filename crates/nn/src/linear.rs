use candle_core::{Module, Tensor};
use candle_nn::{Init, VarBuilder, init::ZERO};

use crate::{
    Error, Pass, Result,
    builder::weight,
    cpu::{Arena, Dense},
    init,
};

/// A fully connected layer on the last axis, with an optional ReLU. It is also a candle-nn [`Module`].
///
/// ```
/// use soundward_nn::{Builder, Linear, candle::{DType, Device, Tensor}};
///
/// let layer = Linear::new(&Builder::training(0, Device::Cpu), "layer", 3, 8)?.with_relu();
/// assert_eq!(Tensor::ones((5, 3), DType::F32, &Device::Cpu)?.apply(&layer)?.dims(), [5, 8]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Linear {
    /// Inputs × outputs.
    pub(crate) shape: [usize; 2],
    pub(crate) weight: Tensor,
    pub(crate) bias: Tensor,
    pub(crate) relu: bool,
    arena: Arena,
}

impl Linear {
    /// Takes `NAME.weight` (inputs × outputs) and `NAME.bias`.
    pub fn new(weights: &VarBuilder, name: &str, inputs: usize, outputs: usize) -> Result<Self> {
        Self::with_init(weights, name, [inputs, outputs], init::xavier(inputs, outputs))
    }

    /// The same for a shape of inputs × outputs, with new weights drawn in another way.
    pub fn with_init(weights: &VarBuilder, name: &str, shape: [usize; 2], init: Init) -> Result<Self> {
        let weights = weights.pp(name);
        Ok(Self {
            weight: weight(&weights, "weight", &shape, init)?,
            bias: weight(&weights, "bias", &shape[1..], ZERO)?,
            relu: false,
            shape,
            arena: Arena::default(),
        })
    }

    /// ReLU layers of these widths, named `NAME.0` and so on. `init` gets each one's inputs and outputs.
    pub fn relu_stack(
        weights: &VarBuilder,
        name: &str,
        inputs: usize,
        widths: &[usize],
        init: impl Fn(usize, usize) -> Init,
    ) -> Result<Vec<Self>> {
        if widths.len() > 16 || !widths.iter().all(|width| (1..=4096).contains(width)) {
            return Err(Error::Layers(widths.into()));
        }
        let layer = |(index, &[inputs, outputs]): (usize, &[usize; 2])| {
            Ok(Self::with_init(
                weights,
                &format!("{name}.{index}"),
                [inputs, outputs],
                init(inputs, outputs),
            )?
            .with_relu())
        };
        [&[inputs], widths].concat().array_windows().enumerate().map(layer).collect()
    }

    /// Follows the layer with a ReLU.
    pub fn with_relu(self) -> Self {
        Self { relu: true, ..self }
    }

    /// Applies the layer.
    pub fn forward(&self, input: &Tensor, pass: &Pass) -> Result<Tensor> {
        Self::chain(std::slice::from_ref(self), input, pass)
    }

    /// Applies each layer in turn. On the CPU that is one operation, and quicker than a call for each.
    pub fn chain(layers: &[Self], input: &Tensor, pass: &Pass) -> Result<Tensor> {
        let Some(first) = layers.first().filter(|_| input.device().is_cpu()) else {
            return layers.iter().try_fold(input.clone(), |signal, layer| layer.composed(&signal));
        };
        let anchor =
            pass.weight_gradients.anchor(layers.iter().flat_map(|layer| [&layer.weight, &layer.bias]))?;
        let gradients = (anchor.is_some() || input.track_op()).then(|| pass.weight_gradients.clone());
        let dense = Dense::new(layers, first.arena.clone(), gradients);
        Ok(input.contiguous()?.apply_op2(anchor.as_ref().unwrap_or(&first.weight), dense)?)
    }

    pub(crate) fn is_trained(&self) -> bool {
        self.weight.track_op() || self.bias.track_op()
    }

    /// The same from candle's own operations, which on a GPU are fast enough.
    fn composed(&self, input: &Tensor) -> Result<Tensor> {
        let [inputs, outputs] = self.shape;
        let rows = input.reshape(((), inputs))?.matmul(&self.weight)?.broadcast_add(&self.bias)?;
        let output = rows.reshape(with_last(input.dims(), outputs))?;
        Ok(if self.relu { output.relu()? } else { output })
    }
}

impl Module for Linear {
    fn forward(&self, input: &Tensor) -> candle_core::Result<Tensor> {
        Linear::forward(self, input, &Pass::inference()).map_err(candle_core::Error::wrap)
    }
}

pub(crate) fn with_last(dims: &[usize], last: usize) -> Vec<usize> {
    dims.iter().take(dims.len().saturating_sub(1)).copied().chain([last]).collect()
}

#[cfg(test)]
mod tests {
    use candle_core::{Device, Var};

    use super::*;
    use crate::Builder;

    #[test]
    fn a_chain_shared_by_rows_or_by_weights_matches_candles_own_layers() -> Result<()> {
        [601, 61].into_iter().try_for_each(compare)
    }

    fn compare(rows: usize) -> Result<()> {
        let builder = Builder::training(0, Device::Cpu);
        let layer = |name, inputs, outputs| Linear::new(&builder, name, inputs, outputs);
        let layers = [
            layer("a", 500, 301)?.with_relu(),
            layer("b", 301, 470)?,
            layer("c", 470, 2)?,
            layer("d", 2, 19)?.with_relu(),
        ];
        let values = Tensor::from_iter((0..rows * 500).map(|n| (n as f32 * 0.37).sin()), &Device::Cpu)?;
        let input = Var::from_tensor(&values.reshape((rows, 500))?)?;
        let results = |fused: bool| {
            let pass = Pass::training(0);
            let composed =
                || layers.iter().try_fold((*input).clone(), |signal, layer| layer.composed(&signal));
            let output = if fused { Linear::chain(&layers, &input, &pass) } else { composed() }?;
            let gradients = pass.backward(&output.sqr()?.sum_all()?)?;
            let tensors = layers.iter().flat_map(|layer| [&layer.weight, &layer.bias]).chain([&*input]);
            let gradients = tensors.map(|tensor| gradients.get(tensor).unwrap().clone());
            Ok::<Vec<_>, crate::Error>(gradients.chain([output]).collect())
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

    #[test]
    fn frozen_layers_leave_the_others_gradients_as_they_are() -> Result<()> {
        let build = |builder: &Builder| {
            ["a", "b", "c", "d"].map(|name| Linear::new(builder, name, 9, 9).unwrap().with_relu())
        };
        let first = Builder::training(0, Device::Cpu);
        build(&first);
        let start = first.finish()?.snapshot()?;
        let gradients = |frozen: &[String]| {
            let builder = Builder::training(0, Device::Cpu).starting_from(start.clone()).freezing(frozen);
            let layers = build(&builder);
            let input = Tensor::arange(0f32, 27.0, &Device::Cpu)?.reshape((3, 9))?;
            let pass = Pass::training(0);
            assert_eq!(Linear::chain(&layers, &input.narrow(0, 0, 0)?, &pass)?.dims(), [0, 9]);
            let loss = Linear::chain(&layers, &input, &pass)?.sum_all()?;
            builder.finish()?.all_gradients(&pass.backward(&loss)?)
        };
        let all = gradients(&[])?;
        let some = gradients(&["a".into(), "c".into()])?;
        assert_eq!(Vec::from_iter(some.keys()), ["b.bias", "b.weight", "d.bias", "d.weight"]);
        for (name, gradient) in some {
            assert_eq!(
                gradient.flatten_all()?.to_vec1::<f32>()?,
                all[&name].flatten_all()?.to_vec1::<f32>()?
            );
        }
        Ok(())
    }
}
