//! The tracker's weights as a model file.

use std::{path::Path, sync::Arc};

use serde::{Deserialize, Serialize};
use soundward_nn::{
    ModelFile, Weights,
    candle::{Device, Tensor},
};
use soundward_track::{Network, TensorMut};

use crate::Error;

/// What a tracker's model file says beside its weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrackerBlueprint {
    /// The sounds and heads of its scenes.
    pub trained_on: String,
}

/// A trained network for the tracker.
#[derive(Clone, Debug)]
pub struct TrackerModel {
    blueprint: TrackerBlueprint,
    weights: Weights,
    network: Arc<Network>,
}

impl TrackerModel {
    /// Fails unless the weights fit the network.
    pub fn new(blueprint: TrackerBlueprint, weights: Weights) -> Result<Self, Error> {
        Ok(Self { network: network_of(&weights)?.into(), blueprint, weights })
    }

    /// The one that the tracker has by default.
    pub fn built_in() -> Result<Self, Error> {
        Self::from_file(ModelFile::from_bytes(Network::KIND, Network::BUILT_IN_FILE)?)
    }

    /// Fails unless the file holds a tracker.
    pub fn from_file(file: ModelFile) -> Result<Self, Error> {
        let (blueprint, weights) = file.into_parts(Network::KIND)?;
        Self::new(blueprint, weights)
    }

    /// Writes it atomically.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        Ok(ModelFile::save(path, Network::KIND, &self.blueprint, &self.weights)?)
    }

    /// What it was trained on.
    pub fn blueprint(&self) -> &TrackerBlueprint {
        &self.blueprint
    }

    /// Its tensors by name.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// For [`TrackerConfig::network`](soundward_track::TrackerConfig::network).
    pub fn network(&self) -> Arc<Network> {
        self.network.clone()
    }
}

pub(super) fn network_of(weights: &Weights) -> Result<Network, Error> {
    Ok(Network::from_tensors(|name, shape| {
        weights.get(name).filter(|tensor| tensor.dims() == shape)?.flatten_all().ok()?.to_vec1().ok()
    })?)
}

pub(super) fn weights_of(network: &mut Network) -> Result<Weights, soundward_nn::Error> {
    let tensor =
        |TensorMut { name, shape, values }| Ok((name, Tensor::from_slice(values, shape, &Device::Cpu)?));
    network.tensors_mut().into_iter().map(tensor).collect()
}
