use std::ops::Range;

use rayon::prelude::*;
use soundward_core::{Fingerprint, MicArray, seeded};
use soundward_crnn::{Blueprint, Detection, Example, Fusion, Input, Kalman, NetworkConfig, augment};
use soundward_io::Split;
use soundward_nn::Examples;
use soundward_salsa::{self as salsa, Salsa, ScalerFit};

use crate::{Chunks, Error};

/// The scaler is fitted to this many training chunks.
const SCALER_CHUNKS: usize = 256;

/// Chunks as a network's features.
pub struct ChunkExamples {
    chunks: Box<dyn Chunks>,
    input: Input,
    augmentation: Option<(MicArray, u64)>,
}

soundward_core::brief_debug!(ChunkExamples, augmentation);

impl ChunkExamples {
    /// With features that are ready, such as another model's.
    pub fn new(chunks: Box<dyn Chunks>, input: Input) -> Self {
        Self { chunks, input, augmentation: None }
    }

    /// With SALSA features, whose scaler is fitted to training chunks alone.
    pub fn with_salsa(chunks: Box<dyn Chunks>, config: salsa::Config) -> Result<Self, Error> {
        let extractor = Salsa::new(config.clone())?;
        let mut fit = ScalerFit::new(&config);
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

    fn examples(&self, split: Split, indices: Range<usize>) -> soundward_nn::Result<Vec<Example>> {
        let example = |index: usize| {
            let (audio, targets) = self.chunks.chunk(split, index)?;
            let mut example = Example { features: self.input.extract(&audio)?, targets };
            if let Some((array, seed)) = self.augmentation.as_ref().filter(|_| split == Split::Train) {
                augment(&mut example, array, &mut seeded(*seed, "augmentation", index as u64));
            }
            Ok(example)
        };
        Ok(indices.into_par_iter().map(example).collect::<Result<_, Error>>()?)
    }
}

impl Examples<Vec<Example>> for ChunkExamples {
    fn identity(&self) -> String {
        format!(
            "{}; {} held out; augmented: {}",
            self.chunks.describe(),
            self.chunks.validation_count(),
            self.augmentation.is_some()
        )
    }

    fn fingerprint(&self) -> soundward_nn::Result<Fingerprint> {
        Ok(self.chunks.fingerprint()?)
    }

    fn training(&self, indices: Range<usize>) -> soundward_nn::Result<Vec<Example>> {
        self.examples(Split::Train, indices)
    }

    fn validation_count(&self) -> usize {
        self.chunks.validation_count()
    }

    fn validation(&self, indices: Range<usize>) -> soundward_nn::Result<Vec<Example>> {
        self.examples(Split::Validation, indices)
    }
}
