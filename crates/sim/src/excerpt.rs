//! The dry sound of an event, and when it can be heard.

use std::f32::consts::TAU;

use rand::Rng;
use soundward_core::{LABEL_RATE_HZ, Random};

use crate::{Error, Sounds, Span, config::gain, mix::power};

/// A frame is audible if it is within this much of its clip's loudest.
const AUDIBLE_DB: f32 = -25.0;
/// Nothing below this power (-80 dBFS) is audible.
const SILENT_POWER: f32 = 1e-8;
/// Pauses of up to this many frames belong to the sound around them.
const BRIDGED_FRAMES: usize = 2;
const FADE_S: f32 = 0.005;
/// In training, this share of the events sounds as from a small loudspeaker.
const THIN_SHARE: f64 = 0.25;
/// A class is given up after this many silent clips in a row.
const ATTEMPTS: usize = 200;

/// Whole 100 ms frames of one class, with a power of 1 over the audible ones.
pub(crate) struct Excerpt {
    pub samples: Vec<f32>,
    pub audible: Vec<bool>,
}

#[derive(Clone, Copy)]
pub(crate) struct Style {
    /// Leaves out the frames that are not audible.
    pub cut_silences: bool,
    pub augment: bool,
}

impl Excerpt {
    /// Fills `frames` with clips end to end, the first from a random audible frame on.
    pub fn draw(
        sounds: &dyn Sounds,
        class: usize,
        frames: usize,
        style: Style,
        random: &mut Random,
    ) -> Result<Self, Error> {
        let rate_hz = sounds.sample_rate_hz() as f32;
        let hop = sounds.sample_rate_hz() as usize / LABEL_RATE_HZ;
        let speed = if style.augment { Span(-0.1, 0.1).draw(random).exp() } else { 1.0 };
        let needed = (frames as f32 * speed).ceil() as usize + usize::from(style.augment);
        let mut excerpt = Self { samples: Vec::with_capacity(needed * hop), audible: Vec::new() };
        let mut failures = 0;
        while excerpt.audible.len() < needed {
            let clip = sounds.clip(class, random.random_range(0..sounds.clips(class) as u64) as usize)?;
            failures = if excerpt.append(&clip, hop, needed, style, (FADE_S * rate_hz) as usize, random) {
                0
            } else {
                failures + 1
            };
            if failures == ATTEMPTS {
                return Err(Error::Inaudible(sounds.classes()[class].clone()));
            }
        }
        if style.augment {
            excerpt = excerpt.played_at(speed, frames, hop);
            colour(&mut excerpt.samples, rate_hz, random);
            if random.random_bool(THIN_SHARE) {
                remove_bass(&mut excerpt.samples, rate_hz, random);
            }
        }
        let share = excerpt.audible.iter().filter(|&&audible| audible).count().max(1) as f32 / frames as f32;
        let scale = (share / power(&excerpt.samples).max(1e-12)).sqrt();
        excerpt.samples.iter_mut().for_each(|sample| *sample *= scale);
        Ok(excerpt)
    }

    /// Returns whether the clip had anything audible.
    fn append(
        &mut self,
        clip: &[f32],
        hop: usize,
        frames: usize,
        style: Style,
        fade: usize,
        random: &mut Random,
    ) -> bool {
        let (audible, loudest) = audible_frames(clip, hop);
        let heard: Vec<usize> = (0..audible.len()).filter(|&frame| audible[frame]).collect();
        let Some(&last) = heard.last() else { return false };
        let first = heard
            [if self.audible.is_empty() { random.random_range(0..heard.len() as u64) as usize } else { 0 }];
        let kept: Vec<usize> = (first..=last)
            .filter(|&frame| audible[frame] || !style.cut_silences)
            .take(frames - self.audible.len())
            .collect();
        for run in kept.chunk_by(|a, b| a + 1 == *b) {
            let start = self.samples.len();
            self.samples.extend(
                clip[run[0] * hop..].iter().take(run.len() * hop).map(|sample| sample / loudest.sqrt()),
            );
            let piece = &mut self.samples[start..];
            for n in 0..fade.min(piece.len()) {
                piece[n] *= n as f32 / fade as f32;
                piece[piece.len() - 1 - n] *= n as f32 / fade as f32;
            }
            self.samples.resize(start + run.len() * hop, 0.0);
            self.audible.extend(run.iter().map(|&frame| audible[frame]));
        }
        true
    }

    fn played_at(&self, speed: f32, frames: usize, hop: usize) -> Self {
        Self {
            samples: soundward_dsp::played_at(&self.samples[1..], speed, frames * hop),
            audible: (0..frames).map(|frame| self.audible[((frame as f32 + 0.5) * speed) as usize]).collect(),
        }
    }
}

/// Which frames are audible, and the power of the loudest.
fn audible_frames(clip: &[f32], hop: usize) -> (Vec<bool>, f32) {
    let powers: Vec<f32> =
        clip.chunks(hop).map(|frame| power(frame) * frame.len() as f32 / hop as f32).collect();
    let loudest = powers.iter().copied().fold(0.0, f32::max);
    let threshold = (loudest * gain(2.0 * AUDIBLE_DB)).max(SILENT_POWER);
    let mut audible = vec![false; powers.len()];
    let mut previous = None;
    for frame in (0..powers.len()).filter(|&frame| powers[frame] > threshold) {
        audible[previous.filter(|previous| frame - previous <= BRIDGED_FRAMES + 1).unwrap_or(frame)..=frame]
            .fill(true);
        previous = Some(frame);
    }
    (audible, loudest)
}

/// Raises or lowers the lows and the highs by up to 8 dB each, about random corners.
pub(crate) fn colour(samples: &mut [f32], rate_hz: f32, random: &mut Random) {
    let [low_rate, high_rate] =
        [Span(100.0, 800.0), Span(1_000.0, 5_000.0)].map(|hz| 1.0 - (-TAU * hz.draw(random) / rate_hz).exp());
    let [low_gain, high_gain] = [(); 2].map(|()| gain(Span(-8.0, 8.0).draw(random)));
    let (mut low, mut below_high) = (0.0, 0.0);
    for sample in samples {
        // The offset keeps silence from decaying into denormals.
        let input = *sample + 1e-15;
        low = low * (1.0 - low_rate) + low_rate * input;
        below_high = below_high * (1.0 - high_rate) + high_rate * input;
        *sample = low_gain * low + (below_high - low) + high_gain * (input - below_high);
    }
}

/// Four poles of high-pass, so that a voice is not told by its fundamental alone.
fn remove_bass(samples: &mut [f32], rate_hz: f32, random: &mut Random) {
    let rate = 1.0 - (-TAU * Span(100.0, 400.0).draw(random) / rate_hz).exp();
    let mut lows = [0.0; 4];
    for sample in samples {
        for low in &mut lows {
            *low += rate * (*sample + 1e-15 - *low);
            *sample -= *low;
        }
    }
}
