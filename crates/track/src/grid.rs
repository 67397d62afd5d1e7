//! The directions that are searched, and how far apart a receiver hears two directions.

use std::f32::consts::{FRAC_PI_2, PI, TAU};

use soundward_core::{Ambiguity, Direction, Receiver};
use soundward_dsp::vector::LANES;

use crate::{Error, TrackerConfig};

/// A flat array tells little of a source's height over its plane, so distances count that this much.
const FLAT_HEIGHT_SCALE: f32 = 0.45;
/// Points are this many beam widths apart (the shortest wavelength over the aperture), within limits.
const SPACING_BEAMS: f32 = 0.45;
const SPHERE_SPACING_RAD: [f32; 2] = [0.175, 0.195];
/// A large solid array needs more points than that, though each costs time: a peak must not fall between them.
const MOST_SPACING_BEAMS: f32 = 0.66;
const FINEST_SPHERE_RAD: f32 = 0.1;
const FLAT_SPACING_RAD: [f32; 2] = [0.105, 0.15];
const HEAD_SPACING_RAD: f32 = 0.12;
const LINE_POINTS: usize = 64;
/// Nothing is searched further than this from a head's measurements.
const MAX_EXTRAPOLATION_DEG: f32 = 12.0;

/// The `N` nearest other points, with weights that fall with distance and sum to 1.
pub(crate) type Neighbours<const N: usize> = [(u16, f32); N];

/// A direction's place in the space in which [distances](Place::distance) are measured.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Place(pub [f32; 3]);

impl Place {
    /// About the angle in radians, where that is small.
    pub fn distance(self, other: Self) -> f32 {
        self.squared_distance(other).sqrt()
    }

    #[inline]
    pub fn squared_distance(self, other: Self) -> f32 {
        (0..3).map(|axis| (self.0[axis] - other.0[axis]).powi(2)).sum()
    }
}

/// Evenly spread directions, in whole vectors. It covers only the chosen side of a flat array or a line.
#[derive(Clone, Debug)]
pub(crate) struct Grid {
    pub directions: Vec<Direction>,
    pub places: Vec<Place>,
    pub spacing_rad: f32,
    pub near: Vec<Neighbours<7>>,
    pub wide: Vec<Neighbours<20>>,
    pub ambiguity: Ambiguity,
}

impl Grid {
    pub fn new(config: &TrackerConfig) -> Result<Self, Error> {
        let ambiguity = chosen_ambiguity(config)?;
        let wanted_rad = SPACING_BEAMS / config.aperture_wavelengths();
        let spacing = |[finest, coarsest]: [f32; 2]| wanted_rad.clamp(finest, coarsest);
        let (spacing_rad, directions) = match (&config.receiver, ambiguity) {
            (Receiver::Head(head), _) => {
                let gap_deg = |direction: Direction| head.nearest(direction).0.angle_to_deg(direction);
                let mut points =
                    Vec::from_iter(sphere(HEAD_SPACING_RAD).map(|point| (point, gap_deg(point))));
                points.sort_by(|a, b| a.1.total_cmp(&b.1));
                let covered = points.partition_point(|(_, gap_deg)| *gap_deg <= MAX_EXTRAPOLATION_DEG);
                points.truncate(covered.next_multiple_of(LANES).max(2 * LANES));
                (HEAD_SPACING_RAD, points.into_iter().map(|(point, _)| point).collect())
            }
            (_, Ambiguity::None) => {
                let needed_rad = (MOST_SPACING_BEAMS / config.aperture_wavelengths()).max(FINEST_SPHERE_RAD);
                let spacing_rad = spacing(SPHERE_SPACING_RAD).min(needed_rad);
                (spacing_rad, sphere(spacing_rad).collect())
            }
            (_, Ambiguity::Mirror { normal }) => {
                (spacing(FLAT_SPACING_RAD), dome(normal, spacing(FLAT_SPACING_RAD)))
            }
            (_, Ambiguity::Cone { axis }) => {
                let pivot = pivot(axis, config.side)?;
                let step_rad = PI / (LINE_POINTS - 1) as f32;
                let point = |index: usize| axis.rotated(pivot, (index as f32 * step_rad).to_degrees());
                (step_rad, (0..LINE_POINTS).map(point).collect())
            }
        };
        let mut grid = Self {
            directions,
            places: Vec::new(),
            spacing_rad,
            near: Vec::new(),
            wide: Vec::new(),
            ambiguity,
        };
        grid.places = grid.directions.iter().map(|&direction| grid.place(direction)).collect();
        let mut others = Vec::new();
        for point in 0..grid.len() {
            grid.sort_nearest(point, &mut others);
            grid.near.push(weighted(&others));
            grid.wide.push(weighted(&others));
        }
        Ok(grid)
    }

    pub fn len(&self) -> usize {
        self.directions.len()
    }

    pub fn vectors(&self) -> usize {
        self.len() / LANES
    }

    /// The direction on the grid's side that sounds the same.
    pub fn fold(&self, direction: Direction) -> Direction {
        let Ambiguity::Cone { axis } = self.ambiguity else { return self.ambiguity.fold(direction) };
        let pivot = Direction::from_vector(axis.cross(self.directions[LINE_POINTS / 2].vector()));
        pivot.map_or(direction, |pivot| axis.rotated(pivot, axis.angle_to_deg(direction)))
    }

    /// Of a direction on the grid's side.
    pub fn place(&self, direction: Direction) -> Place {
        let vector = direction.vector();
        let Ambiguity::Mirror { normal } = self.ambiguity else { return Place(vector) };
        let lost = (1.0 - FLAT_HEIGHT_SCALE) * normal.dot(vector);
        Place([0, 1, 2].map(|axis| vector[axis] - lost * normal.vector()[axis]))
    }

    pub fn distance(&self, a: Direction, b: Direction) -> f32 {
        self.place(a).distance(self.place(b))
    }

    /// The points within a distance of a place, each with the square of its own.
    pub fn around(&self, centre: Place, radius: f32) -> impl Iterator<Item = (usize, f32)> {
        let squares = self.places.iter().map(move |place| place.squared_distance(centre));
        squares.enumerate().filter(move |&(_, square)| square < radius * radius)
    }

    /// The mean direction of weighted points.
    pub fn centroid(&self, weights: impl Iterator<Item = (usize, f32)>) -> Option<Direction> {
        let mut sum = [0.0; 3];
        for (point, weight) in weights {
            sum.iter_mut().zip(self.directions[point].vector()).for_each(|(sum, part)| *sum += weight * part);
        }
        Direction::from_vector(sum)
    }

    /// The azimuth and elevation, less what a line of microphones cannot tell.
    pub fn angles_deg(&self, direction: Direction) -> (Option<f32>, Option<f32>) {
        let (is_upright, is_level) = match self.ambiguity {
            Ambiguity::Cone { axis } => (
                axis.elevation_deg().abs() > 89.0,
                self.directions.iter().all(|direction| direction.elevation_deg().abs() < 1.0),
            ),
            _ => (false, false),
        };
        ((!is_upright).then(|| direction.azimuth_deg()), (!is_level).then(|| direction.elevation_deg()))
    }

    /// Leaves the squared distances and indices of the other points, the nearest few in order.
    fn sort_nearest(&self, point: usize, others: &mut Vec<(f32, usize)>) {
        const SORTED: usize = 21;
        others.clear();
        for reach in [4.0 * self.spacing_rad, f32::INFINITY] {
            if others.len() < SORTED {
                others.clear();
                let nearby = self.around(self.places[point], reach).filter(|&(other, _)| other != point);
                others.extend(nearby.map(|(other, square)| (square, other)));
            }
        }
        others.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    }
}

/// The weights fall to zero at the next point, so it hardly matters which of two equals is left out.
fn weighted<const N: usize>(sorted: &[(f32, usize)]) -> Neighbours<N> {
    let weight = |index: usize| 1.001 - sorted[index].0 / sorted[N].0;
    let total: f32 = (0..N).map(weight).sum();
    std::array::from_fn(|index| (sorted[index].1 as u16, weight(index) / total))
}

fn chosen_ambiguity(config: &TrackerConfig) -> Result<Ambiguity, Error> {
    match (config.receiver.ambiguity(), config.side) {
        (Ambiguity::Mirror { normal }, Some(side)) if side.dot(normal.vector()).abs() < 0.1 => {
            Err(Error::Side)
        }
        (Ambiguity::Mirror { normal }, Some(side)) if side.dot(normal.vector()) < 0.0 => {
            Ok(Ambiguity::Mirror { normal: normal.mirrored(normal) })
        }
        (ambiguity, _) => Ok(ambiguity),
    }
}

/// What `axis` turns about to sweep through `side`, or else through the front or the left.
fn pivot(axis: Direction, side: Option<Direction>) -> Result<Direction, Error> {
    let across = |side: Direction| {
        Direction::from_vector(axis.cross(side.vector())).filter(|_| side.dot(axis.vector()).abs() < 0.99)
    };
    side.map_or_else(|| [Direction::FRONT, Direction::LEFT].into_iter().find_map(across), across)
        .ok_or(Error::Side)
}

/// The points that a hexagonal lattice has in an area.
fn points_in(area: f32, spacing_rad: f32) -> usize {
    (area / (0.75f32.sqrt() * spacing_rad.powi(2))) as usize
}

fn sphere(spacing_rad: f32) -> impl Iterator<Item = Direction> {
    let count = points_in(2.0 * TAU, spacing_rad).next_multiple_of(LANES);
    (0..count).map(move |index| Direction::on_lattice(index, count))
}

/// A ring in the plane and a Fibonacci spiral above it, evenly spread once heights are scaled.
fn dome(normal: Direction, spacing_rad: f32) -> Vec<Direction> {
    const STEPS: usize = 1000;
    const GOLDEN_ANGLE_DEG: f32 = 137.507_77;
    let step_rad = FRAC_PI_2 / STEPS as f32;
    // The area from half a row above the ring up to each elevation.
    let (mut arc, mut area) = (0.0, 0.0);
    let areas = Vec::from_iter((0..STEPS).map(|step| {
        let (sin, cos) = (step as f32 * step_rad).sin_cos();
        let width = sin.hypot(FLAT_HEIGHT_SCALE * cos) * step_rad;
        arc += width;
        area += if arc > 0.45 * spacing_rad { TAU * cos * width } else { 0.0 };
        area
    }));
    let ring = (TAU / spacing_rad) as usize;
    let spiral = (ring + points_in(area, spacing_rad)).next_multiple_of(LANES) - ring;
    let across = pivot(normal, None).unwrap_or(Direction::LEFT);
    let point = |azimuth_deg: f32, elevation_rad: f32| {
        normal.rotated(across, 90.0 - elevation_rad.to_degrees()).rotated(normal, azimuth_deg)
    };
    let above = (0..spiral).map(|index| {
        let step = areas.partition_point(|&below| below < area * (index as f32 + 0.5) / spiral as f32);
        point(index as f32 * GOLDEN_ANGLE_DEG % 360.0, step as f32 * step_rad)
    });
    (0..ring).map(|index| point(360.0 * index as f32 / ring as f32, 0.0)).chain(above).collect()
}

#[cfg(test)]
mod tests {
    use soundward_core::MicArray;

    use super::*;

    #[test]
    fn every_direction_is_near_a_point_of_any_grid() {
        let upright = MicArray::new(vec![[0.0; 3], [0.0, 0.2, 0.0], [0.0, 0.0, 0.2]]).unwrap();
        for array in MicArray::preset_names().filter_map(MicArray::preset).chain([upright]) {
            let grid = Grid::new(&TrackerConfig::new(array, 16_000)).unwrap();
            assert_eq!(grid.len() % LANES, 0);
            for direction in (0..500).map(|index| grid.fold(Direction::on_lattice(index, 500))) {
                let nearby = grid.around(grid.place(direction), 0.85 * grid.spacing_rad).count();
                assert!(nearby > 0, "{direction:?} on {:?}", grid.ambiguity);
            }
        }
    }
}
