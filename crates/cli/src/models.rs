//! Models by name or file, and where a new one goes.

use anyhow::{Context, Result, bail, ensure};
use soundward::{
    crnn,
    elevation::{self, sphere},
    lab::tracker::TrackerModel,
    nn::ModelFile,
    track::Network,
};
use std::path::{Path, PathBuf};

use crate::batch::protect;

pub enum AnyModel {
    Crnn(Box<crnn::Model>),
    Elevation(Box<elevation::Model>),
    Sphere(Box<sphere::Model>),
    Tracker(TrackerModel),
}

impl AnyModel {
    pub const BUILT_IN: [&str; 4] = ["binaural", "elevation", "events", "tracker"];

    pub fn load(name: &Path) -> Result<Self> {
        let model = match name.to_string_lossy().to_lowercase().as_str() {
            "binaural" => Self::Sphere(sphere::Model::built_in()?.into()),
            "events" => Self::Crnn(crnn::Model::built_in()?.into()),
            "elevation" => Self::Elevation(elevation::Model::built_in()?.into()),
            "tracker" => Self::Tracker(TrackerModel::built_in()?),
            _ if !name.exists() => bail!(
                "{}: no such model file, and the built-in models are {}",
                name.display(),
                Self::BUILT_IN.join(", ")
            ),
            _ => {
                let (file, path) = (ModelFile::load(name)?, || name.display().to_string());
                match file.kind() {
                    crnn::Model::KIND => Self::Crnn(crnn::Model::from_file(file).with_context(path)?.into()),
                    elevation::Model::KIND => {
                        Self::Elevation(elevation::Model::from_file(file).with_context(path)?.into())
                    }
                    sphere::Model::KIND => {
                        Self::Sphere(sphere::Model::from_file(file).with_context(path)?.into())
                    }
                    Network::KIND => Self::Tracker(TrackerModel::from_file(file).with_context(path)?),
                    kind => bail!("{}: it holds the kind `{kind}`, which is not a model", name.display()),
                }
            }
        };
        Ok(model)
    }
}

pub fn crnn_model(name: &Path) -> Result<crnn::Model> {
    match AnyModel::load(name)? {
        AnyModel::Crnn(model) => Ok(*model),
        AnyModel::Tracker(_) => {
            bail!("{}: it is the tracker's network, but a CRNN is needed", name.display())
        }
        _ => bail!("{}: it is a model for two ears, but a CRNN is needed", name.display()),
    }
}

/// Where a new model goes.
#[derive(clap::Args)]
pub struct ModelOutput {
    /// The model file to write
    #[arg(long, value_name = "MODEL")]
    pub out: PathBuf,
    /// Replace that file if it exists
    #[arg(long)]
    force: bool,
}

impl ModelOutput {
    /// Fails now if saving would fail, or destroy something, later.
    pub fn check<'a>(&self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        protect(&self.out, inputs)?;
        ensure!(
            self.force || !self.out.exists(),
            "{}: it exists: choose another name, or pass --force",
            self.out.display()
        );
        soundward::PendingFile::new(&self.out).with_context(|| self.out.display().to_string())?;
        Ok(())
    }
}
