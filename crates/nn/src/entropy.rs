use candle_core::{CpuStorage, CustomOp1, D, Device, Layout, Shape, Tensor};

use crate::{Result, cpu};

/// Turns logits into probabilities in place, and returns the logarithm of what they were divided by.
pub fn softmax(logits: &mut [f32]) -> f32 {
    cpu::vectorised(
        #[inline(always)]
        || {
            let highest = fold(logits, f32::NEG_INFINITY, |a, b| if b > a { b } else { a });
            logits.iter_mut().for_each(|logit| *logit = cpu::exp(*logit - highest));
            let total = fold(logits, 0.0, |a, b| a + b);
            logits.iter_mut().for_each(|value| *value *= total.recip());
            highest + total.ln()
        },
    )
}

/// Sixteen folds side by side, which vectorise.
#[inline(always)]
fn fold(values: &[f32], start: f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let mut lanes = [start; 16];
    let (vectors, rest) = values.as_chunks::<16>();
    for vector in vectors {
        lanes = std::array::from_fn(|lane| join(lanes[lane], vector[lane]));
    }
    lanes.iter().chain(rest).fold(start, |a, &b| join(a, b))
}

/// The mean cross-entropy of rows of logits against rows of probabilities, in nats.
pub fn cross_entropy(logits: &Tensor, targets: &Tensor) -> Result<Tensor> {
    if !logits.device().is_cpu() || logits.shape() != targets.shape() {
        return composed(logits, targets);
    }
    let (rows, columns) = logits.dims2()?;
    let values = logits.contiguous()?;
    let targets = targets.contiguous()?;
    let mut gradient = cpu::read(&values)?.to_vec();
    let mut loss = 0.0;
    for (row, targets) in gradient.chunks_exact_mut(columns).zip(cpu::read(&targets)?.chunks_exact(columns)) {
        let pairs = row.iter().zip(targets).filter(|(_, target)| **target > 0.0);
        loss -= pairs.map(|(logit, target)| logit * target).sum::<f32>();
        loss += softmax(row);
        row.iter_mut().zip(targets).for_each(|(value, target)| *value = (*value - target) / rows as f32);
    }
    let gradient = Tensor::from_vec(gradient, (rows, columns), &Device::Cpu)?;
    Ok(logits.apply_op1(Known { value: loss / rows as f32, gradient })?)
}

/// The same from candle's own operations, which on a GPU are fast enough.
fn composed(logits: &Tensor, targets: &Tensor) -> Result<Tensor> {
    let log_probabilities = logits.broadcast_sub(&logits.log_sum_exp(D::Minus1)?.unsqueeze(1)?)?;
    Ok((log_probabilities * targets)?.sum(1)?.mean_all()?.neg()?)
}

/// A scalar whose gradient was found along with it.
struct Known {
    value: f32,
    gradient: Tensor,
}

impl CustomOp1 for Known {
    fn name(&self) -> &'static str {
        "cross-entropy"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> candle_core::Result<(CpuStorage, Shape)> {
        Ok((CpuStorage::F32(vec![self.value]), ().into()))
    }

    fn bwd(&self, _: &Tensor, _: &Tensor, gradient: &Tensor) -> candle_core::Result<Option<Tensor>> {
        Ok(Some((&self.gradient * f64::from(gradient.to_scalar::<f32>()?))?))
    }
}

#[cfg(test)]
mod tests {
    use candle_core::Var;

    use super::*;

    #[test]
    fn the_loss_and_its_gradient_match_candles_own() -> Result<()> {
        let wave = |step: f32| {
            Tensor::from_iter((0..111).map(|n| 9.0 * (n as f32 * step).sin()), &Device::Cpu)?.reshape((3, 37))
        };
        let logits = Var::from_tensor(&wave(1.3)?)?;
        let weights = wave(0.7)?.relu()?;
        let targets = weights.broadcast_div(&weights.sum_keepdim(1)?)?;
        let [found, expected] = [cross_entropy, composed].map(|loss| {
            let loss = (loss(&logits, &targets)? * 2.0)?;
            let gradient = loss.backward()?.remove(&logits).expect("it is a variable").flatten_all()?;
            Ok::<_, crate::Error>(Tensor::cat(&[loss.reshape(1)?, gradient], 0)?)
        });
        assert!((found? - expected?)?.abs()?.max_all()?.to_scalar::<f32>()? < 1e-5);
        Ok(())
    }
}
