use soundward_core::{Ambiguity, Direction, Receiver};

use crate::Error;

/// About 6.4° apart. A peak is placed between them.
const POINTS: usize = 1000;
const LINE_STEP_DEG: usize = 3;
/// A peak's place is the centre of what stands above the rim of a cap this wide.
const CAP_DEG: f32 = 14.0;
/// Nothing is searched further than this from a head's measurements.
const MAX_EXTRAPOLATION_DEG: f32 = 12.0;

/// The directions that are searched.
#[derive(Clone)]
pub(crate) struct Grid {
    pub directions: Vec<Direction>,
    ambiguity: Ambiguity,
}

impl Grid {
    /// `side` chooses among the directions that the receiver hears alike.
    pub fn new(receiver: &Receiver, side: Option<Direction>) -> Result<Self, Error> {
        let lattice = (0..POINTS).map(|index| Direction::on_lattice(index, POINTS));
        let ambiguity = match (receiver.ambiguity(), side) {
            (Ambiguity::Mirror { normal }, Some(side)) if side.dot(normal.vector()).abs() < 0.1 => {
                return Err(Error::Side);
            }
            (Ambiguity::Mirror { normal }, Some(side)) if side.dot(normal.vector()) < 0.0 => {
                Ambiguity::Mirror { normal: normal.mirrored(normal) }
            }
            (ambiguity, _) => ambiguity,
        };
        let directions = match (receiver, ambiguity) {
            (Receiver::Head(head), _) => lattice
                .filter(|&direction| {
                    head.nearest(direction).0.angle_to_deg(direction) <= MAX_EXTRAPOLATION_DEG
                })
                .collect(),
            // Reaching a cap past the plane keeps a peak on it from being pushed off.
            (_, Ambiguity::Mirror { normal }) => {
                lattice.filter(|direction| direction.angle_to_deg(normal) < 90.0 + CAP_DEG).collect()
            }
            (_, Ambiguity::Cone { axis }) => {
                let across = |side: Direction| {
                    Direction::from_vector(axis.cross(side.vector()))
                        .filter(|_| side.dot(axis.vector()).abs() < 0.99)
                };
                let pivot = side
                    .map_or_else(|| [Direction::FRONT, Direction::LEFT].into_iter().find_map(across), across)
                    .ok_or(Error::Side)?;
                (0..=180).step_by(LINE_STEP_DEG).map(|angle| axis.rotated(pivot, angle as f32)).collect()
            }
            (_, Ambiguity::None) => lattice.collect(),
        };
        Ok(Self { directions, ambiguity })
    }

    /// Whether a direction, or its mirror image, is near `centre`.
    pub fn within(&self, degrees: f32, centre: Direction) -> impl Fn(Direction) -> bool {
        let nearest = degrees.to_radians().cos();
        move |direction| self.fold(direction).dot(centre.vector()) > nearest
    }

    /// The highest point of a map among those that `allowed` admits.
    pub fn highest(&self, map: &[f32], allowed: impl Fn(Direction) -> bool) -> Option<usize> {
        let (mut best, mut height) = (None, f32::NEG_INFINITY);
        for (point, (&direction, &value)) in self.directions.iter().zip(map).enumerate() {
            if value >= height && allowed(direction) {
                (best, height) = (Some(point), value);
            }
        }
        best
    }

    /// The place of the peak at a point, on the chosen side of a flat array.
    pub fn refine(&self, map: &[f32], point: usize) -> Direction {
        let nearest = CAP_DEG.to_radians().cos();
        let mut peak = self.directions[point];
        for _ in 0..2 {
            let cap = || {
                self.directions
                    .iter()
                    .zip(map)
                    .map(|(direction, &value)| (direction.vector(), value))
                    .filter(|&(vector, _)| peak.dot(vector) > nearest)
            };
            let rim = cap().map(|(_, value)| value).fold(f32::MAX, f32::min);
            // The taper keeps it from mattering which points happen to fall inside.
            let weight = |vector, value: f32| (value - rim).powi(2) * (peak.dot(vector) - nearest);
            let centre = cap().fold([0.0; 3], |sum, (vector, value)| {
                [0, 1, 2].map(|axis| sum[axis] + weight(vector, value) * vector[axis])
            });
            peak = Direction::from_vector(centre).unwrap_or(peak);
        }
        self.fold(peak)
    }

    pub fn fold(&self, direction: Direction) -> Direction {
        self.ambiguity.fold(direction)
    }

    /// The azimuth and elevation, less what a line of microphones cannot tell.
    pub fn angles_deg(&self, direction: Direction) -> (Option<f32>, Option<f32>) {
        let upright = if let Ambiguity::Cone { axis } = self.ambiguity {
            Some(axis.elevation_deg().abs() > 89.0)
        } else {
            None
        };
        let level = upright.is_some()
            && self.directions.iter().all(|direction| direction.elevation_deg().abs() < 1.0);
        (
            (upright != Some(true)).then(|| direction.azimuth_deg()),
            (!level).then(|| direction.elevation_deg()),
        )
    }
}
