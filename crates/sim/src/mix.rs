//! Lays rendered events out in time, and adds the noise.

use std::f32::consts::TAU;

use rand::Rng;
use rand_distr::StandardNormal;
use soundward_core::{Audio, Direction, Label, Random};
use soundward_dsp::{Convolver, vector::add_scaled, zeroed};

use crate::{Error, MAX_SCENE_FRAMES, Renderer, SceneConfig, Span, config::gain};

/// A scene is held twice as it is finished, which at this size takes 4 GiB.
const MAX_SAMPLES: usize = 1 << 29;

/// In training, this share of the scenes has a hum, which a model would otherwise take for a low voice.
const HUM_SHARE: f64 = 0.35;

/// A recording with the truth about it.
#[derive(Clone, Debug)]
pub struct Scene {
    /// A channel per microphone or ear.
    pub audio: Audio,
    /// Every audible, labelled source in each 100 ms frame, in the order of the frames.
    pub labels: Vec<Label>,
}

/// One sound as the receiver hears it.
pub(crate) struct Event {
    pub channels: Vec<Vec<f32>>,
    /// `None` for an interferer.
    pub class: Option<usize>,
    /// Its direction in the frames in which it is audible.
    pub path: Vec<Option<Direction>>,
}

pub(crate) struct Mix<'a> {
    renderer: &'a Renderer,
    config: &'a SceneConfig,
    channels: Vec<Vec<f32>>,
    level: f32,
    pub frames: usize,
    pub labels: Vec<Label>,
    tracks: usize,
}

impl<'a> Mix<'a> {
    pub fn new(
        renderer: &'a Renderer,
        config: &'a SceneConfig,
        frames: usize,
        random: &mut Random,
    ) -> Result<Self, Error> {
        if !(1..=MAX_SCENE_FRAMES).contains(&frames) {
            return Err(Error::Length(frames));
        }
        let samples = frames * renderer.frame_length() * renderer.waves().channels();
        if samples > MAX_SAMPLES {
            return Err(Error::Size { samples, limit: MAX_SAMPLES });
        }
        let channels =
            (0..renderer.waves().channels()).map(|_| zeroed(frames * renderer.frame_length())).collect();
        Ok(Self {
            renderer,
            config,
            channels,
            level: gain(config.level_db.draw(random)),
            frames,
            labels: Vec::new(),
            tracks: 0,
        })
    }

    /// Adds an event, which may start before the scene or end after it.
    pub fn place(&mut self, event: &Event, start_frame: isize, random: &mut Random) {
        let hop = self.renderer.frame_length();
        let level = self.level * gain(self.config.event_gain_db.draw(random));
        let skipped = start_frame.min(0).unsigned_abs();
        let start = (start_frame.max(0) as usize).min(self.frames);
        for (channel, sound) in self.channels.iter_mut().zip(&event.channels) {
            add_scaled(&mut channel[start * hop..], &sound[skipped * hop..], level);
        }
        if let Some(class) = event.class {
            let frames = (start..self.frames).zip(&event.path[skipped..]);
            self.labels.extend(frames.filter_map(|(frame, &direction)| {
                Some(Label { frame, class, track: self.tracks, direction: direction? })
            }));
            self.tracks += 1;
        }
    }

    /// Adds events one after another, with pauses, as if the scene were cut from a longer one.
    pub fn fill_lane<E: std::borrow::Borrow<Event>>(
        &mut self,
        random: &mut Random,
        mut next: impl FnMut(&mut Random) -> Result<E, Error>,
    ) -> Result<(), Error> {
        let mut end = None;
        loop {
            let pause = (self.config.pause_s.draw(random) * 10.0) as isize;
            if end.is_some_and(|end| end + pause >= self.frames as isize) {
                return Ok(());
            }
            let event = next(random)?;
            let length = event.borrow().path.len() as isize;
            let start = end.map_or_else(
                || pause - random.random_range(0..(pause + length) as i64) as isize,
                |end| end + pause,
            );
            self.place(event.borrow(), start, random);
            end = Some(start + length);
        }
    }

    /// The steady partials of a mains supply or a motor, from one direction.
    fn add_hum(&mut self, level: f32, random: &mut Random) {
        let waves = self.renderer.waves();
        let period = (waves.sample_rate_hz() as f32 / Span(45.0, 150.0).draw(random)) as usize;
        let taps = waves.taps();
        let mut sound = vec![0.0; period + taps];
        let slope = Span(0.5, 3.0).draw(random);
        for partial in 1..=6u8 {
            let size = random.random::<f32>() * f32::from(partial).powf(-slope);
            let phase = random.random::<f32>();
            let cycles = |n: usize| f32::from(partial) * n as f32 / period as f32 + phase;
            sound.iter_mut().enumerate().for_each(|(n, sample)| *sample += size * (TAU * cycles(n)).sin());
        }
        let convolver = Convolver::new(&sound, taps);
        let scale = level / power(&sound).sqrt();
        let responses = waves.response(Direction::on_lattice(random.random_range(0..1000u32) as usize, 1000));
        let mut heard = vec![vec![0.0; sound.len()]; responses.len()];
        convolver.add_each_to(&responses, &mut heard, 0);
        for (channel, heard) in self.channels.iter_mut().zip(heard) {
            channel.chunks_mut(period).for_each(|cycle| add_scaled(cycle, &heard[taps..], scale));
        }
    }

    pub fn finish(mut self, random: &mut Random) -> Result<Scene, Error> {
        self.labels.sort_by_key(|label| (label.frame, label.class, label.track));
        let hop = self.renderer.frame_length();
        let config = self.config;
        let active = self.labels.chunk_by(|a, b| a.frame == b.frame);
        let powers: Vec<f32> = active
            .flat_map(|rows| {
                self.channels.iter().map(|channel| power(&channel[rows[0].frame * hop..][..hop]))
            })
            .collect();
        let events_power = if powers.is_empty() {
            self.level.powi(2)
        } else {
            powers.iter().sum::<f32>() / powers.len() as f32
        };
        let length = self.frames * hop;
        if let Some(snr_db) = config.ambience_snr_db {
            let level = events_power.sqrt() / gain(snr_db.draw(random));
            self.renderer.diffuse_pink().excerpt(length, random, |channel, at, noise| {
                add_scaled(&mut self.channels[channel][at..], noise, level)
            });
        }
        if random.random::<f32>() < config.white_noise_share {
            let level = power(&self.channels[0]).sqrt() / gain(config.white_noise_snr_db.draw(random));
            self.renderer.independent_white().excerpt(length, random, |channel, at, noise| {
                add_scaled(&mut self.channels[channel][at..], noise, level)
            });
        }
        if config.augment && random.random_bool(HUM_SHARE) {
            self.add_hum(events_power.sqrt() / gain(Span(5.0, 35.0).draw(random)), random);
        }
        for channel in self.channels.iter_mut().filter(|_| config.augment) {
            let mismatch = gain(Span(-1.0, 1.0).draw(random));
            channel.iter_mut().for_each(|sample| *sample *= mismatch);
        }
        Ok(Scene {
            audio: Audio::from_channels(&self.channels, self.renderer.waves().sample_rate_hz())?,
            labels: self.labels,
        })
    }
}

/// Adds independent white noise to each channel, `snr_db` below the power of the whole clip.
pub fn add_white_noise(audio: &Audio, snr_db: f32, random: &mut Random) -> Result<Audio, Error> {
    let level = power(audio.samples()).sqrt() / gain(snr_db);
    let noisy = audio.samples().iter().map(|sample| sample + level * random.sample::<f32, _>(StandardNormal));
    Ok(Audio::new(noisy.collect(), audio.channels(), audio.sample_rate_hz())?)
}

/// The mean square.
pub(crate) fn power(samples: &[f32]) -> f32 {
    let energy = |piece: &[f32]| f64::from(ndarray::aview1(piece).dot(&ndarray::aview1(piece)));
    (samples.chunks(4096).map(energy).sum::<f64>() / samples.len().max(1) as f64) as f32
}
