use crate::Direction;

/// How a head is turned in the room.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Orientation {
    /// A unit quaternion: w, x, y, z.
    quaternion: [f32; 4],
}

impl Orientation {
    /// First `yaw_deg` to the left, then `pitch_deg` with the nose up, then `roll_deg` with the
    /// right ear down. `None` if an angle is not finite.
    pub fn from_degrees(yaw_deg: f32, pitch_deg: f32, roll_deg: f32) -> Option<Self> {
        let [(sy, cy), (sp, cp), (sr, cr)] =
            [yaw_deg, -pitch_deg, roll_deg].map(|angle| (angle.to_radians() / 2.0).sin_cos());
        let quaternion = [
            cr * cp * cy + sr * sp * sy,
            sr * cp * cy - cr * sp * sy,
            cr * sp * cy + sr * cp * sy,
            cr * cp * sy - sr * sp * cy,
        ];
        quaternion[0].is_finite().then_some(Self { quaternion })
    }

    /// A direction as the head sees it, in the room.
    pub fn to_room(self, direction: Direction) -> Direction {
        Direction::from_vector(self.apply(direction.vector())).unwrap_or(direction)
    }

    /// A direction in the room, as the head sees it.
    pub fn to_head(self, direction: Direction) -> Direction {
        let [w, x, y, z] = self.quaternion;
        Self { quaternion: [-w, x, y, z] }.to_room(direction)
    }

    /// [`to_room`](Self::to_room) for any vector.
    pub fn apply(self, vector: [f32; 3]) -> [f32; 3] {
        let [w, x, y, z] = self.quaternion;
        let cross = |[a, b, c]: [f32; 3]| [y * c - z * b, z * a - x * c, x * b - y * a];
        let once = cross(vector);
        let twice = cross(cross(vector));
        [0, 1, 2].map(|axis| vector[axis] + 2.0 * (w * once[axis] + twice[axis]))
    }

    /// The angle of the shortest turn to another orientation.
    pub fn angle_to_deg(self, other: Self) -> f32 {
        2.0 * self.dot(other).abs().min(1.0).acos().to_degrees()
    }

    /// The orientation after a `share`, from 0 to 1, of that turn.
    pub fn towards(self, other: Self, share: f32) -> Self {
        let half = (self.angle_to_deg(other) / 2.0).to_radians().max(1e-4);
        let [from, to] = [1.0 - share, share].map(|part| (part * half).sin() / half.sin());
        let to = to.copysign(self.dot(other));
        Self {
            quaternion: [0, 1, 2, 3].map(|part| from * self.quaternion[part] + to * other.quaternion[part]),
        }
    }

    fn dot(self, other: Self) -> f32 {
        self.quaternion.iter().zip(other.quaternion).map(|(a, b)| a * b).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_angles_turn_as_documented() {
        let head = Orientation::from_degrees(100.0, 30.0, 0.0).unwrap();
        assert!(head.to_room(Direction::FRONT).angle_to_deg(Direction::from_degrees(100.0, 30.0)) < 1e-3);
        assert!(head.to_head(Direction::from_degrees(100.0, 30.0)).angle_to_deg(Direction::FRONT) < 1e-3);
        let rolled = Orientation::from_degrees(90.0, 0.0, 20.0).unwrap();
        assert!(rolled.to_room(Direction::LEFT).angle_to_deg(Direction::from_degrees(180.0, 20.0)) < 1e-3);
        assert_eq!(Orientation::from_degrees(0.0, f32::NAN, 0.0), None);
    }

    #[test]
    fn a_turn_takes_the_short_way_round_at_an_even_pace() {
        let [from, to] = [140.0, -140.0].map(|yaw| Orientation::from_degrees(yaw, 0.0, 0.0).unwrap());
        assert!((from.angle_to_deg(to) - 80.0).abs() < 1e-2);
        assert!((from.towards(to, 0.25).to_room(Direction::FRONT).azimuth_deg() - 160.0).abs() < 1e-2);
    }
}
