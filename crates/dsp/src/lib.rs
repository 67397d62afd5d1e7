//! The signal processing that Soundward's features, simulator and readers share.
//!
//! Each processor is planned once and then allocates nothing. Spectra use the sign
//! `exp(-2πi kn/N)` and are not scaled. Vector code picks the processor's instructions at run time:
//! a function that takes a `simd` token is meant to be inlined into a `fearless_simd::dispatch!`.

mod convolve;
mod framing;
mod gammatone;
mod mel;
mod memory;
mod plane_wave;
mod resample;
mod spectrum;
pub mod vector;
pub mod window;

pub use convolve::{Convolver, forward_fft, inverse_fft};
pub use framing::{Frame, Framer, Framing, Padding, Part};
pub use gammatone::{GammatoneBank, erb_centres_hz};
pub use mel::{Cepstrum, MelScale};
pub use memory::zeroed;
pub use plane_wave::{PlaneWaves, rigid_sphere_response};
pub use resample::{Resampler, resample, resample_head};
pub use spectrum::Spectrum;

#[cfg(test)]
fn noise(length: usize, seed: u64) -> Vec<f32> {
    use rand::{Rng, SeedableRng};
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..length).map(|_| random.random_range(-1.0..1.0)).collect()
}
