//! Lowers the confidence of a further peak where the surest one is known to cause false ones.

use soundward_core::Ambiguity;

use crate::{correction::Fix, grid::Grid, peaks::Peak};

/// A stream starts with no noise floor, so onsets cannot be told, and side lobes look like sources.
const OPENING_STEPS: u64 = 3;
const OPENING_ODDS: f32 = 0.02;
/// Over a flat array, a peak at the bearing of a surer one is mostly its echo from a table or the floor.
const SAME_BEARING_DEG: f32 = 20.0;
const ECHO_ODDS: f32 = 0.1;
/// Where one direction has just explained nearly all onsets, another peak is mostly its side lobe.
const CLEAN_ONSETS: f32 = 8.0;
const CLEAN_STEPS: u64 = 3;
const SIDE_LOBE_ODDS: f32 = 0.2;

#[derive(Clone, Debug, Default)]
pub(crate) struct Doubts {
    /// The first step that no clean sound bears on.
    clean_until: u64,
}

impl Doubts {
    /// `peaks` has the surest first, before and after.
    pub fn apply(&mut self, grid: &Grid, step: u64, fixes: &[Option<Fix>], peaks: &mut [Peak]) {
        if fixes.iter().flatten().any(|fix| fix.clean_onsets >= CLEAN_ONSETS) {
            self.clean_until = step + CLEAN_STEPS;
        }
        for index in 1..peaks.len() {
            let is_echo = peaks[..index].iter().any(|surer| share_a_bearing(grid, surer, &peaks[index]));
            let doubts = [
                (step < OPENING_STEPS, OPENING_ODDS),
                (is_echo, ECHO_ODDS),
                (step < self.clean_until, SIDE_LOBE_ODDS),
            ];
            let odds: f32 = doubts.iter().filter(|(applies, _)| *applies).map(|(_, odds)| odds).product();
            let confidence = &mut peaks[index].confidence;
            *confidence = odds * *confidence / (odds * *confidence + (1.0 - *confidence));
        }
        peaks.sort_unstable_by(|a, b| b.confidence.total_cmp(&a.confidence));
    }
}

fn share_a_bearing(grid: &Grid, a: &Peak, b: &Peak) -> bool {
    let Ambiguity::Mirror { normal } = grid.ambiguity else { return false };
    a.direction.angle_about_deg(b.direction, normal).is_some_and(|angle_deg| angle_deg < SAME_BEARING_DEG)
}
