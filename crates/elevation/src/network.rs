use serde::{Deserialize, Serialize};
use soundward_nn::{Linear, Pass, Result, candle::Tensor, candle_nn::VarBuilder, init::xavier};

/// The shape of the network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MlpConfig {
    /// The widths of the ReLU layers. One linear output follows.
    pub hidden: Vec<usize>,
    /// The elevation that an output of 1 stands for.
    pub output_unit_deg: f32,
}

impl MlpConfig {
    /// 128, and then 360 four times.
    pub fn paper() -> Self {
        Self { hidden: vec![128, 360, 360, 360, 360], output_unit_deg: 1.0 }
    }

    /// The same layers, with an output unit that new weights can reach.
    pub fn tuned() -> Self {
        Self { output_unit_deg: 40.0, ..Self::paper() }
    }
}

/// The one definition of the network, for training and inference on any device.
#[derive(Clone, Debug)]
pub struct Mlp {
    layers: Vec<Linear>,
    output_unit_deg: f32,
}

impl Mlp {
    /// Tensors are named `layer.0.*` and so on.
    pub fn new(weights: &VarBuilder, config: &MlpConfig, inputs: usize) -> Result<Self> {
        let mut layers = Linear::relu_stack(weights, "layer", inputs, &config.hidden, xavier)?;
        let last_width = *config.hidden.last().unwrap_or(&inputs);
        layers.push(Linear::new(weights, &format!("layer.{}", layers.len()), last_width, 1)?);
        Ok(Self { layers, output_unit_deg: config.output_unit_deg })
    }

    /// From scaled frames × features to each frame's elevation in degrees.
    pub fn forward(&self, features: &Tensor, pass: &Pass) -> Result<Tensor> {
        let output = Linear::chain(&self.layers, features, pass)?;
        Ok((output.squeeze(1)? * f64::from(self.output_unit_deg))?)
    }
}
