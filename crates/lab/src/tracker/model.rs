//! The tracker's weights as a model file.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use soundward_nn::{
    Architecture, Model, Weights,
    candle::{Device, Tensor},
    candle_nn::VarBuilder,
};
use soundward_track::{TensorMut, TrackerNetwork};

use crate::Error;

/// What a tracker's model file says beside its weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrackerBlueprint {
    /// The sounds and heads of its scenes.
    pub trained_on: String,
}

/// A trained network for the tracker.
pub type TrackerModel = Model<TrackerWeights>;

/// The tracker's network, as a model file holds it.
#[derive(Clone, Debug)]
pub struct TrackerWeights {
    blueprint: TrackerBlueprint,
    network: Arc<TrackerNetwork>,
}

impl Architecture for TrackerWeights {
    type Blueprint = TrackerBlueprint;
    type Error = Error;

    const KIND: &str = TrackerNetwork::KIND;
    const BUILT_IN: &str = "tracker";

    fn built_in_file() -> &'static [u8] {
        TrackerNetwork::BUILT_IN_FILE
    }

    fn build(blueprint: TrackerBlueprint, weights: &VarBuilder) -> Result<Self, Error> {
        let values =
            |name: &str, shape: &[usize]| weights.get(shape, name).ok()?.flatten_all().ok()?.to_vec1().ok();
        Ok(Self { blueprint, network: TrackerNetwork::from_tensors(values)?.into() })
    }

    fn blueprint(&self) -> &TrackerBlueprint {
        &self.blueprint
    }
}

impl TrackerWeights {
    /// For [`TrackerConfig::network`](soundward_track::TrackerConfig::network).
    pub fn network(&self) -> Arc<TrackerNetwork> {
        self.network.clone()
    }
}

pub(super) fn network_of(weights: &Weights) -> Result<TrackerNetwork, Error> {
    Ok(TrackerNetwork::from_tensors(|name, shape| {
        weights.get(name).filter(|tensor| tensor.dims() == shape)?.flatten_all().ok()?.to_vec1().ok()
    })?)
}

pub(super) fn weights_of(network: &mut TrackerNetwork) -> Result<Weights, soundward_nn::Error> {
    let tensor =
        |TensorMut { name, shape, values }| Ok((name, Tensor::from_slice(values, shape, &Device::Cpu)?));
    network.tensors_mut().into_iter().map(tensor).collect()
}
