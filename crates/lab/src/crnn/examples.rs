use crate::{Chunks, Error, Split};
use rayon::prelude::*;
use soundward_core::{MicArray, seeded};
use soundward_crnn::{
    self as crnn, Blueprint, Detection, Example, Examples, Fusion, Input, Kalman, NetworkConfig, augment,
};
use soundward_salsa::{self as salsa, Salsa, ScalerFit};

/// The scaler is fitted to this many training chunks.
const SCALER_CHUNKS: usize = 256;

/// Chunks as a network's features.
pub struct ChunkExamples {
    chunks: Box<dyn Chunks>,
    input: Input,
    augmentation: Option<(MicArray, u64)>,
}

impl ChunkExamples {
    /// With features that are ready, such as another model's.
    pub fn new(chunks: Box<dyn Chunks>, input: Input) -> Self {
        Self { chunks, input, augmentation: None }
    }

    /// With SALSA features, whose scaler is fitted to training chunks alone.
    pub fn with_salsa(chunks: Box<dyn Chunks>, config: salsa::Config) -> Result<Self, Error> {
        let (extractor, mut fit) = (Salsa::new(config.clone())?, ScalerFit::new(&config));
        for first in (0..SCALER_CHUNKS).step_by(16) {
            let extract = |index| Ok(extractor.extract(&chunks.chunk(Split::Train, index)?.0)?);
            for features in
                (first..first + 16).into_par_iter().map(extract).collect::<Result<Vec<_>, Error>>()?
            {
                fit.add(features.view())?;
            }
        }
        Ok(Self::new(chunks, Input::Salsa(config, fit.finish()?)))
    }

    /// Applies SALSA's augmentations to the training examples.
    pub fn augmented(self, array: &MicArray, seed: u64) -> Result<Self, Error> {
        match self.input {
            Input::Salsa(..) => Ok(Self { augmentation: Some((array.clone(), seed)), ..self }),
            _ => Err(Error::Settings(
                "SALSA's augmentations need SALSA features: use the preset `salsa` or `paper`".into(),
            )),
        }
    }

    /// A model for these examples.
    pub fn blueprint(&self, network: NetworkConfig, array: MicArray, classes: Vec<String>) -> Blueprint {
        let fusion = match network {
            NetworkConfig { masks: Some(_), .. } if network.body.causal => {
                Fusion::Kalman(Kalman { lag: 1, ..Kalman::FILTER })
            }
            NetworkConfig { masks: Some(_), .. } => Fusion::Kalman(Kalman::SMOOTHER),
            NetworkConfig { derivatives: 0, .. } => Fusion::None,
            _ => Fusion::Paper,
        };
        Blueprint {
            input: self.input.clone(),
            network,
            array,
            classes,
            detection: Detection::with_fusion(fusion),
            trained_on: self.chunks.describe(),
        }
    }

    fn example(&self, split: Split, index: usize) -> Result<Example, crnn::Error> {
        let (audio, targets) =
            self.chunks.chunk(split, index).map_err(|error| crnn::Error::Examples(error.into()))?;
        Ok(Example { features: self.input.extract(&audio)?, targets })
    }
}

impl Examples for ChunkExamples {
    fn identity(&self) -> String {
        format!(
            "{}; {} held out; augmented: {}",
            self.chunks.describe(),
            self.validation_count(),
            self.augmentation.is_some()
        )
    }

    fn training(&self, index: u64) -> Result<Example, crnn::Error> {
        let mut example = self.example(Split::Train, index as usize)?;
        if let Some((array, seed)) = &self.augmentation {
            augment(&mut example, array, &mut seeded(*seed, "augmentation", index));
        }
        Ok(example)
    }

    fn validation_count(&self) -> usize {
        self.chunks.validation_count()
    }

    fn validation(&self, index: usize) -> Result<Example, crnn::Error> {
        self.example(Split::Validation, index)
    }
}
