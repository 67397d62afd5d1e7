#![doc = include_str!("../README.md")]

mod convolve;
#[cfg(feature = "diffuse")]
mod diffuse;
mod fft;
mod framing;
mod gammatone;
mod interpolate;
mod mel;
mod memory;
mod plane_wave;
mod resample;
mod spectrum;
mod steering;
pub mod vector;
pub mod window;

pub use convolve::Convolver;
#[cfg(feature = "diffuse")]
pub use diffuse::DiffuseCovariance;
pub use fft::{forward_fft, inverse_fft};
pub use framing::{Frame, Framer, Framing, Padding, Part};
pub use gammatone::{GammatoneBank, erb_centres_hz};
pub use interpolate::{circular_peak, delay_between, peak_offset, played_at};
pub use mel::{Cepstrum, MelScale};
pub use memory::zeroed;
pub use plane_wave::PlaneWaves;
pub use resample::{Resampler, resample, resample_head};
pub use spectrum::Spectrum;

#[cfg(test)]
fn noise(length: usize, seed: u64) -> Vec<f32> {
    use rand::{Rng, SeedableRng};
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..length).map(|_| random.random_range(-1.0..1.0)).collect()
}
