use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use soundward_binaural::interaural::{self, Interaural, InterauralConfig, PooledStatistics};
use soundward_core::{Audio, Direction, check_length};
use soundward_dsp::resample;
use soundward_nn::{
    Architecture, Error, Pass,
    candle::{Device, Tensor},
    candle_nn::VarBuilder,
    softmax,
};

use super::{
    ConfidenceCalibration, EarsLocator, EarsNetworkConfig,
    lattice::{Lattice, median_direction},
    network::Network,
};

/// Summaries whose activations stay in the cache together.
const BATCH: usize = 64;

/// All of a model but its weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarsBlueprint {
    /// The statistics that it reads.
    pub features: InterauralConfig,
    /// The network's shape.
    pub network: EarsNetworkConfig,
    /// The one head that it is for. With `None` it is for any, and each answer is pooled with that
    /// for the ears swapped.
    pub head: Option<String>,
    /// How its probabilities become a confidence. Training fits this.
    pub calibration: ConfidenceCalibration,
    /// Its data, in words.
    pub trained_on: String,
}

/// What the model makes of a stretch of sound.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bearing {
    /// Where the strongest source is, if there is one.
    pub direction: Direction,
    /// The probability that the source lies within 20° of that.
    pub confidence: f32,
    /// Whether there is a source, rather than only noise from all round.
    pub has_source: bool,
}

/// What one row of the network's input is made from.
#[derive(Clone, Copy, PartialEq)]
enum View {
    Summary,
    /// The summary with the ears swapped.
    Mirrored,
    LatestStep,
}

/// The network's probabilities, as the head sees them.
pub(super) struct Posterior {
    pub points: Vec<([f32; 3], f32)>,
    pub has_source: bool,
}

/// A trained [`Ears`] network. [`Model::built_in`] is `binaural`, for any head and any kind of sound.
pub type Model = soundward_nn::Model<Ears>;

/// A network that gives every direction a probability, from the ears' pooled statistics.
///
/// ```
/// use soundward_ears::{Locator, Model};
///
/// let live = Model::built_in()?.locator().without_look_ahead(); // a `Model` derefs to its `Ears`
/// assert!(live.latency_s() < 0.12);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Ears {
    pub(super) blueprint: EarsBlueprint,
    pub(super) stream: Interaural,
    pub(super) lattice: Arc<Lattice>,
    pub(super) network: Network,
    pub(super) device: Device,
}

soundward_core::brief_debug!(Ears, blueprint);

impl Architecture for Ears {
    type Blueprint = EarsBlueprint;
    type Error = crate::Error;

    const KIND: &str = "binaural";
    const BUILT_IN: &str = "binaural";

    fn built_in_file() -> &'static [u8] {
        include_bytes!("../../models/binaural.safetensors")
    }

    fn build(blueprint: EarsBlueprint, weights: &VarBuilder) -> Result<Self, crate::Error> {
        Ok(Self {
            stream: Interaural::new(blueprint.features.clone())?,
            network: Network::new(weights, &blueprint.network, &blueprint.features)?,
            lattice: Lattice::new(blueprint.network.directions).into(),
            device: weights.device().clone(),
            blueprint,
        })
    }

    fn blueprint(&self) -> &EarsBlueprint {
        &self.blueprint
    }
}

impl Ears {
    /// Starts a stream that gives a direction for each step in which a source sounds.
    pub fn locator(&self) -> EarsLocator {
        EarsLocator::new(self.clone())
    }

    /// What the network reads of a clip's last steps, as many as it pools. Other rates are resampled.
    pub fn summarise(&self, audio: &Audio) -> Result<Vec<f32>, soundward_core::Error> {
        let features = &self.blueprint.features;
        let mut stream = self.stream.clone();
        audio.expect_channels(2)?;
        let audio = resample(audio, features.sample_rate_hz)?;
        let mut summary = vec![0.0; features.width()];
        check_length(audio.frames(), features.window, features.sample_rate_hz)?;
        let mut steps_left = features.framing().frames(audio.frames()).div_ceil(features.step_frames);
        let mut keep_last = |pool: &PooledStatistics, _| {
            steps_left -= 1;
            if steps_left == 0 {
                pool.summarise(features.memory_steps, &mut summary);
            }
        };
        stream.push(audio.samples(), &mut keep_last)?;
        stream.finish(keep_last);
        Ok(summary)
    }

    /// The bearing on each row of summaries, made with the blueprint's settings.
    pub fn predict(&self, summaries: ArrayView2<f32>) -> Result<Vec<Bearing>, Error> {
        self.posteriors(summaries, None, |posterior, _| self.bearing(&posterior, Direction::FRONT))
    }

    pub(super) fn bearing(&self, posterior: &Posterior, front: Direction) -> Bearing {
        let (direction, share) = median_direction(&posterior.points, front);
        Bearing {
            direction,
            confidence: self.blueprint.calibration.apply(share),
            has_source: posterior.has_source,
        }
    }

    /// `then` gets each summary's posterior, and whether the same row of `latest_steps` has a source. All
    /// go through the network together, since reading its weights is most of a small batch's cost.
    pub(super) fn posteriors<T: Send>(
        &self,
        summaries: ArrayView2<f32>,
        latest_steps: Option<ArrayView2<f32>>,
        then: impl Fn(Posterior, bool) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let width = self.blueprint.features.width();
        if summaries.ncols() != width {
            return Err(Error::Width { expected: width, found: summaries.ncols() });
        }
        let pooled_views: &[View] =
            if self.blueprint.head.is_none() { &[View::Summary, View::Mirrored] } else { &[View::Summary] };
        let views = [pooled_views, if latest_steps.is_some() { &[View::LatestStep] } else { &[] }].concat();
        let rows_each = views.len();
        let logits_each = self.lattice.len() + 1;
        let run = |first: usize| {
            let mut inputs = Array2::zeros((BATCH.min(summaries.nrows() - first) * rows_each, width));
            for (index, mut row) in inputs.rows_mut().into_iter().enumerate() {
                let view = views[index % rows_each];
                let place = first + index / rows_each;
                match &latest_steps {
                    Some(steps) if view == View::LatestStep => row.assign(&steps.row(place)),
                    _ => row.assign(&summaries.row(place)),
                }
                if view == View::Mirrored {
                    interaural::mirror(row.as_slice_mut().expect("standard layout"));
                }
            }
            let inputs = Tensor::from_vec(inputs.into_raw_vec_and_offset().0, ((), width), &self.device)?;
            let mut outputs =
                self.network.forward(&inputs, &Pass::inference())?.flatten_all()?.to_vec1::<f32>()?;
            let read = |logits: &mut [f32]| {
                let (pooled, latest) = logits.split_at_mut(pooled_views.len() * logits_each);
                let latest_has_source = !latest.is_empty() && softmax_and_source_odds(latest)? > 0.0;
                Ok(then(self.posterior(pooled, pooled_views)?, latest_has_source))
            };
            outputs.chunks_exact_mut(rows_each * logits_each).map(read).collect()
        };
        let batches = (0..summaries.nrows()).into_par_iter().step_by(BATCH).map(run);
        Ok(batches.collect::<Result<Vec<Vec<T>>, Error>>()?.into_iter().flatten().collect())
    }

    /// Pools the logits of each view.
    fn posterior(&self, logits: &mut [f32], views: &[View]) -> Result<Posterior, Error> {
        let mut points = Vec::new();
        let mut source_odds = 0.0;
        for (logits, &view) in logits.chunks_exact_mut(self.lattice.len() + 1).zip(views) {
            let side = if view == View::Mirrored { -1.0 } else { 1.0 };
            source_odds += softmax_and_source_odds(logits)?;
            let likely = self.lattice.likely(&logits[..self.lattice.len()]).into_iter();
            points.extend(likely.map(|([x, y, z], weight)| ([x, side * y, z], weight / views.len() as f32)));
        }
        Ok(Posterior { points, has_source: source_odds > 0.0 })
    }
}

/// Turns the directions' logits into probabilities in place, and returns the log odds that there is a source.
fn softmax_and_source_odds(logits: &mut [f32]) -> Result<f32, Error> {
    let (none, directions) = logits.split_last_mut().expect("there are logits");
    Some(softmax(directions) - *none).filter(|odds| odds.is_finite()).ok_or(Error::NotFinite)
}
