//! The experiment of Pandey, Jaiswal, Phan and Nannuru, with the controls that it lacks.

use std::path::PathBuf;

use soundward_core::{Label, MicArray};
use soundward_crnn::{self as crnn, Input, LossConfig, Model, NetworkConfig, Recipe};
use soundward_metrics::Detections;
use soundward_nn::{Session, Weights};
use soundward_salsa as salsa;
use soundward_sim::SceneConfig;
use soundward_track::{Fusion, Kalman};

use super::evaluation::{Heard, hear};
use crate::{
    ChunkExamples, Chunks, Dataset, Error, FolderSounds, RecordedChunks, Recordings, SimulatedScenes, fusion,
};

/// Clean, and the paper's two levels of white noise.
pub const SNRS_DB: [Option<f32>; 3] = [None, Some(-2.0), Some(-5.0)];

/// The size of the experiment.
#[derive(Clone, Debug)]
pub struct Scale {
    /// The features.
    pub features: salsa::Config,
    /// The width of the stem.
    pub width: usize,
    /// For the networks that are compared.
    pub recipe: Recipe,
    /// For the network whose body is then frozen.
    pub pretraining: Recipe,
}

impl Scale {
    /// As published.
    pub fn paper() -> Self {
        Self {
            features: salsa::Config::lite(4),
            width: 64,
            recipe: Recipe::paper(),
            pretraining: Recipe::salsa(),
        }
    }

    /// A quarter of the width, bins up to 3 kHz, and a short schedule at a higher rate.
    pub fn small() -> Self {
        let shrink = |mut recipe: Recipe, steps| {
            (recipe.fit.steps, recipe.fit.validate_every, recipe.fit.batch_size, recipe.fit.learning_rate) =
                (steps, steps / 4, 16, 2e-3);
            Recipe { chunk_frames: 40, ..recipe }
        };
        Self {
            features: salsa::Config { max_hz: 3_050.0, ..salsa::Config::lite(4) },
            width: 16,
            recipe: shrink(Recipe::paper(), 1200),
            pretraining: shrink(Recipe::salsa(), 2400),
        }
    }
}

/// What the networks are trained on.
pub enum TrainingData {
    /// TAU-NIGENS 2021, or a set like it.
    Recorded(Dataset),
    /// Simulated scenes, from training and validation sounds.
    Simulated(FolderSounds, FolderSounds),
}

/// The whole experiment.
pub struct Experiment {
    /// Its size.
    pub scale: Scale,
    /// The training data.
    pub data: TrainingData,
    /// The classes' names.
    pub classes: Vec<String>,
    /// How many times each network is trained.
    pub seeds: u64,
    /// Applies SALSA's augmentations.
    pub augment: bool,
    /// The source of the frozen body. Without it, one is trained with SALSA's loss.
    pub pretrained: Option<Model>,
    /// Finished models are kept here, and are not trained again.
    pub folder: PathBuf,
}

/// A line of the tables: one method's scores for each condition and seed.
#[derive(Clone, Debug)]
pub struct Row {
    /// The method, in words.
    pub method: &'static str,
    /// [`SNRS_DB`] × seeds.
    pub detections: Vec<Vec<Detections>>,
}

/// The results.
#[derive(Clone, Debug)]
pub struct Report {
    /// Table I (from scratch) and Table II (on a frozen body).
    pub tables: [Vec<Row>; 2],
    /// The first test recording: its truth, and the first seed's Model 1 and Model 2 from scratch.
    pub trajectories: [Vec<Label>; 3],
}

/// Each method's name, whether its network has the derivative head, whether that is used, and its
/// fusion, which for the plain smoother is chosen on the validation recordings.
const METHODS: [(&str, bool, bool, Option<Fusion>); 5] = [
    ("Model 1: derivative head, update rule", true, true, Some(Fusion::Paper)),
    ("Model 2: no derivative head", false, false, Some(Fusion::None)),
    ("Model 1, raw output", true, false, Some(Fusion::None)),
    ("Model 1, rule with a zero derivative", true, false, Some(Fusion::Paper)),
    ("Model 2, best plain smoother", false, false, None),
];

impl Experiment {
    /// Trains what is missing, with a session from `session_for` each run's name, and scores it all.
    pub fn run<'a>(
        &self,
        validation: &Recordings,
        test: &Recordings,
        mut session_for: impl FnMut(&str) -> Session<'a>,
    ) -> Result<Report, Error> {
        let salsa = NetworkConfig::salsa(self.scale.width, self.classes.len());
        let pretrained = match &self.pretrained {
            Some(model) => model.clone(),
            None => self.model(
                "pretrained",
                salsa.clone(),
                &self.scale.pretraining,
                None,
                Weights::new(),
                &mut session_for,
            )?,
        };
        let mut body = pretrained.weights().clone();
        body.retain(|name, _| !name.starts_with("head."));
        // Tables × seeds × (without, with) the derivative head.
        let mut models = Vec::new();
        for frozen in [false, true] {
            for (seed, derivatives) in (1..=self.seeds).flat_map(|seed| [(seed, 0), (seed, 1)]) {
                let mut recipe = Recipe { loss: LossConfig::paper(), ..self.scale.recipe.clone() };
                recipe.fit.seed = seed;
                recipe.fit.frozen = if frozen { vec!["body".into(), "gru".into()] } else { Vec::new() };
                let base = if frozen { pretrained.blueprint().network.clone() } else { salsa.clone() };
                let network =
                    NetworkConfig { derivatives, detach_activity: true, classes: self.classes.len(), ..base };
                let name = format!(
                    "{}-model{}-seed{seed}",
                    if frozen { "frozen" } else { "scratch" },
                    2 - derivatives
                );
                let input =
                    (frozen || self.pretrained.is_none()).then(|| pretrained.blueprint().input.clone());
                models.push(self.model(
                    &name,
                    network,
                    &recipe,
                    input,
                    if frozen { body.clone() } else { Weights::new() },
                    &mut session_for,
                )?);
            }
        }
        self.score(&models, validation, test)
    }

    fn model<'a>(
        &self,
        name: &str,
        network: NetworkConfig,
        recipe: &Recipe,
        input: Option<Input>,
        start: Weights,
        session_for: &mut impl FnMut(&str) -> Session<'a>,
    ) -> Result<Model, Error> {
        let (path, array) = (self.folder.join(format!("{name}.safetensors")), MicArray::tau());
        let chunks: Box<dyn Chunks> = match &self.data {
            TrainingData::Recorded(dataset) => {
                Box::new(RecordedChunks::new(dataset, &array, self.classes.len(), recipe)?)
            }
            // Like TAU's scenes, and with no white noise: the paper adds that only to its test.
            TrainingData::Simulated(sounds, held_out) => Box::new(SimulatedScenes::new(
                &array,
                sounds.clone(),
                Some(held_out.clone()),
                SceneConfig::default(),
                recipe,
            )?),
        };
        let mut examples = match input {
            Some(input) => ChunkExamples::new(chunks, input),
            None => ChunkExamples::with_salsa(chunks, self.scale.features.clone())?,
        };
        if self.augment {
            examples = examples.augmented(&array, recipe.fit.seed)?;
        }
        let mut blueprint = examples.blueprint(network, array, self.classes.clone());
        blueprint.trained_on += &format!("; augmented: {}; {}", self.augment, soundward_nn::identity(recipe));
        if !start.is_empty() {
            blueprint.trained_on +=
                &format!("; on the body {}", soundward_nn::fingerprint(&start).map_err(crnn::Error::from)?);
        }
        if path.exists() {
            let model = Model::load(&path)?;
            let same = (&model.blueprint().network, &model.blueprint().trained_on)
                == (&blueprint.network, &blueprint.trained_on);
            return if same { Ok(model) } else { Err(Error::other_experiment(path)) };
        }
        let mut session = session_for(name);
        let (model, _) = crnn::train(blueprint, recipe, &examples, start, &mut session)?;
        model.save(path)?;
        session.discard_checkpoint();
        Ok(model)
    }

    fn score(&self, models: &[Model], validation: &Recordings, test: &Recordings) -> Result<Report, Error> {
        let seeds = self.seeds as usize;
        // One smoother for each table and condition, from the first seed's Model 2.
        let tuning =
            hear(&[models[0].clone(), models[2 * seeds].clone()], validation, &SNRS_DB, |_, heard| heard)?;
        let candidates = fusion::plain_smoothers(Kalman::SMOOTHER.lag);
        let smoothers = [0, 1].map(|table| {
            [0, 1, 2].map(|condition| {
                fusion::tune(
                    &tuning.iter().map(|heard| heard[condition][table].clone()).collect::<Vec<_>>(),
                    &candidates,
                    false,
                )
            })
        });
        drop(tuning);

        let empty = || {
            METHODS
                .iter()
                .map(|&(method, ..)| Row {
                    method,
                    detections: vec![vec![Detections::default(); seeds]; SNRS_DB.len()],
                })
                .collect()
        };
        let mut report = Report { tables: [empty(), empty()], trajectories: Default::default() };
        let keep = |[recording, condition, model]: [usize; 3], heard: Heard| {
            let methods =
                METHODS.iter().enumerate().filter(|(_, (_, has_head, ..))| *has_head == (model % 2 == 1));
            let score =
                |(row, &(_, _, derivatives, fusion)): (usize, &(&str, bool, bool, Option<Fusion>))| {
                    let estimates = heard.with_true_activity(
                        fusion.unwrap_or(smoothers[model / (2 * seeds)][condition]),
                        derivatives,
                    );
                    let mut detections = Detections::default();
                    detections.add(&heard.labels, &estimates);
                    (
                        row,
                        detections,
                        (recording == 0 && condition == 0 && model < 2 && row < 2)
                            .then(|| (heard.labels.clone(), estimates)),
                    )
                };
            methods.map(score).map(|scored| (condition, model, scored)).collect::<Vec<_>>()
        };
        for (condition, model, (row, detections, drawn)) in
            hear(models, test, &SNRS_DB, keep)?.into_iter().flatten().flatten().flatten()
        {
            report.tables[model / (2 * seeds)][row].detections[condition][model / 2 % seeds]
                .merge(&detections);
            if let Some((labels, estimates)) = drawn {
                (report.trajectories[0], report.trajectories[1 + row]) = (labels, estimates);
            }
        }
        Ok(report)
    }
}
