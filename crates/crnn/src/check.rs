//! Checks and times the whole network on a device, with no data.

use std::time::{Duration, Instant};

use ndarray::Array3;
use rand::Rng;
use soundward_core::{Direction, Label, seeded};
use soundward_nn::{
    Builder, Optimiser, Pass, Trainer, Weights,
    candle::{Device, Tensor},
    check::{Comparison, disturb},
};

use crate::{Error, Example, LossConfig, Network, NetworkConfig, Targets, train::Batch};

const CLASSES: usize = 12;
const FRAME_SHAPE: (usize, usize) = (7, 191);

/// Training steps of the derivative paper's network on random SALSA-Lite features.
#[derive(Debug)]
pub struct StepBenchmark {
    network: Network,
    trainer: Trainer,
    batch: Batch,
}

impl StepBenchmark {
    /// For `batch_size` chunks of `frames` 100 ms frames, an even number.
    pub fn new(builder: Builder, width: usize, batch_size: usize, frames: usize) -> Result<Self, Error> {
        let mut random = seeded(0, "benchmark", 0);
        let labels: Vec<_> = (0..frames)
            .map(|frame| Label {
                frame,
                class: frame / 4 % CLASSES,
                track: 0,
                direction: Direction::on_lattice(frame, frames),
            })
            .collect();
        let example = |_| {
            let features = Array3::from_shape_simple_fn((8 * frames, FRAME_SHAPE.0, FRAME_SHAPE.1), || {
                random.random_range(-1.0..1.0)
            });
            Ok(Example { features, targets: Targets::new(&labels, frames, CLASSES)? })
        };
        let batch =
            Batch::new(&(0..batch_size).map(example).collect::<Result<Vec<_>, Error>>()?, builder.device())?;
        let network = Network::new(&builder, &NetworkConfig::paper(width, CLASSES), FRAME_SHAPE)?;
        let parameters = builder.finish()?;
        disturb(parameters.live())?;
        Ok(Self { network, trainer: Trainer::new(parameters, Optimiser::Adam { weight_decay: 0.0 })?, batch })
    }

    /// Takes a step with Adam, and returns the loss.
    pub fn step(&mut self) -> Result<f32, Error> {
        let mut pass = self.trainer.pass(0);
        let loss = self.batch.loss(&self.network, &LossConfig::paper(), &mut pass)?;
        Ok(self.trainer.step(pass, &loss, 1e-5)?)
    }

    /// The median time of `steps` steps, after one that warms up.
    pub fn time(&mut self, steps: usize) -> Result<Duration, Error> {
        self.step()?;
        let time = |_| {
            let start = Instant::now();
            self.step().map(|_| start.elapsed())
        };
        let mut times = (0..steps.max(1)).map(time).collect::<Result<Vec<_>, _>>()?;
        times.sort();
        Ok(times[times.len() / 2])
    }

    fn gradients(&self) -> Result<Weights, Error> {
        let mut pass = Pass::training(0);
        let loss = self.batch.loss(&self.network, &LossConfig::paper(), &mut pass)?;
        let mut gradients = self.trainer.parameters().all_gradients(&pass.backward(&loss)?)?;
        gradients.insert("the loss".into(), loss.detach());
        Ok(gradients)
    }
}

/// Compares the whole network's gradients with the CPU's: each one in single precision, and all
/// together in the precision that the device trains in.
pub fn gradients(device: &Device, width: usize) -> Result<Vec<Comparison>, Error> {
    let of = |builder| StepBenchmark::new(builder, width, 2, 20)?.gradients();
    let joined = |builder| {
        let all = of(builder)?.values().map(Tensor::flatten_all).collect::<Result<Vec<_>, _>>()?;
        Ok::<_, Error>(Weights::from([("all gradients".into(), Tensor::cat(&all, 0)?)]))
    };
    Ok(vec![
        Comparison::of("the whole network's gradients, single precision", 0.03, device, |builder| {
            of(builder.in_full_precision())
        })?,
        Comparison::of("the whole network's gradients, training precision", 0.3, device, joined)?,
    ])
}

#[test]
fn every_case_runs_and_repeats_itself() {
    for comparison in gradients(&Device::Cpu, 4).unwrap() {
        assert!(comparison.passed(), "{comparison:?}");
    }
}
