//! Stretches of sound, noise and convolution, for clips that need no room.

use rand::Rng;
use soundward_core::Random;
use soundward_dsp::Convolver;

use crate::{Error, Sounds};

/// A stretch of a random clip, which is repeated if it is too short. If it is to be `audible`, long
/// clips are drawn more often, and a stretch far below its clip's peak is drawn again.
pub fn random_stretch(
    sounds: &dyn Sounds,
    length: usize,
    audible: bool,
    random: &mut Random,
) -> Result<Vec<f32>, Error> {
    const ATTEMPTS: usize = 10_000;
    const LONG_CLIP_S: usize = 12;
    let mut below = |count: usize| random.random_range(0..count as u64) as usize;
    // Every eighth sample tells the peak nearly enough.
    let peak = |samples: &[f32]| samples.iter().step_by(8).fold(0f32, |peak, sample| peak.max(sample.abs()));
    for attempt in 0..ATTEMPTS {
        let class = below(sounds.classes().len());
        let clip = sounds.clip(class, below(sounds.clips(class)))?;
        if audible && attempt < 20 && below(LONG_CLIP_S * sounds.sample_rate_hz() as usize) > clip.len() {
            continue;
        }
        let start = below(clip.len().saturating_sub(length) + 1);
        let stretch: Vec<f32> =
            clip[start..].iter().chain(clip.iter().cycle()).take(length).copied().collect();
        if !audible || peak(&stretch) > 0.1 * peak(&clip) {
            return Ok(stretch);
        }
    }
    Err(Error::Silent)
}

/// White noise with an energy of 1, which falls by 60 dB in `t60_taps`.
pub fn decaying_noise(taps: usize, t60_taps: f32, random: &mut Random) -> Vec<f32> {
    let decay = 1e-3f32.powf(t60_taps.recip());
    let gains = std::iter::successors(Some(1.0), |gain| Some(gain * decay)).take(taps);
    with_energy(gains.map(|gain| gain * (random.random::<f32>() - 0.5)).collect(), 1.0)
}

pub(crate) fn with_energy(mut signal: Vec<f32>, energy: f32) -> Vec<f32> {
    let gain = (energy / (ndarray::aview1(&signal).dot(&ndarray::aview1(&signal)) + 1e-20)).sqrt();
    signal.iter_mut().for_each(|sample| *sample *= gain);
    signal
}

/// A sound through a response that is scaled to an energy of 1, cut to the sound's length.
pub fn convolved(sound: &[f32], response: &[f32]) -> Vec<f32> {
    let mut output = vec![0.0; sound.len()];
    Convolver::new(sound, response.len()).add_to(&with_energy(response.into(), 1.0), &mut output);
    output
}

/// A sound through each channel's response, cut to the sound's length.
pub fn through_responses(sound: &[f32], responses: &[Vec<f32>]) -> Vec<Vec<f32>> {
    convolved_to_length(sound, responses, sound.len())
}

pub(crate) fn convolved_to_length(sound: &[f32], responses: &[Vec<f32>], length: usize) -> Vec<Vec<f32>> {
    let mut channels = vec![vec![0.0; length]; responses.len()];
    Convolver::new(sound, responses.first().map_or(1, Vec::len)).add_each_to(responses, &mut channels, 0);
    channels
}
