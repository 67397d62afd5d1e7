//! Checks that a binaural renderer put a sound where it was meant to be.
//!
//! Nothing is trained: the ratio between the ears, which does not depend on the sound, is compared
//! with that of every direction of the head that the renderer used.

mod fault;
mod search;
mod spectra;

use std::ops::Range;

pub use fault::Fault;
use search::Search;
use serde::{Deserialize, Serialize};
use soundward_core::{Audio, Direction, Head, is_flat};
use soundward_dsp::resample;
use spectra::{Analysis, Rendering};

use crate::Error;

/// Audio at a higher rate is resampled to this.
const MAX_RATE_HZ: u32 = 48_000;
/// A dry sound that leaves the spectrum rougher than this is not what was rendered, and is not used.
const MAX_UNEXPLAINED: f32 = 0.06;

/// Where a direction changes, a renderer may take this long to follow.
const SETTLING_S: f64 = 0.06;
/// A dry sound must last this share of the rendering, which may have a tail.
const LEAST_SOURCE_SHARE: f64 = 0.8;

/// A part of a rendering, and where its sound is meant to be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    /// From its start to its end. An end past the rendering's is cut to that.
    pub span_s: Range<f64>,
    /// Where the sound is meant to be.
    pub intended: Direction,
}

impl Stretch {
    /// Gives each direction an equal part of a rendering.
    pub fn equal_parts(directions: &[Direction], duration_s: f64) -> Vec<Self> {
        let part_s = duration_s / directions.len() as f64;
        let part = |(index, &intended): (usize, &Direction)| Self {
            span_s: index as f64 * part_s..(index + 1) as f64 * part_s,
            intended,
        };
        directions.iter().enumerate().map(part).collect()
    }
}

/// What one stretch of a rendered file turned out to be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// Where a listener with this head hears it, if the audio tells.
    pub heard: Option<Direction>,
    /// The angle from there to the intended direction.
    pub error_deg: Option<f32>,
    /// What is wrong. The rendering passes if there is nothing.
    pub faults: Vec<Fault>,
}

/// Compares rendered audio with one head.
///
/// ```no_run
/// # use soundward_ears::{Audio, Direction, RendererCheck};
/// # fn check(head: &soundward_core::Head, rendered: &Audio) -> Result<(), soundward_ears::Error> {
/// let check = RendererCheck::new(head, rendered.sample_rate_hz(), 10.0)?;
/// for fault in check.check(rendered, None, Direction::from_degrees(30.0, -10.0))?.faults {
///     println!("{fault}");
/// }
/// # Ok(()) }
/// ```
pub struct RendererCheck {
    analysis: Analysis,
    search: Search,
    tolerance_deg: f32,
}

soundward_core::brief_debug!(RendererCheck, tolerance_deg);

impl RendererCheck {
    /// For audio at about this rate, which passes within `tolerance_deg` of the intended direction.
    pub fn new(head: &Head, sample_rate_hz: u32, tolerance_deg: f32) -> Result<Self, Error> {
        if !(tolerance_deg > 0.0 && tolerance_deg <= 180.0) {
            return Err(Error::Tolerance(tolerance_deg));
        }
        let analysis = Analysis::new(sample_rate_hz.min(MAX_RATE_HZ), head.sample_rate_hz());
        Ok(Self { search: Search::new(head, &analysis)?, analysis, tolerance_deg })
    }

    /// Checks one still source. `dry` is what the renderer was given: it settles the elevation
    /// straight ahead of and behind a symmetric head, where the ears hear the same.
    pub fn check(
        &self,
        rendered: &Audio,
        dry: Option<&Audio>,
        intended: Direction,
    ) -> Result<Finding, Error> {
        rendered.expect_channels(2)?;
        let rate_hz = self.analysis.sample_rate_hz;
        let dry = dry.map(|dry| resample(dry, rate_hz)).transpose()?;
        let rendering = match Rendering::new(&self.analysis, &*resample(rendered, rate_hz)?, dry.as_deref())?
        {
            Ok(rendering) => rendering,
            Err(fault) => return Ok(Finding { heard: None, error_deg: None, faults: vec![fault] }),
        };
        let found = self.search.find(&self.analysis, &rendering, intended, self.tolerance_deg);
        if dry.is_some() && found.roughness > MAX_UNEXPLAINED {
            return self.check(rendered, None, intended);
        }
        let faults = fault::name(&found, intended, self.search.elevation_range_deg, self.tolerance_deg);
        let heard = (!found.is_tied && faults != [Fault::OtherHead]).then(|| found.heard());
        Ok(Finding { heard, error_deg: heard.map(|heard| heard.angle_to_deg(intended)), faults })
    }

    /// Checks a source that jumps from one direction to the next. Returns each stretch, cut to the
    /// rendering's length, with its finding.
    pub fn check_stretches(
        &self,
        rendered: &Audio,
        dry: Option<&Audio>,
        stretches: &[Stretch],
    ) -> Result<Vec<(Stretch, Finding)>, Error> {
        let end_s = rendered.duration_s();
        if dry.is_some_and(|dry| dry.duration_s() <= LEAST_SOURCE_SHARE * end_s || is_flat(dry.samples())) {
            return Err(Error::Source);
        }
        let check = |stretch: &Stretch| {
            let start_s = stretch.span_s.start;
            let span_s = start_s..stretch.span_s.end.min(end_s);
            if span_s.is_empty() {
                return Err(Error::PastTheEnd { start_s, end_s });
            }
            let margin_s =
                if stretches.len() > 1 { SETTLING_S.min((span_s.end - start_s) / 8.0) } else { 0.0 };
            let settled_s = start_s + margin_s..span_s.end - margin_s;
            let dry = dry.map(|dry| cut(dry, &settled_s)).transpose()?;
            let finding = self
                .check(&cut(rendered, &settled_s)?, dry.as_ref(), stretch.intended)
                .map_err(|cause| Error::Stretch { start_s, cause: cause.into() })?;
            Ok((Stretch { span_s, intended: stretch.intended }, finding))
        };
        stretches.iter().map(check).collect()
    }
}

fn cut(audio: &Audio, span_s: &Range<f64>) -> Result<Audio, soundward_core::Error> {
    let rate_hz = audio.sample_rate_hz();
    let sample =
        |time_s: f64| ((time_s * f64::from(rate_hz)) as usize).min(audio.frames()) * audio.channels();
    Audio::new(audio.samples()[sample(span_s.start)..sample(span_s.end)].into(), audio.channels(), rate_hz)
}
