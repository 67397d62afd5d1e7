use serde::{Deserialize, Serialize};
use soundward_binaural::interaural::{self, BAND_VALUES};
use soundward_nn::{Builder, Init, Linear, Pass, candle::Tensor};

use crate::{Error, network::check_widths};

/// The shape of the network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkConfig {
    /// Neighbouring bands that are read together.
    pub patch_bands: usize,
    /// The widths of the ReLU layers that all patches share.
    pub patch_layers: Vec<usize>,
    /// The widths of the ReLU layers that see the whole spectrum.
    pub hidden: Vec<usize>,
    /// The directions that get a probability, spread evenly over the sphere.
    pub directions: usize,
}

impl Default for NetworkConfig {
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
        builder: &mut Builder,
        config: &NetworkConfig,
        features: &interaural::Config,
    ) -> Result<Self, Error> {
        check_widths(&config.patch_layers)?;
        check_widths(&config.hidden)?;
        if !features.bands().is_multiple_of(config.patch_bands)
            || !(100..=20_000).contains(&config.directions)
        {
            return Err(Error::Sphere {
                bands: features.bands(),
                patch_bands: config.patch_bands,
                directions: config.directions,
            });
        }
        let mut stack = |name: &str, inputs: usize, widths: &[usize]| {
            let sizes = [&[inputs], widths].concat();
            let layer = |(index, &[inputs, outputs]): (usize, &[usize; 2])| {
                let init = Init::Uniform((6.0 / inputs as f32).sqrt());
                Ok(Linear::with_init(builder, &format!("{name}.{index}"), [inputs, outputs], init)?
                    .with_relu())
            };
            Ok::<_, Error>((
                sizes.array_windows().enumerate().map(layer).collect::<Result<_, Error>>()?,
                sizes[widths.len()],
            ))
        };
        let patches = features.bands() / config.patch_bands;
        let (patch_layers, width) = stack("patch", config.patch_bands * BAND_VALUES, &config.patch_layers)?;
        let (mut layers, width): (Vec<_>, _) = stack("layer", patches * width, &config.hidden)?;
        layers.push(Linear::with_init(
            builder,
            "output",
            [width, config.directions + 1],
            Init::Constant(0.0),
        )?);
        Ok(Self { patches, patch_layers, layers })
    }

    /// From rows of summaries to a logit for each direction, and a last one for there being none.
    pub fn forward(&self, summaries: &Tensor, pass: &Pass) -> Result<Tensor, Error> {
        let patches = summaries.reshape((summaries.dim(0)?, self.patches, ()))?;
        let patches = Linear::chain(&self.patch_layers, &patches, pass)?;
        Ok(Linear::chain(&self.layers, &patches.flatten_from(1)?, pass)?)
    }
}
