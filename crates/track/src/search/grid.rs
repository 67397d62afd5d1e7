use fearless_simd::{Level, dispatch, prelude::*};
use soundward_core::{Ambiguity, Direction, Receiver};
use soundward_dsp::vector::{LANES, Lanes};

use super::{lanes_of, waves::TILE_DIRECTIONS};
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
    /// The same on the chosen side of a flat array.
    pub folded: Vec<Direction>,
    ambiguity: Ambiguity,
    caps: Caps,
    folded_caps: Caps,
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
        let directions: Vec<_> = match (receiver, ambiguity) {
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
        let folded: Vec<_> = directions.iter().map(|&direction| ambiguity.fold(direction)).collect();
        Ok(Self {
            caps: Caps::new(&directions),
            folded_caps: Caps::new(&folded),
            directions,
            folded,
            ambiguity,
        })
    }

    pub fn tiles(&self) -> usize {
        self.directions.len().div_ceil(TILE_DIRECTIONS)
    }

    /// The highest point of a map among those that, or whose mirror images, are near `centre`.
    pub fn highest_near(&self, map: &[f32], centre: Direction, degrees: f32) -> Option<usize> {
        let mut best = None;
        self.folded_caps.visit(centre, degrees.to_radians().cos(), |point| {
            best = best.filter(|&best| map[best] > map[point]).or(Some(point));
        });
        best
    }

    /// The place of the peak at a point, on the chosen side of a flat array.
    pub fn refine(&self, map: &[f32], point: usize) -> Direction {
        let nearest = CAP_DEG.to_radians().cos();
        let mut peak = self.directions[point];
        for _ in 0..2 {
            let (mut rim, mut centre) = (f32::MAX, [0.0; 3]);
            self.caps.visit(peak, nearest, |point| rim = rim.min(map[point]));
            self.caps.visit(peak, nearest, |point| {
                let vector = self.directions[point].vector();
                // The taper keeps it from mattering which points happen to fall inside.
                let weight = (map[point] - rim).powi(2) * (peak.dot(vector) - nearest);
                centre.iter_mut().zip(vector).for_each(|(sum, part)| *sum += weight * part);
            });
            peak = Direction::from_vector(centre).unwrap_or(peak);
        }
        self.ambiguity.fold(peak)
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

/// Directions as vectors of x, y and z, to find those in a cap quickly.
#[derive(Clone)]
struct Caps(Vec<[Lanes; 3]>);

impl Caps {
    fn new(directions: &[Direction]) -> Self {
        let axes = |some: &[Direction]| {
            [0, 1, 2].map(|axis| Lanes::from_fn(|lane| some.get(lane).map_or(0.0, |one| one.vector()[axis])))
        };
        Self(directions.chunks(LANES).map(axes).collect())
    }

    /// Each point whose cosine with `centre` exceeds `nearest`, which must be positive.
    fn visit(&self, centre: Direction, nearest: f32, mut on_point: impl FnMut(usize)) {
        let [a, b, c] = centre.vector();
        dispatch!(Level::new(), simd => {
            for (vector, [x, y, z]) in self.0.iter().enumerate() {
                let cosines = x.load(simd).mul_add(a, y.load(simd).mul_add(b, z.load(simd) * c));
                lanes_of(cosines.simd_gt(nearest).to_bitmask()).for_each(|lane| on_point(vector * LANES + lane));
            }
        });
    }
}
