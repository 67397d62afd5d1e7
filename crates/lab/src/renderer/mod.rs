//! Checks that a binaural renderer put a sound where it was meant to be.
//!
//! Nothing is trained: the ratio between the ears, which does not depend on the sound, is compared
//! with that of every direction of the head that the renderer used.

mod fault;
mod search;
mod spectra;

pub use fault::Fault;
use search::Search;
use soundward_core::{Audio, Direction, Head};
use soundward_dsp::resample;
use spectra::{Analysis, Heard};

use crate::Error;

/// Audio at a higher rate is resampled to this.
const MAX_RATE_HZ: u32 = 48_000;
/// A dry sound that leaves the spectrum rougher than this is not what was rendered, and is not used.
const MAX_UNEXPLAINED: f32 = 0.06;

/// What one stretch of a rendered file turned out to be.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// Where a listener with this head hears it, if the audio tells.
    pub heard: Option<Direction>,
    /// The angle from there to the intended direction.
    pub error_deg: Option<f32>,
    /// What is wrong. The rendering passes if there is nothing.
    pub faults: Vec<Fault>,
}

/// Compares rendered audio with one head.
pub struct RendererCheck {
    analysis: Analysis,
    search: Search,
    tolerance_deg: f32,
}

impl RendererCheck {
    /// For audio at about this rate, which passes within `tolerance_deg` of the intended direction.
    pub fn new(head: &Head, sample_rate_hz: u32, tolerance_deg: f32) -> Result<Self, Error> {
        if !(tolerance_deg > 0.0 && tolerance_deg <= 180.0) {
            return Err(Error::Settings(format!(
                "the tolerance must be above 0 and at most 180 degrees, not {tolerance_deg}"
            )));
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
        let heard = match Heard::new(&self.analysis, &*resample(rendered, rate_hz)?, dry.as_deref())? {
            Ok(heard) => heard,
            Err(fault) => return Ok(Finding { heard: None, error_deg: None, faults: vec![fault] }),
        };
        let found = self.search.find(&self.analysis, &heard, intended, self.tolerance_deg);
        if dry.is_some() && found.roughness > MAX_UNEXPLAINED {
            return self.check(rendered, None, intended);
        }
        let faults = fault::name(&found, intended, self.search.elevation_range_deg, self.tolerance_deg);
        let heard = (!found.is_tied && faults != [Fault::OtherHead]).then(|| found.heard());
        Ok(Finding { heard, error_deg: heard.map(|heard| heard.angle_to_deg(intended)), faults })
    }
}
