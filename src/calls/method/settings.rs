use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use soundward_core::{Direction, MicArray};
use soundward_crnn::Fusion;
use soundward_io::{has_extension, is_ambisonic};
use soundward_lab::AnyModel;
use soundward_nn::Processor;
use soundward_track::{Algorithm, TrackerConfig};

use crate::RunError;

/// Chooses a [`Method`](crate::Method). A setting that is `None` is the method's own, and one that the method
/// has no use for is an error.
#[derive(Clone, Debug, Default)]
pub struct MethodSettings {
    /// For the tracker: a built-in array's name, `ambix`, `fuma`, or an array file. With a CRNN, it says which
    /// channels of a wider stream hold the model's microphones.
    pub array: Option<PathBuf>,
    /// For the tracker, a SOFA file instead.
    pub hrtf: Option<PathBuf>,
    /// A built-in model's name, or a model file. The default is the tracker's.
    pub model: Option<PathBuf>,
    /// How the tracker weighs directions.
    pub algorithm: Option<Algorithm>,
    /// The side of a flat array or a line that the sources are on.
    pub side: Option<Direction>,
    /// The most sources that the tracker reports at once.
    pub max_sources: Option<usize>,
    /// The frequencies that the tracker listens to.
    pub band_hz: Option<Range<f32>>,
    /// The tracker reports a source, and a CRNN a class, from this probability up.
    pub threshold: Option<f32>,
    /// How a CRNN's directions are combined over time.
    pub fusion: Option<Fusion>,
    /// For `binaural`, a table of how the head turns. Directions are then the room's.
    pub rotation: Option<PathBuf>,
    /// Makes `binaural` answer at once, instead of after half a second more.
    pub no_look_ahead: bool,
    /// Where a network other than the tracker's runs.
    pub device: Processor,
}

impl MethodSettings {
    /// A built-in model or array by its name, Ambisonics, a `.toml` array, a `.sofa` head, or else a model file.
    pub fn named(name: impl AsRef<Path>) -> Self {
        let name = name.as_ref();
        let is_preset = name.to_str().and_then(MicArray::preset).is_some();
        if is_preset || is_ambisonic(name) || has_extension(name, &["toml"]) {
            Self { array: Some(name.into()), ..Self::default() }
        } else if has_extension(name, &["sofa"]) {
            Self { hrtf: Some(name.into()), ..Self::default() }
        } else {
            Self { model: Some(name.into()), ..Self::default() }
        }
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        [&self.array, &self.hrtf, &self.model, &self.rotation].into_iter().filter_map(Option::as_deref)
    }

    /// Which setting suits which method.
    pub(super) fn check(&self, model: &AnyModel) -> Result<(), RunError> {
        let is_tracker = matches!(model, AnyModel::Tracker(_));
        let is_crnn = matches!(model, AnyModel::Crnn(_));
        let is_ears = matches!(model, AnyModel::Ears(_));
        let only = |suits: bool, methods: &str, settings: &[(&str, bool)]| match settings
            .iter()
            .find(|(_, is_given)| *is_given && !suits)
        {
            Some((name, _)) => Err(RunError::Settings(format!("the setting `{name}` is only for {methods}"))),
            None => Ok(()),
        };
        only(
            is_tracker,
            "the tracker",
            &[
                ("hrtf", self.hrtf.is_some()),
                ("algorithm", self.algorithm.is_some()),
                ("side", self.side.is_some()),
                ("max_sources", self.max_sources.is_some()),
                ("band_hz", self.band_hz.is_some()),
            ],
        )?;
        only(
            is_tracker || is_crnn,
            "the tracker or a CRNN",
            &[("array", self.array.is_some()), ("threshold", self.threshold.is_some())],
        )?;
        only(is_crnn, "a CRNN", &[("fusion", self.fusion.is_some())])?;
        only(
            is_ears,
            "the model `binaural`, or a model like it",
            &[("rotation", self.rotation.is_some()), ("no_look_ahead", self.no_look_ahead)],
        )?;
        only(!is_tracker, "a model other than the tracker's", &[("device", self.device != Processor::Cpu)])?;
        if self.model.is_some() && self.algorithm.is_some_and(|algorithm| algorithm != Algorithm::Likelihood)
        {
            return Err(RunError::Settings(
                "a baseline has no network: leave out the setting `model` or the setting `algorithm`".into(),
            ));
        }
        if let Some(threshold) = self.threshold.filter(|threshold| !(0.0..=1.0).contains(threshold)) {
            return Err(soundward_track::Error::Threshold(threshold).into());
        }
        Ok(())
    }

    pub(super) fn adjust(&self, usual: TrackerConfig) -> TrackerConfig {
        TrackerConfig {
            method: self.algorithm.unwrap_or(usual.method),
            max_sources: self.max_sources.unwrap_or(usual.max_sources),
            side: self.side,
            band_hz: self.band_hz.clone().unwrap_or(usual.band_hz),
            threshold: self.threshold.unwrap_or(usual.threshold),
            ..usual
        }
    }
}
