use ndarray::{Array3, ArrayView2, ArrayView3, Axis};

use crate::{Direction, Error, check_format};

/// Head-related impulse responses, measured at a set of directions.
#[derive(Clone, Debug)]
pub struct Head {
    directions: Vec<Direction>,
    responses: Array3<f32>,
    sample_rate_hz: u32,
}

impl Head {
    /// `responses` is directions × ears (left first) × taps.
    pub fn new(
        directions: Vec<Direction>,
        responses: Array3<f32>,
        sample_rate_hz: u32,
    ) -> Result<Self, Error> {
        check_format(2, sample_rate_hz)?;
        let (count, ears, taps) = responses.dim();
        if count != directions.len() || ears != 2 || responses.is_empty() {
            return Err(Error::HeadShape { directions: directions.len(), shape: [count, ears, taps] });
        }
        // A fold vectorises, which a search that stops early does not.
        if !responses.fold(true, |all, tap| all & tap.is_finite()) || responses.iter().all(|&tap| tap == 0.0)
        {
            return Err(Error::HeadValues);
        }
        Ok(Self { directions, responses, sample_rate_hz })
    }

    /// The measured directions.
    pub fn directions(&self) -> &[Direction] {
        &self.directions
    }

    /// All responses: directions × ears × taps.
    pub fn responses(&self) -> ArrayView3<'_, f32> {
        self.responses.view()
    }

    /// The rate of the responses.
    pub fn sample_rate_hz(&self) -> u32 {
        self.sample_rate_hz
    }

    /// Tells its measurements from another head's.
    pub fn fingerprint(&self) -> crate::Fingerprint {
        let vectors = Vec::from_iter(self.directions.iter().flat_map(|direction| direction.vector()));
        crate::Fingerprinter::default()
            .add(self.sample_rate_hz.to_le_bytes())
            .add_values(&vectors)
            .add_values(self.responses())
            .finish()
    }

    /// The elevations of the lowest and the highest measurement.
    pub fn elevation_range_deg(&self) -> [f32; 2] {
        let elevations = self.directions.iter().map(|direction| direction.elevation_deg());
        elevations.fold([90.0, -90.0], |[low, high], angle| [angle.min(low), angle.max(high)])
    }

    /// The four measurements around a direction, nearest first, with weights that sum to 1. A weight
    /// reaches zero as its measurement stops being among the four, so a blend never jumps.
    pub fn neighbours(&self, wanted: Direction) -> [(usize, f32); 4] {
        /// A measurement this near stands alone.
        const SAME_DEG: f32 = 0.1;
        let mut nearest = [(f32::NEG_INFINITY, 0); 5];
        for (index, measured) in self.directions.iter().enumerate() {
            let closeness = measured.dot(wanted.vector());
            if closeness > nearest[4].0 {
                nearest[4] = (closeness, index);
                nearest.sort_by(|a, b| b.0.total_cmp(&a.0));
            }
        }
        let [around @ .., limit_deg] = nearest.map(|(closeness, index)| {
            if closeness.is_finite() { self.directions[index].angle_to_deg(wanted) } else { f32::INFINITY }
        });
        let weights = if around[0] < SAME_DEG {
            [1.0, 0.0, 0.0, 0.0]
        } else {
            around.map(|angle| (1.0 / angle - 1.0 / (1.01 * limit_deg)).max(0.0))
        };
        std::array::from_fn(|rank| (nearest[rank].1, weights[rank] / weights.iter().sum::<f32>()))
    }

    /// The measured direction closest to `wanted`, and its response: ears × taps.
    pub fn nearest(&self, wanted: Direction) -> (Direction, ArrayView2<'_, f32>) {
        let closeness = |index: usize| wanted.dot(self.directions[index].vector());
        let index =
            (0..self.directions.len()).max_by(|&a, &b| closeness(a).total_cmp(&closeness(b))).unwrap_or(0);
        (self.directions[index], self.responses.index_axis(Axis(0), index))
    }
}
