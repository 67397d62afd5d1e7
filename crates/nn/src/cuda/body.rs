use std::ops::Range;

use candle_core::{D, DType, Tensor};

use super::{
    cudnn::{Wanted, convolve},
    driver::{empty, launch},
};
use crate::{
    Result,
    body::{Backend, Convolution, MapShape, Normalised, UnitWeights},
    dropout::Mask,
};

/// Channels that a thread takes, and that tensor cores want a multiple of.
const LANES: usize = 8;
/// Enough threads for a sum to fill the GPU.
const SUMMING_THREADS: usize = 1 << 17;
const NO_DROPOUT: Mask = Mask { seed: 0, threshold: 0, gain: 1.0 };

/// Activations are in `dtype`; weights, statistics and sums stay in `f32`.
pub struct Cuda {
    pub dtype: DType,
}

/// Clips × rows × columns × channels. Those that fill the last eight up are zero.
pub struct Map {
    shape: MapShape,
    values: Tensor,
}

impl Map {
    fn groups(&self) -> usize {
        self.shape.channels.div_ceil(LANES)
    }

    /// One for each eight channels of each pixel.
    fn threads(&self) -> usize {
        self.shape.pixels() * self.groups()
    }

    /// The threads of a partial sum, and a tensor for their results.
    fn partial(&self) -> Result<(usize, Tensor)> {
        let slices = (SUMMING_THREADS / self.groups()).min(self.shape.pixels().div_ceil(8));
        Ok((slices * self.groups(), empty(&[slices, 2 * self.groups() * LANES], DType::F32)?))
    }
}

/// Adds up the rows of a matrix in two rounds.
fn total(partial: &Tensor) -> Result<Tensor> {
    let width = partial.dim(1)?;
    let fold = |input: Tensor, rows: usize| {
        let output = empty(&[rows * width], DType::F32)?;
        // SAFETY: a thread for each output, reading below the input's length.
        unsafe {
            launch("fold_rows", rows * width, &[Some(&input), Some(&output)], &[input.elem_count()], &[])?
        };
        Ok(output)
    };
    [partial.dim(0)?.isqrt(), 1].into_iter().try_fold(partial.clone(), fold)
}

fn padded(tensor: &Tensor, axis: usize) -> Result<Tensor> {
    let size = tensor.dim(axis)?;
    Ok(tensor.pad_with_zeros(axis, 0, size.next_multiple_of(LANES) - size)?.contiguous()?)
}

/// cuDNN pads both ends alike, so a causal convolution's input gets its rows of zeros here.
fn extra_rows(convolution: Convolution) -> usize {
    if 2 * convolution.lead + 1 == convolution.size { 0 } else { convolution.lead }
}

impl Cuda {
    fn map(&self, shape: MapShape) -> Result<Map> {
        Ok(Map {
            shape,
            values: empty(
                &[shape.batch, shape.rows, shape.columns, shape.channels.next_multiple_of(LANES)],
                self.dtype,
            )?,
        })
    }

    fn gather(
        &self,
        input: &Tensor,
        shape: MapShape,
        [column_stride, channel_stride]: [usize; 2],
    ) -> Result<Map> {
        let map = self.map(shape)?;
        // SAFETY: the input has the map's sizes, with these strides inside a row.
        unsafe {
            launch(
                "gather",
                map.threads(),
                &[Some(input), Some(&map.values)],
                &[map.groups(), shape.columns, shape.channels, column_stride, channel_stride],
                &[],
            )?
        };
        Ok(map)
    }

    /// Both `pool` and `spread` take the sizes of the larger map.
    fn resize(
        &self,
        kernel: &'static str,
        input: &Map,
        output: MapShape,
        larger: MapShape,
        [height, width]: [usize; 2],
    ) -> Result<Map> {
        let map = self.map(output)?;
        // SAFETY: the smaller map is the larger one pooled by this size.
        unsafe {
            launch(
                kernel,
                map.threads(),
                &[Some(&input.values), Some(&map.values)],
                &[map.groups(), larger.rows, larger.columns, height, width],
                &[],
            )?
        };
        Ok(map)
    }

    /// The kernel as cuDNN takes it.
    fn pack(&self, unit: &UnitWeights) -> Result<Tensor> {
        padded(
            &padded(&unit.kernel.detach().to_dtype(self.dtype)?.permute((3, 0, 1, 2))?.contiguous()?, 0)?,
            3,
        )
    }

    fn raw(&self, unit: &UnitWeights, kernel: &Tensor, input: &Map) -> Result<Map> {
        let raw = self.map(MapShape { channels: unit.convolution.outputs, ..input.shape })?;
        convolve(
            Wanted::Output,
            &input.values.pad_with_zeros(1, extra_rows(unit.convolution), 0)?.contiguous()?,
            kernel,
            &raw.values,
        )?;
        Ok(raw)
    }

    fn activate(
        unit: &UnitWeights,
        raw: &Map,
        affine: &Tensor,
        add: Option<&Map>,
        mask: Mask,
        output: &Map,
    ) -> Result<()> {
        let tensors = [Some(&raw.values), Some(affine), add.map(|map| &map.values), Some(&output.values)];
        let integers =
            [raw.groups(), raw.shape.channels, unit.relu.into(), mask.seed as usize, mask.threshold as usize];
        // SAFETY: the maps have one shape, and `affine` two rows of their padded channels.
        Ok(unsafe { launch("activate", raw.threads(), &tensors, &integers, &[mask.gain]) }?)
    }
}

impl Backend for Cuda {
    type Map = Map;
    /// The packed kernel, and the gains above the offsets.
    type Folded = [Tensor; 2];

    fn shape(map: &Map) -> MapShape {
        map.shape
    }

    fn import(&self, input: &Tensor) -> Result<Map> {
        let (batch, rows, channels, columns) = input.dims4()?;
        self.gather(input, MapShape { batch, rows, columns, channels }, [1, columns])
    }

    fn export(&self, map: &Map) -> Result<Tensor> {
        Ok(map
            .values
            .to_dtype(DType::F32)?
            .narrow(D::Minus1, 0, map.shape.channels)?
            .contiguous()?
            .flatten_from(2)?)
    }

    fn import_gradient(&self, gradient: &Tensor, shape: MapShape) -> Result<Map> {
        self.gather(gradient, shape, [shape.channels, 1])
    }

    fn join(&self, pieces: &[(&Map, Range<usize>)]) -> Result<Map> {
        let rows = pieces
            .iter()
            .map(|(map, rows)| map.values.narrow(1, rows.start, rows.len()))
            .collect::<candle_core::Result<Vec<_>>>()?;
        let values = Tensor::cat(&rows, 1)?.contiguous()?;
        Ok(Map { shape: MapShape { rows: values.dim(1)?, ..pieces[0].0.shape }, values })
    }

    fn pool(&self, input: &Map, size: [usize; 2]) -> Result<Map> {
        self.resize("pool", input, input.shape.pooled(size), input.shape, size)
    }

    fn pool_backward(&self, gradient: &Map, size: [usize; 2], input: MapShape) -> Result<Map> {
        self.resize("spread", gradient, input, input, size)
    }

    fn fold(&self, unit: &UnitWeights, scale: &Tensor, shift: &Tensor) -> Result<Self::Folded> {
        Ok([self.pack(unit)?, padded(&Tensor::stack(&[scale, shift], 0)?, 1)?])
    }

    fn infer(
        &self,
        unit: &UnitWeights,
        [kernel, affine]: &Self::Folded,
        input: &Map,
        add: Option<&Map>,
    ) -> Result<Map> {
        let map = self.raw(unit, kernel, input)?;
        Self::activate(unit, &map, affine, add, NO_DROPOUT, &map)?;
        Ok(map)
    }

    fn train(
        &self,
        unit: &UnitWeights,
        input: &Map,
        add: Option<&Map>,
        dropout: Option<Mask>,
    ) -> Result<(Map, Normalised<Self>)> {
        let raw = self.raw(unit, &self.pack(unit)?, input)?;
        let mask = dropout.unwrap_or(NO_DROPOUT);
        let (threads, partial) = raw.partial()?;
        let width = raw.groups() * LANES;
        let statistics = Tensor::zeros((4, width), DType::F32, raw.values.device())?;
        // SAFETY: `partial` is sized for these threads, and the unit's vectors have a value per channel.
        unsafe {
            launch(
                "sum_moments",
                threads,
                &[Some(&raw.values), Some(&partial)],
                &[raw.groups(), raw.threads()],
                &[],
            )?;
            let sums = total(&partial)?;
            let tensors =
                [&sums, &unit.scale, &unit.shift, &unit.running_mean, &unit.running_variance, &statistics]
                    .map(Some);
            launch(
                "finish_moments",
                raw.shape.channels,
                &tensors,
                &[width],
                &[raw.shape.pixels() as f32, UnitWeights::MOMENTUM, UnitWeights::EPSILON],
            )?;
        }
        let output = self.map(raw.shape)?;
        Self::activate(unit, &raw, &statistics.narrow(0, 2, 2)?, add, mask, &output)?;
        Ok((output, Normalised { raw, statistics, gain: mask.gain }))
    }

    fn normalise_backward(
        &self,
        _: &UnitWeights,
        gradient: &mut Map,
        output: Option<&Map>,
        saved: &mut Normalised<Self>,
    ) -> Result<[Tensor; 2]> {
        let Normalised { raw, statistics, gain } = &*saved;
        let (threads, partial) = raw.partial()?;
        // SAFETY: the maps have one shape, and `partial` is sized for these threads.
        let sums = unsafe {
            let tensors = [
                Some(&gradient.values),
                output.map(|map| &map.values),
                Some(&raw.values),
                Some(statistics),
                Some(&partial),
            ];
            launch("sum_gradients", threads, &tensors, &[raw.groups(), raw.threads()], &[*gain])?;
            let sums = total(&partial)?;
            launch(
                "denormalise",
                raw.threads(),
                &[&gradient.values, &raw.values, statistics, &sums].map(Some),
                &[raw.groups()],
                &[raw.shape.pixels() as f32],
            )?;
            sums
        };
        Ok([
            sums.narrow(0, raw.groups() * LANES, raw.shape.channels)?,
            sums.narrow(0, 0, raw.shape.channels)?,
        ])
    }

    fn convolve_backward(
        &self,
        unit: &UnitWeights,
        gradient: &Map,
        input: &Map,
        want_input: bool,
        add: Option<&Map>,
    ) -> Result<(Tensor, Option<Map>)> {
        let kernel = self.pack(unit)?;
        let extra = extra_rows(unit.convolution);
        let inputs = input.values.pad_with_zeros(1, extra, 0)?.contiguous()?;
        let of_kernel = empty(kernel.dims(), self.dtype)?;
        convolve(Wanted::KernelGradient, &inputs, &of_kernel, &gradient.values)?;
        let of_kernel = of_kernel
            .narrow(0, 0, unit.convolution.outputs)?
            .narrow(3, 0, unit.convolution.inputs)?
            .permute((1, 2, 3, 0))?
            .contiguous()?
            .to_dtype(DType::F32)?;
        if !want_input {
            return Ok((of_kernel, None));
        }
        let of_input = empty(inputs.dims(), self.dtype)?;
        convolve(Wanted::InputGradient, &of_input, &kernel, &gradient.values)?;
        let of_input = of_input.narrow(1, extra, input.shape.rows)?;
        let values = match add {
            Some(add) => (of_input + &add.values)?,
            None => of_input.contiguous()?,
        };
        Ok((of_kernel, Some(Map { shape: input.shape, values })))
    }
}
