use std::collections::BTreeMap;

use soundward_core::{Direction, Estimate, Track};
use soundward_dsp::median;

/// Condenses estimates into one [`Track`] per id.
#[derive(Clone, Debug, Default)]
pub struct Summary(BTreeMap<usize, Vec<Estimate>>);

impl Extend<Estimate> for Summary {
    fn extend<I: IntoIterator<Item = Estimate>>(&mut self, estimates: I) {
        estimates.into_iter().for_each(|estimate| self.0.entry(estimate.track).or_default().push(estimate));
    }
}

impl FromIterator<Estimate> for Summary {
    fn from_iter<I: IntoIterator<Item = Estimate>>(estimates: I) -> Self {
        let mut summary = Self::default();
        summary.extend(estimates);
        summary
    }
}

impl Summary {
    /// The tracks in the order of their ids, for estimates that are `step_s` apart.
    pub fn tracks(&self, step_s: f64) -> Vec<Track> {
        self.0.values().map(|estimates| condense(estimates, step_s)).collect()
    }
}

fn condense(estimates: &[Estimate], step_s: f64) -> Track {
    let first = estimates[0];
    let end_s = estimates[estimates.len() - 1].time_s + step_s;
    // Medians of the axes do not mind where the azimuth wraps.
    let vectors: Vec<_> = estimates
        .iter()
        .map(|estimate| {
            Direction::from_degrees(
                estimate.azimuth_deg.unwrap_or(0.0),
                estimate.elevation_deg.unwrap_or(0.0),
            )
            .vector()
        })
        .collect();
    let middle =
        Direction::from_vector([0, 1, 2].map(|axis| median(vectors.iter().map(|vector| vector[axis]))));
    // Without an azimuth, the two axes of the elevation would not rise together.
    let elevation_deg = match (middle, first.azimuth_deg) {
        (Some(middle), Some(_)) => middle.elevation_deg(),
        _ => median(estimates.iter().map(|estimate| estimate.elevation_deg.unwrap_or(0.0))),
    };
    let total_confidence: Option<f64> =
        estimates.iter().map(|estimate| estimate.confidence.map(f64::from)).sum();
    let typical = Estimate {
        time_s: first.time_s.midpoint(end_s),
        azimuth_deg: first.azimuth_deg.map(|first| middle.map_or(first, Direction::azimuth_deg)),
        elevation_deg: first.elevation_deg.and(Some(elevation_deg)),
        confidence: total_confidence.map(|total| (total / estimates.len() as f64) as f32),
        ..first
    };
    Track { start_s: first.time_s, end_s, typical }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_track_behind_survives_the_wrap_and_an_outlier() {
        let estimate = |(step, azimuth): (i32, f32)| Estimate {
            time_s: f64::from(step),
            track: 3,
            class: None,
            azimuth_deg: Some(azimuth),
            elevation_deg: Some(10.0),
            confidence: Some(0.5),
        };
        let summary: Summary = (0..).zip([179.0, -179.0, 178.0, -178.0, 0.0]).map(estimate).collect();
        let [track] = summary.tracks(1.0)[..] else { panic!("one id, one track") };
        assert_eq!((track.start_s, track.end_s, track.typical.confidence), (0.0, 5.0, Some(0.5)));
        assert!(track.typical.direction().unwrap().angle_to_deg(Direction::from_degrees(180.0, 10.0)) < 0.1);
    }
}
