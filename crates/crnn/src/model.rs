use std::path::Path;

use serde::{Deserialize, Serialize};
use soundward_core::{LABEL_RATE_HZ, MicArray};
use soundward_nn::{Builder, ModelFile, Processor, Weights, candle::Device};

use crate::{
    Detection, Error, EventLocator, Input, Network, NetworkConfig, Predictor,
    input::{InputStream, StoredInput},
};

/// All of a model but its weights.
#[derive(Clone, Debug, PartialEq)]
pub struct Blueprint {
    /// The features that it reads.
    pub input: Input,
    /// The network's shape.
    pub network: NetworkConfig,
    /// The microphones that it is for, and their channels.
    pub array: MicArray,
    /// A name for each class.
    pub classes: Vec<String>,
    /// How its outputs become estimates by default.
    pub detection: Detection,
    /// Its data, in words.
    pub trained_on: String,
}

impl Blueprint {
    /// Checks that the parts fit each other.
    pub fn validate(&self) -> Result<(), Error> {
        self.network.validate()?;
        self.input.stream()?;
        let (features, array) = (self.input.microphones(), self.array.positions_m().len());
        if features != array {
            return Err(Error::Microphones { features, array });
        }
        if self.classes.len() != self.network.classes {
            return Err(Error::ClassNames { classes: self.network.classes, names: self.classes.len() });
        }
        let rate_hz = self.input.sample_rate_hz() as usize;
        if !rate_hz.is_multiple_of(LABEL_RATE_HZ)
            || !(self.step_length() * LABEL_RATE_HZ).is_multiple_of(rate_hz)
        {
            return Err(Error::Settings(format!(
                "the time pooling gives steps of {} samples at {rate_hz} Hz, but they must be a multiple of 100 ms",
                self.step_length()
            )));
        }
        Ok(())
    }

    /// The 100 ms frames that one step of the network covers.
    pub fn frames_per_step(&self) -> usize {
        self.step_length() * LABEL_RATE_HZ / self.input.sample_rate_hz() as usize
    }

    fn step_length(&self) -> usize {
        self.input.hop() * self.network.body.time_stride()
    }
}

/// How a model file describes a [`Blueprint`].
#[derive(Serialize, Deserialize)]
struct Description {
    input: StoredInput,
    network: NetworkConfig,
    array: MicArray,
    classes: Vec<String>,
    detection: Detection,
    trained_on: String,
}

/// A trained network with everything that it needs to run.
#[derive(Clone)]
pub struct Model {
    blueprint: Blueprint,
    weights: Weights,
    pub(crate) network: Network,
    pub(crate) features: InputStream,
    pub(crate) device: Device,
}

impl Model {
    /// The kind of model file that this is stored as.
    pub const KIND: &str = "crnn";

    /// Joins a blueprint with weights that fit it exactly.
    pub fn new(blueprint: Blueprint, weights: Weights) -> Result<Self, Error> {
        Self::build(blueprint, weights, Device::Cpu)
    }

    fn build(blueprint: Blueprint, weights: Weights, device: Device) -> Result<Self, Error> {
        blueprint.validate()?;
        let mut builder = Builder::loading(weights.clone(), device.clone());
        let network = Network::new(&mut builder, &blueprint.network, blueprint.input.frame_shape())?;
        builder.finish()?;
        Ok(Self { features: blueprint.input.stream()?, blueprint, weights, network, device })
    }

    /// The built-in model, `events`: twelve classes of sound, for the TAU tetrahedron.
    pub fn built_in() -> Result<Self, Error> {
        Self::from_file(ModelFile::from_bytes("events", include_bytes!("../models/events.safetensors"))?)
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::from_file(ModelFile::load(path.as_ref())?)
    }

    /// From a model file that has been read.
    pub fn from_file(file: ModelFile) -> Result<Self, Error> {
        let (Description { input, network, array, classes, detection, trained_on }, mut weights) =
            file.into_parts(Self::KIND)?;
        let input = Input::restore(input, &mut weights)?;
        Self::new(Blueprint { input, network, array, classes, detection, trained_on }, weights)
    }

    /// Writes a model file atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let (Blueprint { input, network, array, classes, detection, trained_on }, mut weights) =
            (self.blueprint.clone(), self.weights.clone());
        let description =
            Description { input: input.store(&mut weights)?, network, array, classes, detection, trained_on };
        Ok(ModelFile::save(path.as_ref(), Self::KIND, &description, &weights)?)
    }

    /// The same model on another processor.
    pub fn on(self, processor: Processor) -> Result<Self, Error> {
        Self::build(self.blueprint, self.weights, processor.device()?)
    }

    /// The same model for the same microphones in another stream. Any other array is refused.
    pub fn for_array(mut self, array: &MicArray) -> Result<Self, Error> {
        if !array.same_geometry(&self.blueprint.array) {
            return Err(Error::OtherArray {
                model: self.blueprint.array.positions_m().into(),
                array: array.positions_m().into(),
            });
        }
        self.blueprint.array = array.clone();
        Ok(self)
    }

    /// The weights that another model can start from, which also notes this one's data in its
    /// blueprint. The body must match; the GRU and the heads are left out where they cannot.
    pub fn start_for(&self, other: &mut Blueprint) -> Result<Weights, Error> {
        let (ours, theirs) = (&self.blueprint.network, &other.network);
        if self.blueprint.input.frame_shape() != other.input.frame_shape()
            || ours.body.stages != theirs.body.stages
        {
            return Err(Error::Settings("the two networks have different features or convolutions".into()));
        }
        let same_gru = (ours.body.causal, &ours.recurrent) == (theirs.body.causal, &theirs.recurrent);
        let same_heads =
            same_gru && (ours.head_width, &self.blueprint.classes) == (theirs.head_width, &other.classes);
        let mut weights = self.weights.clone();
        weights.retain(|name, _| {
            same_heads || name.starts_with("body.") || (same_gru && name.starts_with("gru."))
        });
        weights.retain(|name, _| {
            ours.derivatives == theirs.derivatives || !name.starts_with("head.motion.output")
        });
        if other.trained_on != self.blueprint.trained_on {
            other.trained_on += &format!("; starting from a model trained on {}", self.blueprint.trained_on);
        }
        Ok(weights)
    }

    /// Its settings.
    pub fn blueprint(&self) -> &Blueprint {
        &self.blueprint
    }

    /// The network's tensors.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// The detection settings that suit it.
    pub fn detection(&self) -> Detection {
        self.blueprint.detection
    }

    /// Starts a stream that gives the network's own outputs.
    pub fn predictor(&self) -> Predictor {
        Predictor::new(self.clone())
    }

    /// Starts a stream that gives tracks.
    pub fn locator(&self) -> EventLocator {
        self.locator_with(self.detection())
    }

    /// The same with other settings than its [own](Self::detection).
    pub fn locator_with(&self, detection: Detection) -> EventLocator {
        EventLocator::new(self.predictor(), detection)
    }
}
