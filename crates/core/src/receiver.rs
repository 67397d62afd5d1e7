use crate::{Ambiguity, Head, MicArray};

/// What picks the sound up.
#[derive(Clone, Debug)]
pub enum Receiver {
    /// Microphones in free air or on a rigid sphere.
    Array(MicArray),
    /// Two ears, described by measured responses.
    Head(Head),
    /// First-order Ambisonics as AmbiX: the channels W, Y, Z and X, with SN3D gains.
    Ambisonic,
}

impl Receiver {
    /// The number of microphones, ears or components.
    pub fn channels(&self) -> usize {
        match self {
            Self::Array(array) => array.positions_m().len(),
            Self::Head(_) => 2,
            Self::Ambisonic => 4,
        }
    }

    /// The number of channels in its stream.
    pub fn stream_channels(&self) -> usize {
        if let Self::Array(array) = self { array.stream_channels() } else { self.channels() }
    }

    /// What its geometry cannot tell apart.
    pub fn ambiguity(&self) -> Ambiguity {
        if let Self::Array(array) = self { array.ambiguity() } else { Ambiguity::None }
    }
}

impl From<MicArray> for Receiver {
    fn from(array: MicArray) -> Self {
        Self::Array(array)
    }
}

impl From<Head> for Receiver {
    fn from(head: Head) -> Self {
        Self::Head(head)
    }
}
