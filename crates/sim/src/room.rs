use soundward_core::{Direction, Random, SPEED_OF_SOUND_M_PER_S};

use crate::{Acoustics, Error, SceneConfig, Span};

/// The natural logarithm of the 60 dB by which energy falls in the reverberation time.
const DECAY: f32 = 13.815_511;
/// Image sources give way to the diffuse tail once about this many have arrived.
const EARLY_IMAGES: f32 = 150.0;
const WALL_CLEARANCE_M: f32 = 0.1;

/// A box with equal walls, and the receiver's place in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Room {
    /// Along x, y and z.
    pub size_m: [f32; 3],
    /// The reverberation time. 0 is a free field.
    pub t60_s: f32,
    /// The receiver's position, from the corner.
    pub receiver_m: [f32; 3],
    /// The receiver's front, as an azimuth in the room.
    pub heading_deg: f32,
}

/// The direct sound or a reflection.
pub(crate) struct Arrival {
    /// As the receiver sees it.
    pub direction: Direction,
    pub delay_s: f32,
    /// Relative to the direct sound.
    pub gain: f32,
    /// The distance of its origin, if it is not heard as a plane wave.
    pub curved_from_m: Option<f32>,
    pub is_direct: bool,
}

impl Room {
    pub(crate) fn draw(config: &SceneConfig, random: &mut Random) -> Self {
        let size_m =
            [config.room_side_m, config.room_side_m, config.room_height_m].map(|span| span.draw(random));
        let margins_m: [f32; 3] = [1.5, 1.5, 1.15];
        let receiver_m = [0, 1, 2].map(|axis| {
            let margin = margins_m[axis].min(size_m[axis] / 2.0);
            Span(margin, size_m[axis] - margin).draw(random)
        });
        Self {
            size_m,
            t60_s: config.t60_s.draw(random),
            receiver_m,
            heading_deg: Span(0.0, 360.0).draw(random),
        }
    }

    /// How far a source can be from the receiver in a direction.
    pub fn reach_m(&self, direction: Direction) -> f32 {
        let vector = direction.rotated(Direction::UP, self.heading_deg).vector();
        let to_wall = |axis: usize| {
            let gap = if vector[axis] > 0.0 {
                self.size_m[axis] - self.receiver_m[axis]
            } else {
                self.receiver_m[axis]
            };
            (gap - WALL_CLEARANCE_M) / vector[axis].abs()
        };
        to_wall(0).min(to_wall(1)).min(to_wall(2))
    }

    /// The share of a wave's amplitude that a wall returns, by Eyring's formula.
    pub fn reflection(&self) -> f32 {
        let [x, y, z] = self.size_m;
        let mean_free_path_m = 2.0 * self.volume() / (x * y + y * z + z * x);
        (-0.5 * DECAY * mean_free_path_m / (SPEED_OF_SOUND_M_PER_S * self.t60_s)).exp()
    }

    pub(crate) fn check(&self, direction: Direction, distance_m: f32) -> Result<(), Error> {
        Span(self.t60_s, self.t60_s).check("t60_s", 0.0, 10.0)?;
        self.size_m.iter().try_for_each(|&side| Span(side, side).check("size_m", 1.0, 100.0))?;
        let inside = (0..3).all(|axis| (0.0..=self.size_m[axis]).contains(&self.receiver_m[axis]));
        if inside && self.heading_deg.is_finite() && distance_m > 0.0 && distance_m <= self.reach_m(direction)
        {
            Ok(())
        } else {
            Err(Error::OutsideRoom)
        }
    }

    /// The time from a sound's start to that of its diffuse tail.
    pub(crate) fn mixing_time_s(&self, distance_m: f32) -> f32 {
        let radius_m = (EARLY_IMAGES * self.volume() * 3.0 / (4.0 * std::f32::consts::PI)).cbrt();
        radius_m.max(distance_m + 1.0) / SPEED_OF_SOUND_M_PER_S
    }

    /// The energy per second that the image sources bring on average, relative to the direct sound.
    pub(crate) fn diffuse_power(&self, distance_m: f32, time_s: f32) -> f32 {
        4.0 * std::f32::consts::PI * SPEED_OF_SOUND_M_PER_S / self.volume()
            * distance_m.powi(2)
            * (-DECAY * time_s / self.t60_s).exp()
    }

    /// Everything that arrives before the mixing time.
    pub(crate) fn arrivals(
        &self,
        acoustics: &Acoustics,
        direction: Direction,
        distance_m: f32,
    ) -> Vec<Arrival> {
        let offset = direction.rotated(Direction::UP, self.heading_deg).vector();
        let radius_m = self.mixing_time_s(distance_m) * SPEED_OF_SOUND_M_PER_S;
        let reflection = self.reflection();
        // Along each axis: where the images are, seen from the receiver, and their walls' gain.
        let [xs, ys, zs] = [0, 1, 2].map(|axis| {
            let side = self.size_m[axis];
            let source = self.receiver_m[axis] + distance_m * offset[axis];
            let reach = (radius_m / side) as i32 + 1;
            let [lower, upper] = acoustics.walls[axis].map(f32::exp);
            let image = |cell: i32| {
                // The way to an image crosses both walls in turn, the nearer one first.
                let (first, second) = if cell > 0 { (upper, lower) } else { (lower, upper) };
                let bounces = first * ((cell.abs() + 1) / 2) as f32 + second * (cell.abs() / 2) as f32;
                let unevenness =
                    if reflection > 0.0 { reflection.powf(bounces - cell.abs() as f32) } else { 1.0 };
                let within = if cell % 2 == 0 { source } else { side - source };
                (
                    cell as f32 * side + within - self.receiver_m[axis],
                    reflection.powi(cell.abs()) * unevenness,
                )
            };
            (-reach..=reach).map(image).filter(|&(_, gain)| gain > 1e-5).collect::<Vec<_>>()
        });
        let mut arrivals = Vec::new();
        let (sin, cos) = self.heading_deg.to_radians().sin_cos();
        for &(x, x_gain) in &xs {
            for &(y, y_gain) in &ys {
                for &(z, z_gain) in &zs {
                    let path_m = (x * x + y * y + z * z).sqrt();
                    let is_direct = x_gain * y_gain * z_gain == 1.0;
                    arrivals.extend(
                        (path_m < radius_m)
                            .then(|| Direction::from_vector([x * cos + y * sin, y * cos - x * sin, z]))
                            .flatten()
                            .map(|direction| Arrival {
                                direction,
                                delay_s: path_m / SPEED_OF_SOUND_M_PER_S,
                                gain: x_gain * y_gain * z_gain * distance_m / path_m,
                                curved_from_m: (is_direct && acoustics.has_curved_waves).then_some(path_m),
                                is_direct,
                            }),
                    );
                }
            }
        }
        let is_early = |arrival: &Arrival| arrival.delay_s * SPEED_OF_SOUND_M_PER_S < radius_m;
        arrivals.extend(acoustics.arrivals(direction, distance_m).filter(is_early));
        arrivals
    }

    fn volume(&self) -> f32 {
        self.size_m.iter().product()
    }
}
