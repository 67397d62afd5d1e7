use serde::{Deserialize, Serialize};
use soundward_core::{LABEL_RATE_HZ, MicArray};
use soundward_nn::{Architecture, Stored, Weights, candle::Device, candle_nn::VarBuilder};

use crate::{
    Detection, Error, EventLocator, Fusion, Input, Network, NetworkConfig, Predictor,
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
        let features = self.input.microphones();
        let array = self.array.positions_m().len();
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

    /// The weights of `model` that this one can start from. It also notes that model's data. The body must
    /// match; the GRU and the heads are left out where they cannot.
    pub fn start_from(&mut self, model: &Model) -> Result<Weights, Error> {
        let old = model.blueprint();
        if old.input.frame_shape() != self.input.frame_shape()
            || old.network.body.stages != self.network.body.stages
        {
            return Err(Error::Settings("the two networks have different features or convolutions".into()));
        }
        let same_gru = old.network.body.causal == self.network.body.causal
            && old.network.recurrent == self.network.recurrent;
        let same_heads =
            same_gru && old.network.head_width == self.network.head_width && old.classes == self.classes;
        let same_derivatives = old.network.derivatives == self.network.derivatives;
        let mut weights = model.weights().clone();
        weights.retain(|name, _| {
            same_heads || name.starts_with("body.") || (same_gru && name.starts_with("gru."))
        });
        weights.retain(|name, _| same_derivatives || !name.starts_with("head.motion.output"));
        if self.trained_on != old.trained_on {
            self.trained_on += &format!("; starting from a model trained on {}", old.trained_on);
        }
        Ok(weights)
    }

    fn step_length(&self) -> usize {
        self.input.hop() * self.network.body.time_stride()
    }
}

/// How a model file describes a [`Blueprint`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Description {
    input: StoredInput,
    network: NetworkConfig,
    array: MicArray,
    classes: Vec<String>,
    detection: Detection,
    trained_on: String,
}

impl Stored for Blueprint {
    type Description = Description;

    fn store(&self, weights: &mut Weights) -> soundward_nn::Result<Description> {
        let Self { input, network, array, classes, detection, trained_on } = self.clone();
        Ok(Description { input: input.store(weights)?, network, array, classes, detection, trained_on })
    }

    fn restore(description: Description, weights: &mut Weights) -> soundward_nn::Result<Self> {
        let Description { input, network, array, classes, detection, trained_on } = description;
        let input = Input::restore(input, weights)
            .map_err(|error| soundward_nn::Error::Settings(error.to_string()))?;
        Ok(Self { input, network, array, classes, detection, trained_on })
    }
}

/// A trained [`Crnn`]. [`Model::built_in`] is `events`: twelve classes of sound, for the TAU tetrahedron.
pub type Model = soundward_nn::Model<Crnn>;

/// A [`Network`] with its features and its array.
///
/// ```
/// use soundward_crnn::{Audio, Locator, Model};
///
/// let mut locator = Model::built_in()?.locator(); // a `Model` derefs to its `Crnn`
/// let silence = Audio::new(vec![0.0; 4 * 16_000], 4, 16_000)?;
/// assert!(locator.locate(&silence)?.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Crnn {
    blueprint: Blueprint,
    pub(crate) network: Network,
    pub(crate) features: InputStream,
    pub(crate) device: Device,
}

soundward_core::brief_debug!(Crnn, network);

impl Architecture for Crnn {
    type Blueprint = Blueprint;
    type Error = Error;

    const KIND: &str = "crnn";
    const BUILT_IN: &str = "events";

    fn built_in_file() -> &'static [u8] {
        include_bytes!("../models/events.safetensors")
    }

    fn build(blueprint: Blueprint, weights: &VarBuilder) -> Result<Self, Error> {
        blueprint.validate()?;
        Ok(Self {
            network: Network::new(weights, &blueprint.network, blueprint.input.frame_shape())?,
            features: blueprint.input.stream()?,
            device: weights.device().clone(),
            blueprint,
        })
    }

    fn blueprint(&self) -> &Blueprint {
        &self.blueprint
    }
}

impl Crnn {
    /// The same for the same microphones in another stream. Any other array is refused.
    pub fn for_array(&self, array: &MicArray) -> Result<Self, Error> {
        if !array.same_geometry(&self.blueprint.array) {
            return Err(Error::OtherArray {
                model: self.blueprint.array.positions_m().into(),
                array: array.positions_m().into(),
            });
        }
        let mut other = self.clone();
        other.blueprint.array = array.clone();
        Ok(other)
    }

    /// The layers.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// Its own detection settings, with another threshold or fusion.
    pub fn detection_with(&self, threshold: Option<f32>, fusion: Option<Fusion>) -> Result<Detection, Error> {
        if matches!(fusion, Some(Fusion::Paper | Fusion::PaperLiteral))
            && self.blueprint.network.derivatives == 0
        {
            return Err(Error::Settings(
                "that fusion needs a derivative head, and this model has none".into(),
            ));
        }
        let own = self.detection();
        Ok(Detection { threshold: threshold.unwrap_or(own.threshold), fusion: fusion.unwrap_or(own.fusion) })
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
