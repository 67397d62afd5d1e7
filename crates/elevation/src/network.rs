use serde::{Deserialize, Serialize};
use soundward_nn::{Builder, Linear, Pass, candle::Tensor};

use crate::Error;

/// The shape of the network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkConfig {
    /// The widths of the ReLU layers. One linear output follows.
    pub hidden: Vec<usize>,
    /// The elevation that an output of 1 stands for.
    pub output_unit_deg: f32,
}

impl NetworkConfig {
    /// 128, and then 360 four times.
    pub fn paper() -> Self {
        Self { hidden: vec![128, 360, 360, 360, 360], output_unit_deg: 1.0 }
    }

    /// The same layers, with an output unit that new weights can reach.
    pub fn tuned() -> Self {
        Self { output_unit_deg: 40.0, ..Self::paper() }
    }
}

pub(crate) fn check_widths(widths: &[usize]) -> Result<(), Error> {
    if widths.len() > 16 || !widths.iter().all(|width| (1..=4096).contains(width)) {
        return Err(Error::Layers(widths.into()));
    }
    Ok(())
}

/// The one definition of the network, for training and inference on any device.
#[derive(Clone, Debug)]
pub struct Network {
    layers: Vec<Linear>,
    output_unit_deg: f32,
}

impl Network {
    /// Tensors are named `layer.0.*` and so on.
    pub fn new(builder: &mut Builder, config: &NetworkConfig, inputs: usize) -> Result<Self, Error> {
        check_widths(&config.hidden)?;
        let sizes = [&[inputs], &config.hidden[..], &[1]].concat();
        let layer = |(index, pair): (usize, &[usize])| {
            let layer = Linear::new(builder, &format!("layer.{index}"), pair[0], pair[1])?;
            Ok(if index < config.hidden.len() { layer.with_relu() } else { layer })
        };
        Ok(Self {
            layers: sizes.windows(2).enumerate().map(layer).collect::<Result<_, Error>>()?,
            output_unit_deg: config.output_unit_deg,
        })
    }

    /// From scaled frames × features to each frame's elevation in degrees.
    pub fn forward(&self, features: &Tensor, pass: &Pass) -> Result<Tensor, Error> {
        let output = Linear::chain(&self.layers, features, pass)?;
        Ok((output.squeeze(1)? * f64::from(self.output_unit_deg))?)
    }
}
