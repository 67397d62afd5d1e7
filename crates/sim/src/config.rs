use rand::Rng;
use serde::{Deserialize, Serialize};
use soundward_core::Random;

use crate::Error;

/// The lowest and highest value of something that is drawn uniformly.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span(pub f32, pub f32);

impl Span {
    /// Draws a value.
    pub fn draw(self, random: &mut Random) -> f32 {
        self.0 + (self.1 - self.0) * random.random::<f32>()
    }

    /// Draws a value whose logarithm is uniform.
    pub(crate) fn draw_log(self, random: &mut Random) -> f32 {
        Self(self.0.ln(), self.1.ln()).draw(random).exp()
    }

    pub(crate) fn check(self, name: &'static str, min: f32, max: f32) -> Result<(), Error> {
        if min <= self.0 && self.0 <= self.1 && self.1 <= max {
            Ok(())
        } else {
            Err(Error::Setting { name, min, max })
        }
    }
}

/// What scenes are like. The default resembles the TAU-NIGENS recordings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SceneConfig {
    /// The room's length and width.
    pub room_side_m: Span,
    /// The room's height.
    pub room_height_m: Span,
    /// The reverberation time. 0 is a free field.
    pub t60_s: Span,
    /// From the receiver to a source, unless a wall is nearer.
    pub distance_m: Span,
    /// Where sources start. Directions are uniform over this belt of the sphere.
    pub elevation_deg: Span,
    /// The most labelled events at once. Each scene draws its own number from 1 up to this.
    pub max_overlap: usize,
    /// The length of an event.
    pub event_s: Span,
    /// The pause before an event.
    pub pause_s: Span,
    /// The share of events that move.
    pub moving_share: f32,
    /// The speed of those, in degrees per second.
    pub speed_deg_per_s: Span,
    /// The scene's common level: the RMS of a direct sound, in dB of full scale.
    pub level_db: Span,
    /// An event's level relative to that.
    pub event_gain_db: Span,
    /// The events over diffuse pink ambience, if there is any.
    pub ambience_snr_db: Option<Span>,
    /// The share of scenes that get white noise in each channel.
    pub white_noise_share: f32,
    /// The whole scene over that noise.
    pub white_noise_snr_db: Span,
    /// Varies each event's speed and tone and each microphone's gain, and sometimes adds a hum, which
    /// helps training.
    pub augment: bool,
}

impl Default for SceneConfig {
    fn default() -> Self {
        Self {
            room_side_m: Span(4.0, 10.0),
            room_height_m: Span(2.5, 4.0),
            t60_s: Span(0.3, 0.9),
            distance_m: Span(1.0, 2.5),
            elevation_deg: Span(-45.0, 45.0),
            max_overlap: 3,
            event_s: Span(1.0, 6.0),
            pause_s: Span(0.2, 3.0),
            moving_share: 0.5,
            speed_deg_per_s: Span(10.0, 40.0),
            level_db: Span(-36.0, -36.0),
            event_gain_db: Span(-6.0, 6.0),
            ambience_snr_db: Some(Span(6.0, 30.0)),
            white_noise_share: 0.0,
            white_noise_snr_db: Span(-8.0, 20.0),
            augment: false,
        }
    }
}

impl SceneConfig {
    /// Wider in every respect, so that a model trained on it holds up in real rooms.
    pub fn training() -> Self {
        Self {
            room_side_m: Span(3.5, 11.0),
            t60_s: Span(0.1, 1.1),
            distance_m: Span(0.7, 2.8),
            elevation_deg: Span(-90.0, 90.0),
            event_s: Span(0.8, 5.0),
            pause_s: Span(0.0, 2.0),
            level_db: Span(-56.0, -16.0),
            ambience_snr_db: Some(Span(4.0, 45.0)),
            white_noise_share: 0.35,
            augment: true,
            ..Self::default()
        }
    }

    /// The larger of two draws, since sounds overlap more often than not in TAU-NIGENS.
    pub(crate) fn draw_overlap(&self, random: &mut Random) -> u32 {
        random.random_range(1..=self.max_overlap as u32).max(random.random_range(1..=self.max_overlap as u32))
    }

    /// Checks each setting against its limits.
    pub fn validate(&self) -> Result<(), Error> {
        let only = |value: f32| Span(value, value);
        [
            (self.room_side_m, "room_side_m", 2.0, 100.0),
            (self.room_height_m, "room_height_m", 2.0, 50.0),
            (self.t60_s, "t60_s", 0.0, 10.0),
            (self.distance_m, "distance_m", 0.2, 50.0),
            (self.elevation_deg, "elevation_deg", -90.0, 90.0),
            (only(self.max_overlap as f32), "max_overlap", 1.0, 8.0),
            (self.event_s, "event_s", 0.1, 60.0),
            (self.pause_s, "pause_s", 0.0, 60.0),
            (only(self.moving_share), "moving_share", 0.0, 1.0),
            (self.speed_deg_per_s, "speed_deg_per_s", 0.0, 180.0),
            (self.level_db, "level_db", -100.0, 0.0),
            (self.event_gain_db, "event_gain_db", -60.0, 30.0),
            (self.ambience_snr_db.unwrap_or(only(0.0)), "ambience_snr_db", -30.0, 120.0),
            (only(self.white_noise_share), "white_noise_share", 0.0, 1.0),
            (self.white_noise_snr_db, "white_noise_snr_db", -30.0, 120.0),
        ]
        .into_iter()
        .try_for_each(|(span, name, min, max)| span.check(name, min, max))
    }
}

/// From decibels to an amplitude.
pub(crate) fn gain(db: f32) -> f32 {
    10f32.powf(db / 20.0)
}
