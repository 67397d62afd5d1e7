use std::ops::Range;

use candle_core::Tensor;

use crate::{Result, dropout::Mask};

/// The sizes of an activation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MapShape {
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
    pub channels: usize,
}

impl MapShape {
    pub fn pixels(self) -> usize {
        self.batch * self.rows * self.columns
    }

    pub fn pooled(self, [rows, columns]: [usize; 2]) -> Self {
        Self { rows: self.rows / rows, columns: self.columns / columns, ..self }
    }
}

/// The geometry of a convolution, whose output is as large as its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Convolution {
    /// 1 or 3, on both axes.
    pub size: usize,
    pub inputs: usize,
    pub outputs: usize,
    /// Rows of zeros before the first; the rest of the padding follows the last.
    pub lead: usize,
}

/// A convolution with no bias, batch normalisation, an optional sum, and an optional ReLU.
pub(crate) struct UnitWeights {
    pub convolution: Convolution,
    /// Time × frequency × inputs × outputs.
    pub kernel: Tensor,
    pub scale: Tensor,
    pub shift: Tensor,
    pub running_mean: Tensor,
    pub running_variance: Tensor,
    pub relu: bool,
}

impl UnitWeights {
    pub const EPSILON: f32 = 1e-5;
    /// How far a batch moves the running statistics.
    pub const MOMENTUM: f32 = 0.1;
}

/// What a training unit keeps for the backward pass.
pub(crate) struct Normalised<B: Backend> {
    /// The convolution's output.
    pub raw: B::Map,
    /// The batch's mean, then its inverse deviation, in the backend's own layout.
    pub statistics: Tensor,
    /// The dropout's gain. Its mask and the ReLU's are both where the output is zero.
    pub gain: f32,
}

/// The fused kernels of one device, on activations in the layout that suits it.
pub(crate) trait Backend: Sized + Send + Sync + 'static {
    type Map: Send + Sync;
    /// A kernel with its normalisation folded in.
    type Folded: Send + Sync;

    fn shape(map: &Self::Map) -> MapShape;

    /// From contiguous batch × rows × channels × columns.
    fn import(&self, input: &Tensor) -> Result<Self::Map>;

    /// To batch × rows × (columns × channels).
    fn export(&self, map: &Self::Map) -> Result<Tensor>;

    /// The inverse of `export`.
    fn import_gradient(&self, gradient: &Tensor, shape: MapShape) -> Result<Self::Map>;

    /// Joins rows of maps that each hold one clip.
    fn join(&self, pieces: &[(&Self::Map, Range<usize>)]) -> Result<Self::Map>;

    fn pool(&self, input: &Self::Map, size: [usize; 2]) -> Result<Self::Map>;

    fn pool_backward(&self, gradient: &Self::Map, size: [usize; 2], input: MapShape) -> Result<Self::Map>;

    /// The stored normalisation multiplies by `scale` and then adds `shift`.
    fn fold(&self, unit: &UnitWeights, scale: &Tensor, shift: &Tensor) -> Result<Self::Folded>;

    fn infer(
        &self,
        unit: &UnitWeights,
        folded: &Self::Folded,
        input: &Self::Map,
        add: Option<&Self::Map>,
    ) -> Result<Self::Map>;

    /// Also updates the running statistics.
    fn train(
        &self,
        unit: &UnitWeights,
        input: &Self::Map,
        add: Option<&Self::Map>,
        dropout: Option<Mask>,
    ) -> Result<(Self::Map, Normalised<Self>)>;

    /// Takes the output's gradient back through the ReLU and dropout in place, which leaves the
    /// gradient of what was added, and turns `saved.raw` into its own gradient.
    /// Returns the gradients of the scale and the shift.
    fn normalise_backward(
        &self,
        unit: &UnitWeights,
        gradient: &mut Self::Map,
        output: Option<&Self::Map>,
        saved: &mut Normalised<Self>,
    ) -> Result<[Tensor; 2]>;

    /// The gradients of the kernel and, if wanted, of the input with `add` added.
    fn convolve_backward(
        &self,
        unit: &UnitWeights,
        gradient: &Self::Map,
        input: &Self::Map,
        want_input: bool,
        add: Option<&Self::Map>,
    ) -> Result<(Tensor, Option<Self::Map>)>;
}
