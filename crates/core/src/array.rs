use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::{Audio, Direction, Error, Label, MAX_CHANNELS, SPEED_OF_SOUND_M_PER_S};

/// Wider arrays are almost always positions typed in centimetres or millimetres.
const USUAL_APERTURE_M: f32 = 3.0;
const MAX_APERTURE_M: f32 = 10.0;
/// From heavy gases to solids. Anything else is in another unit.
const SPEEDS_OF_SOUND_M_PER_S: RangeInclusive<f32> = 100.0..=7_000.0;
const POSITION_TOLERANCE_M: f32 = 1e-3;
/// Air from freezing to 50 °C is within this share of the usual speed.
const SPEED_TOLERANCE: f32 = 0.05;

/// Microphone positions, and the channels of a stream that carry them.
///
/// ```
/// use soundward_core::{Ambiguity, MicArray};
///
/// let pair = MicArray::new(vec![[0.0, 0.05, 0.0], [0.0, -0.05, 0.0]])?;
/// assert!(matches!(pair.ambiguity(), Ambiguity::Cone { .. }));
/// # Ok::<(), soundward_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct MicArray {
    positions_m: Vec<[f32; 3]>,
    sphere_radius_m: Option<f32>,
    channels: Vec<usize>,
    stream_channels: usize,
    speed_of_sound_m_per_s: f32,
}

/// The directions that an array hears alike.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ambiguity {
    /// The microphones span all three axes.
    None,
    /// They lie in a plane, so a source and its mirror image sound the same.
    Mirror {
        /// The side that sources are taken to be on.
        normal: Direction,
    },
    /// They lie on a line, so only the angle to it can be told.
    Cone {
        /// Along the line.
        axis: Direction,
    },
}

impl Ambiguity {
    /// [`fold`](Self::fold) for each label.
    pub fn fold_labels(self, labels: &mut [Label]) {
        labels.iter_mut().for_each(|label| label.direction = self.fold(label.direction));
    }

    /// What a flat array reports for a source: its mirror image, if it is on the other side.
    pub fn fold(self, direction: Direction) -> Direction {
        match self {
            Self::Mirror { normal } if normal.dot(direction.vector()) < 0.0 => direction.mirrored(normal),
            _ => direction,
        }
    }
}

impl std::fmt::Display for Ambiguity {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let rounded =
            |direction: &Direction| direction.vector().map(|axis| (axis * 100.0).round() / 100.0 + 0.0);
        match self {
            Self::None => write!(formatter, "none"),
            Self::Mirror { normal } => {
                let side = if normal.angle_to_deg(Direction::UP) < 1.0 {
                    "above it".into()
                } else {
                    format!("on the side of {:?}", rounded(normal))
                };
                write!(
                    formatter,
                    "the array is flat and hears both its sides alike, so sources are put {side}"
                )
            }
            Self::Cone { axis } => write!(
                formatter,
                "the array is a line and hears only the angle to {:?}, so sources are put on one side of it",
                rounded(axis)
            ),
        }
    }
}

/// The keys of an array file.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    positions: Vec<[f32; 3]>,
    sphere_radius: Option<f32>,
    channels: Option<Vec<usize>>,
    stream_channels: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    speed_of_sound: Option<f32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    wide: bool,
}

impl MicArray {
    /// Microphones in free air, one per channel and in channel order. They span at most 3 m.
    pub fn new(positions_m: Vec<[f32; 3]>) -> Result<Self, Error> {
        Self::within(positions_m, USUAL_APERTURE_M)
    }

    /// The same for an array that is meant to span up to 10 m.
    pub fn wide(positions_m: Vec<[f32; 3]>) -> Result<Self, Error> {
        Self::within(positions_m, MAX_APERTURE_M)
    }

    fn within(positions_m: Vec<[f32; 3]>, limit_m: f32) -> Result<Self, Error> {
        let count = positions_m.len();
        if !(2..=MAX_CHANNELS).contains(&count) {
            return Err(Error::MicrophoneCount(count));
        }
        let array = Self {
            positions_m,
            sphere_radius_m: None,
            channels: (0..count).collect(),
            stream_channels: count,
            speed_of_sound_m_per_s: SPEED_OF_SOUND_M_PER_S,
        };
        let aperture_m = array.aperture_m();
        if aperture_m.is_nan() || aperture_m > limit_m + POSITION_TOLERANCE_M {
            return Err(Error::ArraySize(aperture_m));
        }
        let coincident = array.spacings_m().find(|&(_, spacing)| spacing < POSITION_TOLERANCE_M);
        match coincident {
            Some(((first, second), _)) => Err(Error::SamePosition(first, second)),
            None => Ok(array),
        }
    }

    /// Mounts the microphones on a rigid sphere about the origin.
    pub fn on_sphere(mut self, radius_m: f32) -> Result<Self, Error> {
        for (microphone, &position) in self.positions_m.iter().enumerate() {
            let distance_m = distance(position, [0.0; 3]);
            if !(0.95..=1.05).contains(&(distance_m / radius_m)) {
                return Err(Error::OffSphere { microphone, distance_m, radius_m });
            }
        }
        self.sphere_radius_m = Some(radius_m);
        Ok(self)
    }

    /// Puts the array in another medium than air at 20 °C.
    pub fn with_speed_of_sound(self, speed_m_per_s: f32) -> Result<Self, Error> {
        if !SPEEDS_OF_SOUND_M_PER_S.contains(&speed_m_per_s) {
            return Err(Error::SpeedOfSound(speed_m_per_s));
        }
        Ok(Self { speed_of_sound_m_per_s: speed_m_per_s, ..self })
    }

    /// Says which of a stream's channels (from 0) carries each microphone.
    pub fn in_stream(mut self, channels: Vec<usize>, stream_channels: usize) -> Result<Self, Error> {
        if stream_channels > MAX_CHANNELS {
            return Err(Error::ChannelCount(stream_channels));
        }
        let microphones = self.positions_m.len();
        let usable = |(index, channel): (usize, &usize)| {
            *channel < stream_channels && !channels[..index].contains(channel)
        };
        if channels.len() != microphones || !channels.iter().enumerate().all(usable) {
            return Err(Error::ChannelMap { channels, microphones, stream_channels });
        }
        self.channels = channels;
        self.stream_channels = stream_channels;
        Ok(self)
    }

    /// The microphones' positions.
    pub fn positions_m(&self) -> &[[f32; 3]] {
        &self.positions_m
    }

    /// The radius of the rigid sphere, if there is one.
    pub fn sphere_radius_m(&self) -> Option<f32> {
        self.sphere_radius_m
    }

    /// The speed of sound at the array.
    pub fn speed_of_sound_m_per_s(&self) -> f32 {
        self.speed_of_sound_m_per_s
    }

    /// The stream channel of each microphone.
    pub fn channels(&self) -> &[usize] {
        &self.channels
    }

    /// The number of channels in the array's stream.
    pub fn stream_channels(&self) -> usize {
        self.stream_channels
    }

    /// The microphones' samples in an interleaved block of the stream. `buffer` holds them, unless
    /// they are the block itself.
    pub fn select<'a>(&self, block: &'a [f32], buffer: &'a mut Vec<f32>) -> &'a [f32] {
        if self.fills_stream() {
            return block;
        }
        buffer.resize(block.len() / self.stream_channels * self.channels.len(), 0.0);
        for (out, frame) in
            buffer.chunks_exact_mut(self.channels.len()).zip(block.chunks_exact(self.stream_channels))
        {
            out.iter_mut().zip(&self.channels).for_each(|(out, &channel)| *out = frame[channel]);
        }
        buffer
    }

    /// A recording of the stream, as a channel per microphone.
    pub fn microphones_of(&self, stream: Audio) -> Result<Audio, Error> {
        stream.expect_channels(self.stream_channels)?;
        if self.fills_stream() {
            return Ok(stream);
        }
        let mut samples = Vec::new();
        self.select(stream.samples(), &mut samples);
        Audio::new(samples, self.channels.len(), stream.sample_rate_hz())
    }

    /// A channel per microphone, as the stream. Its other channels are silent.
    pub fn stream_of(&self, microphones: Audio) -> Result<Audio, Error> {
        microphones.expect_channels(self.channels.len())?;
        if self.fills_stream() {
            return Ok(microphones);
        }
        let mut signals = vec![Vec::new(); self.stream_channels];
        self.channels
            .iter()
            .enumerate()
            .for_each(|(microphone, &channel)| signals[channel].extend(microphones.channel(microphone)));
        Audio::from_channels(&signals, microphones.sample_rate_hz())
    }

    /// The mean of the positions.
    pub fn centre_m(&self) -> [f32; 3] {
        let count = self.positions_m.len() as f32;
        [0, 1, 2].map(|axis| self.positions_m.iter().map(|position| position[axis]).sum::<f32>() / count)
    }

    /// The largest distance between two microphones.
    pub fn aperture_m(&self) -> f32 {
        // The absolute value puts a NaN of either sign on top.
        self.spacings_m().map(|(_, spacing)| spacing.abs()).max_by(f32::total_cmp).unwrap_or(0.0)
    }

    /// The frequency from which a phase difference can wrap: half a wave then spans the array.
    /// Round a rigid sphere the path is longer, and the phase wraps sooner.
    pub fn wrapping_hz(&self) -> f32 {
        self.speed_of_sound_m_per_s / (2.0 * self.aperture_m())
    }

    /// What the layout cannot tell apart.
    pub fn ambiguity(&self) -> Ambiguity {
        let origin = self.positions_m[0];
        let offsets =
            || self.positions_m.iter().map(|position| [0, 1, 2].map(|axis| position[axis] - origin[axis]));
        let longest = |vectors: &mut dyn Iterator<Item = [f32; 3]>| {
            let vector = vectors.max_by(|&a, &b| distance(a, [0.0; 3]).total_cmp(&distance(b, [0.0; 3])))?;
            Direction::from_vector(vector)
                .filter(|direction| direction.dot(vector) > POSITION_TOLERANCE_M / 2.0)
        };
        let axis = longest(&mut offsets()).unwrap_or(Direction::FRONT);
        let Some(normal) = longest(&mut offsets().map(|offset| axis.cross(offset))) else {
            return Ambiguity::Cone { axis };
        };
        if offsets().any(|offset| normal.dot(offset).abs() > POSITION_TOLERANCE_M) {
            return Ambiguity::None;
        }
        // Of the two sides, prefer above, and for an upright array the front and then the left.
        let [x, y, z] = normal.vector();
        let leading = [z, x, y].into_iter().find(|axis| axis.abs() > 0.1).unwrap_or(1.0);
        Ambiguity::Mirror { normal: if leading < 0.0 { normal.mirrored(normal) } else { normal } }
    }

    /// Whether both hear alike, to a millimetre, whatever streams they are in.
    pub fn same_geometry(&self, other: &Self) -> bool {
        self.positions_m.len() == other.positions_m.len()
            && self.sphere_radius_m.is_some() == other.sphere_radius_m.is_some()
            && (self.speed_of_sound_m_per_s / other.speed_of_sound_m_per_s - 1.0).abs() < SPEED_TOLERANCE
            && self
                .positions_m
                .iter()
                .zip(&other.positions_m)
                .all(|(&a, &b)| distance(a, b) < POSITION_TOLERANCE_M)
    }

    fn fills_stream(&self) -> bool {
        self.channels.iter().copied().eq(0..self.stream_channels)
    }

    fn spacings_m(&self) -> impl Iterator<Item = ((usize, usize), f32)> + '_ {
        let positions = &self.positions_m;
        (0..positions.len())
            .flat_map(move |b| (0..b).map(move |a| ((a, b), distance(positions[a], positions[b]))))
    }
}

fn distance(a: [f32; 3], b: [f32; 3]) -> f32 {
    (a[0] - b[0]).hypot(a[1] - b[1]).hypot(a[2] - b[2])
}

impl TryFrom<Fields> for MicArray {
    type Error = Error;

    fn try_from(fields: Fields) -> Result<Self, Error> {
        let mut array = if fields.wide { Self::wide(fields.positions) } else { Self::new(fields.positions) }?;
        if let Some(speed_m_per_s) = fields.speed_of_sound {
            array = array.with_speed_of_sound(speed_m_per_s)?;
        }
        if let Some(radius_m) = fields.sphere_radius {
            array = array.on_sphere(radius_m)?;
        }
        let channels = fields.channels.unwrap_or_else(|| array.channels.clone());
        let highest = channels.iter().max().map_or(0, |channel| channel.saturating_add(1));
        array.in_stream(channels, fields.stream_channels.unwrap_or(highest))
    }
}

impl From<MicArray> for Fields {
    fn from(array: MicArray) -> Self {
        Self {
            wide: array.aperture_m() > USUAL_APERTURE_M,
            speed_of_sound: Some(array.speed_of_sound_m_per_s)
                .filter(|&speed| speed != SPEED_OF_SOUND_M_PER_S),
            positions: array.positions_m,
            sphere_radius: array.sphere_radius_m,
            channels: Some(array.channels),
            stream_channels: Some(array.stream_channels),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tau_has_the_published_positions() {
        let (a, b) = (0.024_327_57, 0.024_090_21);
        let published = [[a, a, b], [a, -a, -b], [-a, a, -b], [-a, -a, b]];
        for (&found, expected) in MicArray::tau().positions_m().iter().zip(published) {
            assert!(distance(found, expected) < 1e-7);
        }
    }

    #[test]
    fn implausible_arrays_are_refused() {
        let pair = |x| MicArray::new(vec![[0.0; 3], [x, 0.0, 0.0]]);
        assert_eq!(pair(6.4), Err(Error::ArraySize(6.4)));
        assert_eq!(pair(0.0), Err(Error::SamePosition(0, 1)));
        assert!(MicArray::wide(vec![[0.0; 3], [10.0, 0.0, 0.0]]).is_ok());
        assert_eq!(MicArray::wide(vec![[0.0; 3], [64.0, 0.0, 0.0]]), Err(Error::ArraySize(64.0)));
        assert_eq!(pair(0.1).unwrap().with_speed_of_sound(1.48), Err(Error::SpeedOfSound(1.48)));
        assert!(pair(f32::NAN).is_err());
        assert!(pair(0.1).unwrap().on_sphere(0.1).is_err());
        assert!(pair(0.1).unwrap().in_stream(vec![1, 1], 4).is_err());
        assert!(pair(0.1).unwrap().in_stream(vec![1, 4], 4).is_err());
    }
}
