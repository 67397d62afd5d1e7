use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use ndarray::Axis;
use rand::Rng;
use rayon::prelude::*;
use soundward_binaural::{Binaural, Config, Cue};
use soundward_core::{Audio, Direction, Head, seeded};
use soundward_dsp::resample;
use soundward_elevation::{Blueprint, Model, train};
use soundward_io::read_audio;
use soundward_nn::{Session, Weights};
use soundward_sim::Sounds;

use crate::{
    ElevationPreset, Error, HeadFramesConfig, HeadRenderer,
    elevation::Speech,
    signals::{convolved, decaying_noise},
};

/// The rate of the whole experiment.
pub const SAMPLE_RATE_HZ: u32 = 16_000;

/// The paper's Table 3: for each set of features, with no room and in rooms A, B and C, the
/// percentages within 5° and 10°, and the mean error in degrees.
pub const PAPER: [(&[Cue], [[f32; 3]; 4]); 6] = [
    (&[Cue::Itd], [[6.7, 13.1, 36.96], [6.7, 13.33, 36.88], [6.67, 13.33, 36.87], [6.67, 13.32, 36.84]]),
    (&[Cue::Ild], [[7.31, 14.76, 35.5], [7.1, 14.46, 35.64], [7.2, 14.62, 35.61], [7.27, 14.69, 35.57]]),
    (
        &[Cue::Ccf],
        [[29.54, 50.36, 16.38], [29.88, 50.08, 16.85], [29.95, 50.23, 16.77], [27.63, 47.3, 18.56]],
    ),
    (&[Cue::Gfe], [[6.67, 13.33, 37.35]; 4]),
    (&[Cue::Mfcc], [[96.0, 99.05, 1.73], [91.85, 97.75, 2.26], [77.66, 84.41, 10.08], [59.85, 71.5, 14.02]]),
    (
        &[Cue::Mfcc, Cue::Ccf],
        [[96.9, 99.2, 1.59], [94.38, 98.28, 2.03], [79.42, 84.75, 10.07], [62.5, 74.36, 12.97]],
    ),
];

/// A mono response that the test speech goes through before the head.
#[derive(Clone, Debug)]
pub struct Room {
    /// For the table.
    pub name: String,
    response: Vec<f32>,
}

impl Room {
    /// The first channel of an audio file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let audio = read_audio(path)?;
        let mono = Audio::new(audio.channel(0).collect(), 1, audio.sample_rate_hz())?;
        let response = resample(&mono, SAMPLE_RATE_HZ)?.samples().to_vec();
        if response.iter().all(|&tap| tap == 0.0) {
            return Err(Error::data(path, "its first channel is silent"));
        }
        Ok(Self { name: path.file_stem().unwrap_or_default().to_string_lossy().into(), response })
    }

    /// Decaying noise with the reverberation times of the paper's three rooms.
    pub fn simulated() -> Vec<Self> {
        let room = |t60_s: f32| {
            let taps = t60_s * SAMPLE_RATE_HZ as f32;
            Self {
                name: format!("simulated, {t60_s} s"),
                response: decaying_noise(taps as usize, taps, &mut seeded(0, "room", 0)),
            }
        };
        [0.2, 0.53, 0.71].map(room).into()
    }
}

/// Sounds after a room's response.
struct InRoom<'a> {
    dry: &'a dyn Sounds,
    clips: Vec<Arc<[f32]>>,
}

impl<'a> InRoom<'a> {
    /// Of more clips than this, an even spread is used.
    const MAX_CLIPS: usize = 256;

    fn new(dry: &'a dyn Sounds, response: &[f32]) -> Result<Self, Error> {
        let chosen = (0..dry.clips(0)).into_par_iter().step_by(dry.clips(0).div_ceil(Self::MAX_CLIPS));
        let clips = chosen
            .map(|index| Ok(convolved(&dry.clip(0, index)?, response).into()))
            .collect::<Result<_, Error>>()?;
        Ok(Self { dry, clips })
    }
}

impl Sounds for InRoom<'_> {
    fn sample_rate_hz(&self) -> u32 {
        self.dry.sample_rate_hz()
    }

    fn classes(&self) -> &[String] {
        self.dry.classes()
    }

    fn clips(&self, _: usize) -> usize {
        self.clips.len()
    }

    fn clip(&self, _: usize, index: usize) -> Result<Arc<[f32]>, soundward_sim::Error> {
        Ok(self.clips[index].clone())
    }
}

/// How near some estimates are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Accuracy {
    /// The share within 5°, from 0 to 1.
    pub within_5: f32,
    /// The share within 10°, from 0 to 1.
    pub within_10: f32,
    /// The mean absolute error, which the paper calls MSE.
    pub mean_error_deg: f32,
}

impl Accuracy {
    /// An error of just a limit counts half, as for a guess that is off the grid by a hair.
    fn of(errors_deg: &[f32]) -> Self {
        let mean = |value: &dyn Fn(f32) -> f32| {
            (errors_deg.iter().map(|error| f64::from(value(error.abs()))).sum::<f64>()
                / errors_deg.len() as f64) as f32
        };
        let within = |limit: f32| {
            mean(&|error| if (error - limit).abs() < 1e-4 { 0.5 } else { f32::from(error < limit) })
        };
        Self { within_5: within(5.0), within_10: within(10.0), mean_error_deg: mean(&|error| error) }
    }
}

/// One network in one room.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// Of every frame, pauses too.
    pub frames: Accuracy,
    /// Of each clip's median.
    pub clips: Accuracy,
    /// The frames' mean error at each of the renderer's directions.
    pub map_deg: Vec<f32>,
}

/// The whole experiment.
pub struct Experiment {
    /// The head.
    pub head: Head,
    /// Its name, for the models.
    pub head_name: String,
    /// The speech, at [`SAMPLE_RATE_HZ`].
    pub speech: Speech,
    /// The test's rooms, after the condition with none.
    pub rooms: Vec<Room>,
    /// How the networks are trained.
    pub preset: ElevationPreset,
    /// Replaces the preset's most steps.
    pub steps: Option<usize>,
    /// Decides the first weights and the training excerpts.
    pub seed: u64,
    /// Test clips from each direction.
    pub test_clips: usize,
    /// Finished models are kept here, and are not trained again.
    pub folder: PathBuf,
}

/// A set of features as it is typed: `mfcc+ccf`.
pub fn name(cues: &[Cue]) -> String {
    Vec::from_iter(cues.iter().map(|cue| format!("{cue:?}").to_lowercase())).join("+")
}

impl Experiment {
    /// A test clip lasts 2 s.
    const CLIP_FRAMES: usize = 200;

    /// Trains a network on some cues, unless that is done, and scores it with no room and in each.
    pub fn run(
        &self,
        cues: &[Cue],
        session: impl FnOnce() -> Session<'static>,
    ) -> Result<Vec<Outcome>, Error> {
        let (model, renderer) = (self.model(cues, session)?, self.renderer()?);
        let test = HeadFramesConfig {
            clips: self.test_clips.max(1),
            clip_frames: Self::CLIP_FRAMES,
            augment: false,
        };
        let (cues, responses) = (
            Binaural::new(model.blueprint().cues.clone())?,
            self.rooms.iter().map(|room| &room.response[..]),
        );
        let score = |response: &[f32]| {
            let frames = renderer.frames(&cues, &InRoom::new(&self.speech.test, response)?, &test, 1)?;
            let mut errors = model.predict(frames.cues.view())?;
            errors.iter_mut().zip(frames.elevations_deg).for_each(|(error, truth)| *error -= truth);
            let map_deg = errors
                .chunks(test.clips * test.clip_frames)
                .map(|errors| Accuracy::of(errors).mean_error_deg)
                .collect();
            let medians: Vec<f32> = errors.chunks_mut(test.clip_frames).map(median).collect();
            Ok(Outcome { frames: Accuracy::of(&errors), clips: Accuracy::of(&medians), map_deg })
        };
        [&[1.0][..]].into_iter().chain(responses).map(score).collect()
    }

    /// The head at the experiment's rate and directions.
    pub fn renderer(&self) -> Result<HeadRenderer, Error> {
        HeadRenderer::new(&self.head, SAMPLE_RATE_HZ)
    }

    /// The control: always answering the median elevation.
    pub fn constant_guess(&self) -> Result<Accuracy, Error> {
        let mut elevations: Vec<_> =
            self.renderer()?.directions().iter().map(|direction| direction.elevation_deg()).collect();
        elevations.sort_by(f32::total_cmp);
        Ok(Accuracy::of(&Vec::from_iter(
            elevations.iter().map(|truth| elevations[elevations.len() / 2] - truth),
        )))
    }

    /// The paper's Figure 1: each direction's ILD in dB and ITD in ms, for white noise.
    pub fn interaural_differences(&self) -> Result<Vec<(Direction, [f32; 2])>, Error> {
        let (renderer, cues) = (
            self.renderer()?,
            Binaural::new(Config { interpolate_itd: true, ..Config::paper(&[Cue::Ild, Cue::Itd]) })?,
        );
        let noise: Vec<f32> =
            seeded(0, "figure", 0).random_iter::<f32>().take(8000).map(|value| value - 0.5).collect();
        let measure = |&direction: &Direction| {
            let frames = cues.extract(&renderer.render(&noise, direction)?)?;
            let medians = frames.map_axis(Axis(0), |values| median(&mut values.to_vec()));
            Ok((direction, [medians[0], 1000.0 * medians[1] / SAMPLE_RATE_HZ as f32]))
        };
        renderer.directions().iter().map(measure).collect()
    }

    fn model(&self, cues: &[Cue], session: impl FnOnce() -> Session<'static>) -> Result<Model, Error> {
        let (path, cues) = (self.folder.join(name(cues) + ".safetensors"), self.preset.cues(cues));
        let frames = self.preset.frames(
            &self.head,
            cues.clone(),
            self.speech.training.clone(),
            Some(&self.speech.validation),
            self.seed,
        )?;
        let mut recipe = self.preset.recipe(&frames);
        (recipe.fit.steps, recipe.fit.seed) = (self.steps.unwrap_or(recipe.fit.steps), self.seed);
        if cues.width() == 1 && self.preset == ElevationPreset::Tuned {
            // A curve of one number is learnt at once.
            recipe.fit.steps = recipe.fit.steps.div_ceil(10);
        }
        let trained_on = format!("{}; {}", frames.describe(), soundward_nn::identity(&recipe));
        let blueprint =
            Blueprint { cues, network: self.preset.network(), head: self.head_name.clone(), trained_on };
        if path.exists() {
            let model = Model::load(&path)?;
            return if *model.blueprint() == blueprint {
                Ok(model)
            } else {
                Err(Error::other_experiment(path))
            };
        }
        let mut session = session();
        let (model, _) = train(blueprint, &recipe, &frames, Weights::new(), &mut session)?;
        model.save(path)?;
        session.discard_checkpoint();
        Ok(model)
    }
}

fn median(values: &mut [f32]) -> f32 {
    *values.select_nth_unstable_by(values.len() / 2, f32::total_cmp).1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answering_level_scores_the_papers_chance_figures() {
        let found = Accuracy::of(&Vec::from_iter(crate::paper_directions().map(Direction::elevation_deg)));
        let figures = [100.0 * found.within_5, 100.0 * found.within_10, found.mean_error_deg];
        assert_eq!(figures.map(|figure| (100.0 * figure).round()), [667.0, 1333.0, 3733.0]);
    }
}
