use soundward_nn::{
    Body, Gru, GruState, Pass,
    candle::{D, Tensor},
    candle_nn::VarBuilder,
};

use crate::{Error, FrequencyPooling, NetworkConfig, head::OutputHead, masked::MaskedHeads};

/// What the heads give for each step, each batch × steps × values.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outputs {
    /// A logit per class.
    pub activity: Tensor,
    /// The direction and then its derivatives times their gain: all classes' x, then y, then z.
    pub motion: Vec<Tensor>,
    /// The logarithm of each class's expected error in the direction, and then in the derivative.
    pub log_spreads: Option<Tensor>,
}

/// What a causal network remembers between pieces of a stream.
#[derive(Default)]
pub(crate) struct Memory {
    context: GruState,
    classes: GruState,
}

#[derive(Clone)]
enum Directions {
    /// SALSA's: a head for each axis of each derivative.
    Axes(Vec<[OutputHead; 3]>),
    Masked(Box<MaskedHeads>),
}

/// The one definition of the network, for training and inference on any device.
#[derive(Clone)]
pub struct Network {
    pub(crate) body: Body,
    gru: Gru,
    activity: OutputHead,
    directions: Directions,
    config: NetworkConfig,
}

soundward_core::brief_debug!(Network, config);

impl Network {
    /// For features of `channels` × `bins` a frame. Tensors are named `body.*`, `gru.*` and `head.*`.
    pub fn new(
        weights: &VarBuilder,
        config: &NetworkConfig,
        (channels, bins): (usize, usize),
    ) -> Result<Self, Error> {
        config.validate()?;
        let body = Body::new(weights, "body", channels, &config.body)?;
        let pooled_bins = if config.frequency_pooling == FrequencyPooling::Mean { bins } else { 1 };
        let sizes = [&[config.body.output_width(pooled_bins)], &config.recurrent[..]].concat();
        let gru = Gru::new(weights, "gru", &sizes, !config.body.causal, config.recurrent_dropout)?;
        let context = sizes[sizes.len() - 1] * if config.body.causal { 1 } else { 2 };
        let head = |name: &str| {
            OutputHead::new(weights, name, [context, config.head_width, config.classes], config.head_dropout)
        };
        let activity = head("activity")?;
        let directions = match &config.masks {
            Some(masks) => Directions::Masked(
                MaskedHeads::new(weights, config, masks, sizes[0] + context, (channels, bins))?.into(),
            ),
            None => {
                let axes = |order: usize| {
                    let [x, y, z] = ["x", "y", "z"].map(|axis| head(&format!("{}{axis}", "d".repeat(order))));
                    Ok([x?, y?, z?])
                };
                Directions::Axes((0..=config.derivatives).map(axes).collect::<Result<_, Error>>()?)
            }
        };
        Ok(Self { body, gru, activity, directions, config: config.clone() })
    }

    /// The network's shape.
    pub fn config(&self) -> &NetworkConfig {
        &self.config
    }

    /// The convolutions, for a head of your own.
    pub fn body(&self) -> &Body {
        &self.body
    }

    /// Runs on batch × frames × channels × bins, all at once.
    pub fn forward(&self, features: &Tensor, pass: &mut Pass) -> soundward_nn::Result<Outputs> {
        self.decode(
            &self.body.forward(features, pass)?,
            self.bypass(features)?.as_ref(),
            &mut Memory::default(),
            pass,
        )
    }

    /// What the heads take straight from the features, for each whole step.
    pub(crate) fn bypass(&self, features: &Tensor) -> soundward_nn::Result<Option<Tensor>> {
        match &self.directions {
            Directions::Axes(_) => Ok(None),
            Directions::Masked(heads) => heads.pool(features, self.config.body.time_stride()).map(Some),
        }
    }

    fn pool_frequencies(&self, steps: &Tensor) -> soundward_nn::Result<Tensor> {
        let (batch, count, _) = steps.dims3()?;
        let by_frequency = || steps.reshape((batch, count, (), self.config.body.output_width(1)));
        Ok(match self.config.frequency_pooling {
            FrequencyPooling::Mean => steps.clone(),
            FrequencyPooling::Max => by_frequency()?.max(2)?,
            FrequencyPooling::MeanPlusMax => (by_frequency()?.mean(2)? + by_frequency()?.max(2)?)?,
        })
    }

    /// Everything after the body.
    pub(crate) fn decode(
        &self,
        steps: &Tensor,
        bypass: Option<&Tensor>,
        memory: &mut Memory,
        pass: &mut Pass,
    ) -> soundward_nn::Result<Outputs> {
        let steps = &self.pool_frequencies(steps)?;
        let context = self.gru.forward(steps, &mut memory.context, pass)?;
        let activity = self
            .activity
            .forward(&if self.config.detach_activity { context.detach() } else { context.clone() }, pass)?;
        match &self.directions {
            Directions::Axes(heads) => {
                let vectors = |axes: &[OutputHead; 3]| {
                    let axes = axes
                        .iter()
                        .map(|head| head.forward(&context, pass))
                        .collect::<Result<Vec<_>, _>>()?;
                    Ok(Tensor::cat(&axes, D::Minus1)?.tanh()?)
                };
                Ok(Outputs {
                    activity,
                    motion: heads.iter().map(vectors).collect::<soundward_nn::Result<_>>()?,
                    log_spreads: None,
                })
            }
            Directions::Masked(heads) => {
                let spatial = bypass.expect("masked heads have a bypass");
                heads.forward(
                    &Tensor::cat(&[steps, &context], D::Minus1)?,
                    spatial,
                    activity,
                    &mut memory.classes,
                    pass,
                )
            }
        }
    }
}
