use num_complex::Complex32;
use rand::Rng;
use rand_distr::StandardNormal;
use soundward_core::{Random, seeded};
use soundward_dsp::{PlaneWaves, inverse_fft, vector::add_scaled, window};

const BLOCK: usize = 512;
const LOOP_S: usize = 6;

/// A loop of noise that arrives equally from all round, as the receiver hears it.
#[derive(Clone, Debug)]
pub(crate) struct Noise(pub Vec<Vec<f32>>);

impl Noise {
    /// Calls `add` with each channel's index, a place from 0 to `length`, and the noise from there.
    pub fn excerpt(&self, length: usize, random: &mut Random, mut add: impl FnMut(usize, usize, &[f32])) {
        let period = self.0[0].len();
        let start = random.random_range(0..period as u64) as usize;
        for (channel, noise) in self.0.iter().enumerate() {
            let mut done = 0;
            while done < length {
                let piece = &noise[(start + done) % period..];
                add(channel, done, &piece[..piece.len().min(length - done)]);
                done += piece.len();
            }
        }
    }

    /// The mean square.
    pub fn power(&self) -> f32 {
        self.0.iter().map(|channel| crate::mix::power(channel)).sum::<f32>() / self.0.len() as f32
    }

    /// Noise that is independent in each channel, with a power of 1.
    pub fn independent(channels: usize, sample_rate_hz: u32) -> Self {
        let mut random = seeded(0, "independent noise", 0);
        Self(
            (0..channels)
                .map(|_| {
                    (0..LOOP_S * sample_rate_hz as usize).map(|_| random.sample(StandardNormal)).collect()
                })
                .collect(),
        )
    }
}

/// For each bin, the matrix that gives independent noises the coherence of a diffuse field.
pub(crate) struct DiffuseField {
    mixers: Vec<Vec<Complex32>>,
    channels: usize,
    sample_rate_hz: u32,
}

impl DiffuseField {
    pub fn new(waves: &PlaneWaves) -> Self {
        Self {
            mixers: waves
                .diffuse_covariance(f64::from(waves.sample_rate_hz()) / BLOCK as f64, 0..BLOCK / 2 + 1)
                .cholesky_factors(0.0),
            channels: waves.channels(),
            sample_rate_hz: waves.sample_rate_hz(),
        }
    }

    /// With a `gain_at` of 1 at every frequency in Hz, the field has a power of 1.
    pub fn noise(&self, purpose: &str, gain_at: impl Fn(f32) -> f32) -> Noise {
        let channels = self.channels;
        let mut random = seeded(0, purpose, 0);
        let period = (LOOP_S * self.sample_rate_hz as usize).next_multiple_of(BLOCK);
        let window: Vec<f32> = window::hann(BLOCK).iter().map(|weight| weight.sqrt()).collect();
        let gains = (0..=BLOCK / 2).map(|bin| {
            gain_at((bin * self.sample_rate_hz as usize) as f32 / BLOCK as f32) * (BLOCK as f32 / 2.0).sqrt()
        });
        let (gains, mut white): (Vec<_>, _) = (gains.collect(), vec![Complex32::ZERO; channels]);
        let mut noise = vec![vec![0.0; period + BLOCK / 2]; channels];
        for start in (0..period).step_by(BLOCK / 2) {
            let mut spectra = vec![vec![Complex32::ZERO; gains.len()]; channels];
            for (bin, (mixer, gain)) in self.mixers.iter().zip(&gains).enumerate() {
                white.fill_with(|| {
                    Complex32::new(random.sample(StandardNormal), random.sample(StandardNormal)) * gain
                });
                for (row, (spectrum, weights)) in
                    spectra.iter_mut().zip(mixer.chunks_exact(channels)).enumerate()
                {
                    spectrum[bin] =
                        weights.iter().zip(&white[..=row]).map(|(weight, white)| weight * white).sum();
                }
            }
            for (channel, spectrum) in noise.iter_mut().zip(spectra) {
                for ((sum, sample), weight) in
                    channel[start..].iter_mut().zip(inverse_fft(spectrum)).zip(&window)
                {
                    *sum += sample * weight;
                }
            }
        }
        for channel in &mut noise {
            let overhang = channel.split_off(period);
            add_scaled(channel, &overhang, 1.0);
        }
        Noise(noise)
    }
}
