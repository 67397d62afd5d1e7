use std::path::PathBuf;

use anyhow::Result;
use soundward::{SalsaImport, crnn::FrequencyPooling, salsa::Kind};

use crate::{
    print::{note, notify},
    train::OutputArguments,
};

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
enum PoolName {
    Avg,
    Max,
    AvgMax,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// SALSA's weights: a PyTorch or Lightning zip checkpoint, or safetensors
    weights: PathBuf,
    /// The scaler that they were trained with
    #[arg(long, value_name = "FILE.h5")]
    scaler: PathBuf,
    #[command(flatten)]
    output: OutputArguments,
    /// The features that they were trained on [default: the scaler's, or salsa-lite]
    #[arg(long, value_parser = ["salsa-lite", "salsa-ipd"])]
    features: Option<String>,
    /// The array that they were trained for
    #[arg(long, value_name = "NAME|FILE", default_value = "tau")]
    array: PathBuf,
    /// A name for each class [default: their indices]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    classes: Option<Vec<String>>,
    /// The `freq_pool` of SALSA's configuration [default: avg]
    #[arg(long, value_enum)]
    freq_pool: Option<PoolName>,
    /// Its `output_format` [default: reg_xyz]
    #[arg(long, value_parser = ["reg_xyz", "accdoa"])]
    output_format: Option<String>,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let import = SalsaImport {
            features: self.features.map(|name| if name == "salsa-ipd" { Kind::Ipd } else { Kind::Lite }),
            array: self.array,
            classes: self.classes,
            freq_pool: self.freq_pool.map(|name| match name {
                PoolName::Avg => FrequencyPooling::Mean,
                PoolName::Max => FrequencyPooling::Max,
                PoolName::AvgMax => FrequencyPooling::MeanPlusMax,
            }),
            output_format_is_accdoa: self.output_format.map(|name| name == "accdoa"),
            ..SalsaImport::new(self.weights, self.scaler)
        };
        let output = self.output.output();
        let model = import.run(&output, &notify)?;
        note(format_args!("wrote {}: {} classes", output.path.display(), model.blueprint().classes.len()));
        Ok(())
    }
}
