//! Measures a model on audio that is rendered by convolution, unlike its training clips.

use ndarray::{Array2, Axis};
use rayon::prelude::*;
use soundward_core::{Audio, Direction, Head, Orientation, Random, Receiver, seeded};
use soundward_dsp::{Convolver, window};
use soundward_elevation::sphere::{Model, Verdict};
use soundward_metrics::THRESHOLD_DEG;
use soundward_sim::{Renderer, Sounds, add_white_noise};
use soundward_track::Locator;

use crate::{
    Error,
    cache::shuffled,
    signals::{excerpt, through_ears},
};

const T60_S: f32 = 0.5;
/// A source this near the plane through the ears and the crown is neither in front nor behind.
const SIDEWAYS_DEG: f32 = 10.0;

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

/// One clip's outcome.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    /// Where the sound was.
    pub truth: Direction,
    /// What the model said.
    pub verdict: Verdict,
}

/// Outcomes, and the figures that sum them up.
#[derive(Clone, Debug, Default)]
pub struct Trials(pub Vec<Trial>);

impl Trials {
    fn mean(&self, value: impl Fn(&Trial) -> Option<f32>) -> f32 {
        let values: Vec<_> = self.0.iter().filter_map(value).collect();
        values.iter().sum::<f32>() / values.len().max(1) as f32
    }

    /// The mean absolute error of the elevation.
    pub fn elevation_error_deg(&self) -> f32 {
        self.mean(|trial| Some((trial.verdict.direction.elevation_deg() - trial.truth.elevation_deg()).abs()))
    }

    /// The mean absolute error of the angle from the plane between the ears.
    pub fn left_right_error_deg(&self) -> f32 {
        let angle = |direction: Direction| direction.angle_to_deg(Direction::LEFT);
        self.mean(|trial| Some((angle(trial.verdict.direction) - angle(trial.truth)).abs()))
    }

    /// The share of answers on the wrong side, of the sources over 10° in front or behind.
    pub fn front_back_confusions(&self) -> f32 {
        self.mean(|trial| {
            let [truth, found] =
                [trial.truth, trial.verdict.direction].map(|direction| direction.vector()[0]);
            (truth.abs() > SIDEWAYS_DEG.to_radians().sin()).then(|| f32::from(truth * found < 0.0))
        })
    }

    /// The share of answers within 20° of the truth.
    pub fn hits(&self) -> f32 {
        self.mean(|trial| {
            Some(f32::from(trial.verdict.direction.angle_to_deg(trial.truth) <= THRESHOLD_DEG as f32))
        })
    }

    /// The mean confidence.
    pub fn confidence(&self) -> f32 {
        self.mean(|trial| Some(trial.verdict.confidence))
    }

    /// The share of clips that were taken for noise alone. Their answers count all the same.
    pub fn missed(&self) -> f32 {
        self.mean(|trial| Some(f32::from(!trial.verdict.has_source)))
    }
}

/// Plays `repeats` excerpts of a second from each of a head's directions, in each condition. The
/// sounds must have the model's rate.
pub fn evaluate(
    model: &Model,
    head: &Head,
    sounds: &dyn Sounds,
    conditions: &[Condition],
    repeats: usize,
) -> Result<Vec<Trials>, Error> {
    let (rate_hz, width) = (model.blueprint().features.sample_rate_hz, model.blueprint().features.width());
    let renderer = Renderer::new(&Receiver::Head(head.clone()), rate_hz)?;
    let truths: Vec<_> = head.directions().repeat(repeats);
    let trials = |&condition: &Condition| {
        let clips = truths.par_iter().enumerate().map(|(index, &truth)| {
            render(&renderer, sounds, truth, condition, &mut seeded(0, "trial", index as u64))
        });
        let verdicts = if condition.turn_deg == 0.0 {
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
        Ok(Trials(truths.iter().zip(verdicts).map(|(&truth, verdict)| Trial { truth, verdict }).collect()))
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

fn follow(model: &Model, audio: &Audio, turn_deg: f32) -> Result<Verdict, Error> {
    let mut locator = model.locator();
    locator.turn_head(0.0, turned(turn_deg, 0.0)?)?;
    locator.turn_head(audio.duration_s(), turned(turn_deg, 1.0)?)?;
    let last =
        locator.locate(audio)?.pop().and_then(|estimate| estimate.direction().zip(estimate.confidence));
    let (direction, confidence) = last.unwrap_or((Direction::FRONT, 0.0));
    Ok(Verdict { direction, confidence, has_source: last.is_some() })
}

fn render(
    renderer: &Renderer,
    sounds: &dyn Sounds,
    direction: Direction,
    condition: Condition,
    random: &mut Random,
) -> Result<Audio, Error> {
    let rate_hz = renderer.waves().sample_rate_hz();
    let (sound, mut responses) =
        (excerpt(sounds, rate_hz as usize, true, random)?, renderer.waves().response(direction));
    let direct = responses.clone();
    if condition.reverberant {
        renderer.reverberate(&mut responses, T60_S, random);
    }
    let mut audio = through_ears(&sound, &responses, rate_hz)?;
    if condition.turn_deg != 0.0 {
        // Each 40 ms of the direct sound is moved to where the head then has it. The tail stays.
        let (hop, mut ears) = (sound.len() / 50, [0, 1].map(|ear| Vec::from_iter(audio.channel(ear))));
        let fade = window::hann(2 * hop);
        for centre in (0..=sound.len()).step_by(hop) {
            let start = centre.saturating_sub(hop);
            let piece: Vec<f32> = sound[start..]
                .iter()
                .zip(&fade[start + hop - centre..])
                .map(|(sample, weight)| sample * weight)
                .collect();
            let moved = renderer
                .waves()
                .response(turned(condition.turn_deg, centre as f32 / sound.len() as f32)?.to_head(direction));
            let change = |ear: usize| {
                Vec::from_iter(moved[ear].iter().zip(&direct[ear]).map(|(moved, still)| moved - still))
            };
            Convolver::new(&piece, direct[0].len()).add_each_to(&[0, 1].map(change), &mut ears, start);
        }
        audio = Audio::from_channels(&ears, rate_hz)?;
    }
    Ok(match condition.snr_db {
        Some(snr_db) => add_white_noise(&audio, snr_db, random)?,
        None => audio,
    })
}
