use std::path::Path;

use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use soundward_binaural::{self as binaural, Binaural};
use soundward_nn::{Builder, ModelFile, Pass, Processor, Weights, candle::Device};

use crate::{ElevationLocator, Error, Network, NetworkConfig, scaler::Scaler};

/// Frames whose activations stay in the cache together.
pub(crate) const BATCH_FRAMES: usize = 240;

/// All of a model but its weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blueprint {
    /// The features that it reads.
    pub cues: binaural::Config,
    /// The network's shape.
    pub network: NetworkConfig,
    /// The head that it is for. With any other its answers mean little.
    pub head: String,
    /// Its data, in words.
    pub trained_on: String,
}

/// A trained network with everything that it needs to run.
#[derive(Clone)]
pub struct Model {
    blueprint: Blueprint,
    weights: Weights,
    pub(crate) cues: Binaural,
    scaler: Scaler,
    network: Network,
}

impl Model {
    /// The kind of model file that this is stored as.
    pub const KIND: &str = "elevation";

    /// Joins a blueprint with weights that fit it exactly.
    pub fn new(blueprint: Blueprint, weights: Weights) -> Result<Self, Error> {
        Self::build(blueprint, weights, Device::Cpu)
    }

    fn build(blueprint: Blueprint, weights: Weights, device: Device) -> Result<Self, Error> {
        let (cues, mut builder) =
            (Binaural::new(blueprint.cues.clone())?, Builder::loading(weights.clone(), device));
        let scaler = Scaler::new(&mut builder, blueprint.cues.width())?;
        let network = Network::new(&mut builder, &blueprint.network, blueprint.cues.width())?;
        builder.finish()?;
        Ok(Self { blueprint, weights, cues, scaler, network })
    }

    /// The built-in model: speech in front of a Neumann KU100, from 70° below level to 70° above.
    pub fn built_in() -> Result<Self, Error> {
        Self::from_file(ModelFile::from_bytes(
            "elevation",
            include_bytes!("../models/elevation.safetensors"),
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

    /// The tensors of the scaler and the network.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// The elevation in degrees of each row of cues, computed with the blueprint's settings.
    pub fn predict(&self, cues: ArrayView2<f32>) -> Result<Vec<f32>, Error> {
        // The layers share a batch's rows among the threads.
        let batches: Vec<_> =
            cues.axis_chunks_iter(Axis(0), BATCH_FRAMES * rayon::current_num_threads()).collect();
        let run = |batch| {
            Ok(self.network.forward(&self.scaler.apply(batch)?, &Pass::inference())?.to_vec1::<f32>()?)
        };
        let elevations = batches.into_par_iter().map(run).collect::<Result<Vec<_>, Error>>()?;
        elevations
            .iter()
            .flatten()
            .map(
                |elevation| {
                    if elevation.is_finite() {
                        Ok(elevation.clamp(-90.0, 90.0))
                    } else {
                        Err(Error::NotFinite)
                    }
                },
            )
            .collect()
    }

    /// Starts a stream that gives an elevation for each frame that is not silent.
    pub fn locator(&self) -> ElevationLocator {
        ElevationLocator::new(self.clone())
    }
}
