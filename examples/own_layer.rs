//! Puts a candle-nn layer and a loss of its own on the CRNN's body, and trains both with candle-nn's optimiser.
//!
//!     cargo run --release --example own_layer

use anyhow::{Result, ensure};
use soundward::{
    Direction, Label, MicArray,
    crnn::{Bands, BandsConfig, Input, NetworkConfig},
    nn::{
        Body, Builder,
        candle::{D, Device, Tensor},
        candle_nn::{self, Optimizer},
    },
    sim::{SceneConfig, Simulator, Span, Synthetic},
};

const DIRECTIONS: usize = 997;
const LABEL_FRAMES: usize = 5;
const BATCH_SIZE: usize = 8;
const STEPS: usize = 150;

/// Half a second of hiss from each of some directions: batch × frames × channels × bins, and batch × 3.
fn batch(simulator: &Simulator, input: &Input, step: usize) -> Result<(Tensor, Tensor)> {
    let mut features = Vec::new();
    let mut truths = Vec::new();
    for index in step * BATCH_SIZE..(step + 1) * BATCH_SIZE {
        let direction = Direction::on_lattice(index * 389 % DIRECTIONS, DIRECTIONS);
        let labels =
            Vec::from_iter((0..LABEL_FRAMES).map(|frame| Label { frame, class: 0, track: 0, direction }));
        let frames = input.extract(&simulator.replay(0, index as u64, LABEL_FRAMES, &labels)?.audio)?;
        features.push(Tensor::from_iter(frames.iter().copied(), &Device::Cpu)?.reshape(frames.shape())?);
        truths.push(Tensor::new(&direction.vector(), &Device::Cpu)?);
    }
    Ok((Tensor::stack(&features, 0)?, Tensor::stack(&truths, 0)?))
}

/// One less the cosine of the angle between each vector and its truth, averaged. Guessing scores 1.
fn cosine_loss(vectors: &Tensor, truths: &Tensor) -> Result<Tensor> {
    let lengths = (vectors.sqr()?.sum(D::Minus1)? + 1e-6)?.sqrt()?;
    let cosines = ((vectors * truths)?.sum(D::Minus1)? / lengths)?;
    Ok((1.0 - cosines.mean_all()?)?)
}

fn main() -> Result<()> {
    let array = MicArray::tau();
    let input = Input::Bands(Bands::new(BandsConfig::new(4), &array)?);
    let free_field = SceneConfig { t60_s: Span(0.0, 0.0), ..SceneConfig::default() };
    let simulator = Simulator::new(&array.into(), Synthetic::new(input.sample_rate_hz()), free_field)?;

    // A `Builder` is a `VarBuilder` with a seed. One from a `VarMap` works too.
    let weights = Builder::training(0, Device::Cpu);
    let (channels, bins) = input.frame_shape();
    let config = NetworkConfig::compact(16, 1).body;
    let body = Body::new(&weights, "body", channels, &config)?;
    let head = candle_nn::linear(config.output_width(bins), 3, weights.pp("head"))?;
    let mut optimiser = candle_nn::AdamW::new_lr(weights.finish()?.variables()?, 3e-3)?;

    let loss_at = |step: usize, is_training: bool| {
        let (features, truths) = batch(&simulator, &input, step)?;
        cosine_loss(&features.apply_t(&body, is_training)?.mean(1)?.apply(&head)?, &truths)
    };
    let before = loss_at(STEPS, false)?.to_scalar::<f32>()?;
    for step in 0..STEPS {
        optimiser.backward_step(&loss_at(step, true)?)?;
    }
    let after = loss_at(STEPS, false)?.to_scalar::<f32>()?;
    println!("the loss on new scenes went from {before:.3} to {after:.3}");
    ensure!(after < 0.1, "the network has not learnt");
    Ok(())
}
