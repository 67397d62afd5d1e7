//! Where each measurement's sound comes from, as the listener sees it.
//!
//! `SourcePosition` and `ListenerPosition` are in the room. `EmitterPosition` is in the source's own
//! axes, which `SourceView` and `SourceUp` give as `ListenerView` and `ListenerUp` give the listener's.

use soundward_core::Direction;

use super::variables::{Coordinates, Variables};
use crate::Cause;

type Vector = [f32; 3];

#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    pub direction: Direction,
    /// Some files give only angles, with a radius of 0.
    pub distance_m: Option<f32>,
}

pub(super) fn sources(variables: &Variables) -> Result<Vec<Source>, Cause> {
    let positions = variables.coordinates("SourcePosition", "SourcePosition")?;
    let mut emitters: Vec<Vector> = positions.iter().map(|position| position.point()).collect();
    if let Some(offsets) = points(variables, "EmitterPosition")? {
        let source_axes = Axes::read(variables, "SourceView", "SourceUp")?;
        for ((emitter, offset), axes) in emitters.iter_mut().zip(offsets).zip(source_axes) {
            let offset = axes.to_room(offset);
            *emitter = [0, 1, 2].map(|axis| emitter[axis] + offset[axis]);
        }
    }
    let listeners = points(variables, "ListenerPosition")?;
    let listener_axes = Axes::read(variables, "ListenerView", "ListenerUp")?;

    let source = |index: usize| {
        let listener = listeners.as_ref().map_or([0.0; 3], |listeners| listeners[index]);
        let offset = [0, 1, 2].map(|axis| emitters[index][axis] - listener[axis]);
        let has_distance = offset != [0.0; 3];
        let seen =
            listener_axes[index].to_local(if has_distance { offset } else { positions[index].heading() });
        let direction = Direction::from_vector(seen)
            .ok_or_else(|| Cause::malformed("SOFA", format!("measurement {index} has no direction")))?;
        Ok(Source { direction, distance_m: has_distance.then(|| direction.dot(seen)) })
    };
    (0..variables.measurements).map(source).collect()
}

/// `None` if all are at the origin, when their shape and units do not matter.
fn points(variables: &Variables, name: &str) -> Result<Option<Vec<Vector>>, Cause> {
    if !variables.is_nonzero(name)? {
        return Ok(None);
    }
    Ok(Some(variables.coordinates(name, name)?.into_iter().map(Coordinates::point).collect()))
}

fn is_upright(variables: &Variables, up_name: &str) -> Result<bool, Cause> {
    let ups = variables.rows(up_name, 3)?;
    Ok(ups.rows().into_iter().all(|up| up.iter().eq(&Direction::UP.vector())))
}

impl Coordinates {
    fn point(self) -> Vector {
        match self {
            Self::Cartesian(point) => point,
            Self::Spherical { radius_m, .. } => self.heading().map(|axis| axis * radius_m),
        }
    }

    /// Which way the coordinates point, even with a radius of 0.
    fn heading(self) -> Vector {
        match self {
            Self::Cartesian(vector) => vector,
            Self::Spherical { azimuth_deg, elevation_deg, .. } => {
                Direction::from_degrees(azimuth_deg, elevation_deg).vector()
            }
        }
    }
}

/// The front, the left and the top of a listener or a source, in the room.
#[derive(Clone, Copy)]
struct Axes([Direction; 3]);

impl Axes {
    fn read(variables: &Variables, view_name: &str, up_name: &str) -> Result<Vec<Self>, Cause> {
        let headings = |name: &str, described_by: &str| -> Result<Vec<Vector>, Cause> {
            Ok(variables.coordinates(name, described_by)?.into_iter().map(Coordinates::heading).collect())
        };
        let all = |direction: Direction| vec![direction.vector(); variables.measurements];
        let views = if variables.file.has(view_name) {
            headings(view_name, view_name)?
        } else {
            all(Direction::FRONT)
        };
        let ups = if !variables.file.has(up_name) {
            all(Direction::UP)
        } else if variables.attribute(up_name, "Type").is_some() {
            headings(up_name, up_name)?
        } else if is_upright(variables, up_name)? {
            // Writers leave the default of 0, 0, 1 as it is when they make the view spherical.
            all(Direction::UP)
        } else if variables.attribute(up_name, "Units").is_some() {
            headings(up_name, up_name)?
        } else {
            headings(up_name, view_name)?
        };
        let axes = |(index, (view, up))| {
            Self::new(view, up).ok_or_else(|| {
                Cause::malformed(
                    "SOFA",
                    format!("`{view_name}` and `{up_name}` give measurement {index} no orientation"),
                )
            })
        };
        views.into_iter().zip(ups).enumerate().map(axes).collect()
    }

    /// An `up` that is zero or lies along the view is replaced by the room's.
    fn new(view: Vector, up: Vector) -> Option<Self> {
        let front = Direction::from_vector(view)?;
        let left_for = |up: Vector| Direction::from_vector(front.cross(up.map(|axis| -axis)));
        let left = left_for(up).or_else(|| left_for(Direction::UP.vector()))?;
        let top = Direction::from_vector(front.cross(left.vector()))?;
        Some(Self([front, left, top]))
    }

    fn to_local(self, in_room: Vector) -> Vector {
        self.0.map(|axis| axis.dot(in_room))
    }

    fn to_room(self, [forward, leftward, upward]: Vector) -> Vector {
        let [front, left, top] = self.0.map(Direction::vector);
        [0, 1, 2].map(|axis| forward * front[axis] + leftward * left[axis] + upward * top[axis])
    }
}
