use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Something that a locator has noticed about its stream, and that its user should know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Warning {
    /// The sound does not fit the declared array. The tracker goes on with the one that it has learnt.
    Geometry {
        /// The learnt size over the declared one. Near 1, it is the shape that differs.
        size_ratio: f32,
    },
    /// The sound fits neither the declared array nor any that the tracker can learn from it.
    Misfit,
    /// Little was found, and the strongest sound is one that is not listened to.
    OutsideBand {
        /// Where that sound lies.
        sound_hz: Range<f32>,
        /// What is listened to.
        band_hz: Range<f32>,
    },
}

impl std::fmt::Display for Warning {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Geometry { size_ratio } => {
                let how = match 100.0 * (size_ratio - 1.0) {
                    percent @ 4.0.. => format!("about {percent:.0}% larger than declared"),
                    percent @ ..-4.0 => format!("about {:.0}% smaller than declared", -percent),
                    _ => "of another shape than declared".into(),
                };
                write!(formatter, "the array sounds {how}: the tracker allows for that, but measure it again")
            }
            Self::Misfit => formatter.write_str(
                "the sound does not fit the declared array, so the directions may be wrong: check its positions, their order and the speed of sound",
            ),
            Self::OutsideBand { sound_hz, band_hz } => write!(
                formatter,
                "the strongest sound lies from {:.0} to {:.0} Hz, outside the band from {:.0} to {:.0} Hz",
                sound_hz.start, sound_hz.end, band_hz.start, band_hz.end
            ),
        }
    }
}
