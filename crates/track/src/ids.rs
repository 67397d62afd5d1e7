use soundward_core::Estimate;

/// A class that is silent for longer than this comes back as a new source.
const MAX_PAUSE_S: f64 = 1.05;
/// So does one that turns up this far from where it was.
const MAX_JUMP_DEG: f32 = 45.0;

/// Numbers the tracks of a method that gives at most one estimate per class and time step.
#[derive(Clone, Debug, Default)]
pub struct TrackIds {
    /// The last estimate of each track that may still go on.
    open: Vec<Estimate>,
    issued: usize,
}

impl TrackIds {
    /// Fills in the estimate's `track`. Estimates must come in the order of their times.
    pub fn assign(&mut self, mut estimate: Estimate) -> Estimate {
        self.open.retain(|last| estimate.time_s - last.time_s <= MAX_PAUSE_S);
        let jump_deg = |last: &Estimate| {
            last.direction().zip(estimate.direction()).map_or(0.0, |(a, b)| a.angle_to_deg(b))
        };
        let candidates = self
            .open
            .iter_mut()
            .filter(|last| last.class == estimate.class && jump_deg(last) <= MAX_JUMP_DEG);
        if let Some(last) = candidates.min_by(|a, b| jump_deg(a).total_cmp(&jump_deg(b))) {
            *last = Estimate { track: last.track, ..estimate };
            return *last;
        }
        estimate.track = self.issued;
        self.issued += 1;
        self.open.push(estimate);
        estimate
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_class_a_long_pause_or_a_jump_starts_a_track() {
        let mut ids = TrackIds::default();
        let rows =
            [(0.0, 0, 0.0), (0.0, 1, 0.0), (0.1, 0, 4.0), (0.2, 0, 120.0), (0.3, 0, 8.0), (3.0, 0, 8.0)];
        let found = rows.map(|(time_s, class, azimuth)| {
            ids.assign(Estimate {
                time_s,
                track: 9,
                class: Some(class),
                azimuth_deg: Some(azimuth),
                elevation_deg: Some(0.0),
                confidence: None,
            })
            .track
        });
        assert_eq!(found, [0, 1, 0, 2, 0, 3]);
    }
}
