use std::sync::{Arc, OnceLock};

use candle_core::Tensor;
use candle_nn::{
    Init, VarBuilder,
    init::{ONE, ZERO},
};

use super::{Backend, Convolution, Normalised, UnitWeights};
use crate::{Result, builder::weight, dropout::Mask, graph::WeightGradients, init};

/// What the units of a training pass kept, in the order that they ran.
pub(super) type Tape<B> = Vec<Saved<B>>;

pub(super) struct Saved<B: Backend> {
    input: Arc<B::Map>,
    /// Only a ReLU needs it.
    output: Option<Arc<B::Map>>,
    normalised: Normalised<B>,
}

impl<B: Backend> Saved<B> {
    pub fn output_shape(&self) -> super::MapShape {
        B::shape(&self.normalised.raw)
    }
}

/// A convolution with its normalisation.
pub(super) struct Unit<B: Backend> {
    weights: UnitWeights,
    /// Kept only while the weights cannot change.
    folded: OnceLock<B::Folded>,
}

impl<B: Backend> Unit<B> {
    pub fn new(
        weights: &VarBuilder,
        convolution: Convolution,
        relu: bool,
        initial_scale: f32,
    ) -> Result<Self> {
        let Convolution { size, inputs, outputs, .. } = convolution;
        let xavier = init::xavier(size * size * inputs, size * size * outputs);
        let weights = UnitWeights {
            convolution,
            kernel: weight(weights, "kernel", &[size, size, inputs, outputs], xavier)?,
            scale: weight(weights, "scale", &[outputs], Init::Const(initial_scale.into()))?,
            shift: weight(weights, "shift", &[outputs], ZERO)?,
            running_mean: weight(weights, "mean", &[outputs], ZERO)?.detach(),
            running_variance: weight(weights, "variance", &[outputs], ONE)?.detach(),
            relu,
        };
        Ok(Self { weights, folded: OnceLock::new() })
    }

    pub fn parameters(&self) -> [&Tensor; 3] {
        [&self.weights.kernel, &self.weights.scale, &self.weights.shift]
    }

    fn is_trained(&self) -> bool {
        self.parameters().into_iter().any(Tensor::track_op)
    }

    /// Trains if there is a tape.
    pub fn forward(
        &self,
        backend: &B,
        input: &Arc<B::Map>,
        add: Option<&B::Map>,
        dropout: Option<Mask>,
        tape: Option<&mut Tape<B>>,
    ) -> Result<Arc<B::Map>> {
        let Some(tape) = tape else { return self.infer(backend, input, add).map(Arc::new) };
        let (output, normalised) = backend.train(&self.weights, input, add, dropout)?;
        let output = Arc::new(output);
        tape.push(Saved {
            input: input.clone(),
            output: self.weights.relu.then(|| output.clone()),
            normalised,
        });
        Ok(output)
    }

    fn infer(&self, backend: &B, input: &B::Map, add: Option<&B::Map>) -> Result<B::Map> {
        let unit = &self.weights;
        if let Some(folded) = self.folded.get() {
            return backend.infer(unit, folded, input, add);
        }
        let scale =
            (unit.scale.detach() / (&unit.running_variance + f64::from(UnitWeights::EPSILON))?.sqrt()?)?;
        let shift = (unit.shift.detach() - (&unit.running_mean * &scale)?)?;
        let folded = backend.fold(unit, &scale, &shift)?;
        if self.is_trained() {
            return backend.infer(unit, &folded, input, add);
        }
        backend.infer(unit, self.folded.get_or_init(|| folded), input, add)
    }

    /// Leaves the gradient of what the forward pass added in `gradient`. Returns the input's
    /// gradient plus `add`, if it is wanted.
    pub fn backward(
        &self,
        backend: &B,
        gradient: &mut B::Map,
        want_input: bool,
        add: Option<&B::Map>,
        tape: &mut Tape<B>,
        gradients: &WeightGradients,
    ) -> Result<Option<B::Map>> {
        let Saved { input, output, mut normalised } = tape.pop().expect("each unit ran forward");
        let unit = &self.weights;
        let [scale, shift] =
            backend.normalise_backward(unit, gradient, output.as_deref(), &mut normalised)?;
        // Frees a buffer for the input's gradient.
        drop(output);
        let (kernel, of_input) = backend.convolve_backward(unit, &normalised.raw, &input, want_input, add)?;
        for (parameter, gradient) in [(&unit.kernel, kernel), (&unit.scale, scale), (&unit.shift, shift)] {
            gradients.add(parameter, gradient);
        }
        Ok(of_input)
    }
}
