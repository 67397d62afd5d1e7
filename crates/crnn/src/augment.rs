//! SALSA's augmentations, on standardised features.

use std::ops::Range;

use ndarray::{Array3, Axis, Zip, s};
use rand::Rng;
use soundward_core::{MicArray, Random};

use crate::Example;

/// A symmetry of the TAU tetrahedron: the old microphone at each new place, and each new axis as an
/// old one with its sign.
type Symmetry = ([usize; 4], [(usize, f32); 3]);

const SYMMETRIES: [Symmetry; 3] = [
    ([0, 2, 1, 3], [(1, 1.0), (0, 1.0), (2, 1.0)]),
    ([3, 1, 2, 0], [(1, -1.0), (0, -1.0), (2, 1.0)]),
    ([1, 0, 3, 2], [(0, 1.0), (1, -1.0), (2, -1.0)]),
];

/// Applies each of SALSA's augmentations to SALSA features with a probability of a half: swapping
/// channels (for the TAU tetrahedron only), shifting the frequencies, and cutting pieces out.
pub fn augment(example: &mut Example, array: &MicArray, random: &mut Random) {
    if random.random() && array.same_geometry(&MicArray::tau()) {
        SYMMETRIES.iter().filter(|_| random.random()).for_each(|symmetry| swap(example, symmetry));
    }
    if random.random() {
        shift(&mut example.features, random.random_range(1..=9) * if random.random() { 1 } else { -1 });
    }
    if random.random() {
        cut_out(&mut example.features, random);
    }
}

fn swap(example: &mut Example, (order, axes): &Symmetry) {
    let old = example.features.clone();
    for (place, &microphone) in order.iter().enumerate() {
        example.features.index_axis_mut(Axis(1), place).assign(&old.index_axis(Axis(1), microphone));
        if place > 0 {
            // Against the new first microphone. The old first one has a phase of zero.
            let [own, first] = [microphone, order[0]]
                .map(|microphone| (old.index_axis(Axis(1), 3 + microphone), f32::from(microphone > 0)));
            Zip::from(example.features.index_axis_mut(Axis(1), 3 + place))
                .and(own.0)
                .and(first.0)
                .for_each(|phase, a, b| *phase = a * own.1 - b * first.1);
        }
    }
    let old = example.targets.motion.clone();
    for (axis, &(from, sign)) in axes.iter().enumerate() {
        example.targets.motion.index_axis_mut(Axis(2), axis).assign(&(&old.index_axis(Axis(2), from) * sign));
    }
}

/// Moves the bins up, mirroring at the edge.
fn shift(features: &mut Array3<f32>, bins: i32) {
    let last = features.dim().2 as i32 - 1;
    let sources: Vec<usize> =
        (0..=last).map(|bin| (last - (last - (bin - bins).abs()).abs()).max(0) as usize).collect();
    let mut old = Vec::new();
    for mut row in features.rows_mut() {
        old.clear();
        old.extend(row.iter().copied());
        row.iter_mut().zip(&sources).for_each(|(value, &source)| *value = old[source]);
    }
}

fn cut_out(features: &mut Array3<f32>, random: &mut Random) {
    let (frames, channels, bins) = features.dim();
    let up_to = |most: f32, random: &mut Random| random.random_range(1..=(most as u32).max(1)) as usize;
    let extents = match random.random_range(0..3) {
        0 => {
            let area = random.random_range(0.02..0.3) * (frames * bins) as f32;
            let ratio: f32 = random.random_range(0.96..3.333);
            vec![[
                ((area * ratio).sqrt() as usize).min(frames - 1),
                ((area / ratio).sqrt() as usize).min(bins - 1),
            ]]
        }
        1 => vec![
            [up_to(0.15 * frames as f32 - 1.0, random), bins],
            [frames, up_to(0.2 * bins as f32 - 1.0, random)],
        ],
        _ => vec![[8, 8]; 8],
    };
    let (low, high) =
        features.fold((f32::MAX, f32::MIN), |(low, high), &value| (low.min(value), high.max(value)));
    for [height, width] in extents {
        let mut place = |extent: usize, size: usize| -> Range<usize> {
            let start = random.random_range(0..size.saturating_sub(extent).max(1) as u32) as usize;
            start..size.min(start + extent)
        };
        let mut region = features.slice_mut(s![place(height, frames), .., place(width, bins)]);
        region.fill(0.0);
        region
            .slice_mut(s![.., ..channels.div_ceil(2), ..])
            .fill(low + (high - low) * random.random::<f32>());
    }
}

#[cfg(test)]
mod tests {
    use soundward_core::{Direction, Label};

    use super::*;
    use crate::Targets;

    /// Free-field features: each microphone's height along the direction, and the path differences.
    fn example(direction: Direction) -> Example {
        let heights: Vec<f32> =
            MicArray::tau().positions_m().iter().map(|&position| direction.dot(position)).collect();
        Example {
            features: Array3::from_shape_fn((1, 7, 1), |(_, channel, _)| {
                if channel < 4 { heights[channel] } else { heights[channel - 3] - heights[0] }
            }),
            targets: Targets::new(&[Label { frame: 0, class: 0, track: 0, direction }], 1, 1).unwrap(),
        }
    }

    #[test]
    fn swapped_features_are_those_of_the_swapped_label() {
        for symmetry in &SYMMETRIES {
            let mut swapped = example(Direction::from_degrees(20.0, 35.0));
            swap(&mut swapped, symmetry);
            let direction =
                Direction::from_vector([0, 1, 2].map(|axis| swapped.targets.motion[[0, 0, axis, 0]]))
                    .unwrap();
            assert!(direction.angle_to_deg(Direction::from_degrees(20.0, 35.0)) > 10.0);
            assert!((swapped.features - example(direction).features).iter().all(|error| error.abs() < 1e-7));
        }
    }

    #[test]
    fn shifts_mirror_at_the_edges() {
        for (bins, expected) in [(2, [2.0, 1.0, 0.0, 1.0, 2.0]), (-2, [2.0, 3.0, 4.0, 3.0, 2.0])] {
            let mut features = Array3::from_shape_fn((1, 1, 5), |(_, _, bin)| bin as f32);
            shift(&mut features, bins);
            assert_eq!(features.as_slice().unwrap(), expected);
        }
    }
}
