use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use soundward_binaural::{self as binaural, Binaural};
use soundward_nn::{Architecture, Pass, candle_nn::VarBuilder};

use crate::{ElevationLocator, Error, Mlp, MlpConfig, scaler::Scaler};

/// Frames whose activations stay in the cache together.
pub(crate) const BATCH_FRAMES: usize = 240;

/// All of a model but its weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ElevationBlueprint {
    /// The features that it reads.
    pub cues: binaural::Config,
    /// The network's shape.
    pub network: MlpConfig,
    /// The head that it is for. With any other its answers mean little.
    pub head: String,
    /// Its data, in words.
    pub trained_on: String,
}

/// A trained [`Elevation`] network. [`Model::built_in`] knows speech in front of a Neumann KU100, from 70° below
/// level to 70° above.
pub type Model = soundward_nn::Model<Elevation>;

/// The paper's method: cues, a scaler and an MLP.
///
/// ```
/// use soundward_elevation::{Audio, Locator, Model};
///
/// let second = Audio::new((0..32_000).map(|n| (n as f32).sin()).collect(), 2, 16_000)?;
/// let estimates = Model::built_in()?.locator().locate(&second)?; // a `Model` derefs to its `Elevation`
/// assert!(estimates.iter().all(|estimate| estimate.elevation_deg.is_some()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Elevation {
    pub(crate) blueprint: ElevationBlueprint,
    pub(crate) cues: Binaural,
    scaler: Scaler,
    network: Mlp,
}

impl Architecture for Elevation {
    type Blueprint = ElevationBlueprint;
    type Error = Error;

    const KIND: &str = "elevation";
    const BUILT_IN: &str = "elevation";

    fn built_in_file() -> &'static [u8] {
        include_bytes!("../models/elevation.safetensors")
    }

    fn build(blueprint: ElevationBlueprint, weights: &VarBuilder) -> Result<Self, Error> {
        Ok(Self {
            cues: Binaural::new(blueprint.cues.clone())?,
            scaler: Scaler::new(weights, blueprint.cues.width())?,
            network: Mlp::new(weights, &blueprint.network, blueprint.cues.width())?,
            blueprint,
        })
    }

    fn blueprint(&self) -> &ElevationBlueprint {
        &self.blueprint
    }
}

impl Elevation {
    /// The elevation in degrees of each row of cues, computed with the blueprint's settings.
    pub fn predict(&self, cues: ArrayView2<f32>) -> soundward_nn::Result<Vec<f32>> {
        // The layers share a batch's rows among the threads.
        let batches: Vec<_> =
            cues.axis_chunks_iter(Axis(0), BATCH_FRAMES * rayon::current_num_threads()).collect();
        let run = |batch| {
            Ok(self.network.forward(&self.scaler.apply(batch)?, &Pass::inference())?.to_vec1::<f32>()?)
        };
        let elevations = batches.into_par_iter().map(run).collect::<soundward_nn::Result<Vec<_>>>()?.concat();
        if !elevations.iter().all(|elevation| elevation.is_finite()) {
            return Err(soundward_nn::Error::NotFinite);
        }
        Ok(elevations.into_iter().map(|elevation| elevation.clamp(-90.0, 90.0)).collect())
    }

    /// Starts a stream that gives an elevation for each frame that is not silent.
    pub fn locator(&self) -> ElevationLocator {
        ElevationLocator::new(self.clone())
    }
}
