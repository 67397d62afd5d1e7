//! What the name of a column says: its quantity and its unit.

use crate::units::{Dimension, Unit};

/// Words that change nothing about the quantity that they follow.
#[rustfmt::skip]
const NEUTRAL_WORDS: &[&str] = &[
    "id", "idx", "index", "label", "no", "nr", "num", "number",
    "angle", "ccw", "elapsed", "pos", "position", "stamp", "value",
    "active", "event", "head", "sound", "source", "speaker", "talker", "target", "track",
    "est", "estimate", "gt", "pred", "ref", "reference", "true",
    // As in `azimuth of the source, 0 to 360`.
    "in", "of", "the", "to", "0", "90", "180", "360",
];
/// Words that make another quantity of the one that they precede. Any other, as in `imu_yaw`, is
/// taken to say whose it is.
const ALTERING_WORDS: &[&str] =
    &["clockwise", "cw", "compass", "cos", "sin", "d", "delta", "diff", "err", "error", "std", "neg", "co"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quantity {
    Frame,
    Class,
    Track,
    /// When a row starts.
    Time,
    End,
    Azimuth,
    Elevation,
    Yaw,
    Pitch,
    Roll,
    X,
    Y,
    Z,
    /// An angle that authors measure from different axes.
    AmbiguousAngle,
    Distance,
    /// Known to say nothing about a time or a direction.
    Remark,
}

impl Quantity {
    fn named(word: &str) -> Option<Self> {
        Some(match word {
            "frame" | "frames" => Self::Frame,
            "class" => Self::Class,
            "time" | "timestamp" | "t" | "start" | "onset" => Self::Time,
            "end" | "stop" => Self::End,
            "azimuth" | "azim" | "azi" | "az" => Self::Azimuth,
            "elevation" | "elev" | "ele" | "el" => Self::Elevation,
            "yaw" | "heading" => Self::Yaw,
            "pitch" => Self::Pitch,
            "roll" => Self::Roll,
            "x" => Self::X,
            "y" => Self::Y,
            "z" => Self::Z,
            "colatitude" | "inclination" | "zenith" | "polar" | "lateral" | "theta" | "phi" | "θ" | "φ"
            | "ϕ" => Self::AmbiguousAngle,
            "distance" | "dist" | "radius" => Self::Distance,
            "onscreen" | "screen" | "confidence" | "probability" | "note" | "notes" | "comment"
            | "comments" => Self::Remark,
            _ => return None,
        })
    }

    fn dimension(self) -> Option<Dimension> {
        match self {
            Self::Time | Self::End => Some(Dimension::Time),
            Self::Azimuth | Self::Elevation | Self::Yaw | Self::Pitch | Self::Roll => Some(Dimension::Angle),
            Self::X | Self::Y | Self::Z | Self::Distance => Some(Dimension::Length),
            _ => None,
        }
    }

    /// Whether a column of this quantity surely holds no time or angle under another name.
    pub(super) fn is_harmless(self) -> bool {
        matches!(self, Self::Frame | Self::Class | Self::Track | Self::Distance | Self::Remark)
    }
}

/// How surely a name means its quantity, the surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Match {
    /// `yaw_deg`
    Plain,
    /// `imu_yaw`, or a bare `id`
    Qualified,
    /// `yaw_rate`, `yaw (grad)` or `delta_yaw`
    Unclear,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Meaning {
    pub quantity: Quantity,
    pub matched: Match,
    /// Turns the column's values into degrees, seconds or metres.
    pub scale: f64,
}

impl Meaning {
    pub fn of(name: &str) -> Option<Self> {
        let words = words(name);
        let names = |quantity| words.iter().any(|word| Quantity::named(word) == Some(quantity));
        // The last such word decides, as in `start_frame`.
        let Some(place) = words.iter().rposition(|word| Quantity::named(word).is_some()) else {
            return Self::of_track(&words);
        };
        let quantity = match Quantity::named(&words[place])? {
            _ if names(Quantity::AmbiguousAngle) => Quantity::AmbiguousAngle,
            Quantity::Time if names(Quantity::End) => Quantity::End,
            quantity => quantity,
        };
        let unit_size = |word: &String| Unit::size_of(word, quantity.dimension()?);
        let is_understood = |word: &String| is_neutral(word) || unit_size(word).is_some();
        let before = &words[..place];
        let after = &words[place + 1..];
        let is_dcase_frame = quantity == Quantity::Frame && after == ["100", "ms"];
        let scale = words.iter().find_map(unit_size).unwrap_or(1.0);
        let is_unclear = before.iter().any(|word| ALTERING_WORDS.contains(&word.as_str()))
            || !(after.iter().all(is_understood) || is_dcase_frame)
            || words.iter().filter_map(unit_size).any(|size| size != scale);
        let matched = match before {
            _ if is_unclear => Match::Unclear,
            [] => Match::Plain,
            _ => Match::Qualified,
        };
        Some(Self { quantity, matched, scale })
    }

    /// `source` and `id` mean a track only on their own, and not in `source_gain` or `room_id`.
    fn of_track(words: &[String]) -> Option<Self> {
        let has_any = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
        let matched = if has_any(&["source", "track"]) {
            Match::Plain
        } else if has_any(&["event", "id", "speaker", "talker"]) {
            Match::Qualified
        } else {
            return None;
        };
        words.iter().all(|word| is_neutral(word)).then_some(Self {
            quantity: Quantity::Track,
            matched,
            scale: 1.0,
        })
    }
}

/// Whether `text` has no word but units, as `[ms]`, `°` and `---` have none.
pub(super) fn is_only_units(text: &str) -> bool {
    words(text).iter().all(|word| Unit::named(word).is_some())
}

fn is_neutral(word: &str) -> bool {
    NEUTRAL_WORDS.contains(&word)
}

/// In lower case: `startTime (ms)` has `start`, `time` and `ms`.
fn words(name: &str) -> Vec<String> {
    // This is what is left of `µs` in a file that is not UTF-8.
    let name = name.replace("\u{fffd}s", "µs");
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        let starts_word = (previous.is_lowercase() && letter.is_uppercase())
            || previous.is_numeric() != letter.is_numeric();
        if starts_word {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() { letter } else { ' ' });
        previous = letter;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}
