//! Sounds through a measured head, from the paper's directions.

use ndarray::Array2;
use rand::Rng;
use rayon::prelude::*;
use soundward_binaural::Binaural;
use soundward_core::{Audio, Direction, Head, Random, seeded};
use soundward_dsp::resample_head;
use soundward_elevation::Frames;
use soundward_sim::{
    Sounds, Span,
    signals::{convolved, decaying_noise, random_stretch, through_responses},
};

use crate::{Error, HeadFramesConfig};

/// A measurement this near one of the paper's directions stands for it.
const GRID_TOLERANCE_DEG: f32 = 0.5;

/// The paper's 555 directions: azimuths from -90° to 90° by 5, and elevations from -70° to 70° by 10.
pub fn paper_directions() -> impl Iterator<Item = Direction> {
    (-7..=7).flat_map(|row| {
        (-18..=18).map(move |column| Direction::from_degrees(5.0 * column as f32, 10.0 * row as f32))
    })
}

/// Renders sounds through a head's measured responses.
pub struct HeadRenderer {
    pub(super) head: Head,
    directions: Vec<Direction>,
    missing: usize,
}

soundward_core::brief_debug!(HeadRenderer, missing);

impl HeadRenderer {
    /// Resamples the responses.
    pub fn new(head: &Head, sample_rate_hz: u32) -> Result<Self, Error> {
        let measured =
            |&wanted: &Direction| head.nearest(wanted).0.angle_to_deg(wanted) <= GRID_TOLERANCE_DEG;
        let mut directions: Vec<_> = paper_directions().collect();
        let missing = directions.iter().filter(|direction| !measured(direction)).count();
        if missing > 0 {
            let in_range = |direction: &Direction| {
                direction.vector()[0] > -1e-3 && direction.elevation_deg().abs() < 70.0 + GRID_TOLERANCE_DEG
            };
            directions = head.directions().iter().copied().filter(in_range).collect();
        }
        if directions
            .iter()
            .all(|direction| (direction.elevation_deg() - directions[0].elevation_deg()).abs() < 1.0)
        {
            return Err(Error::Settings(
                "the head was not measured at two elevations in front, so there is nothing to learn".into(),
            ));
        }
        Ok(Self { head: resample_head(head, sample_rate_hz)?, directions, missing })
    }

    /// The paper's directions if the head has them all, and otherwise its own in the same range.
    pub fn directions(&self) -> &[Direction] {
        &self.directions
    }

    /// How many of the paper's directions the head lacks.
    pub fn missing_paper_directions(&self) -> usize {
        self.missing
    }

    /// A mono sound at the renderer's rate, from the nearest measured direction.
    pub fn render(&self, sound: &[f32], direction: Direction) -> Result<Audio, Error> {
        let responses: Vec<_> =
            self.head.nearest(direction).1.rows().into_iter().map(|taps| taps.to_vec()).collect();
        Ok(Audio::from_channels(&through_responses(sound, &responses), self.head.sample_rate_hz())?)
    }

    /// The frames of `config.clips` random excerpts from each direction, a clip after another.
    pub fn frames(
        &self,
        cues: &Binaural,
        sounds: &dyn Sounds,
        config: &HeadFramesConfig,
        seed: u64,
    ) -> Result<Frames, Error> {
        let length = config.clip_length(cues.config());
        let width = cues.config().width();
        let elevation = |clip: usize| self.directions[clip / config.clips].elevation_deg();
        let clips = self.directions.len() * config.clips;
        let mut values = vec![0.0; clips * config.clip_frames * width];
        values.par_chunks_mut(config.clip_frames * width).enumerate().try_for_each_with(
            cues.clone(),
            |cues, (clip, out)| {
                let random = &mut seeded(seed, "head clip", clip as u64);
                // The run-up lets the response fill before the first frame.
                let run_up = self.head.responses().dim().2.min(length);
                let mut sound = random_stretch(sounds, run_up + length, false, random)?;
                if config.augment && random.random_bool(0.5) {
                    sound = colour(&sound, random);
                }
                let audio = self.render(&sound, self.directions[clip / config.clips])?;
                let mut samples = audio.samples()[2 * run_up..].to_vec();
                if config.augment {
                    vary(&mut samples, random);
                }
                let mut rows = out.chunks_mut(width);
                cues.reset();
                Ok::<_, Error>(cues.push(&samples, |frame| {
                    rows.next().into_iter().for_each(|row| row.copy_from_slice(frame.features))
                })?)
            },
        )?;
        Ok(Frames {
            cues: Array2::from_shape_vec((clips * config.clip_frames, width), values)
                .expect("sized to the shape"),
            elevations_deg: (0..clips * config.clip_frames)
                .map(|frame| elevation(frame / config.clip_frames))
                .collect(),
        })
    }
}

/// Filters a sound as a room or a microphone might, so that its own spectrum is not relied on.
fn colour(sound: &[f32], random: &mut Random) -> Vec<f32> {
    let taps = 4f32 * 64f32.powf(random.random());
    let mut response = decaying_noise(taps as usize, taps, random);
    response[0] += Span(0.0, 2.0).draw(random);
    let pole = Span(-0.6, 0.9).draw(random);
    response.resize(response.len() + 64, 0.0);
    (1..response.len()).for_each(|tap| response[tap] += pole * response[tap - 1]);
    convolved(sound, &response)
}

/// Changes the level, and sometimes rounds to 16 bits as a user's file would be.
fn vary(samples: &mut [f32], random: &mut Random) {
    let gain = 10f32.powf(Span(-24.0, 18.0).draw(random) / 20.0);
    let rounds = random.random_bool(0.25);
    samples.iter_mut().for_each(|sample| {
        *sample = if rounds { (*sample * gain * 32768.0).round_ties_even() / 32768.0 } else { *sample * gain }
    });
}
