//! The units that files name.

/// What a unit measures.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dimension {
    /// In degrees.
    Angle,
    /// In seconds.
    Time,
    /// In metres.
    Length,
    /// In hertz.
    Frequency,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Unit {
    pub dimension: Dimension,
    /// One of this unit, in degrees, seconds, metres or hertz.
    pub size: f64,
}

impl Unit {
    /// From a word in lower case. `grad` is left out: it is a degree in German, and 0.9 of one in English.
    pub fn named(word: &str) -> Option<Self> {
        use Dimension::*;
        let singular = word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word);
        let (dimension, size) = match singular.replace("meter", "metre").as_str() {
            "deg" | "degree" => (Angle, 1.0),
            "rad" | "radian" => (Angle, 1f64.to_degrees()),
            "mrad" | "milliradian" => (Angle, 1e-3f64.to_degrees()),
            "min" | "minute" => (Time, 60.0),
            "s" | "sec" | "second" => (Time, 1.0),
            "ms" | "msec" | "milli" | "millisecond" => (Time, 1e-3),
            "us" | "µs" | "μs" | "usec" | "microsecond" => (Time, 1e-6),
            "ns" | "nsec" | "nanosecond" => (Time, 1e-9),
            "m" | "metre" => (Length, 1.0),
            "cm" | "centimetre" => (Length, 1e-2),
            "mm" | "millimetre" => (Length, 1e-3),
            "hz" | "hertz" => (Frequency, 1.0),
            "khz" | "kilohertz" => (Frequency, 1e3),
            _ => return None,
        };
        Some(Self { dimension, size })
    }

    /// The size of the unit that `word` names, if it measures `dimension`.
    pub fn size_of(word: &str, dimension: Dimension) -> Option<f64> {
        Self::named(word).filter(|unit| unit.dimension == dimension).map(|unit| unit.size)
    }
}
