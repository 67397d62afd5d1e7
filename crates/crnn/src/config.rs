use serde::{Deserialize, Serialize};
use soundward_nn::{BodyConfig, StageConfig};

use crate::{Error, MasksConfig, input::HARMONICS};

/// The shape of the network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkConfig {
    /// The convolutions. A causal body also makes the GRU run forward only, so that it streams.
    pub body: BodyConfig,
    /// The width of each GRU layer, per direction.
    pub recurrent: Vec<usize>,
    /// The hidden width of each head.
    pub head_width: usize,
    /// The classes of sound, each with its own outputs.
    pub classes: usize,
    /// The derivatives of the direction that are predicted: 0, 1 or 2.
    pub derivatives: usize,
    /// A derivative head's output is this many times the change per 100 ms frame.
    pub derivative_gain: f32,
    /// Replaces SALSA's head for each axis. These heads also predict the size of their errors, for
    /// the Kalman fusion.
    pub masks: Option<MasksConfig>,
    /// Keeps the activity head's gradient out of the rest, as the derivative paper has no such head.
    pub detach_activity: bool,
    /// Each output is about the 100 ms frame this many before it, which gives a causal network context.
    pub lookahead_frames: usize,
    /// The dropout rate between GRU layers.
    pub recurrent_dropout: f32,
    /// The dropout rate in the heads.
    pub head_dropout: f32,
    /// What is done with the frequencies that the body leaves.
    #[serde(default, skip_serializing_if = "is_default")]
    pub frequency_pooling: FrequencyPooling,
    /// Takes a class's activity from the length of its direction (ACCDOA), and ignores the activity head.
    #[serde(default, skip_serializing_if = "is_default")]
    pub activity_from_length: bool,
}

/// Pooling over frequency between the body and the GRU, as SALSA's `freq_pool` offers it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FrequencyPooling {
    /// None beyond the body's own averages.
    #[default]
    Mean,
    /// Each channel's largest value.
    Max,
    /// Its mean plus its largest value.
    MeanPlusMax,
}

/// Checkpoints are matched by this configuration's text, so a setting that is not used must not appear in it.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl NetworkConfig {
    /// SALSA's network, which has a `width` of 64: ResNet22 at 5 Hz, and no derivative head.
    pub fn salsa(width: usize, classes: usize) -> Self {
        let stage = |scale: usize, blocks, residual, pool| StageConfig {
            width: width.saturating_mul(scale),
            blocks,
            residual,
            time_pool: pool,
            frequency_pool: pool,
        };
        let last = StageConfig { frequency_pool: usize::from(u16::MAX), ..stage(8, 2, true, 1) };
        Self {
            body: BodyConfig {
                stages: vec![
                    stage(1, 1, false, 2),
                    stage(1, 2, true, 2),
                    stage(2, 2, true, 2),
                    stage(4, 2, true, 2),
                    last,
                ],
                causal: false,
                dropout: 0.1,
            },
            recurrent: vec![width.saturating_mul(4); 2],
            head_width: width.saturating_mul(4),
            classes,
            derivatives: 0,
            derivative_gain: 1.0,
            masks: None,
            detach_activity: false,
            lookahead_frames: 0,
            recurrent_dropout: 0.3,
            head_dropout: 0.2,
            frequency_pooling: FrequencyPooling::Mean,
            activity_from_length: false,
        }
    }

    /// The derivative paper's network: SALSA's with a derivative head.
    pub fn paper(width: usize, classes: usize) -> Self {
        Self { derivatives: 1, detach_activity: true, ..Self::salsa(width, classes) }
    }

    /// A small network at 10 Hz for [`Bands`](crate::Bands). The built-in model has a `width` of 32.
    pub fn compact(width: usize, classes: usize) -> Self {
        let stage = |scale: usize, time_pool| StageConfig {
            width: width.saturating_mul(scale),
            blocks: 1,
            residual: scale > 1,
            time_pool,
            frequency_pool: 2,
        };
        Self {
            body: BodyConfig {
                stages: vec![stage(1, 2), stage(2, 2), stage(3, 1), stage(4, 1)],
                causal: false,
                dropout: 0.0,
            },
            derivatives: 2,
            derivative_gain: 10.0,
            masks: Some(MasksConfig { channels: HARMONICS, bands: 32, width: 48 }),
            recurrent_dropout: 0.05,
            head_dropout: 0.0,
            ..Self::salsa(width, classes)
        }
    }

    /// Makes the network causal, with 100 ms of look-ahead.
    pub fn streaming(mut self) -> Self {
        self.body.causal = true;
        self.lookahead_frames = 1;
        self
    }

    /// Checks the sizes against their limits.
    pub fn validate(&self) -> Result<(), Error> {
        self.body.validate()?;
        let mut widths = self.recurrent.iter().chain([&self.head_width, &self.classes]);
        let sane = (1..=8).contains(&self.recurrent.len())
            && widths.all(|width| (1..=4096).contains(width))
            && self.derivatives <= 2
            && self.derivative_gain > 0.0
            && self.lookahead_frames <= 10
            && [self.recurrent_dropout, self.head_dropout].iter().all(|rate| (0.0..1.0).contains(rate));
        if sane {
            return Ok(());
        }
        Err(Error::Settings(
            "a network needs 1 to 8 GRU layers, widths and classes from 1 to 4096, at most 2 derivatives with a positive gain, at most 10 frames of look-ahead, and dropout rates from 0 to under 1".into(),
        ))
    }
}
