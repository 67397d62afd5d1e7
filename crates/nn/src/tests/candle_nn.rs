//! The layers among candle-nn's own.

use candle_core::{DType, Device, ModuleT, Tensor};
use candle_nn::{Optimizer, VarBuilder, VarMap};

use crate::{
    Body, Builder, Error, Gru, Linear, Optimiser, Pass, Result, Trainer,
    check::{noise, odd_body},
};

#[test]
fn every_layer_learns_from_a_var_map_with_candles_optimiser() -> Result<()> {
    let map = VarMap::new();
    let weights = VarBuilder::from_varmap(&map, DType::F32, &Device::Cpu);
    let config = odd_body(false);
    let body = Body::new(&weights, "body", 5, &config)?;
    let gru = Gru::new(&weights, "gru", &[config.output_width(23), 7], true, 0.1)?;
    let head = Linear::new(&weights, "head", 14, 1)?;
    let input = noise(&[3, 12, 5, 23], 1, &Device::Cpu)?;
    let target = noise(&[3, 2, 1], 2, &Device::Cpu)?;
    let mut optimiser = candle_nn::AdamW::new_lr(map.all_vars(), 3e-3)?;
    let mut losses = Vec::new();
    for _ in 0..30 {
        let output = input.apply_t(&body, true)?.apply_t(&gru, true)?.apply(&head)?;
        let loss = candle_nn::loss::mse(&output, &target)?;
        let gradients = loss.backward()?;
        for (name, variable) in map.data().lock().unwrap().iter() {
            let is_statistic = name.ends_with(".mean") || name.ends_with(".variance");
            assert_eq!(gradients.get(variable).is_none(), is_statistic, "{name}");
        }
        optimiser.step(&gradients)?;
        losses.push(loss.to_scalar::<f32>()?);
    }
    assert!(losses[29] < losses[0] / 10.0, "{losses:?}");
    let running_mean = map.data().lock().unwrap()["body.0.0.first.mean"].abs()?.sum_all()?;
    assert!(running_mean.to_scalar::<f32>()? > 0.0);
    Ok(())
}

#[test]
fn a_trainers_pass_gives_the_gradients_that_candle_does() -> Result<()> {
    let builder = Builder::training(0, Device::Cpu);
    let body = Body::new(&builder, "body", 5, &odd_body(true))?;
    let layer = Linear::new(&builder, "layer", 61, 61)?;
    let mut trainer = Trainer::new(builder.finish()?, Optimiser::Sgd)?;
    let input = noise(&[2, 12, 5, 23], 1, &Device::Cpu)?;
    // The layer is used twice, so its gradients must add up.
    let loss = |pass: &mut Pass| {
        let steps = body.forward(&input, pass)?;
        Ok::<_, Error>(layer.forward(&layer.forward(&steps, pass)?, pass)?.sqr()?.sum_all()?)
    };
    let mut pass = trainer.pass(4);
    let direct_loss = loss(&mut pass)?;
    let direct = trainer.parameters().all_gradients(&pass.backward(&direct_loss)?)?;
    let linked = trainer.parameters().all_gradients(&loss(&mut Pass::training(4))?.backward()?)?;
    let norm = |tensor: &Tensor| tensor.sqr()?.sum_all()?.sqrt()?.to_scalar::<f32>();
    for (name, gradient) in &direct {
        assert!(norm(&(gradient - &linked[name])?)? <= 1e-5 * norm(gradient)?, "{name}");
    }
    Ok(())
}

#[test]
fn a_weight_that_gets_no_gradient_is_an_error() -> Result<()> {
    let builder = Builder::training(0, Device::Cpu);
    let used = candle_nn::linear(3, 1, builder.pp("used"))?;
    let body = Body::new(&builder, "forgotten", 5, &odd_body(false))?;
    let mut trainer = Trainer::new(builder.finish()?, Optimiser::Sgd)?;
    let loss = noise(&[2, 3], 0, &Device::Cpu)?.apply(&used)?.sum_all()?;
    let error = trainer.step(Pass::training(0), &loss, 0.1).unwrap_err();
    assert!(matches!(&error, Error::NoGradient(name) if name.starts_with("forgotten.")), "{error}");

    let with_stored_statistics = body.forward_t(&noise(&[1, 12, 5, 23], 0, &Device::Cpu)?, false)?;
    let error = with_stored_statistics.sum_all()?.backward().unwrap_err();
    assert!(error.to_string().contains("gives no gradient"), "{error}");
    Ok(())
}

#[test]
fn a_builders_errors_keep_their_kind_through_candle() {
    let empty = Builder::loading(Default::default(), Device::Cpu);
    assert!(matches!(Linear::new(&empty, "layer", 3, 2), Err(Error::MissingTensor(_))));
    let theirs = candle_nn::linear(3, 2, empty.pp("layer")).map_err(Error::from);
    assert!(matches!(theirs, Err(Error::MissingTensor(name)) if name == "layer.weight"));
}
