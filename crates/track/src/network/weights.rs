use std::sync::{Arc, LazyLock};

use safetensors::{Dtype, SafeTensors};
use soundward_dsp::vector::{LANES, Lanes, flat_mut};

use super::{detector::Detector, matrix::Matrix, weigher::Weigher};
use crate::Error;

/// The weights of the tracker's network.
#[derive(Clone, Default)]
pub struct TrackerNetwork {
    pub(super) weigher: Weigher,
    pub(super) detector: Detector,
}

/// One of a [`TrackerNetwork`]'s tensors.
#[derive(Debug)]
pub struct TensorMut<'a> {
    /// Its name in a model file.
    pub name: String,
    /// Inputs × outputs for a matrix, and outputs for a bias.
    pub shape: Vec<usize>,
    /// Row after row.
    pub values: &'a mut [f32],
}

soundward_core::brief_debug!(TrackerNetwork);

impl TrackerNetwork {
    /// The kind in its model file's header.
    pub const KIND: &str = "tracker";
    /// The model file of [`built_in`](Self::built_in).
    pub const BUILT_IN_FILE: &[u8] = include_bytes!("../../models/tracker.safetensors");

    /// The weights that the tracker has by default.
    pub fn built_in() -> Arc<Self> {
        static WEIGHTS: LazyLock<Arc<TrackerNetwork>> = LazyLock::new(|| {
            TrackerNetwork::from_bytes(TrackerNetwork::BUILT_IN_FILE)
                .expect("the built-in weights fit")
                .into()
        });
        WEIGHTS.clone()
    }

    /// Reads the contents of a model file that `soundward train tracker` wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let file = SafeTensors::deserialize(bytes).map_err(|error| Error::Weights(error.to_string()))?;
        Self::from_tensors(|name, shape| {
            let found = file
                .tensor(name)
                .ok()
                .filter(|found| found.dtype() == Dtype::F32 && found.shape() == shape)?;
            Some(found.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
        })
    }

    /// `find` gives the values of the tensor with a name and a shape, if there is one.
    pub fn from_tensors(find: impl Fn(&str, &[usize]) -> Option<Vec<f32>>) -> Result<Self, Error> {
        let mut network = Self::default();
        for TensorMut { name, shape, values } in network.tensors_mut() {
            let fits =
                |found: &Vec<f32>| found.len() == values.len() && found.iter().all(|value| value.is_finite());
            let found = find(&name, &shape).filter(fits);
            let missing = || Error::Weights(format!("no finite tensor `{name}` has the shape {shape:?}"));
            values.copy_from_slice(&found.ok_or_else(missing)?);
        }
        Ok(network)
    }

    /// Every tensor, always in the same order.
    pub fn tensors_mut(&mut self) -> Vec<TensorMut<'_>> {
        let Self { weigher, detector } = self;
        let mut tensors = vec![
            matrix("weigher.hidden", &mut weigher.hidden),
            matrix("weigher.output", &mut weigher.output),
            bias("weigher.output_bias", &mut weigher.output_bias),
            matrix("input.own", &mut detector.input),
            matrix("input.shared", &mut detector.shared_input),
            matrix("head.hidden", &mut detector.head),
            bias("head.hidden_bias", &mut detector.head_bias),
            matrix("head.output", &mut detector.output),
            bias("head.output_bias", &mut detector.output_bias),
        ];
        for (index, block) in detector.blocks.iter_mut().enumerate() {
            let name = |part: &str| format!("block.{index}.{part}");
            tensors.extend([
                matrix(&name("own"), &mut block.own),
                matrix(&name("around"), &mut block.around),
                matrix(&name("pooled"), &mut block.pooled),
                bias(&name("hidden_bias"), &mut block.hidden_bias),
                matrix(&name("gate"), &mut block.gate),
                bias(&name("gate_bias"), &mut block.gate_bias),
                matrix(&name("from_hidden"), &mut block.from_hidden),
                matrix(&name("from_memory"), &mut block.from_memory),
            ]);
        }
        tensors
    }

    /// Weights to start training from. `uniform` draws from -1 to 1.
    pub fn random(mut uniform: impl FnMut() -> f32) -> Self {
        let mut network = Self::default();
        for tensor in network.tensors_mut() {
            if let [inputs, _] = tensor.shape[..] {
                // The residual branches and the outputs start small.
                let is_small = ["from_", "output", "pooled"].iter().any(|part| tensor.name.contains(part));
                let bound = if is_small { 0.4 } else { 1.7 } / (inputs as f32).sqrt();
                tensor.values.fill_with(|| bound * uniform());
            }
        }
        for block in &mut network.detector.blocks {
            // The memories start with lengths from one step to about thirty.
            block.gate_bias[0] = Lanes::from_fn(|lane| 0.75 - 0.25 * lane as f32);
        }
        network
    }
}

fn matrix<'a, const I: usize, const O: usize>(name: &str, matrix: &'a mut Matrix<I, O>) -> TensorMut<'a> {
    let values = flat_mut(matrix.as_flattened_mut().as_flattened_mut());
    TensorMut { name: name.into(), shape: vec![I * LANES, O * LANES], values }
}

fn bias<'a>(name: &str, bias: &'a mut [Lanes]) -> TensorMut<'a> {
    TensorMut { name: name.into(), shape: vec![bias.len() * LANES], values: flat_mut(bias) }
}
