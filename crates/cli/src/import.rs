use std::path::PathBuf;

use anyhow::{Context, Result};
use soundward::{
    crnn::Model,
    io::{FeatureFile, read_scaler},
    nn::read_foreign_weights,
    salsa::{Config, Kind, Scaler},
};

use crate::{inputs, models::ModelOutput, print::note};

#[derive(clap::Args)]
pub struct Arguments {
    /// SALSA's weights: a PyTorch or Lightning zip checkpoint, or safetensors
    weights: PathBuf,
    /// The scaler that they were trained with
    #[arg(long, value_name = "FILE.h5")]
    scaler: PathBuf,
    #[command(flatten)]
    output: ModelOutput,
    /// The features that they were trained on [default: the scaler's, or salsa-lite]
    #[arg(long, value_parser = ["salsa-lite", "salsa-ipd"])]
    features: Option<String>,
    /// The array that they were trained for
    #[arg(long, value_name = "NAME|FILE", default_value = "tau")]
    array: PathBuf,
    /// A name for each class [default: their indices]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    classes: Option<Vec<String>>,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        self.output.check([&self.weights, &self.scaler, &self.array])?;
        let (weights, file, scaler_name) =
            (read_foreign_weights(&self.weights)?, FeatureFile::open(&self.scaler)?, || {
                self.scaler.display().to_string()
            });
        let [mean, deviation] = read_scaler(&file)?;
        let mut features = file
            .settings()
            .map_or(Ok(Config::lite(mean.nrows())), |settings| serde_json::from_value(settings.clone()))
            .with_context(scaler_name)?;
        if let Some(name) = &self.features {
            features.kind = if name == "salsa-ipd" { Kind::Ipd } else { Kind::Lite };
        }
        let scaler = Scaler::new(mean, deviation)
            .and_then(|scaler| scaler.check(&features).map(|()| scaler))
            .with_context(scaler_name)?;
        let model = Model::import(&weights, features, scaler, inputs::array(&self.array)?, self.classes)
            .with_context(|| self.weights.display().to_string())?;
        model.save(&self.output.out)?;
        note(format_args!(
            "wrote {}: {} classes",
            self.output.out.display(),
            model.blueprint().classes.len()
        ));
        Ok(())
    }
}
