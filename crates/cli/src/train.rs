use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use soundward::{
    binaural::{self, Cue},
    crnn,
    elevation::{self, NetworkConfig},
    lab::{
        ChunkExamples, Chunks, CrnnPreset, Dataset, FolderSounds, HeadFrames, HeadFramesConfig,
        RecordedChunks, SimulatedScenes,
    },
    nn::{FitConfig, Optimiser},
    sim::{SceneConfig, Sounds},
};

use crate::{
    common::{self, AnyModel, ModelOutput, note},
    progress::Running,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// A CRNN that detects and locates classes of sound, for any array
    Crnn(CrnnArguments),
    /// A network that tells the elevation of sounds in front of one head
    Elevation(ElevationArguments),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Crnn(arguments) => arguments.run(),
            Self::Elevation(arguments) => arguments.run(),
        }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OptimiserName {
    Sgd,
    Adam,
}

/// What both networks' training takes. A setting that is left out is the preset's.
#[derive(clap::Args)]
struct Shared {
    #[command(flatten)]
    output: ModelOutput,
    /// Held-out sounds, which choose the best weights and allow early stopping
    #[arg(long, value_name = "DIR")]
    validation: Option<PathBuf>,
    /// Use only these class folders of the sounds
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    classes: Vec<String>,
    /// The most steps to take
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// Examples in a step
    #[arg(long, value_name = "N")]
    batch_size: Option<usize>,
    /// The highest learning rate
    #[arg(long, value_name = "RATE")]
    learning_rate: Option<f32>,
    #[arg(long, value_enum, alias = "optimizer")]
    optimiser: Option<OptimiserName>,
    /// Steps between validations and lines of the log
    #[arg(long, value_name = "N")]
    validate_every: Option<usize>,
    /// Stop after this many validations that are no better
    #[arg(long, value_name = "N")]
    patience: Option<usize>,
    /// Start from this model's features and weights
    #[arg(long, value_name = "NAME|FILE")]
    from: Option<PathBuf>,
    /// Leave these layers as they are: body, gru, head.x, layer.0 and so on
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    freeze: Vec<String>,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    running: Running,
}

impl Shared {
    fn adjust(&self, preset: FitConfig) -> Result<FitConfig> {
        let steps = self.steps.unwrap_or(preset.steps);
        let config = FitConfig {
            steps,
            batch_size: self.batch_size.unwrap_or(preset.batch_size),
            learning_rate: self.learning_rate.unwrap_or(preset.learning_rate),
            optimiser: match (self.optimiser, preset.optimiser) {
                (Some(OptimiserName::Sgd), _) => Optimiser::Sgd,
                (Some(OptimiserName::Adam), Optimiser::Sgd) => Optimiser::Adam { weight_decay: 0.0 },
                (_, preset) => preset,
            },
            validate_every: self.validate_every.unwrap_or(preset.validate_every.min(steps.div_ceil(4))),
            patience: self.patience.or(preset.patience),
            frozen: self.freeze.clone(),
            seed: self.seed,
            ..preset
        };
        config.validate()?;
        Ok(config)
    }

    fn validation(&self, sample_rate_hz: u32) -> Result<Option<FolderSounds>> {
        Ok(self
            .validation
            .as_ref()
            .map(|folder| FolderSounds::open(folder, &self.classes, sample_rate_hz))
            .transpose()?)
    }

    /// Runs `train`, which also saves the model, and only then drops the checkpoint.
    fn run(
        &self,
        held_out: bool,
        train: impl FnOnce(&mut soundward::nn::Session) -> Result<()>,
    ) -> Result<()> {
        if !held_out {
            anyhow::ensure!(self.patience.is_none(), "--patience needs validation data");
            note("there is no validation data, so the last weights are kept");
        }
        let mut session = self.running.session(&self.output.out);
        train(&mut session)?;
        session.discard_checkpoint();
        note(format_args!("wrote {}", self.output.out.display()));
        Ok(())
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CrnnPresetName {
    /// The built-in model's features and small network, which train on a CPU
    Compact,
    /// The same, causal, for live use
    Streaming,
    /// The derivative paper's network and schedule
    Paper,
    /// SALSA-Lite's network, loss and schedule
    Salsa,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct CrnnArguments {
    /// Labelled recordings in the TAU or STARSS layout
    #[arg(long, value_name = "DIR", group = "source", conflicts_with_all = ["validation", "classes"])]
    data: Option<PathBuf>,
    /// Or a folder with a subfolder of sounds for each class, for scenes simulated on the fly
    #[arg(long, value_name = "DIR", group = "source", requires = "array")]
    sounds: Option<PathBuf>,
    /// The array: a built-in name, or a TOML file [default with --data: tau]
    #[arg(long, value_name = "NAME|FILE")]
    array: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "compact")]
    preset: CrnnPresetName,
    /// Channels in the first stage; multiples of 16 are fastest
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// The derivatives of the direction to predict: 0, 1 or 2
    #[arg(long, value_name = "N")]
    derivatives: Option<usize>,
    /// The length of a training example
    #[arg(long, value_name = "S", value_parser = clap::value_parser!(u16).range(1..=60))]
    chunk_seconds: Option<u16>,
    /// Learn the weights of the loss's terms
    #[arg(long)]
    learn_loss_weights: bool,
    /// Apply SALSA's channel swaps, frequency shifts and cut-outs
    #[arg(long)]
    augment: bool,
    #[command(flatten)]
    shared: Shared,
}

impl CrnnArguments {
    fn run(self) -> Result<()> {
        let Self { shared, .. } = &self;
        shared.output.check(self.array.iter().chain(&shared.from))?;
        shared.running.prepare()?;
        let preset = match self.preset {
            CrnnPresetName::Compact => CrnnPreset::Compact,
            CrnnPresetName::Streaming => CrnnPreset::Streaming,
            CrnnPresetName::Paper => CrnnPreset::Paper,
            CrnnPresetName::Salsa => CrnnPreset::Salsa,
        };
        let (array, mut recipe) =
            (common::array(self.array.as_deref().unwrap_or("tau".as_ref()))?, preset.recipe());
        recipe.fit = shared.adjust(recipe.fit)?;
        recipe.loss.learn_weights = self.learn_loss_weights;
        recipe.chunk_frames =
            self.chunk_seconds.map_or(recipe.chunk_frames, |seconds| 10 * usize::from(seconds));
        let start = shared.from.as_deref().map(common::crnn_model).transpose()?;
        let (classes, chunks): (_, Box<dyn Chunks>) = match (&self.data, &self.sounds) {
            (Some(folder), _) => {
                let dataset = Dataset::open(folder)?;
                let classes = dataset.classes()?;
                let chunks = RecordedChunks::new(&dataset, &array, classes.len(), &recipe)?;
                (classes, Box::new(chunks))
            }
            (_, folder) => {
                let sounds = FolderSounds::open(
                    folder.as_ref().context("no data")?,
                    &shared.classes,
                    preset.sample_rate_hz(),
                )?;
                (
                    sounds.classes().to_vec(),
                    Box::new(SimulatedScenes::new(
                        &array,
                        sounds,
                        shared.validation(preset.sample_rate_hz())?,
                        SceneConfig::training(),
                        &recipe,
                    )?),
                )
            }
        };
        let held_out = chunks.validation_count() > 0;
        let same_array = start.as_ref().filter(|model| model.blueprint().array.same_geometry(&array));
        let mut examples = match same_array {
            Some(model) => ChunkExamples::new(chunks, model.blueprint().input.clone()),
            None => preset.examples(chunks, &array)?,
        };
        if self.augment {
            examples = examples.augmented(&array, recipe.fit.seed)?;
        }
        let width = self.width.or(start.as_ref().map(|model| model.blueprint().network.body.stages[0].width));
        let mut network = preset.network(width.unwrap_or(preset.width()), classes.len());
        network.derivatives = self.derivatives.unwrap_or(network.derivatives);
        let mut blueprint = examples.blueprint(network, array, classes);
        let weights = start
            .as_ref()
            .map(|model| model.start_for(&mut blueprint))
            .transpose()
            .context("--from does not suit this preset")?;
        shared.run(held_out, |session| {
            Ok(crnn::train(blueprint, &recipe, &examples, weights.unwrap_or_default(), session)?
                .0
                .save(&shared.output.out)?)
        })
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ElevationPresetName {
    /// The built-in model's: whitened features, the absolute error and Adam
    Tuned,
    /// The paper's: raw features, the squared error and SGD
    Paper,
}

#[derive(clap::Args)]
pub struct ElevationArguments {
    /// The head
    #[arg(long, value_name = "FILE.sofa")]
    hrtf: PathBuf,
    /// A folder of speech or other sounds, at any depth
    #[arg(long, value_name = "DIR")]
    sounds: PathBuf,
    #[arg(long, value_enum, default_value = "tuned")]
    preset: ElevationPresetName,
    /// The features: any of ild, itd, ccf, gfe and mfcc
    #[arg(long, value_delimiter = ',', default_value = "mfcc,ccf", conflicts_with = "from")]
    cues: Vec<Cue>,
    #[command(flatten)]
    shared: Shared,
}

impl ElevationArguments {
    fn run(self) -> Result<()> {
        let (Self { shared, .. }, tuned) = (&self, self.preset == ElevationPresetName::Tuned);
        shared.output.check([&self.hrtf].into_iter().chain(&shared.from))?;
        shared.running.prepare()?;
        let (cues, network, start) = match shared.from.as_deref().map(AnyModel::load).transpose()? {
            Some(AnyModel::Elevation(model)) => {
                (model.blueprint().cues.clone(), model.blueprint().network.clone(), model.weights().clone())
            }
            Some(AnyModel::Crnn(_)) => bail!("--from names a CRNN, but an elevation model is needed"),
            None => {
                let mut cues = binaural::Config::paper(&self.cues);
                (cues.normalise_ccf, cues.interpolate_itd, cues.gammatone.decibels) = (tuned, tuned, tuned);
                (
                    cues,
                    if tuned { NetworkConfig::tuned() } else { NetworkConfig::paper() },
                    Default::default(),
                )
            }
        };
        let open = |folder: &PathBuf| match &shared.classes[..] {
            [] => FolderSounds::open_unclassed(folder, cues.sample_rate_hz),
            classes => FolderSounds::open(folder, classes, cues.sample_rate_hz),
        };
        let (sounds, validation) = (open(&self.sounds)?, shared.validation.as_ref().map(open).transpose()?);
        let epoch = if tuned { HeadFramesConfig::TUNED } else { HeadFramesConfig::PAPER };
        let frames = HeadFrames::new(
            &common::head(&self.hrtf)?,
            cues.clone(),
            sounds,
            validation.as_ref().map(|sounds| sounds as _),
            epoch,
            shared.seed,
        )?;
        let mut recipe =
            if tuned { elevation::Recipe::tuned() } else { elevation::Recipe::paper(frames.epoch_frames()) };
        recipe.fit = shared.adjust(recipe.fit)?;
        let head = self.hrtf.file_stem().unwrap_or_default().to_string_lossy().into();
        let blueprint = elevation::Blueprint { cues, network, head, trained_on: frames.describe() };
        shared.run(validation.is_some(), |session| {
            Ok(elevation::train(blueprint, &recipe, &frames, start, session)?.0.save(&shared.output.out)?)
        })
    }
}
