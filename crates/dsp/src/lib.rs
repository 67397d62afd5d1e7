#![doc = include_str!("../README.md")]

mod channels;
mod clip;
mod convolve;
#[cfg(feature = "diffuse")]
mod diffuse;
mod fft;
mod framing;
mod interpolate;
mod median;
mod memory;
mod plane_wave;
mod resample;
mod spectrum;
mod steering;
// The other crates' kernels are written in these, which take `fearless_simd`'s tokens.
#[doc(hidden)]
pub mod vector;
pub mod window;

pub use channels::ChannelCheck;
pub use clip::locate_clip;
pub use convolve::Convolver;
#[cfg(feature = "diffuse")]
pub use diffuse::DiffuseCovariance;
pub use fft::{forward_fft, inverse_fft};
pub use framing::{Frame, Framer, Framing, Padding, Part};
pub use interpolate::{circular_peak, delay_between, peak_offset, played_at};
pub use median::median;
pub use memory::zeroed;
pub use plane_wave::PlaneWaves;
pub use resample::{Resampler, resample, resample_head};
#[doc(hidden)]
pub use spectrum::Spectrum;

#[cfg(test)]
fn noise(length: usize, seed: u64) -> Vec<f32> {
    use rand::{Rng, SeedableRng};
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..length).map(|_| random.random_range(-1.0..1.0)).collect()
}
