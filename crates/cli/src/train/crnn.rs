use std::path::PathBuf;

use anyhow::{Context, Result};
use soundward::{
    crnn,
    lab::{ChunkExamples, Chunks, CrnnPreset, Dataset, FolderSounds, RecordedChunks, SimulatedScenes},
    sim::{SceneConfig, Sounds},
};

use super::Shared;
use crate::{inputs, models::crnn_model};

#[derive(Clone, Copy, clap::ValueEnum)]
enum PresetName {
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
pub struct Arguments {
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
    preset: PresetName,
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

impl Arguments {
    pub fn run(self) -> Result<()> {
        let Self { shared, .. } = &self;
        shared.output.check(self.array.iter().chain(&shared.from))?;
        shared.running.prepare()?;
        let preset = match self.preset {
            PresetName::Compact => CrnnPreset::Compact,
            PresetName::Streaming => CrnnPreset::Streaming,
            PresetName::Paper => CrnnPreset::Paper,
            PresetName::Salsa => CrnnPreset::Salsa,
        };
        let (array, mut recipe) =
            (inputs::array(self.array.as_deref().unwrap_or("tau".as_ref()))?, preset.recipe());
        recipe.fit = shared.adjust(recipe.fit)?;
        recipe.loss.learn_weights = self.learn_loss_weights;
        recipe.chunk_frames =
            self.chunk_seconds.map_or(recipe.chunk_frames, |seconds| 10 * usize::from(seconds));
        let start = shared.from.as_deref().map(crnn_model).transpose()?;
        let (classes, chunks): (_, Box<dyn Chunks>) = match (&self.data, &self.sounds) {
            (Some(folder), _) => {
                let dataset = Dataset::open(folder)?;
                let classes = dataset.classes()?;
                let chunks = RecordedChunks::new(&dataset, &array, classes.len(), &recipe)?;
                (classes, Box::new(chunks))
            }
            (_, folder) => {
                let open = |folder| FolderSounds::open(folder, &shared.classes, preset.sample_rate_hz());
                let sounds = open(folder.as_ref().context("no data")?)?;
                (
                    sounds.classes().to_vec(),
                    Box::new(SimulatedScenes::new(
                        &array,
                        sounds,
                        shared.validation.as_ref().map(open).transpose()?,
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
