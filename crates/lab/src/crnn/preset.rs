use soundward_core::MicArray;
use soundward_crnn::{Bands, BandsConfig, Input, NetworkConfig, Recipe};
use soundward_salsa as salsa;

use crate::{ChunkExamples, Chunks, Error};

/// Features, a network and a recipe that go together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CrnnPreset {
    /// The built-in model's: band features and a small network, which trains on a CPU.
    #[default]
    Compact,
    /// The same, causal.
    Streaming,
    /// The derivative paper's.
    Paper,
    /// SALSA-Lite's.
    Salsa,
}

impl CrnnPreset {
    /// The rate of its features.
    pub fn sample_rate_hz(self) -> u32 {
        if self.reads_salsa() {
            salsa::Config::lite(2).sample_rate_hz
        } else {
            BandsConfig::new(2).sample_rate_hz
        }
    }

    /// The usual width of its first stage.
    pub fn width(self) -> usize {
        if self.reads_salsa() { 64 } else { 32 }
    }

    /// Its network at some width.
    pub fn network(self, width: usize, classes: usize) -> NetworkConfig {
        match self {
            Self::Compact => NetworkConfig::compact(width, classes),
            Self::Streaming => NetworkConfig::compact(width, classes).streaming(),
            Self::Paper => NetworkConfig::paper(width, classes),
            Self::Salsa => NetworkConfig::salsa(width, classes),
        }
    }

    /// Its loss and schedule.
    pub fn recipe(self) -> Recipe {
        match self {
            Self::Compact | Self::Streaming => Recipe::compact(),
            Self::Paper => Recipe::paper(),
            Self::Salsa => Recipe::salsa(),
        }
    }

    /// Its features of some chunks, fitted to the array.
    pub fn examples(self, chunks: Box<dyn Chunks>, array: &MicArray) -> Result<ChunkExamples, Error> {
        if self.reads_salsa() {
            return ChunkExamples::with_salsa(chunks, salsa_for(array));
        }
        Ok(ChunkExamples::new(
            chunks,
            Input::Bands(Bands::new(BandsConfig::new(array.positions_m().len()), array)?),
        ))
    }

    fn reads_salsa(self) -> bool {
        matches!(self, Self::Paper | Self::Salsa)
    }
}

/// SALSA-Lite with the phase kept up to where half a wave spans the array, to the nearest 100 Hz.
fn salsa_for(array: &MicArray) -> salsa::Config {
    let config = salsa::Config::lite(array.positions_m().len());
    // A rigid sphere lengthens the path. This factor gives the TAU tetrahedron SALSA's 2 kHz.
    let detour = if array.sphere_radius_m().is_some() { 1.25 } else { 1.0 };
    let cut_off_hz = (array.wrapping_hz() / detour / 100.0).round() * 100.0;
    salsa::Config { phase_max_hz: cut_off_hz.clamp(100.0, config.max_hz), ..config }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cut_off_follows_the_geometry() {
        assert_eq!(salsa_for(&MicArray::tau()), salsa::Config::lite(4));
        assert_eq!(salsa_for(&MicArray::new(vec![[0.0; 3], [0.343, 0.0, 0.0]]).unwrap()).phase_max_hz, 500.0);
    }
}
