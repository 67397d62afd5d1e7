//! Checks a device's operations against the CPU's.

use candle_core::{Device, Tensor};
use rand::Rng;
use soundward_core::seeded;

use crate::{
    Body, BodyConfig, Builder, Gru, GruState, Linear, Optimiser, Pass, Result, StageConfig, Trainer, Weights,
};

/// How far a device's results are from the CPU's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// What was run.
    pub name: String,
    /// The tensor that differs most.
    pub worst: String,
    /// The norm of its difference over its own.
    pub error: f32,
    /// The most that rounding explains.
    pub tolerance: f32,
}

impl Comparison {
    /// Runs `case` with equal builders on the CPU and on `device`, and compares the tensors that it returns.
    pub fn of<E: From<crate::Error>>(
        name: &str,
        tolerance: f32,
        device: &Device,
        case: impl Fn(Builder) -> std::result::Result<Weights, E>,
    ) -> std::result::Result<Self, E> {
        let expected = case(Builder::training(1, Device::Cpu))?;
        let found = case(Builder::training(1, device.clone()))?;
        let error = |(name, expected): (&String, &Tensor)| {
            let found = found
                .get(name)
                .ok_or_else(|| crate::Error::MissingTensor(name.clone()))?
                .to_device(&Device::Cpu)?;
            let norm = |tensor: &Tensor| tensor.sqr()?.sum_all()?.sqrt()?.to_scalar::<f32>();
            Ok(((norm(&(found - expected)?)? / (norm(expected)? + 1e-12)).abs(), name.clone()))
        };
        let errors = expected.iter().map(error).collect::<Result<Vec<_>>>()?;
        let (error, worst) =
            errors.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((f32::NAN, "nothing".into()));
        Ok(Self { name: name.into(), worst, error, tolerance })
    }

    /// Whether the results agree.
    pub fn passed(&self) -> bool {
        self.error <= self.tolerance
    }
}

/// Uniform values from -1 to 1, the same on every device.
#[doc(hidden)]
pub fn noise(shape: &[usize], seed: u64, device: &Device) -> Result<Tensor> {
    let mut random = seeded(seed, "weights", 0);
    let values = (0..shape.iter().product()).map(|_| random.random_range(-1f32..1.0));
    Ok(Tensor::from_vec(values.collect(), shape, device)?)
}

/// Moves every tensor off its initial value, so that no gradient is zero by construction.
#[doc(hidden)]
pub fn disturb(weights: &Weights) -> Result<()> {
    for (seed, tensor) in (1..).zip(weights.values()) {
        let size = if tensor.rank() == 1 { 0.5 } else { 0.01 };
        tensor.slice_set(
            &(tensor.detach() + (noise(tensor.dims(), seed, tensor.device())? * size)?)?,
            0,
            0,
        )?;
    }
    Ok(())
}

/// Widths that take each kernel shape, and some that fill no vector.
pub(crate) fn odd_body(causal: bool) -> BodyConfig {
    let stage = |width, blocks, residual, time_pool, frequency_pool| StageConfig {
        width,
        blocks,
        residual,
        time_pool,
        frequency_pool,
    };
    BodyConfig {
        stages: vec![
            stage(11, 1, false, 2, 2),
            stage(19, 2, true, 1, 3),
            stage(48, 1, true, 3, 1),
            stage(61, 1, true, 1, 99),
        ],
        causal,
        dropout: 0.2,
    }
}

/// The output, the gradients of a random projection of it, and the tensors afterwards.
fn outcome(
    builder: Builder,
    mut pass: Pass,
    forward: impl FnOnce(&mut Pass) -> Result<Tensor>,
) -> Result<Weights> {
    let parameters = builder.finish()?;
    disturb(parameters.live())?;
    let output = forward(&mut pass)?;
    let mut gradients = Weights::new();
    if pass.is_training() {
        let projection = (&output * noise(output.dims(), 9, output.device())?)?.sum_all()?;
        gradients = parameters.all_gradients(&pass.backward(&projection)?)?;
    }
    let gradients =
        gradients.into_iter().map(|(name, gradient)| (format!("the gradient of {name}"), gradient));
    Ok(parameters
        .snapshot()?
        .into_iter()
        .chain(gradients)
        .chain([("the output".into(), output.detach())])
        .collect())
}

/// Compares every operation, forward and backward, at odd sizes and in single precision.
pub fn operations(device: &Device) -> Result<Vec<Comparison>> {
    const TOLERANCE: f32 = 2e-3;
    let mut comparisons =
        vec![Comparison::of("linear layer, ReLU and dropout", TOLERANCE, device, |builder| {
            let input = noise(&[3, 5, 7], 2, builder.device())?;
            let layer = Linear::new(&builder, "layer", 7, 19)?.with_relu();
            outcome(builder, Pass::training(3), |pass| pass.dropout(&layer.forward(&input, pass)?, 0.3))
        })?];
    for (name, bidirectional) in [("GRU, forward", false), ("GRU, both directions", true)] {
        comparisons.push(Comparison::of(name, TOLERANCE, device, |builder| {
            let input = noise(&[3, 7, 5], 2, builder.device())?;
            let gru = Gru::new(&builder, "gru", &[5, 19, 3], bidirectional, 0.3)?;
            outcome(builder, Pass::training(3), |pass| gru.forward(&input, &mut GruState::default(), pass))
        })?);
    }
    for (padding, causal) in [("centred", false), ("causal", true)] {
        for mode in ["training", "inference", "streaming"] {
            comparisons.push(Comparison::of(
                &format!("convolution, normalisation and pooling, {padding}, {mode}"),
                TOLERANCE,
                device,
                |builder| {
                    let builder = builder.in_full_precision();
                    let input = noise(&[3, 31, 5, 23], 2, builder.device())?;
                    let body = Body::new(&builder, "body", 5, &odd_body(causal))?;
                    outcome(
                        builder,
                        if mode == "training" { Pass::training(3) } else { Pass::inference() },
                        |pass| {
                            if mode == "streaming" {
                                streamed(&body, &input.narrow(0, 0, 1)?, 7, true)
                            } else {
                                body.forward(&input, pass)
                            }
                        },
                    )
                },
            )?);
        }
    }
    for (name, optimiser) in [("SGD", Optimiser::Sgd), ("Adam", Optimiser::Adam { weight_decay: 0.1 })] {
        comparisons.push(Comparison::of(name, TOLERANCE, device, |builder| {
            let input = crate::upload(noise(&[35], 2, &Device::Cpu)?.to_vec1()?, &[5, 7], builder.device())?;
            let layer = Linear::new(&builder, "layer", 7, 19)?;
            let mut trainer = Trainer::new(builder.finish()?, optimiser)?;
            for _ in 0..3 {
                let pass = trainer.pass(3);
                let loss = layer.forward(&input, &pass)?.sqr()?.mean_all()?;
                trainer.step(pass, &loss, 0.1)?;
            }
            trainer.parameters().snapshot()
        })?);
    }
    Ok(comparisons)
}

/// Streams one clip in pieces of some rows.
pub(crate) fn streamed(body: &Body, input: &Tensor, piece: usize, flushes: bool) -> Result<Tensor> {
    let mut stream = body.stream();
    let mut steps = Vec::new();
    let rows = input.dim(1)?;
    for first in (0..rows).step_by(piece) {
        steps.extend(stream.push(&input.narrow(1, first, piece.min(rows - first))?)?);
        steps.extend(if flushes { stream.flush()? } else { Vec::new() });
    }
    steps.extend(stream.finish()?);
    Ok(Tensor::cat(&steps, 1)?)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_comparison_fails_on_a_difference_or_a_nan() -> Result<()> {
        for (second, passes) in [(2.001, true), (2.1, false), (f32::NAN, false)] {
            let next = Cell::new(2f32);
            let case = |_| {
                Ok::<_, crate::Error>(Weights::from([(
                    "x".into(),
                    Tensor::new(&[next.replace(second)], &Device::Cpu)?,
                )]))
            };
            assert_eq!(Comparison::of("case", 0.01, &Device::Cpu, case)?.passed(), passes, "{second}");
        }
        Ok(())
    }

    /// A GPU is seldom at hand, so a case that cannot run must be found without one.
    #[test]
    fn every_case_runs_and_repeats_itself() -> Result<()> {
        for comparison in operations(&Device::Cpu)? {
            assert!(comparison.passed(), "{comparison:?}");
        }
        Ok(())
    }
}
