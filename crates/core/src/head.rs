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
        if !responses.iter().all(|tap| tap.is_finite()) || responses.iter().all(|&tap| tap == 0.0) {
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

    /// The measured direction closest to `wanted`, and its response: ears × taps.
    pub fn nearest(&self, wanted: Direction) -> (Direction, ArrayView2<'_, f32>) {
        let closeness = |index: usize| wanted.dot(self.directions[index].vector());
        let index =
            (0..self.directions.len()).max_by(|&a, &b| closeness(a).total_cmp(&closeness(b))).unwrap_or(0);
        (self.directions[index], self.responses.index_axis(Axis(0), index))
    }
}
