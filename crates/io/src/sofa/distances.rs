//! Keeps one distance for each direction, since responses from two distances must not be blended.
//!
//! Measurements at about one distance form a shell. The farthest shell with full coverage is kept.
//! Another is left out if it measures the same region again, and otherwise adds its new directions,
//! as when loudspeakers stand along the walls of a room.

use soundward_core::Direction;

use super::geometry::Source;

/// Distances within this ratio of each other are one distance, with jitter.
const SAME_DISTANCE_RATIO: f32 = 1.05;
/// From this ratio on, two distances differ by design.
const DISTINCT_DISTANCE_RATIO: f32 = 1.25;
/// Nearer than this, a head's responses change with the distance by more than a gain and a delay.
const NEAR_FIELD_M: f32 = 1.0;
const SAME_DIRECTION_DEG: f32 = 1.0;
/// Two grids that share only their poles were laid out to complete each other.
const POLES: usize = 2;
/// A measurement covers the directions this near to it.
const COVERED_DEG: f32 = 15.0;
/// Coverage is counted at this many directions.
const COVERAGE_POINTS: usize = 500;
/// A shell with this share of the best shell's coverage has full coverage.
const FULL_COVERAGE: f32 = 0.9;

pub(super) struct Selection {
    /// Indices of measurements, in the file's order.
    pub kept: Vec<usize>,
    pub distance_m: Option<f32>,
    pub other_distances_m: Vec<f32>,
}

#[derive(Clone, Copy)]
struct Measurement {
    index: usize,
    direction: Direction,
    distance_m: f32,
}

/// Measurements with no distance are always kept.
pub(super) fn select(sources: &[Source]) -> Selection {
    let mut measurements: Vec<_> = (sources.iter().enumerate())
        .filter_map(|(index, source)| {
            Some(Measurement { index, direction: source.direction, distance_m: source.distance_m? })
        })
        .collect();
    measurements.sort_by(|a, b| b.distance_m.total_cmp(&a.distance_m));
    let mut shells = shells(&measurements);
    let main =
        if shells.len() > 1 { shells.remove(main_shell(&shells)) } else { shells.pop().unwrap_or_default() };

    let mut kept = main.to_vec();
    let mut is_kept = vec![true; sources.len()];
    let mut other_distances_m = Vec::new();
    for shell in shells {
        let (mut left_out, mut added): (Vec<_>, Vec<_>) =
            shell.iter().partition(|measurement| is_repeat(measurement, &kept));
        if measures_again(shell, left_out.len(), main) {
            left_out.append(&mut added);
        }
        kept.append(&mut added);
        left_out.iter().for_each(|measurement| is_kept[measurement.index] = false);
        other_distances_m.extend(median_distance_m(&left_out));
    }
    other_distances_m.reverse();
    Selection {
        kept: (0..sources.len()).filter(|&index| is_kept[index]).collect(),
        distance_m: median_distance_m(&kept).filter(|_| measurements.len() == sources.len()),
        other_distances_m,
    }
}

/// Both the measurements and the shells run from the farthest to the nearest.
fn shells(mut measurements: &[Measurement]) -> Vec<&[Measurement]> {
    let mut shells = Vec::new();
    while let [farthest, nearer @ ..] = measurements {
        let others = nearer.partition_point(|other| ratio(farthest, other) <= SAME_DISTANCE_RATIO);
        let (shell, rest) = measurements.split_at(1 + others);
        shells.push(shell);
        measurements = rest;
    }
    shells
}

fn main_shell(shells: &[&[Measurement]]) -> usize {
    let coverage = |shell: &&[Measurement]| {
        let points = (0..COVERAGE_POINTS).map(|point| Direction::on_lattice(point, COVERAGE_POINTS));
        points.filter(|&point| covers(shell, point)).count() as f32
    };
    let coverages: Vec<f32> = shells.iter().map(coverage).collect();
    let best = coverages.iter().copied().fold(0.0, f32::max);
    coverages.iter().position(|&coverage| coverage >= FULL_COVERAGE * best).unwrap_or(0)
}

/// Whether the same direction is kept at another distance.
fn is_repeat(measurement: &Measurement, kept: &[Measurement]) -> bool {
    near(kept, measurement.direction, SAME_DIRECTION_DEG)
        .any(|other| ratio(measurement, other) > SAME_DISTANCE_RATIO)
}

/// Whether `shell` measures what is already kept: at the same directions, or on a grid of its own.
fn measures_again(shell: &[Measurement], repeats: usize, main: &[Measurement]) -> bool {
    let is_most = |count: usize| 2 * count > shell.len();
    let is_near_field = shell[0].distance_m.min(main[0].distance_m) < NEAR_FIELD_M;
    let may_be_another_grid =
        ratio(&shell[0], &main[0]) >= DISTINCT_DISTANCE_RATIO && (is_near_field || repeats > POLES);
    let count_covered = || shell.iter().filter(|measurement| covers(main, measurement.direction)).count();
    is_most(repeats) || (may_be_another_grid && is_most(count_covered()))
}

fn covers(shell: &[Measurement], direction: Direction) -> bool {
    near(shell, direction, COVERED_DEG).next().is_some()
}

fn near(
    measurements: &[Measurement],
    direction: Direction,
    within_deg: f32,
) -> impl Iterator<Item = &Measurement> {
    let min_cosine = within_deg.to_radians().cos();
    measurements.iter().filter(move |other| direction.dot(other.direction.vector()) >= min_cosine)
}

/// The greater distance over the lesser.
fn ratio(a: &Measurement, b: &Measurement) -> f32 {
    a.distance_m.max(b.distance_m) / a.distance_m.min(b.distance_m)
}

/// To the millimetre, so that 1.5 is not reported as 1.4999999.
fn median_distance_m(measurements: &[Measurement]) -> Option<f32> {
    let mut distances_m: Vec<_> = measurements.iter().map(|measurement| measurement.distance_m).collect();
    distances_m.sort_by(f32::total_cmp);
    distances_m.get(distances_m.len() / 2).map(|distance_m| (distance_m * 1000.0).round() / 1000.0)
}
