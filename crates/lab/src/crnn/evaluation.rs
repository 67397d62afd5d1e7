//! Runs CRNNs and the tracker over whole recordings, and scores them.

use rayon::prelude::*;
use soundward_core::{Ambiguity, Audio, Direction, Estimate, Label, MicArray, seeded};
use soundward_crnn::{Detection, Detector, Model, Prediction, Targets};
use soundward_metrics::{Dcase, Detections, Metric};
use soundward_sim::add_white_noise;
use soundward_track::{Fuser, Fusion, Locator, Method, Observation, Tracker, TrackerConfig};

use crate::{Error, Recordings};

/// What a model made of one recording, beside the truth.
#[derive(Clone, Debug)]
pub(crate) struct Heard {
    /// The truth.
    pub labels: Vec<Label>,
    /// Frames × classes.
    pub predictions: Vec<Prediction>,
    /// The number of the model's classes.
    pub classes: usize,
}

impl Heard {
    /// The model's directions where the labels say that a class is active, as the derivative paper
    /// scores them. With `derivatives` false, the derivative heads are ignored.
    pub fn with_true_activity(&self, fusion: Fusion, derivatives: bool) -> Vec<Label> {
        let mut cells: Vec<_> = self.labels.iter().map(|label| (label.class, label.frame)).collect();
        cells.retain(|&(class, frame)| class < self.classes && frame < self.predictions.len() / self.classes);
        cells.sort_unstable();
        cells.dedup();
        let mut estimates = Vec::with_capacity(cells.len());
        for event in cells.chunk_by(|a, b| (a.0, a.1 + 1) == *b) {
            let (class, first) = event[0];
            // The frame before the event matters to the literal update rule.
            let frames = first.saturating_sub(1)..first + event.len();
            let observe = |frame: usize| {
                let seen = Observation {
                    active: frame >= first,
                    ..self.predictions[frame * self.classes + class].observation
                };
                if derivatives {
                    seen
                } else {
                    Observation { derivative: None, second_derivative: None, ..seen }
                }
            };
            let positions = frames
                .clone()
                .zip(Fuser::run(fusion, frames.map(observe)))
                .filter(|&(frame, _)| frame >= first);
            estimates.extend(positions.filter_map(|(frame, position)| {
                Some(Label { frame, class, track: 0, direction: Direction::from_vector(position)? })
            }));
        }
        estimates
    }

    /// The same with the labels' derivatives in place of the model's, and a small spread: what a
    /// perfect derivative head would give.
    pub(crate) fn with_true_derivatives(&self) -> Result<Self, Error> {
        let (mut perfect, targets) =
            (self.clone(), Targets::new(&self.labels, self.predictions.len() / self.classes, self.classes)?);
        for (index, Prediction { observation, .. }) in perfect.predictions.iter_mut().enumerate() {
            let truth = |order: usize| {
                [0, 1, 2]
                    .map(|axis| targets.motion[[index / self.classes, order, axis, index % self.classes]])
            };
            (observation.derivative, observation.second_derivative) = (Some(truth(1)), None);
            observation.spreads = observation.spreads.map(|[position, _]| [position, 0.003]);
        }
        Ok(perfect)
    }

    /// What `soundward locate` would report.
    pub fn detected(&self, detection: Detection) -> Vec<Label> {
        let (mut detector, mut estimates) = (Detector::new(self.classes, detection), Vec::new());
        detector.push(&self.predictions, &mut estimates);
        detector.finish(&mut estimates);
        estimates.iter().filter_map(Estimate::label).collect()
    }
}

/// Runs each model over each recording, with white noise at each SNR (`None` for none), and keeps
/// what `keep` makes of the result and its three indices. Returns recordings × conditions × models.
pub(crate) fn hear<R: Send>(
    models: &[Model],
    recordings: &Recordings,
    snrs_db: &[Option<f32>],
    keep: impl Fn([usize; 3], Heard) -> R + Sync,
) -> Result<Vec<Vec<Vec<R>>>, Error> {
    let ambiguity = models.first().map_or(Ambiguity::None, |model| model.blueprint().array.ambiguity());
    in_each_condition(recordings, ambiguity, snrs_db, |[recording, condition], audio, labels| {
        let heard = |(model, predictions): (usize, _)| {
            keep(
                [recording, condition, model],
                Heard {
                    labels: labels.into(),
                    predictions,
                    classes: models[model].blueprint().classes.len(),
                },
            )
        };
        Ok(predict(models, audio)?.into_iter().enumerate().map(heard).collect())
    })
}

/// Returns recordings × conditions.
fn in_each_condition<R: Send>(
    recordings: &Recordings,
    ambiguity: Ambiguity,
    snrs_db: &[Option<f32>],
    work: impl Fn([usize; 2], &Audio, &[Label]) -> Result<R, Error> + Sync,
) -> Result<Vec<Vec<R>>, Error> {
    let recording = |index: usize| {
        let mut scene = recordings.get(index)?;
        ambiguity.fold_labels(&mut scene.labels);
        let condition = |(condition, snr_db): (usize, &Option<f32>)| {
            let noisy = snr_db
                .map(|snr_db| {
                    add_white_noise(
                        &scene.audio,
                        snr_db,
                        &mut seeded(Recordings::SEED, "test noise", index as u64),
                    )
                })
                .transpose()?;
            work([index, condition], noisy.as_ref().unwrap_or(&scene.audio), &scene.labels)
                .map_err(|error| Error::data(recordings.label_file(index), error))
        };
        snrs_db.iter().enumerate().map(condition).collect()
    };
    // In batches, so that work-stealing cannot start more recordings than there are threads.
    let (mut results, indices) = (Vec::new(), Vec::from_iter(0..recordings.count()));
    for batch in indices.chunks(rayon::current_num_threads()) {
        results.extend(batch.par_iter().map(|&index| recording(index)).collect::<Result<Vec<_>, Error>>()?);
    }
    Ok(results)
}

/// Models that read the same features share them.
fn predict(models: &[Model], audio: &Audio) -> Result<Vec<Vec<Prediction>>, Error> {
    let mut predictions = Vec::new();
    for alike in models.chunk_by(|a, b| {
        a.blueprint().input == b.blueprint().input && a.blueprint().array == b.blueprint().array
    }) {
        let (input, array) = (&alike[0].blueprint().input, &alike[0].blueprint().array);
        let features = input.extract(&array.microphones_of(audio.clone())?)?;
        for model in alike {
            predictions.push(model.predictor().predict_features(features.view())?);
        }
    }
    Ok(predictions)
}

/// A model's scores in one condition.
#[derive(Clone, Debug)]
pub struct Evaluation {
    /// P_d, from a direction for every class in every frame.
    pub detections: Detections,
    /// P_d as a tracker is scored: from the model's own detection, whatever the classes.
    pub classless: Detections,
    /// The DCASE 2021 metrics, from the model's own detection.
    pub dcase: Dcase,
}

/// Scores a model with white noise at each SNR (`None` for none).
pub fn evaluate(
    model: &Model,
    detection: Detection,
    recordings: &Recordings,
    snrs_db: &[Option<f32>],
) -> Result<Vec<Evaluation>, Error> {
    let keep = |_, heard: Heard| {
        [heard.detected(Detection { threshold: 0.0, ..detection }), heard.detected(detection), heard.labels]
    };
    let empty = Evaluation {
        detections: Detections::default(),
        classless: Detections::default(),
        dcase: Dcase::new(Metric::Dcase2021, model.blueprint().classes.len()),
    };
    let mut evaluations = vec![empty; snrs_db.len()];
    for conditions in hear(std::slice::from_ref(model), recordings, snrs_db, keep)? {
        for (evaluation, [everywhere, detected, labels]) in
            evaluations.iter_mut().zip(conditions.iter().flatten())
        {
            evaluation.detections.add(labels, everywhere);
            evaluation.classless.add_classless(labels, detected);
            evaluation.dcase.add(labels, detected)?;
        }
    }
    Ok(evaluations)
}

/// Scores the tracker with white noise at each SNR (`None` for none).
pub fn evaluate_tracker(
    array: &MicArray,
    method: Method,
    recordings: &Recordings,
    snrs_db: &[Option<f32>],
) -> Result<Vec<Detections>, Error> {
    let track = |_, audio: &Audio, labels: &[Label]| {
        let mut tracker = Tracker::new(TrackerConfig {
            method,
            ..TrackerConfig::new(array.clone(), audio.sample_rate_hz())
        })?;
        let mut detections = Detections::default();
        detections.add_classless(
            labels,
            &tracker.locate(audio)?.iter().filter_map(Estimate::label).collect::<Vec<_>>(),
        );
        Ok(detections)
    };
    let mut totals = vec![Detections::default(); snrs_db.len()];
    for conditions in in_each_condition(recordings, array.ambiguity(), snrs_db, track)? {
        totals.iter_mut().zip(&conditions).for_each(|(total, detections)| total.merge(detections));
    }
    Ok(totals)
}
