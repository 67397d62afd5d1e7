//! How a real room departs from an empty box with equal walls.

use std::f32::consts::TAU;

use rand::Rng;
use soundward_core::{Direction, Random, SPEED_OF_SOUND_M_PER_S};

use crate::{Span, config::gain, room::Arrival};

/// A level surface under the receiver.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Table {
    depth_m: f32,
    reflection: f32,
}

/// A thing near the receiver that sends on some of every sound: a screen, a cup, the device's own case.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Scatterer {
    direction: Direction,
    distance_m: f32,
    gain: f32,
}

/// Uneven walls, furniture, dull echoes and curved waves. The default has none of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Acoustics {
    /// For the lower and upper wall of each axis, the logarithm of its absorption over the room's.
    pub(crate) walls: [[f32; 2]; 3],
    table: Option<Table>,
    scatterers: Vec<Scatterer>,
    /// The level of all but the direct sound, which depends on where a source faces.
    echoes_db: f32,
    /// What their treble has beyond that, and how much faster it decays.
    treble_db: f32,
    treble_db_per_s: f32,
    treble_from_hz: f32,
    pub(crate) has_curved_waves: bool,
}

impl Acoustics {
    /// A furnished room.
    pub fn draw(random: &mut Random) -> Self {
        let unevenness = Span(0.0, 1.5).draw(random);
        let table =
            Table { depth_m: Span(0.01, 0.5).draw_log(random), reflection: Span(0.3, 0.9).draw(random) };
        let scatterer = |random: &mut Random| Scatterer {
            direction: Direction::from_degrees(
                Span(-180.0, 180.0).draw(random),
                Span(-40.0, 40.0).draw(random),
            ),
            distance_m: Span(0.06, 1.5).draw_log(random),
            gain: Span(0.04, 0.4).draw_log(random) * if random.random_bool(0.7) { 1.0 } else { -1.0 },
        };
        let scatterers = if random.random_bool(0.6) { random.random_range(1..=5) } else { 0 };
        Self {
            walls: [(); 3].map(|()| [(); 2].map(|()| Span(-unevenness, unevenness).draw(random))),
            table: random.random_bool(0.4).then_some(table),
            scatterers: (0..scatterers).map(|_| scatterer(random)).collect(),
            treble_db_per_s: Span(-60.0, 0.0).draw(random),
            treble_from_hz: Span(800.0, 3_000.0).draw(random),
            has_curved_waves: true,
            ..Self::default()
        }
    }

    /// The same room for another source, which may face the receiver or away from it.
    pub fn for_source(&self, random: &mut Random) -> Self {
        let (echoes_db, treble_db) = (Span(-3.0, 3.0).draw(random), Span(-8.0, 3.0).draw(random));
        let is_even = random.random_bool(0.3);
        if is_even { self.clone() } else { Self { echoes_db, treble_db, ..self.clone() } }
    }

    /// The echoes from the furniture.
    pub(crate) fn arrivals(&self, direction: Direction, distance_m: f32) -> impl Iterator<Item = Arrival> {
        let source_m = direction.vector().map(|part| part * distance_m);
        let length = |[x, y, z]: [f32; 3]| x.hypot(y).hypot(z);
        let from_table = self.table.filter(|table| source_m[2] > -table.depth_m).and_then(|table| {
            let image_m = [source_m[0], source_m[1], -2.0 * table.depth_m - source_m[2]];
            Some(Arrival {
                direction: Direction::from_vector(image_m)?,
                delay_s: length(image_m) / SPEED_OF_SOUND_M_PER_S,
                gain: table.reflection * distance_m / length(image_m),
                curved_from_m: Some(length(image_m)),
                is_direct: false,
            })
        });
        let from_scatterers = self.scatterers.iter().map(move |thing| {
            let to_thing_m =
                [0, 1, 2].map(|axis| source_m[axis] - thing.distance_m * thing.direction.vector()[axis]);
            Arrival {
                direction: thing.direction,
                delay_s: (length(to_thing_m) + thing.distance_m) / SPEED_OF_SOUND_M_PER_S,
                gain: thing.gain,
                curved_from_m: Some(thing.distance_m),
                is_direct: false,
            }
        });
        from_table.into_iter().chain(from_scatterers)
    }

    /// Gives a response that has only echoes their level and tone.
    pub(crate) fn colour_echoes(&self, response: &mut [Vec<f32>], sample_rate_hz: u32) {
        if self.treble_from_hz == 0.0 {
            return;
        }
        let rate = 1.0 - (-TAU * self.treble_from_hz / sample_rate_hz as f32).exp();
        let level = gain(self.echoes_db);
        let decay = gain(self.treble_db_per_s / sample_rate_hz as f32);
        for channel in response {
            let mut bass = 0.0;
            let mut treble_gain = gain(self.treble_db);
            for tap in channel {
                // The offset keeps silence from decaying into denormals.
                bass += rate * (*tap + 1e-15 - bass);
                *tap = level * (bass + treble_gain * (*tap - bass));
                treble_gain *= decay;
            }
        }
    }
}
