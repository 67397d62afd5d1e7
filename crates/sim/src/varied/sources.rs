//! What sounds, when, and from where.

use std::ops::Range;

use rand::Rng;
use soundward_core::{Ambiguity, Direction, Random, Truth};

use super::{LEAD_IN_STEPS, STEP, signals};
use crate::{
    Error, Room, Sounds, Span,
    config::gain,
    excerpt::{Excerpt, Style},
    mix::power,
};

/// A source must be reported within this much of its usual level, and may be down to the second.
const CLEAR_DB: f32 = -20.0;
const FAINT_DB: f32 = -38.0;
/// It may also be reported for this many steps after that.
const LATE_STEPS: usize = 3;
const LEAST_SEPARATION_DEG: f32 = 25.0;

/// Speech (from the classes with that word in their names), another recorded sound, or a made one.
pub(super) fn sound(sounds: &dyn Sounds, steps: usize, random: &mut Random) -> Result<Vec<f32>, Error> {
    let kind = random.random_range(0..100);
    if kind >= 74 {
        return Ok(signals::event(steps * STEP, random));
    }
    let names = sounds.classes();
    let fitting =
        Vec::from_iter((0..names.len()).filter(|&class| names[class].contains("speech") == (kind < 61)));
    let class =
        random.random_range(0..if fitting.is_empty() { names.len() } else { fitting.len() } as u32) as usize;
    let style = Style { cut_silences: false, augment: random.random_bool(0.7) };
    Ok(Excerpt::draw(sounds, *fitting.get(class).unwrap_or(&class), steps, style, random)?.samples)
}

/// For each source the spans of samples in which it sounds: in turns, or each as it likes.
pub(super) fn spans(sources: usize, steps: usize, random: &mut Random) -> Vec<Vec<Range<usize>>> {
    let samples = |span: Span, random: &mut Random| (span.draw(random) * 10.0 * STEP as f32) as usize;
    let first_start = |random: &mut Random| match random.random_range(0..10) {
        0..2 => 0,
        2 => LEAD_IN_STEPS * STEP,
        _ => LEAD_IN_STEPS * STEP + samples(Span(0.05, 2.5), random),
    };
    let mut spans = vec![Vec::new(); sources];
    let end = steps * STEP;
    if random.random_bool(0.4) {
        let mut start = first_start(random);
        for source in (0..sources).cycle() {
            let stop = end.min(start + samples(Span(0.8, 5.5), random));
            spans[source].push(start..stop);
            start = stop + samples(Span(0.0, 2.0), random) - samples(Span(0.0, 0.7), random);
            if start >= end || stop == end {
                break;
            }
        }
        return spans;
    }
    for own in &mut spans {
        let mut start = first_start(random);
        while start < end {
            let stop = end.min(start + samples(Span(1.5, 14.0), random));
            own.push(start..stop);
            start = stop + samples(Span(0.4, 4.0), random);
        }
    }
    spans
}

/// Silences a sound outside its spans, with fades.
pub(super) fn gate(sound: &mut [f32], spans: &[Range<usize>], random: &mut Random) {
    let fade = Span(30.0, 500.0).draw(random);
    let open = sound.to_vec();
    sound.fill(0.0);
    for span in spans {
        for n in span.clone() {
            sound[n] = open[n] * ((n - span.start).min(span.end - n) as f32 / fade).min(1.0);
        }
    }
}

/// Where a source is in each step.
pub(super) struct Path {
    pub directions: Vec<Direction>,
    pub distance_m: f32,
}

impl Path {
    /// Inside the room, and mostly well apart from the `others` as the receiver hears them.
    pub fn draw(
        room: &Room,
        distances_m: Span,
        (ambiguity, others): (Ambiguity, &[Direction]),
        moving_steps: Option<usize>,
        random: &mut Random,
    ) -> Self {
        let separation_deg = |a: Direction, b: Direction| match ambiguity {
            Ambiguity::Cone { axis } => (axis.angle_to_deg(a) - axis.angle_to_deg(b)).abs(),
            // For a flat array, a second source above the first is nearly always its echo.
            Ambiguity::Mirror { normal } => a.angle_about_deg(b, normal).unwrap_or(90.0),
            Ambiguity::None => a.angle_to_deg(b),
        };
        loop {
            let elevation_deg = match random.random_range(0..100) {
                0..12 => Span(-4.0, 4.0).draw(random),
                12..66 => Span(0.0, 40.0).draw(random),
                66..76 => Span(-30.0, 0.0).draw(random),
                _ => Span(-0.8, 1.0).draw(random).asin().to_degrees(),
            };
            let start = Direction::from_degrees(Span(-180.0, 180.0).draw(random), elevation_deg);
            let step_deg = Span(0.5, 8.0).draw(random) * if random.random() { 1.0 } else { -1.0 };
            let turned = |step: usize| start.rotated(Direction::UP, step_deg * step as f32);
            let directions = Vec::from_iter((0..moving_steps.unwrap_or(1)).map(turned));
            let reaches_m = directions.iter().map(|&direction| room.reach_m(direction));
            let distance_m = reaches_m.fold(distances_m.draw(random), f32::min);
            let is_apart = others.iter().all(|&other| separation_deg(start, other) >= LEAST_SEPARATION_DEG);
            // The rare exception also ends the search where there is no room.
            if (is_apart && distance_m >= distances_m.0) || random.random_bool(0.01) {
                return Self { directions, distance_m };
            }
        }
    }

    pub fn at(&self, step: usize) -> Direction {
        self.directions[step.min(self.directions.len() - 1)]
    }
}

/// The steps in which a dry sound is clear, and those in which it is at least faint.
pub(super) struct Activity {
    pub is_clear: Vec<bool>,
    is_faint: Vec<bool>,
}

impl Activity {
    pub fn of(sound: &[f32]) -> Self {
        let powers = Vec::from_iter(sound.chunks(STEP).map(power));
        let loudest = powers.iter().copied().fold(0.0, f32::max);
        let mut sounding = Vec::from_iter(powers.iter().copied().filter(|&power| power > 1e-6 * loudest));
        sounding.sort_by(f32::total_cmp);
        let usual = sounding.get(sounding.len() * 9 / 10).copied().unwrap_or(f32::INFINITY);
        let above = |db: f32| powers.iter().map(|&power| power > usual * gain(2.0 * db)).collect();
        Self { is_clear: above(CLEAR_DB), is_faint: above(FAINT_DB) }
    }

    /// Where noise can hide a sound's start, it `may_be_early` by a step.
    pub fn truth(&self, step: usize, path: &Path, may_be_early: bool) -> Option<Truth> {
        let around = &self.is_faint
            [step.saturating_sub(LATE_STEPS)..self.is_faint.len().min(step + 1 + usize::from(may_be_early))];
        around.contains(&true).then(|| Truth { direction: path.at(step), is_required: self.is_clear[step] })
    }
}
