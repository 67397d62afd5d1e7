//! Runs CRNNs and the tracker over whole recordings, and scores them.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use soundward_core::{Audio, Estimate, Label, Locator, seeded};
use soundward_crnn::{Crnn, Detection};
use soundward_metrics::{Dcase, Detections, Metric, Scores, UnknownClass};
use soundward_nn::Architecture;
use soundward_sim::add_white_noise;
use soundward_track::{Tracker, TrackerConfig};

use super::predicted::Predicted;
use crate::{Error, Recordings};

/// White noise that is added to a test recording. As text, it is its SNR.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct WhiteNoise {
    /// `None` for no noise.
    pub snr_db: Option<f32>,
}

impl WhiteNoise {
    /// No noise.
    pub const NONE: Self = Self { snr_db: None };
    /// That, and the derivative paper's two levels.
    pub const PAPER: [Self; 3] = [Self::NONE, Self { snr_db: Some(-2.0) }, Self { snr_db: Some(-5.0) }];
}

impl std::fmt::Display for WhiteNoise {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.snr_db {
            Some(snr_db) => write!(formatter, "{snr_db} dB"),
            None => write!(formatter, "clean"),
        }
    }
}

/// One recording in one noise, by their indices.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Case {
    pub recording: usize,
    pub noise: usize,
}

/// Runs each model over each recording in each noise, and keeps what `keep` makes of it and the model's index.
pub(crate) fn predict_all<R: Send>(
    models: &[&Crnn],
    recordings: &Recordings,
    noises: &[WhiteNoise],
    keep: impl Fn(Case, usize, Predicted) -> R + Sync,
) -> Result<Vec<R>, Error> {
    let adapt = |model: &&Crnn| {
        Ok((model.for_array(recordings.array())?, recordings.class_numbers(&model.blueprint().classes)?))
    };
    let models = models.iter().map(adapt).collect::<Result<Vec<_>, Error>>()?;
    let kept = in_each_case(recordings, noises, |case, audio, labels| {
        let predict = |(index, (model, numbers)): (usize, &(Crnn, Vec<usize>))| {
            let renumbered = |label: &Label| {
                let unknown = UnknownClass { class: label.class, classes: numbers.len() };
                Ok(Label { class: *numbers.get(label.class).ok_or(unknown)?, ..*label })
            };
            let predicted = Predicted {
                labels: labels.iter().map(renumbered).collect::<Result<_, Error>>()?,
                predictions: model.predictor().predict(audio)?,
                classes: model.blueprint().classes.len(),
            };
            Ok(keep(case, index, predicted))
        };
        models.iter().enumerate().map(predict).collect::<Result<Vec<R>, Error>>()
    })?;
    Ok(kept.into_iter().flatten().collect())
}

fn in_each_case<R: Send>(
    recordings: &Recordings,
    noises: &[WhiteNoise],
    work: impl Fn(Case, &Audio, &[Label]) -> Result<R, Error> + Sync,
) -> Result<Vec<R>, Error> {
    let in_each_noise = |recording: usize| {
        let mut scene = recordings.get(recording)?;
        recordings.array().ambiguity().fold_labels(&mut scene.labels);
        let in_noise = |(noise, level): (usize, &WhiteNoise)| {
            let random = &mut seeded(Recordings::SEED, "test noise", recording as u64);
            let noisy =
                level.snr_db.map(|snr_db| add_white_noise(&scene.audio, snr_db, random)).transpose()?;
            work(Case { recording, noise }, noisy.as_ref().unwrap_or(&scene.audio), &scene.labels)
                .map_err(|cause| Error::in_file(recordings.label_file(recording), cause))
        };
        noises.iter().enumerate().map(in_noise).collect::<Result<Vec<R>, Error>>()
    };
    // In batches, so that work-stealing cannot start more recordings than there are threads.
    let mut results = Vec::new();
    for batch in Vec::from_iter(0..recordings.count()).chunks(rayon::current_num_threads()) {
        let batch = batch.par_iter().map(|&recording| in_each_noise(recording));
        results.extend(batch.collect::<Result<Vec<_>, Error>>()?.into_iter().flatten());
    }
    Ok(results)
}

/// A model's scores in one noise.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// P_d, from a direction for every class in every frame.
    pub detections: Detections,
    /// P_d as a tracker is scored: from the model's own detection, whatever the classes.
    pub classless: Detections,
    /// The DCASE 2021 metrics, from the model's own detection.
    pub dcase: Scores,
}

/// Scores a model in each noise, as its locator would find the sources. Where the set names its classes,
/// they are matched with the model's by name.
pub fn evaluate_crnn(
    model: &Crnn,
    detection: Detection,
    recordings: &Recordings,
    noises: &[WhiteNoise],
) -> Result<Vec<Evaluation>, Error> {
    struct Found {
        noise: usize,
        truth: Vec<Label>,
        detected: Vec<Label>,
        in_every_cell: Vec<Label>,
    }
    let found = predict_all(&[model], recordings, noises, |case, _, predicted| Found {
        noise: case.noise,
        detected: predicted.detected(detection),
        in_every_cell: predicted.detected(Detection { threshold: 0.0, ..detection }),
        truth: predicted.labels,
    })?;
    let in_noise = |noise: usize| {
        let mut detections = Detections::default();
        let mut classless = Detections::default();
        let mut dcase = Dcase::new(Metric::Dcase2021, model.blueprint().classes.len());
        for found in found.iter().filter(|found| found.noise == noise) {
            detections.add(&found.truth, &found.in_every_cell);
            classless.add_classless(&found.truth, &found.detected);
            dcase.add(&found.truth, &found.detected)?;
        }
        Ok(Evaluation { detections, classless, dcase: dcase.overall() })
    };
    (0..noises.len()).map(in_noise).collect()
}

/// Scores the tracker in each noise. `adjust` may change its default settings.
pub fn evaluate_tracker(
    adjust: impl Fn(TrackerConfig) -> TrackerConfig + Sync,
    recordings: &Recordings,
    noises: &[WhiteNoise],
) -> Result<Vec<Detections>, Error> {
    let scores = in_each_case(recordings, noises, |case, audio, labels| {
        let config = adjust(TrackerConfig::new(recordings.array().clone(), audio.sample_rate_hz()));
        let estimates = Tracker::new(config)?.locate(audio)?;
        let mut detections = Detections::default();
        detections.add_classless(labels, &Vec::from_iter(estimates.iter().filter_map(Estimate::label)));
        Ok((case, detections))
    })?;
    let mut totals = vec![Detections::default(); noises.len()];
    scores.iter().for_each(|(case, detections)| totals[case.noise].merge(detections));
    Ok(totals)
}
