//! The arrays that have names. The boards' positions are their makers' or ODAS's figures.

use crate::{Direction, MicArray};

/// The Eigenmike em32's capsules, as azimuth and elevation in degrees.
#[rustfmt::skip]
const EIGENMIKE: [(i16, i16); 32] = [
    (0, 21), (32, 0), (0, -21), (-32, 0), (0, 58), (45, 35), (69, 0), (45, -35),
    (0, -58), (-45, -35), (-69, 0), (-45, 35), (91, 69), (90, 32), (90, -31), (89, -69),
    (180, 21), (-148, 0), (180, -21), (148, 0), (180, 58), (-135, 35), (-111, 0), (-135, -35),
    (180, -58), (135, -35), (111, 0), (135, 35), (-91, 69), (-90, 32), (-90, -32), (-89, -69),
];
const EIGENMIKE_RADIUS_M: f32 = 0.042;

/// A flat board: its name, its stream's channels, the first raw one, and x and y in millimetres.
type Board = (&'static str, usize, usize, &'static [(f32, f32)]);

#[rustfmt::skip]
const BOARDS: [Board; 8] = [
    ("respeaker-usb", 6, 1, &[(-32.0, 0.0), (0.0, -32.0), (32.0, 0.0), (0.0, 32.0)]),
    ("respeaker-4mic", 4, 0, &[(-40.5, 0.0), (0.0, 40.5), (40.5, 0.0), (0.0, -40.5)]),
    ("respeaker-6mic", 8, 0, &[(-23.2, 40.1), (-46.3, 0.0), (-23.2, -40.1), (23.2, -40.1), (46.3, 0.0), (23.2, 40.1)]),
    ("respeaker-xvf3800", 6, 2, &[(33.0, -33.0), (33.0, 33.0), (-33.0, 33.0), (-33.0, -33.0)]),
    ("uma-8", 8, 0, &[(0.0, 0.0), (0.0, 43.0), (37.0, 21.0), (37.0, -21.0), (0.0, -43.0), (-37.0, -21.0), (-37.0, 21.0)]),
    ("matrix-creator", 8, 0, &[
        (20.091, -48.504), (-20.091, -48.504), (-48.504, -20.091), (-48.504, 20.091),
        (-20.091, 48.504), (20.091, 48.504), (48.504, 20.091), (48.504, -20.091),
    ]),
    ("matrix-voice", 8, 0, &[
        (0.0, 0.0), (-38.133, 3.576), (-20.98, 32.043), (11.971, 36.381),
        (35.908, 13.323), (32.805, -19.767), (4.999, -37.972), (-26.571, -27.584),
    ]),
    ("ps-eye", 4, 0, &[(0.0, -30.0), (0.0, 10.0), (0.0, -10.0), (0.0, 30.0)]),
];

impl MicArray {
    /// The tetrahedron of the TAU and STARSS data sets: four capsules on a rigid 42 mm sphere.
    pub fn tau() -> Self {
        capsules(&[5, 9, 25, 21].map(|index| EIGENMIKE[index]))
    }

    /// The names of the built-in arrays.
    pub fn preset_names() -> impl Iterator<Item = &'static str> {
        ["tau", "eigenmike"].into_iter().chain(BOARDS.map(|board| board.0))
    }

    /// A built-in array by name, in any letter case, with the channel map of its raw stream.
    pub fn preset(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "tau" => Some(Self::tau()),
            "eigenmike" => Some(capsules(&EIGENMIKE)),
            name => {
                let (_, stream_channels, first, places) = BOARDS.into_iter().find(|board| board.0 == name)?;
                let array =
                    Self::new(places.iter().map(|&(x, y)| [x / 1000.0, y / 1000.0, 0.0]).collect()).ok()?;
                array.in_stream((first..first + places.len()).collect(), stream_channels).ok()
            }
        }
    }
}

fn capsules(angles: &[(i16, i16)]) -> MicArray {
    let position = |&(azimuth, elevation): &(i16, i16)| {
        Direction::from_degrees(azimuth.into(), elevation.into())
            .vector()
            .map(|axis| axis * EIGENMIKE_RADIUS_M)
    };
    MicArray::new(angles.iter().map(position).collect())
        .and_then(|array| array.on_sphere(EIGENMIKE_RADIUS_M))
        .expect("distinct places on the sphere")
}
