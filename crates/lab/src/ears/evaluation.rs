//! Measures a model on audio that is rendered by convolution, unlike its training clips.

use std::path::PathBuf;

use ndarray::{Array2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use soundward_core::{Audio, Direction, Head, Locator, Orientation, Random, Receiver, seeded};
use soundward_dsp::window;
use soundward_ears::{Bearing, Model};
use soundward_io::{Notify, open_heads};
use soundward_sim::{
    Renderer, Sounds, add_moving, add_white_noise,
    signals::{random_stretch, through_responses},
};

use crate::{Error, FolderSounds, Trial, Trials, cache::shuffled};

const T60_S: f32 = 0.5;
/// Unless told otherwise, each direction of a head is repeated until there are this many clips.
const USUAL_CLIPS: usize = 700;
/// A turning head's responses change this many times in a clip.
const TURN_FRAMES: usize = 50;

/// A test of a model for two ears, on files.
#[derive(Clone, Debug, Default)]
pub struct EarsEvaluation {
    /// SOFA files, or folders of them.
    pub heads: Vec<PathBuf>,
    /// A folder of sounds.
    pub sounds: PathBuf,
    /// Only these class folders of it, unless there are none.
    pub classes: Vec<String>,
    /// Only the share of the directions that training [left out](leave_out).
    pub left_out: Option<f32>,
    /// What is added to the sounds.
    pub conditions: Vec<Condition>,
    /// Clips from each direction. The default is enough for 700.
    pub repeats: Option<usize>,
}

/// A model's trials on one head.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeadTrials {
    /// The name of the head's file.
    pub name: String,
    /// Its lowest and highest direction.
    pub elevation_range_deg: [f32; 2],
    /// For each condition.
    pub trials: Vec<Trials>,
}

impl EarsEvaluation {
    /// Tries the model on each head.
    pub fn run(&self, model: &Model, notify: Notify) -> Result<Vec<HeadTrials>, Error> {
        let heads = open_heads(&self.heads, notify)?;
        let sounds =
            FolderSounds::open_any(&self.sounds, &self.classes, model.blueprint().features.sample_rate_hz)?;
        let on_head = |(name, mut head): (String, Head)| {
            if let Some(share) = self.left_out {
                [_, head] = leave_out(&head, share)?;
            }
            let repeats = self.repeats.unwrap_or(USUAL_CLIPS.div_ceil(head.directions().len()));
            let trials = evaluate_ears(model, &head, &sounds, &self.conditions, repeats)?;
            Ok(HeadTrials { name, elevation_range_deg: head.elevation_range_deg(), trials })
        };
        heads.into_iter().map(on_head).collect()
    }
}

/// A head without a seeded `share` of its directions, and a head of those alone.
pub fn leave_out(head: &Head, share: f32) -> Result<[Head; 2], Error> {
    let order: Vec<_> =
        shuffled(head.directions().len(), 0, 0).into_iter().map(|index| index as usize).collect();
    let (left_out, kept) = order.split_at((share.clamp(0.0, 1.0) * order.len() as f32).round() as usize);
    if kept.is_empty() || left_out.is_empty() {
        return Err(Error::Settings(format!(
            "leaving out {share} of {} directions leaves one part with none",
            order.len()
        )));
    }
    let part = |indices: &[usize]| {
        let directions = indices.iter().map(|&index| head.directions()[index]).collect();
        Head::new(directions, head.responses().select(Axis(0), indices), head.sample_rate_hz())
    };
    Ok([part(kept)?, part(left_out)?])
}

/// What is added to a sound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Condition {
    /// Diffuse reverberation with the direct sound's energy, and a T60 of 0.5 s.
    pub reverberant: bool,
    /// White noise, independent in each ear, this far below the clip.
    pub snr_db: Option<f32>,
    /// The head turns evenly this far to the left during the clip, facing the front half way, and
    /// the model is told so. The answer is then the last row of its stream.
    pub turn_deg: f32,
}

impl Condition {
    /// Clean, with noise at 20 dB SNR, with reverberation, and with both.
    pub const ALL: [Self; 4] = [
        Self { reverberant: false, snr_db: None, turn_deg: 0.0 },
        Self { reverberant: false, snr_db: Some(20.0), turn_deg: 0.0 },
        Self { reverberant: true, snr_db: None, turn_deg: 0.0 },
        Self { reverberant: true, snr_db: Some(20.0), turn_deg: 0.0 },
    ];
}

impl std::fmt::Display for Condition {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match (self.reverberant, self.snr_db) {
            (false, None) => write!(formatter, "clean"),
            (false, Some(snr_db)) => write!(formatter, "{snr_db} dB SNR"),
            (true, None) => write!(formatter, "reverberant"),
            (true, Some(snr_db)) => write!(formatter, "reverberant, {snr_db} dB SNR"),
        }
    }
}

/// Plays `repeats` excerpts of a second from each of a head's directions, in each condition. The
/// sounds must have the model's rate.
pub fn evaluate_ears(
    model: &Model,
    head: &Head,
    sounds: &dyn Sounds,
    conditions: &[Condition],
    repeats: usize,
) -> Result<Vec<Trials>, Error> {
    let rate_hz = model.blueprint().features.sample_rate_hz;
    let width = model.blueprint().features.width();
    let renderer = Renderer::new(&Receiver::Head(head.clone()), rate_hz)?;
    let truths: Vec<_> = head.directions().repeat(repeats);
    let trials = |&condition: &Condition| {
        let clips = truths.par_iter().enumerate().map(|(index, &truth)| {
            render(&renderer, sounds, truth, condition, &mut seeded(0, "trial", index as u64))
        });
        let bearings = if condition.turn_deg == 0.0 {
            let summaries =
                clips.map(|audio| Ok(model.summarise(&audio?)?)).collect::<Result<Vec<_>, Error>>()?;
            model.predict(
                Array2::from_shape_vec((truths.len(), width), summaries.concat())
                    .expect("sized to the shape")
                    .view(),
            )?
        } else {
            clips.map(|audio| follow(model, &audio?, condition.turn_deg)).collect::<Result<_, _>>()?
        };
        Ok(Trials(truths.iter().zip(bearings).map(|(&truth, bearing)| Trial { truth, bearing }).collect()))
    };
    conditions.iter().map(trials).collect()
}

/// How the head is turned after a share of the clip.
fn turned(turn_deg: f32, share: f32) -> Result<Orientation, Error> {
    Orientation::from_degrees(turn_deg * (share - 0.5), 0.0, 0.0)
        .filter(|_| turn_deg.abs() < 180.0)
        .ok_or_else(|| {
            Error::Settings(format!("the head must turn by less than 180 degrees, not {turn_deg}"))
        })
}

fn follow(model: &Model, audio: &Audio, turn_deg: f32) -> Result<Bearing, Error> {
    let mut locator = model.locator();
    locator.turn_head(0.0, turned(turn_deg, 0.0)?)?;
    locator.turn_head(audio.duration_s(), turned(turn_deg, 1.0)?)?;
    let last =
        locator.locate(audio)?.pop().and_then(|estimate| estimate.direction().zip(estimate.confidence));
    let (direction, confidence) = last.unwrap_or((Direction::FRONT, 0.0));
    Ok(Bearing { direction, confidence, has_source: last.is_some() })
}

fn render(
    renderer: &Renderer,
    sounds: &dyn Sounds,
    direction: Direction,
    condition: Condition,
    random: &mut Random,
) -> Result<Audio, Error> {
    let rate_hz = renderer.waves().sample_rate_hz();
    let sound = random_stretch(sounds, rate_hz as usize, true, random)?;
    let mut responses = renderer.waves().response(direction);
    let direct = responses.clone();
    if condition.reverberant {
        renderer.reverberate(&mut responses, T60_S, random);
    }
    let mut ears = through_responses(&sound, &responses);
    if condition.turn_deg != 0.0 {
        // The direct sound is moved to where the head has it at each moment. The tail stays.
        let hop = sound.len() / TURN_FRAMES;
        let share = |frame: usize| ((frame as f32 + 0.5) * hop as f32 / sound.len() as f32).min(1.0);
        let orientations =
            (0..sound.len().div_ceil(hop)).map(|frame| turned(condition.turn_deg, share(frame)));
        let orientations = orientations.collect::<Result<Vec<_>, _>>()?;
        add_moving(&sound, &window::hann(2 * hop), &mut ears, |frame| {
            let mut change = renderer.waves().response(orientations[frame].to_head(direction));
            change
                .iter_mut()
                .flatten()
                .zip(direct.iter().flatten())
                .for_each(|(moved, still)| *moved -= still);
            change
        });
    }
    let audio = Audio::from_channels(&ears, rate_hz)?;
    Ok(match condition.snr_db {
        Some(snr_db) => add_white_noise(&audio, snr_db, random)?,
        None => audio,
    })
}
