//! Batch normalisation in training, fused with the sum, ReLU and dropout that follow it.

use candle_core::{Device, Tensor};
use fearless_simd::{dispatch, f32x16, prelude::*};
use rayon::prelude::*;

use super::{Cpu, LANES, Lanes, map::Map, read, to_lanes, write};
use crate::{
    Result,
    body::{Normalised, UnitWeights},
    dropout::Mask,
};

/// Two partial sums for each group of channels.
pub type Sums = Vec<[Lanes; 2]>;

/// Adds partial sums up in double precision, channel by channel.
fn totals(partial: &[Sums], channels: usize) -> [Vec<f64>; 2] {
    [0, 1].map(|which| {
        let mut totals = vec![0.0; channels];
        for sums in partial {
            totals
                .iter_mut()
                .zip(sums.iter().flat_map(|pair| pair[which]))
                .for_each(|(total, sum)| *total += f64::from(sum));
        }
        totals
    })
}

fn per_channel(channels: usize, value: impl Fn(usize) -> f32) -> Vec<Lanes> {
    to_lanes(&(0..channels).map(value).collect::<Vec<_>>())
}

impl Cpu {
    pub(super) fn normalise(
        &self,
        unit: &UnitWeights,
        raw: Map,
        sums: &[Sums],
        add: Option<&Map>,
        dropout: Option<Mask>,
    ) -> Result<(Map, Normalised<Self>)> {
        let shape = raw.shape;
        let channels = raw.shape.channels;
        let statistics = batch_statistics(unit, totals(sums, channels), shape.pixels() as f64)?;
        let (mean, inverse) = statistics.split_at(channels);
        let (scale, shift) = (read(&unit.scale)?, read(&unit.shift)?);
        let gains = per_channel(channels, |c| scale[c] * inverse[c]);
        let offsets = per_channel(channels, |c| shift[c] - mean[c] * scale[c] * inverse[c]);
        let floor = if unit.relu { 0.0 } else { f32::NEG_INFINITY };
        let inputs = &*raw.data;
        let added = add.map(|map| &*map.data);
        let mut output = self.map(shape)?;
        let task = shape.rows_per_task() * shape.row_length();
        output.data.par_chunks_mut(task).enumerate().for_each(|(index, out)| dispatch!(self.level, simd => {
            for (run, out) in (index * task / shape.columns..).zip(out.chunks_exact_mut(shape.columns)) {
                let row = run / shape.groups();
                let group = run % shape.groups();
                let start = run * shape.columns;
                let gain = f32x16::load_array(simd, gains[group]);
                let offset = f32x16::load_array(simd, offsets[group]);
                for (column, (out, input)) in out.iter_mut().zip(&inputs[start..]).enumerate() {
                    let mut value = f32x16::load_array_ref(simd, input).mul_add(gain, offset);
                    if let Some(added) = added {
                        value += f32x16::load_array_ref(simd, &added[start + column]);
                    }
                    if let Some(mask) = dropout {
                        value *= mask.factors(simd, ((row * shape.columns + column) * channels + group * LANES) as u32);
                    }
                    // With the operands in this order, a NaN passes on x86.
                    f32x16::splat(simd, floor).max(value).store_array(out);
                }
            }
        }));
        let statistics = Tensor::from_vec(statistics, (2, channels), &Device::Cpu)?;
        Ok((output, Normalised { raw, statistics, gain: dropout.map_or(1.0, |mask| mask.gain) }))
    }

    pub(super) fn denormalise(
        &self,
        unit: &UnitWeights,
        gradient: &mut Map,
        output: Option<&Map>,
        saved: &mut Normalised<Self>,
    ) -> Result<[Tensor; 2]> {
        let shape = gradient.shape;
        let channels = gradient.shape.channels;
        let statistics = read(&saved.statistics)?;
        let scale = read(&unit.scale)?;
        let (mean, inverse) = statistics.split_at(channels);
        let means = to_lanes(mean);
        let task = shape.rows_per_task() * shape.row_length();
        let outputs = output.map(|map| &*map.data);
        let dropout_gain = saved.gain;

        let tasks = gradient.data.par_chunks_mut(task).zip(saved.raw.data.par_chunks(task)).enumerate();
        let partial: Vec<Sums> = tasks.map(|(index, (gradients, raws))| dispatch!(self.level, simd => {
            let mut sums = vec![[[0.0; LANES]; 2]; shape.groups()];
            let zero = f32x16::splat(simd, 0.0);
            for (run, gradients) in gradients.chunks_exact_mut(shape.columns).enumerate() {
                let group = run % shape.groups();
                let start = run * shape.columns;
                let mean = f32x16::load_array(simd, means[group]);
                let mut sum = f32x16::load_array(simd, sums[group][0]);
                let mut weighted = f32x16::load_array(simd, sums[group][1]);
                for (column, (gradient, raw)) in gradients.iter_mut().zip(&raws[start..]).enumerate() {
                    let mut value = f32x16::load_array_ref(simd, gradient);
                    if let Some(outputs) = outputs {
                        let passed = f32x16::load_array_ref(simd, &outputs[index * task + start + column]).simd_gt(0.0);
                        value = passed.select(value * dropout_gain, zero);
                        value.store_array(gradient);
                    }
                    (sum, weighted) = (sum + value, value.mul_add(f32x16::load_array_ref(simd, raw) - mean, weighted));
                }
                sums[group] = [sum.to_array(), weighted.to_array()];
            }
            sums
        })).collect();

        let [sum, weighted] = totals(&partial, channels);
        let of_shift: Vec<f32> = sum.iter().map(|&sum| sum as f32).collect();
        let of_scale: Vec<f32> =
            weighted.iter().zip(inverse).map(|(&sum, inverse)| sum as f32 * inverse).collect();
        let count = shape.pixels() as f32;
        let gains = per_channel(channels, |c| scale[c] * inverse[c]);
        let slopes = per_channel(channels, |c| -of_scale[c] * inverse[c] / count);
        let offsets = per_channel(channels, |c| -of_shift[c] / count);
        saved.raw.data.par_chunks_mut(task).zip(gradient.data.par_chunks(task)).for_each(|(raws, gradients)| dispatch!(self.level, simd => {
            for (run, raws) in raws.chunks_exact_mut(shape.columns).enumerate() {
                let group = run % shape.groups();
                let mean = f32x16::load_array(simd, means[group]);
                let gain = f32x16::load_array(simd, gains[group]);
                let slope = f32x16::load_array(simd, slopes[group]);
                let offset = f32x16::load_array(simd, offsets[group]);
                for (raw, gradient) in raws.iter_mut().zip(&gradients[run * shape.columns..]) {
                    let correction = (f32x16::load_array_ref(simd, raw) - mean).mul_add(slope, offset);
                    ((f32x16::load_array_ref(simd, gradient) + correction) * gain).store_array(raw);
                }
            }
        }));
        Ok([
            Tensor::from_vec(of_scale, channels, &Device::Cpu)?,
            Tensor::from_vec(of_shift, channels, &Device::Cpu)?,
        ])
    }
}

/// The means and then the inverse deviations. Moves the running statistics as PyTorch does.
fn batch_statistics(unit: &UnitWeights, [sums, squares]: [Vec<f64>; 2], count: f64) -> Result<Vec<f32>> {
    let means: Vec<f64> = sums.iter().map(|sum| sum / count).collect();
    let variances: Vec<f64> =
        squares.iter().zip(&means).map(|(squares, mean)| (squares / count - mean * mean).max(0.0)).collect();
    for (running, batch, bias) in [
        (&unit.running_mean, &means, 1.0),
        (&unit.running_variance, &variances, count / (count - 1.0).max(1.0)),
    ] {
        write(running, |values| {
            values.iter_mut().zip(batch).for_each(|(value, batch)| {
                *value += UnitWeights::MOMENTUM * ((batch * bias) as f32 - *value)
            });
            Ok(())
        })?;
    }
    let inverses =
        variances.iter().map(|variance| (variance + f64::from(UnitWeights::EPSILON)).sqrt().recip());
    Ok(means.iter().copied().chain(inverses).map(|value| value as f32).collect())
}
