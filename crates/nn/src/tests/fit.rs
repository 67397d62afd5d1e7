//! The fit loop, on a small regression.

use std::{ops::ControlFlow, path::Path, time::Duration};

use crate::{
    Checkpoints, Error, FitConfig, Fitted, Linear, ModelFile, Optimiser, Pass, Processor, Result, Schedule,
    Session, Task, Trainer, Weights,
    candle::{Device, Tensor},
    check::noise,
    fit,
};

/// Learns to sum its inputs.
struct Sums {
    layers: [Linear; 2],
    /// The scores to report, one for each validation.
    scores: std::sync::Mutex<Vec<f32>>,
    poisoned_step: Option<usize>,
}

impl Task for Sums {
    type Batch = Tensor;
    type Error = Error;

    fn identity(&self) -> String {
        "sums".into()
    }

    fn batch(&self, step: usize) -> Result<Tensor> {
        Ok((noise(&[16, 3], step as u64, &Device::Cpu)?
            * if self.poisoned_step == Some(step) { f64::NAN } else { 1.0 })?)
    }

    fn loss(&self, batch: Tensor, pass: &mut Pass) -> Result<Tensor> {
        let hidden = pass.dropout(&self.layers[0].forward(&batch, pass)?, 0.01)?;
        Ok((self.layers[1].forward(&hidden, pass)? - batch.sum_keepdim(1)?)?.sqr()?.mean_all()?)
    }

    fn validate(&self) -> Result<Option<f32>> {
        Ok(self.scores.lock().unwrap().pop())
    }
}

fn config(steps: usize) -> FitConfig {
    FitConfig {
        steps,
        batch_size: 16,
        optimiser: Optimiser::Adam { weight_decay: 0.0 },
        learning_rate: 0.02,
        schedule: Schedule::Constant,
        validate_every: 10,
        patience: None,
        frozen: Vec::new(),
        seed: 5,
    }
}

#[derive(Default)]
struct Run<'a> {
    checkpoint: Option<&'a Path>,
    stop_at: Option<usize>,
    scores: &'a [f32],
    poisoned_step: Option<usize>,
    start: Weights,
}

impl Run<'_> {
    fn fit(self, config: &FitConfig) -> Result<Fitted> {
        let builder = config.builder(self.start, Processor::Cpu)?;
        let layers =
            [Linear::new(&builder, "first", 3, 9)?.with_relu(), Linear::new(&builder, "second", 9, 1)?];
        let task = Sums {
            layers,
            scores: self.scores.iter().rev().copied().collect::<Vec<_>>().into(),
            poisoned_step: self.poisoned_step,
        };
        let mut session = Session {
            checkpoints: self.checkpoint.map(|path| Checkpoints {
                path: path.into(),
                every: Duration::from_secs(if self.stop_at.is_some() { 999 } else { 0 }),
            }),
            on_progress: Some(Box::new(move |progress| {
                if Some(progress.step) == self.stop_at {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            })),
            ..Session::default()
        };
        fit(&task, builder.finish()?, config, &mut session)
    }
}

fn values(weights: &Weights) -> Vec<Vec<f32>> {
    weights.values().map(|tensor| tensor.flatten_all().unwrap().to_vec1().unwrap()).collect()
}

#[test]
fn both_optimisers_learn_and_the_seed_decides_the_weights() -> Result<()> {
    for optimiser in [Optimiser::Sgd, Optimiser::Adam { weight_decay: 0.0 }] {
        let config = FitConfig { optimiser, ..config(400) };
        let fitted = Run::default().fit(&config)?;
        assert!(fitted.history[39].loss < 0.03, "{:?}", fitted.history);
        assert!(fitted.history[0].loss > 0.3, "{:?}", fitted.history);
        assert_eq!(values(&fitted.weights), values(&Run::default().fit(&config)?.weights));
        assert_ne!(
            values(&fitted.weights),
            values(&Run::default().fit(&FitConfig { seed: 6, ..config })?.weights)
        );
    }
    Ok(())
}

#[test]
fn adam_follows_its_definition() -> Result<()> {
    let builder = config(1)
        .builder(Weights::from([("w".into(), Tensor::new(&[[2f32]], &Device::Cpu)?)]), Processor::Cpu)?;
    let weight = builder.get((1, 1), "w")?;
    let mut trainer = Trainer::new(builder.finish()?, Optimiser::Adam { weight_decay: 0.5 })?;
    let mut expected = 2f64;
    let mut moments = [0f64; 2];
    for step in 1..=5 {
        trainer.step(Pass::training(0), &weight.sqr()?.sum_all()?, 0.1)?;
        moments =
            [0.9 * moments[0] + 0.1 * 2.0 * expected, 0.999 * moments[1] + 0.001 * (2.0 * expected).powi(2)];
        expected = 0.95 * expected
            - 0.1 * moments[0]
                / (1.0 - 0.9f64.powi(step))
                / ((moments[1] / (1.0 - 0.999f64.powi(step))).sqrt() + 1e-8);
        assert!((f64::from(weight.sum_all()?.to_scalar::<f32>()?) - expected).abs() < 1e-5);
    }
    Ok(())
}

#[test]
fn an_interrupted_run_ends_as_one_left_alone() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.checkpoint");
    let config = FitConfig { schedule: Schedule::OneCycle, ..config(35) };
    let run = |stop_at| Run { checkpoint: Some(&path), stop_at, ..Run::default() };
    for step in [1, 10, 23] {
        assert!(matches!(run(Some(step)).fit(&config), Err(Error::Interrupted(at)) if at == step));
    }
    assert!(matches!(run(None).fit(&FitConfig { seed: 1, ..config.clone() }), Err(Error::OtherRun(_))));
    let resumed = run(None).fit(&config)?;
    let alone = Run::default().fit(&config)?;
    assert_eq!((values(&resumed.weights), resumed.history), (values(&alone.weights), alone.history));
    Ok(())
}

#[test]
fn patience_stops_a_run_and_the_best_weights_survive_a_resumption() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.checkpoint");
    let patient = FitConfig { patience: Some(2), ..config(1000) };
    assert!(
        Run { checkpoint: Some(&path), stop_at: Some(31), scores: &[3.0, 1.0, 2.0], ..Run::default() }
            .fit(&patient)
            .is_err()
    );
    let fitted = Run { checkpoint: Some(&path), scores: &[1.0, 0.0], ..Run::default() }.fit(&patient)?;
    assert_eq!(fitted.history.len(), 4);
    assert_eq!(values(&fitted.weights), values(&Run::default().fit(&config(20))?.weights));
    Ok(())
}

#[test]
fn a_loss_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.checkpoint");
    let error = Run { checkpoint: Some(&path), poisoned_step: Some(12), ..Run::default() }
        .fit(&config(30))
        .unwrap_err();
    assert!(error.to_string().contains("step 13 because the loss is not finite"), "{error}");
    assert_eq!(ModelFile::load(&path)?.description()["step"], 12);
    Ok(())
}

#[test]
fn frozen_layers_and_the_starting_model_stay_as_they_are() -> Result<()> {
    let start = Run::default().fit(&config(5))?.weights;
    let before = values(&start);
    let freezing = |name: &str| FitConfig { frozen: vec![name.into()], ..config(5) };
    let after = values(&Run { start: start.clone(), ..Run::default() }.fit(&freezing("first"))?.weights);
    assert!(after[..2] == before[..2]);
    assert!(after[3] != before[3]);
    assert!(values(&start) == before);
    let error = Run::default().fit(&freezing("first")).unwrap_err().to_string();
    assert!(error.contains("`first.weight` would be frozen at random"), "{error}");
    assert!(matches!(Run::default().fit(&freezing("third")), Err(Error::NothingToFreeze(_))));
    Ok(())
}
