//! What every public type promises.

use std::fmt::Debug;

use serde::{Serialize, de::DeserializeOwned};
use soundward::{binaural, crnn, dsp, ears, elevation, io, lab, metrics, nn, salsa, sim, track};

fn shared<T: Debug + Send + Sync + 'static>() {}

fn sent<T: Debug + Send + 'static>() {}

fn result<T: Clone + Debug + Send + Sync + Serialize + DeserializeOwned>() {}

fn error<T: std::error::Error + Send + Sync + 'static>() {}

/// The compiler checks this: a type that loses a trait stops the build.
const _: fn() = || {
    shared::<(soundward::Method, soundward::MethodSettings, soundward::Features, soundward::SetSimulation)>();
    shared::<(soundward::Audio, soundward::MicArray, soundward::Head, soundward::Receiver)>();
    shared::<(binaural::Binaural, salsa::Salsa, salsa::Scaler, dsp::PlaneWaves, dsp::Convolver)>();
    shared::<(track::Tracker, track::TrackerConfig, track::TrackIds, track::Summary)>();
    shared::<(crnn::Model, crnn::Network, crnn::EventLocator, crnn::Predictor, crnn::Detector)>();
    shared::<(ears::Model, ears::EarsLocator, ears::RendererCheck)>();
    shared::<(elevation::Model, elevation::ElevationLocator, elevation::Mlp)>();
    shared::<(nn::Body, nn::Gru, nn::Linear, nn::Parameters, nn::ModelFile)>();
    shared::<(sim::Simulator, sim::Renderer, sim::Scene, metrics::Dcase, io::Dataset)>();
    shared::<(lab::AnyModel, lab::CrnnTraining, lab::TrainingRun, lab::FolderSounds, lab::TestSet)>();
    sent::<(Box<dyn soundward::Locator + Send>, io::AudioReader, nn::Builder, nn::Trainer, nn::Pass)>();

    result::<(soundward::Estimate, soundward::Track, soundward::Label, soundward::Warning)>();
    result::<(soundward::Located, soundward::Scored, metrics::Scores, metrics::Detections)>();
    result::<(ears::Finding, ears::Bearing, crnn::Prediction, nn::Record, lab::Evaluation)>();

    error::<soundward::Error>();
    error::<soundward::RunError>();
    error::<binaural::Error>();
    error::<crnn::Error>();
    error::<ears::Error>();
    error::<elevation::Error>();
    error::<io::Error>();
    error::<lab::Error>();
    error::<nn::Error>();
    error::<salsa::Error>();
    error::<sim::Error>();
    error::<track::Error>();
};
