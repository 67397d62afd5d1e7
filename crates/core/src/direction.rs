use serde::{Deserialize, Serialize};

/// A direction as seen from the receiver.
///
/// ```
/// use soundward_core::Direction;
///
/// let source = Direction::from_degrees(60.0, 0.0);
/// assert!((source.angle_to_deg(Direction::LEFT) - 30.0).abs() < 1e-3);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "[f32; 3]")]
pub struct Direction([f32; 3]);

impl TryFrom<[f32; 3]> for Direction {
    type Error = &'static str;

    fn try_from(vector: [f32; 3]) -> Result<Self, Self::Error> {
        Self::from_vector(vector).ok_or("a direction needs a finite vector that is not zero")
    }
}

impl Direction {
    /// Straight ahead.
    pub const FRONT: Self = Self([1.0, 0.0, 0.0]);
    /// To the left.
    pub const LEFT: Self = Self([0.0, 1.0, 0.0]);
    /// Straight up.
    pub const UP: Self = Self([0.0, 0.0, 1.0]);

    /// From azimuth (+90 at the left) and elevation (+90 overhead).
    pub fn from_degrees(azimuth_deg: f32, elevation_deg: f32) -> Self {
        let (sin_azimuth, cos_azimuth) = azimuth_deg.to_radians().sin_cos();
        let (up, level) = elevation_deg.to_radians().sin_cos();
        Self([level * cos_azimuth, level * sin_azimuth, up])
    }

    /// The direction of a vector, or `None` if it is zero or not finite.
    pub fn from_vector(vector: [f32; 3]) -> Option<Self> {
        let length = vector.iter().map(|&axis| f64::from(axis).powi(2)).sum::<f64>().sqrt() as f32;
        length.is_normal().then(|| Self(vector.map(|axis| axis / length)))
    }

    /// Point `index` of `count` that cover the sphere evenly (a Fibonacci lattice).
    pub fn on_lattice(index: usize, count: usize) -> Self {
        const GOLDEN_ANGLE_DEG: f64 = 137.507_764_050_037_85;
        let up = 1.0 - (2 * index + 1) as f32 / count as f32;
        Self::from_degrees((index as f64 * GOLDEN_ANGLE_DEG % 360.0) as f32, up.asin().to_degrees())
    }

    /// The unit vector: front, left, up.
    pub fn vector(self) -> [f32; 3] {
        self.0
    }

    /// From -180 to 180.
    pub fn azimuth_deg(self) -> f32 {
        self.0[1].atan2(self.0[0]).to_degrees()
    }

    /// From -90 to 90.
    pub fn elevation_deg(self) -> f32 {
        self.0[2].atan2(self.0[0].hypot(self.0[1])).to_degrees()
    }

    /// How far `vector` reaches along this direction.
    #[inline]
    pub fn dot(self, vector: [f32; 3]) -> f32 {
        self.0[0] * vector[0] + self.0[1] * vector[1] + self.0[2] * vector[2]
    }

    /// The great-circle angle to another direction, from 0 to 180.
    pub fn angle_to_deg(self, other: Self) -> f32 {
        // The arc cosine of the dot product cannot resolve small angles in `f32`.
        let sine = self.cross(other.0).iter().map(|axis| axis * axis).sum::<f32>().sqrt();
        sine.atan2(self.dot(other.0)).to_degrees()
    }

    /// The angle to another direction as seen along `axis`, from 0 to 180, or `None` if either lies on it.
    pub fn angle_about_deg(self, other: Self, axis: Self) -> Option<f32> {
        let across = |direction: Self| Self::from_vector(axis.cross(direction.0));
        Some(across(self)?.angle_to_deg(across(other)?))
    }

    /// The cross product with `vector`.
    pub fn cross(self, vector: [f32; 3]) -> [f32; 3] {
        let [x, y, z] = self.0;
        let [u, v, w] = vector;
        [y * w - z * v, z * u - x * w, x * v - y * u]
    }

    /// The mirror image in the plane at right angles to `normal`.
    pub fn mirrored(self, normal: Self) -> Self {
        let height = normal.dot(self.0);
        Self([0, 1, 2].map(|axis| self.0[axis] - 2.0 * height * normal.0[axis]))
    }

    /// Turned about `axis`, anticlockwise as seen from its tip.
    pub fn rotated(self, axis: Self, angle_deg: f32) -> Self {
        let (sin, cos) = angle_deg.to_radians().sin_cos();
        let across = axis.cross(self.0);
        let along = axis.dot(self.0) * (1.0 - cos);
        Self([0, 1, 2].map(|i| self.0[i] * cos + across[i] * sin + axis.0[i] * along))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_are_front_left_and_up() {
        let angles = |vector| {
            let direction = Direction::from_vector(vector).unwrap();
            (direction.azimuth_deg(), direction.elevation_deg())
        };
        assert_eq!(angles([2.0, 0.0, 0.0]), (0.0, 0.0));
        assert_eq!(angles([0.0, 2.0, 0.0]), (90.0, 0.0));
        assert_eq!(angles([0.0, 0.0, 2.0]).1, 90.0);
        assert_eq!(Direction::from_vector([0.0; 3]), None);
        assert_eq!(Direction::from_vector([f32::NAN, 1.0, 0.0]), None);
    }

    #[test]
    fn angles_are_exact_from_tiny_to_opposite() {
        for angle in [0.001, 20.0, 179.99] {
            let found = Direction::FRONT.angle_to_deg(Direction::from_degrees(angle, 0.0));
            assert!((found / angle - 1.0).abs() < 1e-5);
        }
    }

    #[test]
    fn the_lattice_is_balanced() {
        for axis in 0..3 {
            let sum: f32 = (0..500).map(|i| Direction::on_lattice(i, 500).vector()[axis]).sum();
            assert!(sum.abs() < 0.2);
        }
    }
}
