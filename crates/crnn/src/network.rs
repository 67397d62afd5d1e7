use soundward_nn::{
    Body, Builder, Gru, GruState, Pass,
    candle::{D, Tensor},
};

use crate::{Error, NetworkConfig, head::OutputHead, masked::MaskedHeads};

/// What the heads give for each step, each batch × steps × values.
#[derive(Clone, Debug)]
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

impl Network {
    /// For features of `channels` × `bins` a frame. Tensors are named `body.*`, `gru.*` and `head.*`.
    pub fn new(
        builder: &mut Builder,
        config: &NetworkConfig,
        (channels, bins): (usize, usize),
    ) -> Result<Self, Error> {
        config.validate()?;
        let body = Body::new(builder, "body", channels, &config.body)?;
        let sizes = [&[config.body.output_width(bins)], &config.recurrent[..]].concat();
        let gru = Gru::new(builder, "gru", &sizes, !config.body.causal, config.recurrent_dropout)?;
        let context = sizes[sizes.len() - 1] * if config.body.causal { 1 } else { 2 };
        let mut head = |name: &str| {
            OutputHead::new(builder, name, [context, config.head_width, config.classes], config.head_dropout)
        };
        let activity = head("activity")?;
        let directions = match &config.masks {
            Some(masks) => Directions::Masked(
                MaskedHeads::new(builder, config, masks, sizes[0] + context, (channels, bins))?.into(),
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

    /// Runs on batch × frames × channels × bins, all at once.
    pub fn forward(&self, features: &Tensor, pass: &mut Pass) -> Result<Outputs, Error> {
        self.decode(
            &self.body.forward(features, pass)?,
            self.bypass(features)?.as_ref(),
            &mut Memory::default(),
            pass,
        )
    }

    /// What the heads take straight from the features, for each whole step.
    pub(crate) fn bypass(&self, features: &Tensor) -> Result<Option<Tensor>, Error> {
        match &self.directions {
            Directions::Axes(_) => Ok(None),
            Directions::Masked(heads) => heads.pool(features, self.config.body.time_stride()).map(Some),
        }
    }

    /// Everything after the body.
    pub(crate) fn decode(
        &self,
        steps: &Tensor,
        bypass: Option<&Tensor>,
        memory: &mut Memory,
        pass: &mut Pass,
    ) -> Result<Outputs, Error> {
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
                    motion: heads.iter().map(vectors).collect::<Result<_, Error>>()?,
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
