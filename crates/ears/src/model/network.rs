use serde::{Deserialize, Serialize};
use soundward_binaural::interaural::{BAND_VALUES, InterauralConfig};
use soundward_nn::{
    Linear, Pass,
    candle::Tensor,
    candle_nn::{VarBuilder, init::ZERO},
    init::he,
};

use crate::Error;

/// The shape of the network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarsNetworkConfig {
    /// Neighbouring bands that are read together.
    pub patch_bands: usize,
    /// The widths of the ReLU layers that all patches share.
    pub patch_layers: Vec<usize>,
    /// The widths of the ReLU layers that see the whole spectrum.
    pub hidden: Vec<usize>,
    /// The directions that get a probability, spread evenly over the sphere.
    pub directions: usize,
}

impl Default for EarsNetworkConfig {
    /// The built-in model's.
    fn default() -> Self {
        Self {
            patch_bands: 4,
            patch_layers: vec![128, 40],
            hidden: vec![640, 512, 384, 256],
            directions: 1023,
        }
    }
}

/// The one definition of the network, for training and inference on any device.
#[derive(Clone, Debug)]
pub(super) struct Network {
    patches: usize,
    patch_layers: Vec<Linear>,
    /// The hidden layers, and then the output.
    layers: Vec<Linear>,
}

impl Network {
    pub fn new(
        weights: &VarBuilder,
        config: &EarsNetworkConfig,
        features: &InterauralConfig,
    ) -> Result<Self, Error> {
        if !features.bands().is_multiple_of(config.patch_bands)
            || !(100..=20_000).contains(&config.directions)
        {
            return Err(Error::Shape {
                bands: features.bands(),
                patch_bands: config.patch_bands,
                directions: config.directions,
            });
        }
        let patches = features.bands() / config.patch_bands;
        let patch_inputs = config.patch_bands * BAND_VALUES;
        let patch_layers =
            Linear::relu_stack(weights, "patch", patch_inputs, &config.patch_layers, |inputs, _| he(inputs))?;
        let joined_inputs = patches * config.patch_layers.last().unwrap_or(&patch_inputs);
        let mut layers =
            Linear::relu_stack(weights, "layer", joined_inputs, &config.hidden, |inputs, _| he(inputs))?;
        let output_shape = [*config.hidden.last().unwrap_or(&joined_inputs), config.directions + 1];
        layers.push(Linear::with_init(weights, "output", output_shape, ZERO)?);
        Ok(Self { patches, patch_layers, layers })
    }

    /// From rows of summaries to a logit for each direction, and a last one for there being none.
    pub fn forward(&self, summaries: &Tensor, pass: &Pass) -> soundward_nn::Result<Tensor> {
        let patches = summaries.reshape((summaries.dim(0)?, self.patches, ()))?;
        let patches = Linear::chain(&self.patch_layers, &patches, pass)?;
        Linear::chain(&self.layers, &patches.flatten_from(1)?, pass)
    }
}
