//! The experiment of Pandey, Jaiswal, Phan and Nannuru, with the controls that it lacks.

mod report;
mod score;

use std::path::PathBuf;

pub use report::{DerivativeReport, MethodScores, Trajectories};
use soundward_core::MicArray;
use soundward_crnn::{self as crnn, Input, LossConfig, Model, NetworkConfig, Recipe};
use soundward_io::{Split, write_file};
use soundward_nn::{Examples, FitConfig, Weights};
use soundward_salsa as salsa;
use soundward_sim::{SceneConfig, Sounds};

use crate::{
    ChunkExamples, Chunks, Error, FolderSounds, Monitor, RecordedChunks, Running, SimulatedScenes, TestSet,
    markdown::TABLE_FILE, training::KeptModel,
};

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
            recipe.fit = FitConfig {
                steps,
                validate_every: steps / 4,
                batch_size: 16,
                learning_rate: 2e-3,
                ..recipe.fit
            };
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

/// The whole experiment, on the TAU tetrahedron.
#[derive(Clone, Debug)]
pub struct DerivativeExperiment {
    /// TAU-NIGENS 2021, or a set like it. With sounds, the training scenes are simulated too.
    pub data: TestSet,
    /// Its size. The default is the paper's for stored audio, and the small one for simulated.
    pub scale: Option<Scale>,
    /// Replaces each network's steps.
    pub steps: Option<usize>,
    /// How many times each network is trained.
    pub seeds: usize,
    /// Applies SALSA's augmentations.
    pub augment: bool,
    /// The source of the frozen body. Without it, one is trained with SALSA's loss.
    pub pretrained: Option<Model>,
    /// The tables and the finished models are kept here, and those are not trained again.
    pub folder: PathBuf,
    /// How the training is carried out.
    pub running: Running,
}

/// One of the networks that are compared.
#[derive(Clone, Copy, Debug)]
struct Variant {
    /// Table II's networks have a frozen, pretrained body. Table I's start from scratch.
    is_frozen: bool,
    /// The paper's Model 1 has the derivative head, and its Model 2 does not.
    has_derivative_head: bool,
    /// From 1.
    seed: usize,
}

impl Variant {
    fn name(self) -> String {
        let start = if self.is_frozen { "frozen" } else { "scratch" };
        format!("{start}-model{}-seed{}", if self.has_derivative_head { 1 } else { 2 }, self.seed)
    }
}

/// The experiment with its defaults filled in and its sounds opened.
struct Trainings<'a> {
    experiment: &'a DerivativeExperiment,
    scale: Scale,
    array: MicArray,
    classes: Vec<String>,
    /// For training and for validation, if the scenes are simulated.
    sounds: Option<(FolderSounds, FolderSounds)>,
    monitor: Monitor<'a>,
}

impl DerivativeExperiment {
    /// Trains what is missing, scores it all, and writes `tables.md`.
    pub fn run(&self, monitor: Monitor) -> Result<DerivativeReport, Error> {
        self.running.device.device()?;
        if self.seeds == 0 {
            return Err(Error::Settings("the setting `seeds` must be at least 1".into()));
        }
        let validation = self.data.recordings(Split::Validation, &MicArray::tau())?;
        let test = self.data.recordings(Split::Test, &MicArray::tau())?;
        let sounds = self.data.sounds_of(Split::Train)?.zip(self.data.sounds_of(Split::Validation)?);
        let mut scale =
            self.scale.clone().unwrap_or_else(if sounds.is_some() { Scale::small } else { Scale::paper });
        if let Some(steps) = self.steps {
            scale.recipe.fit.steps = steps;
            scale.pretraining.fit.steps = steps;
        }
        let classes = match &sounds {
            Some((training, _)) => training.classes().to_vec(),
            None => self.data.dataset.classes()?,
        };
        let conditions = format!(
            "{test}; stem width {}, {} bins, {} steps of {} chunks. P_d in percent: the mean over {} seed(s) ± its standard deviation.",
            scale.width,
            scale.features.bins(),
            scale.recipe.fit.steps,
            scale.recipe.fit.batch_size,
            self.seeds
        );
        let trainings =
            Trainings { experiment: self, scale, array: test.array().clone(), classes, sounds, monitor };
        let models = trainings.all_variants()?;
        let report = DerivativeReport::new(conditions, trainings.classes, self.seeds);
        let report = score::fill(report, &models, &validation, &test)?;
        write_file(TABLE_FILE, &self.folder.join("tables.md"), report.to_string().as_bytes())?;
        Ok(report)
    }
}

impl Trainings<'_> {
    fn all_variants(&self) -> Result<Vec<(Variant, Model)>, Error> {
        let pretrained = match &self.experiment.pretrained {
            Some(model) => model.clone(),
            None => {
                self.model("pretrained", self.salsa_network(), &self.scale.pretraining, None, Weights::new())?
            }
        };
        let mut models = Vec::new();
        for is_frozen in [false, true] {
            for seed in 1..=self.experiment.seeds {
                for has_derivative_head in [false, true] {
                    let variant = Variant { is_frozen, has_derivative_head, seed };
                    models.push((variant, self.variant(variant, &pretrained)?));
                }
            }
        }
        Ok(models)
    }

    fn salsa_network(&self) -> NetworkConfig {
        NetworkConfig::salsa(self.scale.width, self.classes.len())
    }

    fn variant(&self, variant: Variant, pretrained: &Model) -> Result<Model, Error> {
        let mut recipe = Recipe { loss: LossConfig::paper(), ..self.scale.recipe.clone() };
        recipe.fit.seed = variant.seed as u64;
        let mut network = self.salsa_network();
        let mut start = Weights::new();
        if variant.is_frozen {
            recipe.fit.frozen = vec!["body".into(), "gru".into()];
            network = NetworkConfig {
                classes: self.classes.len(),
                activity_from_length: false,
                ..pretrained.blueprint().network.clone()
            };
            start = pretrained.weights().clone();
            start.retain(|name, _| !name.starts_with("head."));
        }
        network.derivatives = variant.has_derivative_head.into();
        network.detach_activity = true;
        // A body from elsewhere has a scaler of its own, which the networks from scratch must not borrow.
        let shares_features = variant.is_frozen || self.experiment.pretrained.is_none();
        let input = shares_features.then(|| pretrained.blueprint().input.clone());
        self.model(&variant.name(), network, &recipe, input, start)
    }

    fn model(
        &self,
        name: &str,
        network: NetworkConfig,
        recipe: &Recipe,
        input: Option<Input>,
        start: Weights,
    ) -> Result<Model, Error> {
        let DerivativeExperiment { augment, folder, running, .. } = self.experiment;
        let mut examples = match input {
            Some(input) => ChunkExamples::new(self.chunks(recipe)?, input),
            None => ChunkExamples::with_salsa(self.chunks(recipe)?, self.scale.features.clone())?,
        };
        if *augment {
            examples = examples.augmented(&self.array, recipe.fit.seed)?;
        }
        let mut blueprint = examples.blueprint(network, self.array.clone(), self.classes.clone());
        let mut description =
            format!("{}; augmented: {augment}; {}", blueprint.trained_on, soundward_nn::identity(recipe));
        if !start.is_empty() {
            description += &format!("; on the body {}", soundward_nn::fingerprint(&start)?);
        }
        let kept = KeptModel { stem: folder.join(name), recipe: description, data: examples.fingerprint()? };
        blueprint.trained_on = kept.trained_on();
        let trained_on = |model: &Model| {
            (model.blueprint().network == blueprint.network).then(|| model.blueprint().trained_on.clone())
        };
        kept.load_or_train(*running, self.monitor, trained_on, |session| {
            // The heads are meant to start afresh.
            session.on_warning.take_if(|_| !start.is_empty());
            Ok(crnn::train(blueprint.clone(), recipe, &examples, start, session)?.0)
        })
    }

    fn chunks(&self, recipe: &Recipe) -> Result<Box<dyn Chunks>, Error> {
        Ok(match self.sounds.clone() {
            None => Box::new(RecordedChunks::new(
                &self.experiment.data.dataset,
                &self.array,
                self.classes.len(),
                recipe,
            )?),
            // Like TAU's scenes, and with no white noise: the paper adds that only to its test.
            Some((training, validation)) => Box::new(SimulatedScenes::new(
                &self.array,
                training,
                Some(validation),
                SceneConfig::default(),
                recipe,
            )?),
        })
    }
}
