//! What every trained model has: settings, weights, and a file.

use std::{fmt::Debug, ops::Deref, path::Path};

use candle_nn::VarBuilder;
use serde::{Serialize, de::DeserializeOwned};
use soundward_core::{Fingerprint, Fingerprinter};

use crate::{Builder, Error, ModelFile, Processor, Weights};

/// Settings as a model file holds them. Any serde type is its own description.
pub trait Stored: Sized {
    /// The part that is stored as JSON.
    type Description: Serialize + DeserializeOwned;

    /// Adds any arrays to `weights`.
    fn store(&self, weights: &mut Weights) -> crate::Result<Self::Description>;

    /// Takes those arrays out again.
    fn restore(description: Self::Description, weights: &mut Weights) -> crate::Result<Self>;
}

impl<T: Clone + Serialize + DeserializeOwned> Stored for T {
    type Description = Self;

    fn store(&self, _: &mut Weights) -> crate::Result<Self> {
        Ok(self.clone())
    }

    fn restore(description: Self, _: &mut Weights) -> crate::Result<Self> {
        Ok(description)
    }
}

/// A kind of network, built and ready to run.
pub trait Architecture: Clone + Debug + Send + Sync {
    /// All of a model but its weights.
    type Blueprint: Stored + Clone;
    /// Why it could not be built.
    type Error: From<Error>;

    /// The kind of model file that it is stored as.
    const KIND: &'static str;
    /// The name of its built-in model.
    const BUILT_IN: &'static str;

    /// That model's file.
    fn built_in_file() -> &'static [u8];

    /// Checks the blueprint, and takes each of its tensors.
    fn build(blueprint: Self::Blueprint, weights: &VarBuilder) -> Result<Self, Self::Error>;

    /// Its settings.
    fn blueprint(&self) -> &Self::Blueprint;
}

/// A trained network with everything that it needs to run. It dereferences to that network.
#[derive(Clone, Debug)]
pub struct Model<A> {
    network: A,
    weights: Weights,
    processor: Processor,
}

impl<A: Architecture> Model<A> {
    /// The kind of model file that this is stored as.
    pub const KIND: &'static str = A::KIND;

    /// Joins a blueprint with weights that fit it exactly.
    pub fn new(blueprint: A::Blueprint, weights: Weights) -> Result<Self, A::Error> {
        Self::build(blueprint, weights, Processor::Cpu)
    }

    fn build(blueprint: A::Blueprint, weights: Weights, processor: Processor) -> Result<Self, A::Error> {
        let builder = Builder::loading(weights.clone(), processor.device()?);
        let network = A::build(blueprint, &builder)?;
        builder.finish()?;
        Ok(Self { network, weights, processor })
    }

    /// The model that comes with the crate.
    pub fn built_in() -> Result<Self, A::Error> {
        Self::from_file(ModelFile::from_bytes(A::BUILT_IN, A::built_in_file())?)
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, A::Error> {
        Self::from_file(ModelFile::load(path.as_ref())?)
    }

    /// From a model file that has been read.
    pub fn from_file(file: ModelFile) -> Result<Self, A::Error> {
        let (description, mut weights) = file.into_parts(A::KIND)?;
        let blueprint = A::Blueprint::restore(description, &mut weights)?;
        Self::new(blueprint, weights)
    }

    /// Writes a model file atomically. It replaces another model, but no other kind of file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), A::Error> {
        let mut weights = self.weights.clone();
        let description = self.blueprint().store(&mut weights)?;
        Ok(ModelFile::save(path.as_ref(), A::KIND, &description, &weights)?)
    }

    /// The same model on another processor.
    pub fn on(self, processor: Processor) -> Result<Self, A::Error> {
        if processor == self.processor {
            return Ok(self);
        }
        Self::build(self.blueprint().clone(), self.weights, processor)
    }

    /// Its settings.
    pub fn blueprint(&self) -> &A::Blueprint {
        self.network.blueprint()
    }

    /// Its tensors by name.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// Tells it from any model with other settings or weights.
    pub fn fingerprint(&self) -> crate::Result<Fingerprint> {
        let mut weights = self.weights.clone();
        let description = crate::identity(&self.blueprint().store(&mut weights)?);
        Ok(Fingerprinter::default().add(description).add(crate::fingerprint(&weights)?).finish())
    }
}

impl<A> Deref for Model<A> {
    type Target = A;

    fn deref(&self) -> &A {
        &self.network
    }
}
