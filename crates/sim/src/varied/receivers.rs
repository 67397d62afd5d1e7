//! Receivers of every kind that people build.

use rand::Rng;
use soundward_core::{Direction, Error, Head, MicArray, Random, Receiver};

use crate::Span;

/// Mostly small arrays in free air. `heads` may be empty.
pub(super) fn draw(heads: &[Head], random: &mut Random) -> Receiver {
    match random.random_range(0..100) {
        0..15 if !heads.is_empty() => {
            Receiver::Head(heads[random.random_range(0..heads.len() as u32) as usize].clone())
        }
        15..19 => Receiver::Ambisonic,
        // Only microphones that coincide are refused.
        _ => loop {
            if let Ok(array) = array(random) {
                return array.into();
            }
        },
    }
}

fn array(random: &mut Random) -> Result<MicArray, Error> {
    let count = match random.random_range(0..100) {
        0..25 => 3,
        25..55 => 4,
        55..97 => random.random_range(5..=8),
        _ => random.random_range(9..=16),
    };
    let radius_m = if random.random_bool(0.06) { Span(0.2, 1.0) } else { Span(0.025, 0.17) }.draw_log(random);
    let heading_deg = Span(0.0, 360.0).draw(random);
    let positions = match random.random_range(0..100) {
        0..11 => line(if count == 3 { 2 } else { count.min(8) }, radius_m, random),
        11..20 => {
            let radius_m = Span(0.03, 0.08).draw(random);
            return MicArray::new(ball(count.max(4), radius_m, 0.0, random))?.on_sphere(radius_m);
        }
        20..55 => ring(count, radius_m, random),
        55..68 => cloud(count, [radius_m, radius_m * Span(0.4, 1.0).draw(random), 0.0], random),
        68..85 => ball(count.max(4), radius_m, 0.15, random),
        _ => cloud(count.max(4), [radius_m, radius_m, radius_m * Span(0.4, 1.0).draw(random)], random),
    };
    let tilt = if random.random_bool(0.1) { 90.0 } else { 0.0 };
    let turned = |position: [f32; 3]| {
        let length = position[0].hypot(position[1]).hypot(position[2]);
        Direction::from_vector(position).map_or(position, |direction| {
            direction
                .rotated(Direction::LEFT, tilt)
                .rotated(Direction::UP, heading_deg)
                .vector()
                .map(|part| part * length)
        })
    };
    MicArray::new(positions.into_iter().map(turned).collect())
}

fn line(count: u32, radius_m: f32, random: &mut Random) -> Vec<[f32; 3]> {
    let jitter = if random.random() { 0.3 } else { 0.0 };
    let position = |index: u32| {
        let share = (index as f32 + Span(-jitter, jitter).draw(random)) / (count - 1) as f32;
        [0.0, 1.3 * radius_m * (2.0 * share - 1.0), 0.0]
    };
    (0..count).map(position).collect()
}

/// Some have a microphone in the middle.
fn ring(count: u32, radius_m: f32, random: &mut Random) -> Vec<[f32; 3]> {
    let around = count - u32::from(count > 4 && random.random_bool(0.4));
    let on_ring = |index: u32| Direction::from_degrees(360.0 * index as f32 / around as f32, 0.0).vector();
    (0..count).map(|index| on_ring(index).map(|part| part * radius_m * f32::from(index < around))).collect()
}

/// Evenly spread over a sphere, with each radius off by up to a share.
fn ball(count: u32, radius_m: f32, jitter: f32, random: &mut Random) -> Vec<[f32; 3]> {
    const TETRAHEDRON: [(f32, f32); 4] = [(45.0, 35.0), (-45.0, -35.0), (135.0, -35.0), (-135.0, 35.0)];
    let position = |index: usize| {
        let direction = match count {
            4 => Direction::from_degrees(TETRAHEDRON[index].0, TETRAHEDRON[index].1),
            _ => Direction::on_lattice(index, count as usize),
        };
        let length_m = radius_m * Span(1.0 - jitter, 1.0 + jitter).draw(random);
        direction.vector().map(|part| part * length_m)
    };
    (0..count as usize).map(position).collect()
}

fn cloud(count: u32, reaches_m: [f32; 3], random: &mut Random) -> Vec<[f32; 3]> {
    (0..count).map(|_| reaches_m.map(|reach_m| Span(-reach_m, reach_m).draw(random))).collect()
}
