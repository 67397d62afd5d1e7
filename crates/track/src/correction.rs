//! Sharpens a track's direction where its sound is nearly free of echoes and noise.
//!
//! The network is no finer than its grid allows, which near a flat array's plane is several degrees.
//! The measured delays are exact for a clean sound, but in a room they lean towards the echoes.

use soundward_core::Direction;

use crate::grid::Grid;

/// A fix belongs to a peak within this distance.
const REACH: f32 = 0.2;
/// A correction is half applied with this many clean onsets.
const HALF_TRUST_ONSETS: f32 = 6.0;
/// What outlives a step: of the weight of earlier fixes beside a new one, and of the trust.
const KEPT_WEIGHT: f32 = 0.6;
const KEPT_TRUST: f32 = 0.93;

/// A direction that was measured from one step's delays.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fix {
    pub direction: Direction,
    pub clean_onsets: f32,
}

/// How far a track's fixes have lain from its peaks. As an offset, it does not lag behind a moving source.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Correction {
    offset: [f32; 3],
    weight: f32,
    trust: f32,
}

impl Correction {
    /// Takes a step's peak and fixes, and returns the corrected peak.
    pub fn apply(&mut self, grid: &Grid, peak: Direction, fixes: &[Option<Fix>]) -> Direction {
        self.weight *= KEPT_WEIGHT;
        self.trust *= KEPT_TRUST;
        for fix in fixes.iter().flatten().filter(|fix| grid.distance(fix.direction, peak) < REACH) {
            self.weight += fix.clean_onsets;
            for (axis, offset) in self.offset.iter_mut().enumerate() {
                let miss = fix.direction.vector()[axis] - peak.vector()[axis];
                *offset += (miss - *offset) * fix.clean_onsets / self.weight;
            }
            self.trust = self.trust.max(self.weight / (self.weight + HALF_TRUST_ONSETS));
        }
        let corrected = [0, 1, 2].map(|axis| peak.vector()[axis] + self.trust * self.offset[axis]);
        Direction::from_vector(corrected).map_or(peak, |direction| grid.fold(direction))
    }
}
