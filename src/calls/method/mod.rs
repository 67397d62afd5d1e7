//! Chooses a way of locating, and runs it on audio from anywhere.

mod evaluate;
mod folder;
mod fuma;
mod rows;
mod settings;
mod stream;

use std::path::Path;

pub use evaluate::Evaluated;
use fuma::FromFuma;
pub use rows::RowSettings;
pub use settings::MethodSettings;
use soundward_core::{Ambiguity, Locator, Orientation, Receiver};
use soundward_crnn::{Crnn, Detection};
use soundward_io::{Notify, is_fuma, open_array, open_receiver, read_rotations};
use soundward_lab::{AnyModel, TrackerWeights};
use soundward_nn::Architecture;
use soundward_track::{Tracker, TrackerConfig};
pub use stream::{Block, Located};

use crate::{RunError, calls::plans::Plans};

/// Any way of locating sounds, with its settings. One method can serve many recordings and threads.
///
/// ```no_run
/// let method = soundward::Method::open("binaural")?; // or an array, a head, a model file
/// for track in method.locate_file("ears.flac")?.tracks() {
///     println!("{track:?}");
/// }
/// # Ok::<(), soundward::RunError>(())
/// ```
#[derive(Debug)]
pub struct Method {
    settings: MethodSettings,
    model: AnyModel,
    engine: Engine,
}

enum Engine {
    Tracker {
        receiver: Receiver,
        /// By sample rate.
        planned: Plans<u32, Tracker>,
    },
    Crnn(Box<Crnn>, Detection),
    Ears(Box<soundward_ears::Model>, Vec<(f64, Orientation)>),
    Elevation(Box<soundward_elevation::Model>),
}

soundward_core::brief_debug!(Engine);

impl Method {
    /// With its default settings: see [`MethodSettings::named`].
    pub fn open(name: impl AsRef<Path>) -> Result<Self, RunError> {
        Self::new(MethodSettings::named(name), &drop)
    }

    /// Reads the files that the settings name, and checks that they go together.
    pub fn new(settings: MethodSettings, notify: Notify) -> Result<Self, RunError> {
        let model = AnyModel::open(settings.model.as_deref().unwrap_or(TrackerWeights::BUILT_IN.as_ref()))?;
        if matches!(model, AnyModel::Tracker(_)) && settings.array.is_none() && settings.hrtf.is_none() {
            return Err(RunError::NoReceiver);
        }
        settings.check(&model)?;
        let engine = match model.clone() {
            AnyModel::Crnn(model) => {
                let array =
                    settings.array.as_deref().map_or(Ok(model.blueprint().array.clone()), open_array)?;
                let network = model.on(settings.device)?.for_array(&array)?;
                let detection = network.detection_with(settings.threshold, settings.fusion)?;
                Engine::Crnn(network.into(), detection)
            }
            AnyModel::Ears(model) => {
                let rotations = settings.rotation.as_ref().map(read_rotations).transpose()?;
                Engine::Ears(model.on(settings.device)?.into(), rotations.unwrap_or_default())
            }
            AnyModel::Elevation(model) => Engine::Elevation(model.on(settings.device)?.into()),
            AnyModel::Tracker(_) => {
                let receiver = open_receiver(settings.array.as_deref(), settings.hrtf.as_deref(), notify)?;
                Engine::Tracker { receiver: receiver.ok_or(RunError::NoReceiver)?, planned: Plans::new() }
            }
        };
        Ok(Self { settings, model, engine })
    }

    /// The channels that a recording must have.
    pub fn channels(&self) -> usize {
        match &self.engine {
            Engine::Tracker { receiver, .. } => receiver.stream_channels(),
            Engine::Crnn(network, _) => network.blueprint().array.stream_channels(),
            Engine::Ears(..) | Engine::Elevation(_) => 2,
        }
    }

    /// The names of the estimates' classes. Only a CRNN has any.
    pub fn classes(&self) -> &[String] {
        if let Engine::Crnn(network, _) = &self.engine { &network.blueprint().classes } else { &[] }
    }

    /// What the tracker's array cannot tell apart.
    pub fn ambiguity(&self) -> Ambiguity {
        if let Engine::Tracker { receiver, .. } = &self.engine {
            receiver.ambiguity()
        } else {
            Ambiguity::None
        }
    }

    /// Starts a stream, to push blocks of samples into. The tracker works at `sample_rate_hz`, but a model has
    /// [its own rate](Locator::sample_rate_hz).
    pub fn locator(&self, sample_rate_hz: u32) -> Result<Box<dyn Locator + Send>, RunError> {
        self.locator_for(sample_rate_hz, false)
    }

    /// A file that is marked as FuMa is read so, whichever Ambisonics was named.
    fn locator_for(
        &self,
        sample_rate_hz: u32,
        is_marked_fuma: bool,
    ) -> Result<Box<dyn Locator + Send>, RunError> {
        if is_marked_fuma && !matches!(self.engine, Engine::Tracker { receiver: Receiver::Ambisonic, .. }) {
            return Err(RunError::Settings(
                "it is marked as Ambisonics (FuMa), so the setting `array` must be `fuma` or `ambix`".into(),
            ));
        }
        Ok(match &self.engine {
            Engine::Tracker { receiver, planned } => {
                let tracker = planned.get(sample_rate_hz, || {
                    Tracker::new(self.tracker_config(TrackerConfig::new(receiver.clone(), sample_rate_hz)))
                })?;
                if is_marked_fuma || self.settings.array.as_deref().is_some_and(is_fuma) {
                    Box::new(FromFuma::new(tracker))
                } else {
                    Box::new(tracker)
                }
            }
            Engine::Crnn(network, detection) => Box::new(network.locator_with(*detection)),
            Engine::Ears(model, rotations) => {
                let mut locator = if self.settings.no_look_ahead {
                    model.locator().without_look_ahead()
                } else {
                    model.locator()
                };
                for &(time_s, orientation) in rotations {
                    locator.turn_head(time_s, orientation)?;
                }
                Box::new(locator)
            }
            Engine::Elevation(model) => Box::new(model.locator()),
        })
    }

    fn tracker_config(&self, usual: TrackerConfig) -> TrackerConfig {
        let network = if let AnyModel::Tracker(model) = &self.model { Some(model.network()) } else { None };
        TrackerConfig { network, ..self.settings.adjust(usual) }
    }
}
