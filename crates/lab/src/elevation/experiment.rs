use std::path::PathBuf;

use ndarray::Axis;
use rand::Rng;
use soundward_binaural::{Binaural, Config, Cue};
use soundward_core::{Direction, Head, seeded};
use soundward_elevation::{ElevationBlueprint, Model, train_elevation};
use soundward_io::{Notice, open_head, write_file};
use soundward_nn::{Examples, Weights};
use soundward_sim::Sounds;

use super::{
    report::{name_of, paper_cue_sets},
    rooms::InRoom,
};
use crate::{
    Accuracy, CueScores, ElevationPreset, ElevationReport, Error, HeadFramesConfig, HeadRenderer, Monitor,
    RoomResponse, RoomScores, Running, Speech, markdown::TABLE_FILE, paper_directions, table_cell,
    training::KeptModel,
};

/// The rate of the whole experiment.
pub(super) const SAMPLE_RATE_HZ: u32 = 16_000;
/// A test clip lasts 2 s.
const CLIP_FRAMES: usize = 200;
const CLIPS_PER_DIRECTION: usize = 5;
const QUICK_STEPS: usize = 3000;

/// The experiment of O'Dwyer, Bates and Boland.
#[derive(Clone, Debug)]
pub struct ElevationExperiment {
    /// The head's SOFA file.
    pub head: PathBuf,
    /// A folder of [`Speech`].
    pub speech: PathBuf,
    /// A folder of room responses. Without it, three are simulated.
    pub rooms: Option<PathBuf>,
    /// The cues of each network. With none, they are the paper's six sets.
    pub cue_sets: Vec<Vec<Cue>>,
    /// How the networks are trained.
    pub preset: ElevationPreset,
    /// Trains for 3,000 steps, and tests on a fifth of the clips.
    pub quick: bool,
    /// Replaces the most steps.
    pub steps: Option<usize>,
    /// Decides the first weights and the training excerpts.
    pub seed: u64,
    /// The table and the finished models are kept here, and those are not trained again.
    pub folder: PathBuf,
    /// How the training is carried out.
    pub running: Running,
}

/// What the experiment's files hold.
struct Material {
    head: Head,
    renderer: HeadRenderer,
    speech: Speech,
    rooms: Vec<RoomResponse>,
}

impl ElevationExperiment {
    /// Trains what is missing, scores every network, and writes the table.
    pub fn run(&self, monitor: Monitor) -> Result<ElevationReport, Error> {
        self.running.device.device()?;
        let rooms = self.rooms.as_deref().map_or(Ok(RoomResponse::simulated()), RoomResponse::read_folder)?;
        let head = open_head(&self.head, monitor.notify)?;
        let renderer = HeadRenderer::new(&head, SAMPLE_RATE_HZ)?;
        let material =
            Material { head, renderer, speech: Speech::open(&self.speech, SAMPLE_RATE_HZ)?, rooms };
        let conditions = self.describe(&material, monitor);
        let cue_sets = if self.cue_sets.is_empty() { paper_cue_sets() } else { self.cue_sets.clone() };
        let score = |cues: Vec<Cue>| {
            let model = self.model(&cues, &material, monitor)?;
            Ok(CueScores { rooms: self.score(&model, &material)?, cues })
        };
        let room_names = material.rooms.iter().map(|room| room.name.clone());
        let report = ElevationReport {
            conditions,
            directions: material.renderer.directions().into(),
            interaural_differences: interaural_differences(&material.renderer)?,
            rooms: ["anechoic".into()].into_iter().chain(room_names).collect(),
            constant_guess: constant_guess(material.renderer.directions()),
            networks: cue_sets.into_iter().map(score).collect::<Result<_, Error>>()?,
        };
        // A run of some features must not replace the table of another.
        let chosen: String = self.cue_sets.iter().map(|cues| format!("-{}", name_of(cues))).collect();
        write_file(
            TABLE_FILE,
            &self.folder.join(format!("table{chosen}.md")),
            report.to_string().as_bytes(),
        )?;
        Ok(report)
    }

    fn most_steps(&self) -> Option<usize> {
        self.steps.or(self.quick.then_some(QUICK_STEPS))
    }

    fn head_name(&self) -> String {
        self.head.file_stem().unwrap_or_default().to_string_lossy().into()
    }

    fn describe(&self, Material { renderer, speech, .. }: &Material, monitor: Monitor) -> String {
        let mut text = format!(
            "{} at {} directions, simulated; {}, {} and {} clips of speech to train, validate and test; the {} recipe{}.",
            table_cell(&self.head_name()),
            renderer.directions().len(),
            speech.training.clips(0),
            speech.validation.clips(0),
            speech.test.clips(0),
            format!("{:?}", self.preset).to_lowercase(),
            self.most_steps().map_or(String::new(), |steps| format!(", for at most {steps} steps"))
        );
        if renderer.missing_paper_directions() > 0 {
            let warning = format!(
                "The head lacks {} of the paper's {} directions, so its own in the same range are used, and the figures do not compare.",
                renderer.missing_paper_directions(),
                paper_directions().count()
            );
            text += &format!("\n{warning}");
            (monitor.notify)(Notice::Warning(warning));
        }
        text
    }

    fn model(
        &self,
        cues: &[Cue],
        Material { head, speech, .. }: &Material,
        monitor: Monitor,
    ) -> Result<Model, Error> {
        let config = self.preset.cues(cues);
        let frames = self.preset.frames(
            head,
            config.clone(),
            speech.training.clone(),
            Some(&speech.validation),
            self.seed,
        )?;
        let mut recipe = self.preset.recipe(&frames);
        recipe.fit.steps = self.most_steps().unwrap_or(recipe.fit.steps);
        recipe.fit.seed = self.seed;
        if config.width() == 1 && self.preset == ElevationPreset::Tuned {
            // A curve of one number is learnt at once.
            recipe.fit.steps = recipe.fit.steps.div_ceil(10);
        }
        let kept = KeptModel {
            stem: self.folder.join(name_of(cues)),
            recipe: format!("{}; {}", frames.describe(), soundward_nn::identity(&recipe)),
            data: frames.fingerprint()?,
        };
        let blueprint = ElevationBlueprint {
            cues: config,
            network: self.preset.network(),
            head: self.head_name(),
            trained_on: kept.trained_on(),
        };
        let trained_on = |model: &Model| {
            let other = model.blueprint();
            (other.cues == blueprint.cues && other.network == blueprint.network)
                .then(|| other.trained_on.clone())
        };
        kept.load_or_train(self.running, monitor, trained_on, |session| {
            Ok(train_elevation(blueprint.clone(), &recipe, &frames, Weights::new(), session)?.0)
        })
    }

    /// With no room, and then in each.
    fn score(&self, model: &Model, material: &Material) -> Result<Vec<RoomScores>, Error> {
        let clips = if self.quick { 1 } else { CLIPS_PER_DIRECTION };
        let test = HeadFramesConfig { clips, clip_frames: CLIP_FRAMES, augment: false };
        let cues = Binaural::new(model.blueprint().cues.clone())?;
        let score = |response: &[f32]| {
            let frames =
                material.renderer.frames(&cues, &InRoom::new(&material.speech.test, response)?, &test, 1)?;
            let mut errors = model.predict(frames.cues.view())?;
            errors.iter_mut().zip(frames.elevations_deg).for_each(|(error, truth)| *error -= truth);
            let map_deg = errors
                .chunks(clips * CLIP_FRAMES)
                .map(|errors| Accuracy::of(errors).mean_error_deg)
                .collect();
            let medians: Vec<f32> = errors.chunks_mut(CLIP_FRAMES).map(upper_median).collect();
            Ok(RoomScores { frames: Accuracy::of(&errors), clips: Accuracy::of(&medians), map_deg })
        };
        let responses = material.rooms.iter().map(|room| &room.response[..]);
        [&[1.0][..]].into_iter().chain(responses).map(score).collect()
    }
}

fn constant_guess(directions: &[Direction]) -> Accuracy {
    let mut elevations = Vec::from_iter(directions.iter().map(|direction| direction.elevation_deg()));
    let guess = upper_median(&mut elevations);
    Accuracy::of(&Vec::from_iter(elevations.iter().map(|truth| guess - truth)))
}

fn interaural_differences(renderer: &HeadRenderer) -> Result<Vec<(Direction, [f32; 2])>, Error> {
    let cues = Binaural::new(Config { interpolate_itd: true, ..Config::paper(&[Cue::Ild, Cue::Itd]) })?;
    let noise: Vec<f32> =
        seeded(0, "figure", 0).random_iter::<f32>().take(8000).map(|value| value - 0.5).collect();
    let measure = |&direction: &Direction| {
        let frames = cues.extract(&renderer.render(&noise, direction)?)?;
        let medians = frames.map_axis(Axis(0), |values| upper_median(&mut values.to_vec()));
        Ok((direction, [medians[0], 1000.0 * medians[1] / SAMPLE_RATE_HZ as f32]))
    };
    renderer.directions().iter().map(measure).collect()
}

/// One of the values themselves, which keeps an answer on the head's grid.
fn upper_median(values: &mut [f32]) -> f32 {
    *values.select_nth_unstable_by(values.len() / 2, f32::total_cmp).1
}
