use std::{path::Path, sync::Arc};

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use soundward_binaural::interaural::{self, Interaural, Pool};
use soundward_core::{Audio, Direction};
use soundward_dsp::resample;
use soundward_nn::{
    Builder, ModelFile, Pass, Processor, Weights,
    candle::{Device, Tensor},
    softmax,
};

use super::{
    Calibration, NetworkConfig, SphereLocator,
    lattice::{Lattice, settle},
    network::Network,
};
use crate::Error;

/// Summaries whose activations stay in the cache together.
const BATCH: usize = 64;

/// All of a model but its weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blueprint {
    /// The statistics that it reads.
    pub features: interaural::Config,
    /// The network's shape.
    pub network: NetworkConfig,
    /// The one head that it is for. With `None` it is for any, and each answer is pooled with that
    /// for the ears swapped.
    pub head: Option<String>,
    /// How its probabilities become a confidence. Training fits this.
    pub calibration: Calibration,
    /// Its data, in words.
    pub trained_on: String,
}

/// What the model makes of a stretch of sound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    /// Where the strongest source is, if there is one.
    pub direction: Direction,
    /// The probability that the source lies within 20° of that.
    pub confidence: f32,
    /// Whether there is a source, rather than only noise from all round.
    pub has_source: bool,
}

/// The network's probabilities, as the head sees them.
pub(super) struct Belief {
    pub points: Vec<([f32; 3], f32)>,
    pub has_source: bool,
}

/// A trained network with everything that it needs to run.
#[derive(Clone)]
pub struct Model {
    blueprint: Blueprint,
    weights: Weights,
    pub(super) stream: Interaural,
    pub(super) lattice: Arc<Lattice>,
    network: Network,
    pub(super) device: Device,
}

impl Model {
    /// The kind of model file that this is stored as.
    pub const KIND: &str = "binaural";

    /// Joins a blueprint with weights that fit it exactly.
    pub fn new(blueprint: Blueprint, weights: Weights) -> Result<Self, Error> {
        Self::build(blueprint, weights, Device::Cpu)
    }

    pub(super) fn build(blueprint: Blueprint, weights: Weights, device: Device) -> Result<Self, Error> {
        let stream = Interaural::new(blueprint.features.clone())?;
        let mut builder = Builder::loading(weights.clone(), device.clone());
        let network = Network::new(&mut builder, &blueprint.network, &blueprint.features)?;
        builder.finish()?;
        let lattice = Lattice::new(blueprint.network.directions).into();
        Ok(Self { blueprint, weights, stream, lattice, network, device })
    }

    /// The built-in model, `binaural`: any head, and any kind of sound.
    pub fn built_in() -> Result<Self, Error> {
        Self::from_file(ModelFile::from_bytes(
            "binaural",
            include_bytes!("../../models/binaural.safetensors"),
        )?)
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::from_file(ModelFile::load(path.as_ref())?)
    }

    /// From a model file that has been read.
    pub fn from_file(file: ModelFile) -> Result<Self, Error> {
        let (blueprint, weights) = file.into_parts(Self::KIND)?;
        Self::new(blueprint, weights)
    }

    /// Writes a model file atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        Ok(ModelFile::save(path.as_ref(), Self::KIND, &self.blueprint, &self.weights)?)
    }

    /// The same model on another processor.
    pub fn on(self, processor: Processor) -> Result<Self, Error> {
        Self::build(self.blueprint, self.weights, processor.device()?)
    }

    /// Its settings.
    pub fn blueprint(&self) -> &Blueprint {
        &self.blueprint
    }

    /// The network's tensors.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// Starts a stream that gives a direction for each step in which a source sounds.
    pub fn locator(&self) -> SphereLocator {
        SphereLocator::new(self.clone())
    }

    /// What the network reads of a clip's last steps, as many as it pools. Other rates are resampled.
    pub fn summarise(&self, audio: &Audio) -> Result<Vec<f32>, Error> {
        let (features, mut stream) = (&self.blueprint.features, self.stream.clone());
        audio.expect_channels(2)?;
        let (audio, mut summary) = (resample(audio, features.sample_rate_hz)?, vec![0.0; features.width()]);
        crate::check_length(audio.frames(), features.window)?;
        let mut steps_left = features.framing().frames(audio.frames()).div_ceil(features.step_frames);
        let mut keep_last = |pool: &Pool, _| {
            steps_left -= 1;
            if steps_left == 0 {
                pool.summarise(features.memory_steps, &mut summary);
            }
        };
        stream.push(audio.samples(), &mut keep_last)?;
        stream.finish(keep_last);
        Ok(summary)
    }

    /// The verdict on each row of summaries, made with the blueprint's settings.
    pub fn predict(&self, summaries: ArrayView2<f32>) -> Result<Vec<Verdict>, Error> {
        self.believe(summaries, None, |belief, _| self.verdict(&belief, Direction::FRONT))
    }

    pub(super) fn verdict(&self, belief: &Belief, front: Direction) -> Verdict {
        let (direction, share) = settle(&belief.points, front);
        Verdict {
            direction,
            confidence: self.blueprint.calibration.apply(share),
            has_source: belief.has_source,
        }
    }

    /// `then` gets each summary's belief, and whether the same row of `brief` has a source. All go
    /// through the network together, since reading its weights is most of a small batch's cost.
    pub(super) fn believe<T: Send>(
        &self,
        summaries: ArrayView2<f32>,
        brief: Option<ArrayView2<f32>>,
        then: impl Fn(Belief, bool) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let width = self.blueprint.features.width();
        if summaries.ncols() != width {
            return Err(Error::Width { expected: width, found: summaries.ncols() });
        }
        let sides: &[f32] = if self.blueprint.head.is_none() { &[1.0, -1.0] } else { &[1.0] };
        let views = sides.len() + usize::from(brief.is_some());
        let run = |first: usize| {
            let mut inputs = Array2::zeros((BATCH.min(summaries.nrows() - first) * views, width));
            for (index, mut row) in inputs.rows_mut().into_iter().enumerate() {
                let (side, place) = (sides.get(index % views), first + index / views);
                match (side, &brief) {
                    (None, Some(brief)) => row.assign(&brief.row(place)),
                    _ => row.assign(&summaries.row(place)),
                }
                if side == Some(&-1.0) {
                    interaural::mirror(row.as_slice_mut().expect("standard layout"));
                }
            }
            let inputs = Tensor::from_vec(inputs.into_raw_vec_and_offset().0, ((), width), &self.device)?;
            let mut outputs =
                self.network.forward(&inputs, &Pass::inference())?.flatten_all()?.to_vec1::<f32>()?;
            let read = |logits: &mut [f32]| {
                let (pooled, brief) = logits.split_at_mut(sides.len() * (self.lattice.len() + 1));
                Ok(then(self.belief(pooled, sides)?, !brief.is_empty() && weigh(brief)? > 0.0))
            };
            outputs.chunks_exact_mut(views * (self.lattice.len() + 1)).map(read).collect()
        };
        let batches = (0..summaries.nrows()).into_par_iter().step_by(BATCH).map(run);
        Ok(batches.collect::<Result<Vec<Vec<T>>, Error>>()?.into_iter().flatten().collect())
    }

    /// From the logits for each of `sides`: 1 for the ears as they are, and -1 for them swapped.
    fn belief(&self, logits: &mut [f32], sides: &[f32]) -> Result<Belief, Error> {
        let (mut points, mut source_odds) = (Vec::new(), 0.0);
        for (logits, side) in logits.chunks_exact_mut(self.lattice.len() + 1).zip(sides) {
            source_odds += weigh(logits)?;
            let likely = self.lattice.likely(&logits[..self.lattice.len()]).into_iter();
            points.extend(likely.map(|([x, y, z], weight)| ([x, side * y, z], weight / sides.len() as f32)));
        }
        Ok(Belief { points, has_source: source_odds > 0.0 })
    }
}

/// Turns the directions' logits into probabilities, and returns the log odds that there is a source.
fn weigh(logits: &mut [f32]) -> Result<f32, Error> {
    let (none, directions) = logits.split_last_mut().expect("there are logits");
    Some(softmax(directions) - *none).filter(|odds| odds.is_finite()).ok_or(Error::NotFinite)
}
