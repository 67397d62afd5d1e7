//! Probabilities over the sphere, and the one direction that stands for them.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use soundward_core::{Direction, HIT_DEG};
use soundward_dsp::vector::{LANES, Lanes};

/// Points that are less probable than this share of the most probable are passed over.
const NEGLIGIBLE: f32 = 1e-3;
/// Within about this many radians the answer is a mean, and beyond it a median.
const SOFTNESS: f32 = 0.08;

/// Evenly spread directions.
#[derive(Clone, Debug)]
pub(super) struct Lattice {
    /// All x, all y and all z.
    axes: [Vec<f32>; 3],
    /// One less the cosine of the angle at which a bump ends: nearly twice the points' spacing.
    bump_reach: f32,
}

impl Lattice {
    pub fn new(count: usize) -> Self {
        let vectors: Vec<_> = (0..count).map(|index| Direction::on_lattice(index, count).vector()).collect();
        Self {
            axes: [0, 1, 2].map(|axis| vectors.iter().map(|vector| vector[axis]).collect()),
            bump_reach: 22.0 / count as f32,
        }
    }

    pub fn len(&self) -> usize {
        self.axes[0].len()
    }

    pub fn vector(&self, index: usize) -> [f32; 3] {
        self.axes.each_ref().map(|axis| axis[index])
    }

    /// Adds a smooth bump whose values sum to very nearly `mass`.
    pub fn add_bump(&self, [x, y, z]: [f32; 3], mass: f32, values: &mut [f32]) {
        let height = mass * 6.0 / (self.bump_reach * self.len() as f32);
        let slope = self.bump_reach.recip();
        let [xs, ys, zs] = &self.axes;
        for (((value, a), b), c) in values.iter_mut().zip(xs).zip(ys).zip(zs) {
            let nearness = (1.0 - (1.0 - a * x - b * y - c * z) * slope).max(0.0);
            *value += height * nearness * nearness;
        }
    }

    /// The points that matter, with their probabilities.
    pub fn likely(&self, probabilities: &[f32]) -> Vec<([f32; 3], f32)> {
        // The bits of positive numbers sort as they do, and their maximum vectorises.
        let least = NEGLIGIBLE
            * f32::from_bits(probabilities.iter().fold(0, |most, value| value.to_bits().max(most)));
        let kept = probabilities.iter().enumerate().filter(|(_, value)| **value >= least);
        kept.map(|(index, &value)| (self.vector(index), value)).collect()
    }
}

/// The median of weighted directions, and the share of the weight within [`HIT_DEG`] of it.
///
/// Doubt between front and back is no reason to answer overhead. So the likelier side is taken, and
/// the other side's points count as their mirror images.
pub(super) fn median_direction(points: &[([f32; 3], f32)], front: Direction) -> (Direction, f32) {
    let ahead: f32 =
        points.iter().map(|&(point, weight)| weight * (4.0 * front.dot(point)).clamp(-1.0, 1.0)).sum();
    let folded = |&(point, weight): &([f32; 3], f32)| {
        let depth = front.dot(point);
        let shift = if depth * ahead.signum() < -0.25 { 2.0 * depth } else { 0.0 };
        ([0, 1, 2].map(|axis| point[axis] - shift * front.vector()[axis]), weight)
    };
    // Axis by axis, in whole vectors, so that the sums vectorise.
    let mut blocks = vec![[Lanes::default(); 4]; points.len().div_ceil(LANES)];
    for (index, ([x, y, z], weight)) in points.iter().map(folded).enumerate() {
        blocks[index / LANES]
            .iter_mut()
            .zip([x, y, z, weight])
            .for_each(|(row, value)| row.0[index % LANES] = value);
    }
    // Weiszfeld's iteration, whose first step is the plain mean.
    let step = |[a, b, c]: [f32; 3]| {
        let sum = dispatch!(Level::new(), simd => {
            let mut sums = [f32x16::splat(simd, 0.0); 3];
            for [x, y, z, weight] in &blocks {
                let point = [x.load(simd), y.load(simd), z.load(simd)];
                let cosine = point[0].mul_add(a, point[1].mul_add(b, point[2] * c));
                let pull = weight.load(simd) / cosine.mul_add(-2.0, 2.0 + SOFTNESS * SOFTNESS).sqrt();
                for (sum, part) in sums.iter_mut().zip(point) {
                    *sum = pull.mul_add(part, *sum);
                }
            }
            [sums[0].reduce_sum(), sums[1].reduce_sum(), sums[2].reduce_sum()]
        });
        Direction::from_vector(sum).unwrap_or(front)
    };
    let median = (0..10).fold(step([0.0; 3]), |median, _| step(median.vector()));
    let limit = HIT_DEG.to_radians().cos();
    let total = points.iter().map(|(_, weight)| weight).sum::<f32>();
    let near: f32 =
        points.iter().filter(|(point, _)| median.dot(*point) >= limit).map(|(_, weight)| weight).sum();
    (median, near / total)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn median_of(bumps: &[(f32, f32, f32)]) -> (Direction, f32) {
        let lattice = Lattice::new(1023);
        let mut values = [0.0; 1023];
        for &(azimuth, elevation, mass) in bumps {
            lattice.add_bump(Direction::from_degrees(azimuth, elevation).vector(), mass, &mut values);
        }
        assert!((values.iter().sum::<f32>() - 1.0).abs() < 0.04);
        median_direction(&lattice.likely(&values), Direction::FRONT)
    }

    #[test]
    fn a_bump_settles_at_its_centre_between_the_points() {
        for index in 0..200 {
            let centre = Direction::on_lattice(index, 200);
            let (found, share) = median_of(&[(centre.azimuth_deg(), centre.elevation_deg(), 1.0)]);
            assert!(found.angle_to_deg(centre) < 0.7, "{centre:?}: {found:?}");
            assert!(share > 0.99, "{centre:?}: {found:?}");
        }
    }

    #[test]
    fn doubt_between_front_and_back_takes_the_likelier_side() {
        let (found, share) = median_of(&[(30.0, 20.0, 0.45), (150.0, 20.0, 0.55)]);
        assert!(found.angle_to_deg(Direction::from_degrees(150.0, 20.0)) < 1.0);
        assert!((share - 0.55).abs() < 0.02);
    }
}
