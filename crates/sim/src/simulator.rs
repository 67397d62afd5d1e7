use rand::Rng;
use soundward_core::{Direction, LABEL_RATE_HZ, Label, Random, Receiver, seeded};

use crate::{
    Error, Renderer, Room, Scene, SceneConfig, Sounds, Span,
    excerpt::{Excerpt, Style},
    mix::{Event, Mix},
};

/// Makes labelled scenes. A seed and an index always give the same scene.
///
/// ```
/// use soundward_core::MicArray;
/// use soundward_sim::{SceneConfig, Simulator, Synthetic};
///
/// let simulator = Simulator::new(&MicArray::tau().into(), Synthetic::new(16_000), SceneConfig::default())?;
/// let (seed, index, label_frames) = (1, 0, 20);
/// assert_eq!(simulator.scene(seed, index, label_frames)?.audio.frames(), 32_000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Simulator {
    pub(crate) renderer: Renderer,
    pub(crate) config: SceneConfig,
    sounds: Box<dyn Sounds>,
    pub(crate) interferers: Option<Box<dyn Sounds>>,
}

soundward_core::brief_debug!(Simulator, config);

impl Simulator {
    /// Scenes have the sounds' sample rate.
    pub fn new(
        receiver: &Receiver,
        sounds: impl Sounds + 'static,
        config: SceneConfig,
    ) -> Result<Self, Error> {
        config.validate()?;
        Ok(Self {
            renderer: Renderer::new(receiver, sounds.sample_rate_hz())?,
            config,
            sounds: Box::new(sounds),
            interferers: None,
        })
    }

    /// Adds one more source at a time to every scene, which is not labelled.
    pub fn with_interferers(self, interferers: impl Sounds + 'static) -> Result<Self, Error> {
        if interferers.sample_rate_hz() != self.sounds.sample_rate_hz() {
            return Err(Error::InterfererRate {
                interferers: interferers.sample_rate_hz(),
                sounds: self.sounds.sample_rate_hz(),
            });
        }
        Ok(Self { interferers: Some(Box::new(interferers)), ..self })
    }

    /// The names of the labels' classes.
    pub fn classes(&self) -> &[String] {
        self.sounds.classes()
    }

    /// The settings.
    pub fn config(&self) -> &SceneConfig {
        &self.config
    }

    /// A random scene of `frames` 100 ms frames, in one room.
    pub fn scene(&self, seed: u64, index: u64, frames: usize) -> Result<Scene, Error> {
        let random = &mut seeded(seed, "scene", index);
        let room = Room::draw(&self.config, random);
        let mut mix = Mix::new(&self.renderer, &self.config, frames, random)?;
        for _ in 0..self.config.draw_overlap(random) {
            mix.fill_lane(random, |random| self.event(&room, false, random))?;
        }
        self.finish(mix, &room, seed, index)
    }

    /// Tells its sounds and interferers from any others.
    pub fn fingerprint(&self) -> Result<soundward_core::Fingerprint, Error> {
        let mut all = soundward_core::Fingerprinter::default();
        for sounds in [&self.sounds].into_iter().chain(&self.interferers) {
            all.add(sounds.fingerprint()?.to_string());
        }
        Ok(all.finish())
    }

    /// The frames that replaying these labels takes: a minute, as TAU's recordings last, or more.
    pub fn frames_for(labels: &[Label]) -> usize {
        labels.iter().map(|label| label.frame + 1).fold(60 * LABEL_RATE_HZ, usize::max)
    }

    /// A scene with the timing, classes and trajectories of `labels`, which it keeps as they are.
    /// Each event is filled with its class's clips, their silences cut out.
    pub fn replay(&self, seed: u64, index: u64, frames: usize, labels: &[Label]) -> Result<Scene, Error> {
        let random = &mut seeded(seed, "replay", index);
        let room = Room::draw(&self.config, random);
        let mut mix = Mix::new(&self.renderer, &self.config, frames, random)?;
        let labels: Vec<Label> = labels.iter().filter(|label| label.frame < frames).copied().collect();
        for source in Label::by_source(&labels) {
            let class = source[0].class;
            if class >= self.classes().len() {
                return Err(Error::Class { class, classes: self.classes().len() });
            }
            let distance_m = self.config.distance_m.draw(random);
            for run in source.chunk_by(|a, b| a.frame + 1 == b.frame) {
                let path: Vec<Direction> = run.iter().map(|label| label.direction).collect();
                let style = Style { cut_silences: true, augment: self.config.augment };
                let excerpt = Excerpt::draw(&*self.sounds, class, path.len(), style, random)?;
                mix.place(
                    &self.render(&room, &excerpt, &path, distance_m, None, random)?,
                    run[0].frame as isize,
                    random,
                );
            }
        }
        mix.labels = labels;
        self.finish(mix, &room, seed, index)
    }

    /// Interferers have their own generator, so the rest of a scene is the same without them.
    fn finish(&self, mut mix: Mix, room: &Room, seed: u64, index: u64) -> Result<Scene, Error> {
        if self.interferers.is_some() {
            mix.fill_lane(&mut seeded(seed, "interferers", index), |random| self.event(room, true, random))?;
        }
        mix.finish(&mut seeded(seed, "noise", index))
    }

    pub(crate) fn event(&self, room: &Room, interferes: bool, random: &mut Random) -> Result<Event, Error> {
        let sounds = self.interferers.as_ref().filter(|_| interferes).unwrap_or(&self.sounds);
        let class = random.random_range(0..sounds.classes().len() as u32) as usize;
        let frames = (self.config.event_s.draw(random) * LABEL_RATE_HZ as f32).round() as usize;
        let style =
            Style { cut_silences: self.config.augment && random.random(), augment: self.config.augment };
        let excerpt = Excerpt::draw(&**sounds, class, frames, style, random)?;
        let path = self.path(frames, random);
        let distance_m = self.config.distance_m.draw(random);
        self.render(room, &excerpt, &path, distance_m, (!interferes).then_some(class), random)
    }

    fn render(
        &self,
        room: &Room,
        excerpt: &Excerpt,
        path: &[Direction],
        distance_m: f32,
        class: Option<usize>,
        random: &mut Random,
    ) -> Result<Event, Error> {
        let distance_m = path.iter().map(|&direction| room.reach_m(direction)).fold(distance_m, f32::min);
        Ok(Event {
            channels: self.renderer.render(room, &excerpt.samples, path, distance_m, random)?,
            class,
            path: path
                .iter()
                .zip(&excerpt.audible)
                .map(|(&direction, audible)| audible.then_some(direction))
                .collect(),
        })
    }

    /// Most moving sources circle the receiver at one height, and the others on a tilted circle.
    fn path(&self, frames: usize, random: &mut Random) -> Vec<Direction> {
        let Span(low, high) = self.config.elevation_deg;
        let height = Span(low.to_radians().sin(), high.to_radians().sin()).draw(random);
        let start = Direction::from_degrees(
            Span(-180.0, 180.0).draw(random),
            height.clamp(-1.0, 1.0).asin().to_degrees(),
        );
        if random.random::<f32>() >= self.config.moving_share {
            return vec![start; frames];
        }
        let axis = Direction::from_degrees(
            Span(-180.0, 180.0).draw(random),
            if random.random_bool(0.7) { 90.0 } else { Span(45.0, 90.0).draw(random) },
        );
        let step_deg = self.config.speed_deg_per_s.draw(random) / LABEL_RATE_HZ as f32
            * if random.random() { 1.0 } else { -1.0 };
        (0..frames).map(|frame| start.rotated(axis, step_deg * frame as f32)).collect()
    }
}
