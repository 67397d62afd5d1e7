//! Each custom operation against a slow reference implementation from candle's own operations, and against finite
//! differences, at odd sizes.

use candle_core::{DType, Device, Tensor};
use fearless_simd::Level;

use crate::{
    Body, BodyConfig, Builder, Gru, GruState, Linear, Pass, Result, Weights,
    check::{disturb, odd_body, streamed},
    cpu::Cpu,
};

type Forward<'a> = &'a dyn Fn(&mut Pass) -> Result<Tensor>;

fn noise(shape: &[usize], seed: u64) -> Tensor {
    crate::check::noise(shape, seed, &Device::Cpu).unwrap()
}

fn largest(tensor: &Tensor) -> f64 {
    let values = tensor.to_dtype(DType::F64).unwrap().flatten_all().unwrap().to_vec1::<f64>().unwrap();
    values.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap()
}

fn assert_close(found: &Tensor, expected: &Tensor, tolerance: f64, what: &str) {
    let error = largest(&(found.to_dtype(expected.dtype()).unwrap() - expected).unwrap());
    assert!(error <= tolerance * largest(expected), "{what}: {error} of {}", largest(expected));
}

/// The reference runs in double precision, where differences along a direction are exact enough.
fn check(
    builder: Builder,
    new_pass: fn() -> Pass,
    forward: Forward,
    reference: &dyn Fn(&Weights) -> Result<Tensor>,
) -> Result<()> {
    let parameters = builder.finish()?;
    disturb(parameters.live())?;
    let wide = |(name, tensor): (String, Tensor)| Ok((name, tensor.to_dtype(DType::F64)?));
    let weights: Weights = parameters.snapshot()?.into_iter().map(wide).collect::<Result<_>>()?;
    let mut pass = new_pass();
    let output = forward(&mut pass)?;
    assert_close(&output, &reference(&weights)?, 1e-4, "output");

    let probe = noise(output.dims(), 99);
    if !pass.is_training() {
        return Ok(());
    }
    // Through candle's own backward pass, as a user's loop gets them.
    let gradients = parameters.all_gradients(&(&output * &probe)?.sum_all()?.backward()?)?;
    for (name, gradient) in gradients {
        let direction = noise(gradient.dims(), 7).to_dtype(DType::F64)?;
        let gradient = gradient.to_dtype(DType::F64)?;
        let loss_at = |step: f64| {
            let mut moved = weights.clone();
            moved.insert(name.clone(), (&weights[&name] + (&direction * step)?)?);
            Ok::<_, crate::Error>(
                (reference(&moved)? * probe.to_dtype(DType::F64)?)?.sum_all()?.to_scalar::<f64>()?,
            )
        };
        let expected = (loss_at(1e-7)? - loss_at(-1e-7)?) / 2e-7;
        let found = (&gradient * direction)?.sum_all()?.to_scalar::<f64>()?;
        let norm = gradient.sqr()?.sum_all()?.sqrt()?.to_scalar::<f64>()?;
        assert!((found - expected).abs() < 2e-3 * norm, "{name}: {found} against {expected}");
    }
    Ok(())
}

fn affine(input: &Tensor, weight: &Tensor, bias: &Tensor) -> Result<Tensor> {
    Ok(input.broadcast_matmul(weight)?.broadcast_add(bias)?)
}

#[test]
fn linear_layers_and_dropout() -> Result<()> {
    let builder = Builder::training(1, Device::Cpu);
    let input = noise(&[3, 5, 7], 2);
    let first = Linear::new(&builder, "a", 7, 19)?.with_relu();
    let second = Linear::new(&builder, "b", 19, 3)?;
    let mask = Pass::training(4)
        .dropout(&Tensor::ones((3, 5, 19), DType::F32, &Device::Cpu)?, 0.25)?
        .to_dtype(DType::F64)?;
    assert!((mask.mean_all()?.to_scalar::<f64>()? - 1.0).abs() < 0.1);
    assert!((largest(&mask) - 4.0 / 3.0).abs() < 1e-6);
    let forward = |pass: &mut Pass| {
        let hidden = first.forward(&input, pass)?;
        second.forward(&pass.dropout(&hidden, 0.25)?, pass)
    };
    check(builder, || Pass::training(4), &forward, &|weights| {
        let hidden = (affine(&input.to_dtype(DType::F64)?, &weights["a.weight"], &weights["a.bias"])?
            .relu()?
            * &mask)?;
        affine(&hidden, &weights["b.weight"], &weights["b.bias"])
    })
}

fn slow_gru_layer(input: &Tensor, weights: &Weights, name: &str) -> Result<Tensor> {
    let part = |suffix: &str| &weights[&format!("{name}.{suffix}")];
    let (batch, steps, _) = input.dims3()?;
    let (directions, hidden, _) = part("weight").dims3()?;
    let projected = affine(input, part("input.weight"), part("input.bias"))?.chunk(directions, 2)?;
    let sigmoid = |x: Tensor| (x.neg()?.exp()? + 1.0)?.recip();
    let mut outputs = Vec::new();
    for (direction, projected) in projected.iter().enumerate() {
        let mut states = vec![Tensor::zeros((batch, hidden), DType::F64, &Device::Cpu)?; steps];
        let mut state = states[0].clone();
        for step in (0..steps).map(|iteration| if direction == 0 { iteration } else { steps - 1 - iteration })
        {
            let x = projected.get_on_dim(1, step)?.chunk(3, 1)?;
            let h = affine(&state, &part("weight").get(direction)?, &part("bias").get(direction)?)?
                .chunk(3, 1)?;
            let reset = sigmoid((&x[0] + &h[0])?)?;
            let update = sigmoid((&x[1] + &h[1])?)?;
            let new = (&x[2] + (reset * &h[2])?)?.tanh()?;
            state = (((1.0 - &update)? * new)? + (update * state)?)?;
            states[step] = state.clone();
        }
        outputs.push(Tensor::stack(&states, 1)?);
    }
    Ok(Tensor::cat(&outputs, 2)?.contiguous()?)
}

#[test]
fn gru_in_one_and_both_directions() -> Result<()> {
    for bidirectional in [false, true] {
        let builder = Builder::training(1, Device::Cpu);
        let input = noise(&[3, 7, 5], 2);
        let gru = Gru::new(&builder, "gru", &[5, 19, 3], bidirectional, 0.0)?;
        check(
            builder,
            Pass::training_without_dropout,
            &|pass| gru.forward(&input, &mut GruState::default(), pass),
            &|weights| {
                slow_gru_layer(
                    &slow_gru_layer(&input.to_dtype(DType::F64)?, weights, "gru.0")?,
                    weights,
                    "gru.1",
                )
            },
        )?;
    }
    Ok(())
}

/// On batch × rows × columns × channels.
fn slow_unit(input: &Tensor, weights: &Weights, name: &str, causal: bool, training: bool) -> Result<Tensor> {
    let part = |suffix: &str| &weights[&format!("{name}.{suffix}")];
    let (batch, rows, columns, inputs) = input.dims4()?;
    let size = part("kernel").dim(0)?;
    let lead = if causal { size - 1 } else { size / 2 };
    let padded = input.pad_with_zeros(1, lead, size - 1 - lead)?.pad_with_zeros(2, size / 2, size / 2)?;
    let taps = (0..size * size)
        .map(|tap| padded.narrow(1, tap / size, rows)?.narrow(2, tap % size, columns))
        .collect::<candle_core::Result<Vec<_>>>()?;
    let raw =
        Tensor::cat(&taps, 3)?.reshape(((), size * size * inputs))?.matmul(&part("kernel").flatten_to(2)?)?;
    let centred = raw.broadcast_sub(&if training { raw.mean(0)? } else { part("mean").clone() })?;
    let variance = if training { centred.sqr()?.mean(0)? } else { part("variance").clone() };
    Ok(centred
        .broadcast_mul(&(part("scale") / (variance + 1e-5)?.sqrt()?)?)?
        .broadcast_add(part("shift"))?
        .reshape((batch, rows, columns, ()))?)
}

fn slow_body(input: &Tensor, weights: &Weights, config: &BodyConfig, mut pass: Pass) -> Result<Tensor> {
    let mut map = input.to_dtype(DType::F64)?.transpose(2, 3)?.contiguous()?;
    let training = pass.is_training();
    for (index, stage) in config.stages.iter().enumerate() {
        for block in 0..stage.blocks {
            let unit = |input: &Tensor, part: &str| {
                slow_unit(input, weights, &format!("body.{index}.{block}.{part}"), config.causal, training)
            };
            let inner = unit(&map, "first")?.relu()?;
            let mask = pass.dropout(
                &inner.ones_like()?.to_dtype(DType::F32)?,
                if stage.residual { config.dropout } else { 0.0 },
            )?;
            let branch = unit(&(inner * mask.to_dtype(DType::F64)?)?, "second")?;
            map = match stage.residual {
                false => branch,
                true if map.dim(3)? == stage.width => (branch + map)?,
                true => (branch + unit(&map, "shortcut")?)?,
            }
            .relu()?;
        }
        let (batch, rows, columns, width) = map.dims4()?;
        let time = stage.time_pool;
        let frequency = stage.frequency_pool.min(columns);
        let whole = map.narrow(1, 0, rows / time * time)?.narrow(2, 0, columns / frequency * frequency)?;
        map =
            whole.reshape((batch, rows / time, time, columns / frequency, frequency, width))?.mean((2, 4))?;
    }
    Ok(map.flatten_from(2)?)
}

#[test]
fn the_body_with_each_instruction_set() -> Result<()> {
    let mut levels = vec![Level::new(), Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(Level::new().as_avx2().map(Level::Avx2));
    for (level, causal) in levels.into_iter().zip([false, true, false]).chain([(Level::new(), true)]) {
        for new_pass in [Pass::inference, || Pass::training(3)] {
            let builder = Builder::training(1, Device::Cpu);
            let input = noise(&[3, 15, 5, 23], 2);
            let config = odd_body(causal);
            let body = Body::with_backend(Cpu::new(level), &builder.pp("body"), 5, &config)?;
            check(builder, new_pass, &|pass| body.forward(&input, pass), &|weights| {
                slow_body(&input, weights, &config, new_pass())
            })?;
        }
    }
    Ok(())
}

#[test]
fn the_body_passes_a_gradient_to_a_layer_before_it() -> Result<()> {
    let builder = Builder::training(1, Device::Cpu);
    let input =
        builder.get_with_hints((3, 15, 5, 23), "input", ::candle_nn::Init::Uniform { lo: -1.0, up: 1.0 })?;
    let config = odd_body(false);
    let body = Body::new(&builder, "body", 5, &config)?;
    check(builder, || Pass::training(3), &|pass| body.forward(&input, pass), &|weights| {
        slow_body(&weights["input"], weights, &config, Pass::training(3))
    })
}

#[test]
fn running_statistics_move_a_tenth_of_the_way() -> Result<()> {
    let builder = Builder::training(1, Device::Cpu);
    let input = noise(&[2, 12, 5, 9], 2);
    Body::new(&builder, "body", 5, &odd_body(false))?.forward(&input, &mut Pass::training(0))?;
    let weights = builder.finish()?.snapshot()?;
    let kernel = weights["body.0.0.first.kernel"].permute((3, 2, 0, 1))?.contiguous()?;
    let raw =
        input.transpose(1, 2)?.contiguous()?.conv2d(&kernel, 1, 1, 1, 1)?.transpose(0, 1)?.flatten_from(1)?;
    assert_close(&weights["body.0.0.first.mean"], &(raw.mean(1)? * 0.1)?, 1e-4, "mean");
    assert_close(&weights["body.0.0.first.variance"], &raw.var(1)?.affine(0.1, 0.9)?, 1e-5, "variance");
    Ok(())
}

#[test]
fn a_stream_equals_one_pass() -> Result<()> {
    for (causal, rows, piece, flushes) in
        [(false, 2501, 300, false), (false, 97, 5, true), (true, 97, 1, true)]
    {
        let builder = Builder::training(1, Device::Cpu);
        let input = noise(&[1, rows, 5, 301], 2);
        let body = Body::new(&builder, "body", 5, &odd_body(causal))?;
        disturb(builder.finish()?.live())?;
        assert_close(
            &streamed(&body, &input, piece, flushes)?,
            &body.forward(&input, &mut Pass::inference())?,
            1e-4,
            "steps",
        );
        let mut stream = body.stream();
        stream.push(&input.narrow(1, 0, 6)?)?;
        assert_eq!(stream.flush()?.len(), usize::from(causal), "only a causal body waits for nothing");
    }
    Ok(())
}
