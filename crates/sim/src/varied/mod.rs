//! Scenes that vary in everything, the receiver included, for models that must work anywhere.

mod receivers;
mod recorder;
mod signals;
mod sources;

use rand::Rng;
use soundward_core::{Audio, Direction, Head, LABEL_RATE_HZ, Random, Receiver, Truth};
use soundward_dsp::vector::add_scaled;
use sources::{Activity, Path};

use crate::{
    Acoustics, Error, MAX_SCENE_FRAMES, Renderer, Room, Sounds, Span, config::gain, diffuse::Noise,
    mismatch_channels, mismeasured, mix::power,
};

const SAMPLE_RATE_HZ: u32 = 16_000;
const STEP: usize = SAMPLE_RATE_HZ as usize / LABEL_RATE_HZ;
/// These steps are rendered and dropped, so that a scene can start in the middle of a sound.
const LEAD_IN_STEPS: usize = 8;
/// Noise from this level up can hide the start of a sound.
const MASKING_NOISE_DB: f32 = -14.0;
/// A steady machine must be reported if it is this far over the noise, until a louder sound comes.
const CLEAR_MACHINE_DB: f32 = 12.0;
/// It may be reported if it is this far over the noise, and no further than the second under the sources.
const AUDIBLE_MACHINE_DB: f32 = 6.0;
const BACKGROUND_MACHINE_DB: f32 = -6.0;

/// A recording with what a locator should make of it.
#[derive(Clone, Debug)]
pub struct VariedScene {
    /// A channel per microphone or ear.
    pub audio: Audio,
    /// The sources in each step of 100 ms.
    pub sources: Vec<Vec<Truth>>,
}

/// A random receiver, which is not quite as its owner declares it.
pub struct Rig {
    /// What a locator is told.
    pub declared: Receiver,
    renderer: Renderer,
}

soundward_core::brief_debug!(Rig, declared);

impl Rig {
    /// The rate of its scenes, and of the sounds for them.
    pub const SAMPLE_RATE_HZ: u32 = SAMPLE_RATE_HZ;

    /// A line, a flat or solid array, a rigid sphere, Ambisonics, or one of the `heads` if there are any.
    pub fn draw(heads: &[Head], random: &mut Random) -> Result<Self, Error> {
        let declared = receivers::draw(heads, random);
        let real = match &declared {
            Receiver::Array(array) => mismeasured(array, random).map_or(declared.clone(), Receiver::from),
            other => other.clone(),
        };
        Ok(Self { renderer: Renderer::new(&real, SAMPLE_RATE_HZ)?, declared })
    }

    /// Up to four sources in a furnished room, with machines, babble and noise.
    pub fn scene(
        &self,
        sounds: &dyn Sounds,
        steps: usize,
        random: &mut Random,
    ) -> Result<VariedScene, Error> {
        if sounds.sample_rate_hz() != SAMPLE_RATE_HZ {
            return Err(Error::SoundsRate { found: sounds.sample_rate_hz(), needed: SAMPLE_RATE_HZ });
        }
        if !(1..=MAX_SCENE_FRAMES).contains(&steps) {
            return Err(Error::Length(steps));
        }
        let mut draft = Draft::new(self, steps + LEAD_IN_STEPS, random);
        let mut noise_db = draft.add_noise(random);
        let count =
            [0, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4][random.random_range(0..19u32) as usize];
        for spans in sources::spans(count, draft.steps(), random) {
            let mut sound = sources::sound(sounds, draft.steps(), random)?;
            sources::gate(&mut sound, &spans, random);
            draft.add_source(&sound, noise_db, random)?;
        }
        if random.random_bool(0.15) {
            noise_db = noise_db.max(draft.add_babble(sounds, random)?);
        }
        let machines = if random.random_bool(if count == 0 { 0.65 } else { 0.35 }) {
            random.random_range(1..=4u32).div_ceil(3)
        } else {
            0
        };
        for _ in 0..machines {
            draft.add_machine(noise_db, random)?;
        }
        draft.record(random)
    }

    fn aperture_m(&self) -> f32 {
        if let Receiver::Array(array) = &self.declared { array.aperture_m() } else { 0.2 }
    }
}

/// A scene in the making. Levels are in decibels over a usual source's, at the microphones.
struct Draft<'a> {
    rig: &'a Rig,
    room: Room,
    acoustics: Acoustics,
    channels: Vec<Vec<f32>>,
    sources: Vec<Vec<Truth>>,
    taken: Vec<Direction>,
}

impl<'a> Draft<'a> {
    fn new(rig: &'a Rig, steps: usize, random: &mut Random) -> Self {
        let is_hall = random.random_bool(0.1) || rig.aperture_m() > 0.7;
        let (sides_m, heights_m) =
            if is_hall { (Span(9.0, 22.0), Span(3.5, 9.0)) } else { (Span(3.2, 10.0), Span(2.4, 3.6)) };
        let size_m = [sides_m, sides_m, heights_m].map(|span| span.draw(random));
        let t60_s = match random.random_range(0..100) {
            0..11 => 0.0,
            // Many binaural recordings are renderings with no room.
            11..35 if matches!(rig.declared, Receiver::Head(_)) => 0.0,
            _ if is_hall => Span(0.4, 1.8).draw(random),
            _ => Span(0.15, 0.9).draw(random),
        };
        let margin_m = Span(0.5, 1.6).draw(random);
        let [x, y] = [0, 1].map(|axis| Span(margin_m, size_m[axis] - margin_m).draw(random));
        let receiver_m = [x, y, Span(0.6, 1.6).draw(random)];
        let is_bare = t60_s == 0.0 && random.random();
        Self {
            rig,
            room: Room { size_m, t60_s, receiver_m, heading_deg: Span(0.0, 360.0).draw(random) },
            acoustics: if is_bare { Acoustics::default() } else { Acoustics::draw(random) },
            channels: vec![vec![0.0; steps * STEP]; rig.declared.channels()],
            sources: vec![Vec::new(); steps],
            taken: Vec::new(),
        }
    }

    fn steps(&self) -> usize {
        self.sources.len()
    }

    fn path(&mut self, distances_m: Span, is_moving: bool, random: &mut Random) -> Path {
        let others = (self.rig.declared.ambiguity(), &self.taken[..]);
        let path = Path::draw(&self.room, distances_m, others, is_moving.then_some(self.steps()), random);
        self.taken.push(path.at(0));
        path
    }

    fn usual_distances_m(&self) -> Span {
        let nearest_m = (2.5 * self.rig.aperture_m()).max(0.6);
        Span(nearest_m, nearest_m + 0.35 * self.room.size_m[0].max(self.room.size_m[1]))
    }

    fn render(&self, sound: &[f32], path: &Path, random: &mut Random) -> Result<Vec<Vec<f32>>, Error> {
        let acoustics = self.acoustics.for_source(random);
        self.rig.renderer.render_with(
            &self.room,
            &acoustics,
            sound,
            &path.directions,
            path.distance_m,
            random,
        )
    }

    /// Adds what was heard, at a level over the steps that count.
    fn mix(&mut self, heard: &[Vec<f32>], level_db: f32, counts: impl Fn(usize) -> bool) {
        let steps = (0..self.steps()).filter(|&step| counts(step));
        let powers = Vec::from_iter(
            steps.flat_map(|step| heard.iter().map(move |own| power(&own[step * STEP..][..STEP]))),
        );
        let scale = gain(level_db) * (powers.len() as f32 / powers.iter().sum::<f32>().max(1e-20)).sqrt();
        self.channels.iter_mut().zip(heard).for_each(|(channel, own)| add_scaled(channel, own, scale));
    }

    fn add_source(&mut self, sound: &[f32], noise_db: f32, random: &mut Random) -> Result<(), Error> {
        let path = self.path(self.usual_distances_m(), random.random_bool(0.17), random);
        let activity = Activity::of(sound);
        let heard = self.render(sound, &path, random)?;
        self.mix(&heard, Span(-5.0, 5.0).draw(random), |step| activity.is_clear[step]);
        self.sources.iter_mut().enumerate().for_each(|(step, sources)| {
            sources.extend(activity.truth(step, &path, noise_db > MASKING_NOISE_DB))
        });
        Ok(())
    }

    /// A steady sound from before the start, across the room or on the device itself.
    fn add_machine(&mut self, noise_db: f32, random: &mut Random) -> Result<(), Error> {
        let nearest_m = (0.8 * self.rig.aperture_m()).max(0.1);
        let distances_m =
            if random.random_bool(0.4) { Span(nearest_m, 3.0 * nearest_m) } else { self.usual_distances_m() };
        let path = self.path(distances_m, false, random);
        let heard = self.render(&signals::machine(self.steps() * STEP, random), &path, random)?;
        let level_db = if random.random() { Span(-12.0, 2.0) } else { Span(-35.0, -5.0) }.draw(random);
        self.mix(&heard, level_db, |_| true);
        let over_noise_db = level_db - noise_db;
        let mut is_alone = true;
        for sources in &mut self.sources[LEAD_IN_STEPS..] {
            is_alone &= sources.is_empty();
            if over_noise_db > AUDIBLE_MACHINE_DB && (is_alone || level_db > BACKGROUND_MACHINE_DB) {
                let is_required = is_alone && over_noise_db > CLEAR_MACHINE_DB;
                sources.push(Truth { direction: path.at(0), is_required });
            }
        }
        Ok(())
    }

    /// Sounds from out of sight, of which only the reverberation arrives. Returns their level.
    fn add_babble(&mut self, sounds: &dyn Sounds, random: &mut Random) -> Result<f32, Error> {
        let room = Room { t60_s: self.room.t60_s.max(0.4), ..self.room };
        let voices = random.random_range(1..=4u8);
        let level_db = Span(-25.0, 0.0).draw(random);
        for _ in 0..voices {
            let heard = self.rig.renderer.reverberation(
                &room,
                &sources::sound(sounds, self.steps(), random)?,
                random,
            );
            self.mix(&heard, level_db - 10.0 * f32::from(voices).log10(), |_| true);
        }
        Ok(level_db)
    }

    /// Diffuse noise, and each microphone's own. Returns the louder one's level.
    fn add_noise(&mut self, random: &mut Random) -> f32 {
        let diffuse_db = match random.random_range(0..100) {
            0..25 => Span(-10.0, 3.0),
            25..94 => Span(-42.0, -10.0),
            _ => Span(-100.0, -50.0),
        }
        .draw(random);
        let own_db = if random.random_bool(0.12) {
            Span(-40.0, 0.0).draw(random)
        } else {
            diffuse_db - Span(5.0, 35.0).draw(random)
        };
        let renderer = &self.rig.renderer;
        let white_db = diffuse_db - Span(0.0, 50.0).draw(random);
        self.add_loop(renderer.diffuse_pink(), diffuse_db, random);
        self.add_loop(renderer.diffuse_white(), white_db, random);
        self.add_loop(renderer.independent_white(), own_db, random);
        diffuse_db.max(own_db)
    }

    fn add_loop(&mut self, noise: &Noise, level_db: f32, random: &mut Random) {
        noise.excerpt(self.steps() * STEP, random, |channel, at, noise| {
            add_scaled(&mut self.channels[channel][at..], noise, gain(level_db))
        });
    }

    fn record(mut self, random: &mut Random) -> Result<VariedScene, Error> {
        let strength = match self.rig.declared {
            Receiver::Array(_) => Span(0.0, 1.0).draw(random),
            _ => Span(0.005, 0.4).draw_log(random),
        };
        mismatch_channels(&mut self.channels, SAMPLE_RATE_HZ, strength, random);
        recorder::limit_band(&mut self.channels, random);
        self.add_loop(self.rig.renderer.independent_white(), Span(-110.0, -55.0).draw(random), random);
        let level = gain(Span(-45.0, -20.0).draw(random));
        self.channels.iter_mut().flatten().for_each(|sample| *sample *= level);
        let kept = Vec::from_iter(self.channels.iter().map(|channel| &channel[LEAD_IN_STEPS * STEP..]));
        Ok(VariedScene {
            audio: Audio::from_channels(&kept, SAMPLE_RATE_HZ)?,
            sources: self.sources.split_off(LEAD_IN_STEPS),
        })
    }
}
