//! The step of the Muon optimiser.

use candle_core::{Result, Tensor};

const MOMENTUM: f64 = 0.95;
/// X ← aX + (bG + cG²)X, with G = XXᵀ, takes the singular values to near 1 in few iterations.
const NEWTON_SCHULZ: [f64; 3] = [3.4445, -4.775, 2.0315];
const ITERATIONS: usize = 5;
/// The usual root mean square of Adam's step, so that both take the same learning rate.
const STEP_RMS: f64 = 0.2;

/// What a matrix moves against at a rate of 1. The first row of `moments` keeps its momentum.
pub(super) fn step(gradient: &Tensor, moments: &Tensor) -> Result<Tensor> {
    let momentum = ((moments.get(0)?.reshape(gradient.shape())? * MOMENTUM)? + gradient)?;
    moments.slice_set(&momentum.reshape((1, ()))?, 0, 0)?;
    let nesterov = ((momentum * MOMENTUM)? + gradient)?;
    let (rows, columns) = gradient.dims2()?;
    orthogonalised(&nesterov)? * (STEP_RMS * (rows.max(columns) as f64).sqrt())
}

fn orthogonalised(matrix: &Tensor) -> Result<Tensor> {
    let [a, b, c] = NEWTON_SCHULZ;
    let norm = (matrix.sqr()?.sum_all()?.sqrt()? + 1e-12)?;
    let mut x = matrix.broadcast_div(&norm)?;
    for _ in 0..ITERATIONS {
        let gram = x.matmul(&x.t()?)?;
        let polynomial = ((&gram * b)? + (gram.matmul(&gram)? * c)?)?;
        x = ((&x * a)? + polynomial.matmul(&x)?)?;
    }
    Ok(x)
}

#[cfg(test)]
mod tests {
    use candle_core::Device;

    use super::*;

    #[test]
    fn unequal_singular_values_become_alike_and_keep_their_vectors() -> Result<()> {
        let matrix = Tensor::new(&[[0f32, 50.0, 0.0], [-1.0, 0.0, 0.0]], &Device::Cpu)?;
        let found = orthogonalised(&matrix)?.flatten_all()?.to_vec1::<f32>()?;
        for (found, expected) in found.iter().zip([0.0, 1.0, 0.0, -1.0, 0.0, 0.0]) {
            assert!((found - expected).abs() < 0.33, "{found} for {expected}");
        }
        Ok(())
    }
}
