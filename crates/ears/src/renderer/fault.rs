use std::fmt;

use soundward_core::Direction;

use super::search::Fit;

/// Smaller offsets between the ears pass. A sample at 48 kHz is 21 µs.
const MAX_LEVEL_DB: f32 = 0.9;
const MAX_DELAY_US: f32 = 15.0;
/// No direction of the head is taken to fit beyond this.
const MAX_MISFIT: f32 = 0.3;

/// Something that is wrong with a rendering.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Fault {
    /// There is nothing to check.
    Silent,
    /// One channel is silent.
    DeadEar,
    /// The sound is nearly a pure tone, which many directions explain.
    Narrow,
    /// No direction of this head explains the audio.
    OtherHead,
    /// Directions far apart explain the audio equally well.
    Undecided,
    /// The left channel has the right ear.
    SwappedEars,
    /// Left and right are exchanged. With a symmetric head, swapped ears look the same.
    MirroredAzimuth,
    /// Front and back are exchanged.
    FrontForBack,
    /// Up and down are exchanged.
    MirroredElevation,
    /// The elevation stops short.
    ElevationClamped {
        /// Where it stops.
        at_deg: f32,
        /// Whether the head's measurements stop there too.
        by_the_head: bool,
    },
    /// The left ear is too loud by this many decibels, or the right if they are negative.
    LevelOffset(f32),
    /// The left ear is late by this many microseconds, or the right if they are negative.
    DelayOffset(f32),
    /// One ear's sign is reversed.
    InvertedPolarity,
    /// The direction is beyond the tolerance, for none of the other reasons.
    Misplaced,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ear = |left: f32| if left > 0.0 { "left" } else { "right" };
        match *self {
            Self::Silent => write!(out, "it is silent"),
            Self::DeadEar => write!(out, "one ear is silent"),
            Self::Narrow => {
                write!(out, "the sound has too few frequencies to tell a direction: render noise or speech")
            }
            Self::OtherHead => write!(
                out,
                "no direction of this head fits: it may have another head, a room, a second source (as from stereo input) or distortion"
            ),
            Self::Undecided => {
                write!(
                    out,
                    "other directions fit as well: give the very sound that was rendered as the source, or render noise"
                )
            }
            Self::SwappedEars => write!(out, "the ears are swapped"),
            Self::MirroredAzimuth => {
                write!(out, "the azimuth is mirrored, or a symmetric head's ears are swapped")
            }
            Self::FrontForBack => write!(out, "front and back are exchanged"),
            Self::MirroredElevation => write!(out, "up and down are exchanged"),
            Self::ElevationClamped { at_deg, by_the_head } => {
                write!(
                    out,
                    "the elevation is clamped at {at_deg:.0}°{}",
                    if by_the_head { ", where the head's measurements end" } else { "" }
                )
            }
            Self::LevelOffset(db) => {
                write!(out, "a level offset: the {} ear is {:.1} dB too loud", ear(db), db.abs())
            }
            Self::DelayOffset(us) => {
                write!(out, "a delay offset: the {} ear is {:.0} µs late", ear(us), us.abs())
            }
            Self::InvertedPolarity => write!(out, "one ear's polarity is inverted"),
            Self::Misplaced => write!(out, "the direction is beyond the tolerance"),
        }
    }
}

pub(super) fn name(
    fit: &Fit,
    intended: Direction,
    elevation_range_deg: [f32; 2],
    tolerance_deg: f32,
) -> Vec<Fault> {
    // An error of just the tolerance is common on a grid, and must not fail by rounding.
    let tolerance_deg = tolerance_deg + 0.05;
    if fit.misfit > MAX_MISFIT {
        return vec![Fault::OtherHead];
    }
    let side = if fit.swapped { -1.0 } else { 1.0 };
    let level_db = side * 20.0 * std::f32::consts::LOG10_E * fit.offsets.level_nepers;
    let delay_us = side * -1e6 * fit.offsets.lead_s;
    let mut faults: Vec<_> = [
        (fit.swapped, Fault::SwappedEars),
        (level_db.abs() > MAX_LEVEL_DB, Fault::LevelOffset(level_db)),
        (delay_us.abs() > MAX_DELAY_US, Fault::DelayOffset(delay_us)),
        (fit.offsets.inverted, Fault::InvertedPolarity),
        (fit.is_tied, Fault::Undecided),
    ]
    .into_iter()
    .filter_map(|(is_there, fault)| is_there.then_some(fault))
    .collect();
    let side_deg = |direction: Direction| direction.angle_to_deg(Direction::LEFT);
    if fit.is_tied && (side_deg(fit.direction) - side_deg(intended)).abs() <= tolerance_deg {
        // Of an undecided direction on the right side, only what the head's range shows is certain.
        let at_deg = intended.elevation_deg().clamp(elevation_range_deg[0], elevation_range_deg[1]);
        let clamped = Fault::ElevationClamped { at_deg: at_deg.round() + 0.0, by_the_head: true };
        faults.extend(((at_deg - intended.elevation_deg()).abs() > tolerance_deg).then_some(clamped));
    } else if fit.direction.angle_to_deg(intended) > tolerance_deg {
        faults.extend(
            misplacement(fit.direction, intended, elevation_range_deg, tolerance_deg)
                .unwrap_or(vec![Fault::Misplaced]),
        );
    }
    faults
}

/// The fewest of the usual faults that turn the intended direction into the one found.
fn misplacement(
    found: Direction,
    intended: Direction,
    range_deg: [f32; 2],
    tolerance_deg: f32,
) -> Option<Vec<Fault>> {
    let azimuth = intended.azimuth_deg();
    let elevation = intended.elevation_deg();
    let at_deg = found.elevation_deg();
    let by_the_head = (elevation.clamp(range_deg[0], range_deg[1]) - at_deg).abs() <= tolerance_deg.min(3.0);
    let stops_short = by_the_head || (at_deg * elevation.signum() > -1.0 && at_deg.abs() < elevation.abs());
    let clamped = Fault::ElevationClamped { at_deg: at_deg.round() + 0.0, by_the_head };
    let azimuths: [(_, &[_]); 4] = [
        (azimuth, &[]),
        (-azimuth, &[Fault::MirroredAzimuth]),
        (180.0 - azimuth, &[Fault::FrontForBack]),
        (180.0 + azimuth, &[Fault::MirroredAzimuth, Fault::FrontForBack]),
    ];
    let elevations = [(elevation, None), (-elevation, Some(Fault::MirroredElevation))]
        .into_iter()
        .chain(stops_short.then_some((at_deg, Some(clamped))));
    let stories = elevations.flat_map(|(elevation, vertical)| {
        azimuths.map(|(azimuth, level)| {
            (
                Direction::from_degrees(azimuth, elevation),
                Vec::from_iter(level.iter().copied().chain(vertical)),
            )
        })
    });
    stories
        .filter(|(direction, _)| direction.angle_to_deg(found) <= tolerance_deg)
        .map(|(_, faults)| faults)
        .min_by_key(Vec::len)
}
