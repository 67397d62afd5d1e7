use serde::{Deserialize, Serialize};
use soundward_nn::{
    Gru, GruState, Linear, Pass,
    candle::{D, Tensor},
    candle_nn::{VarBuilder, init::ZERO},
};

use crate::{Error, NetworkConfig, Outputs, head::OutputHead};

/// Values for each class that the network passes on freely, beside what its mask selects.
const FREE_VALUES: usize = 4;

/// Direction heads that separate before they locate.
///
/// For each class and step, the network weighs the bands. The weighted sum of the input's spatial
/// channels is then that class's own, and one small GRU, the same for all classes, follows it over
/// time. So the large network need only learn what a class sounds like, and every event teaches the
/// small one geometry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MasksConfig {
    /// How many of a frame's last channels are spatial.
    pub channels: usize,
    /// The bands of a mask, which must divide the input's.
    pub bands: usize,
    /// The width of the small GRU, per direction.
    pub width: usize,
}

#[derive(Clone)]
pub(crate) struct MaskedHeads {
    hidden: Linear,
    masks: Linear,
    free: Linear,
    follower: Gru,
    motion: OutputHead,
    spreads: OutputHead,
    /// The input's bands × the masks'.
    merge: Tensor,
    channels: usize,
}

impl MaskedHeads {
    pub fn new(
        weights: &VarBuilder,
        network: &NetworkConfig,
        config: &MasksConfig,
        inputs: usize,
        (all_channels, bins): (usize, usize),
    ) -> Result<Self, Error> {
        let MasksConfig { channels, bands, width } = *config;
        if !(1..=all_channels).contains(&channels)
            || !bins.is_multiple_of(bands)
            || !(1..=1024).contains(&width)
        {
            return Err(Error::Settings(format!(
                "masks of {bands} bands on {channels} channels, {width} wide, do not suit features of {all_channels} channels and {bins} bins"
            )));
        }
        let hidden = network.head_width;
        let followed = if network.body.causal { width } else { 2 * width };
        let share = |index: usize| f32::from(index / bands / (bins / bands) == index % bands) / bins as f32;
        Ok(Self {
            hidden: Linear::new(weights, "head.masks.hidden", inputs, hidden)?.with_relu(),
            masks: Linear::with_init(weights, "head.masks.output", [hidden, network.classes * bands], ZERO)?,
            free: Linear::with_init(
                weights,
                "head.masks.free",
                [hidden, network.classes * FREE_VALUES],
                ZERO,
            )?,
            follower: Gru::new(
                weights,
                "head.follower",
                &[2 * channels + FREE_VALUES + 1, width],
                !network.body.causal,
                0.0,
            )?,
            motion: OutputHead::new(
                weights,
                "motion",
                [followed, width, 3 * (1 + network.derivatives)],
                0.0,
            )?,
            spreads: OutputHead::new(weights, "spreads", [followed, 16, 2], 0.0)?,
            merge: Tensor::from_iter((0..bins * bands).map(share), weights.device())?
                .reshape((bins, bands))?,
            channels,
        })
    }

    /// The spatial channels, summed over each whole step: batch × steps × channels × bands.
    pub fn pool(&self, features: &Tensor, stride: usize) -> soundward_nn::Result<Tensor> {
        let (batch, rows, channels, bins) = features.dims4()?;
        let steps = features.narrow(1, 0, rows / stride * stride)?.reshape((
            batch * (rows / stride),
            stride,
            channels * bins,
        ))?;
        let row = |index| {
            steps
                .narrow(1, index, 1)?
                .narrow(2, (channels - self.channels) * bins, self.channels * bins)?
                .contiguous()
        };
        let sum = (1..stride).try_fold(row(0)?, |sum, index| sum + row(index)?)?;
        Ok(sum.reshape(((), bins))?.matmul(&self.merge)?.reshape((
            batch,
            rows / stride,
            self.channels,
            (),
        ))?)
    }

    pub fn forward(
        &self,
        context: &Tensor,
        spatial: &Tensor,
        activity: Tensor,
        state: &mut GruState,
        pass: &mut Pass,
    ) -> soundward_nn::Result<Outputs> {
        let (batch, steps, channels, bands) = spatial.dims4()?;
        let classes = activity.dim(2)?;
        let hidden = self.hidden.forward(context, pass)?;
        let spatial = spatial.reshape((batch * steps, channels, bands))?;
        let everything =
            spatial.sum(2)?.unsqueeze(1)?.broadcast_as((batch * steps, classes, channels))?.contiguous()?;
        // The masks are the differences from weighing every band alike.
        let own =
            (self.masks.forward(&hidden, pass)?.reshape(((), classes, bands))?.matmul(&spatial.t()?)?
                + &everything)?;
        let free = self.free.forward(&hidden, pass)?.reshape(((), classes, FREE_VALUES))?;
        let presence = (activity.detach().reshape(((), classes, 1))? * 0.5)?.tanh()?;
        let sequences = Tensor::cat(&[own, everything, free, presence], D::Minus1)?
            .reshape((batch, steps, classes, ()))?
            .transpose(1, 2)?;
        let followed = self.follower.forward(
            &sequences.contiguous()?.reshape((batch * classes, steps, ()))?,
            state,
            pass,
        )?;

        let by_step = |values: Tensor| {
            values.reshape((batch, classes, steps, ()))?.permute((0, 2, 3, 1))?.contiguous()?.flatten_from(2)
        };
        let motion = by_step(self.motion.forward(&followed, pass)?.tanh()?)?;
        let log_spreads = Some(by_step(self.spreads.forward(&followed.detach(), pass)?)?);
        Ok(Outputs { activity, motion: motion.chunk(motion.dim(2)? / (3 * classes), 2)?, log_spreads })
    }
}
