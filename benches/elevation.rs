//! The elevation network: inference, and a training step with Adam.

mod common;

use criterion::Criterion;
use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use ndarray::Array2;
use soundward::{
    elevation::{Loss, Mlp, MlpConfig, Model},
    nn::{
        Builder, Optimiser, Trainer,
        candle::{Device, Tensor},
    },
};

const FEATURES: usize = 59;

/// As many as inference needs, on registers alone: the least time that it could take.
fn multiply_adds(count: usize) -> f32 {
    dispatch!(Level::new(), simd => {
        let mut sums = [f32x16::splat(simd, 1.0); 12];
        let factor = f32x16::splat(simd, std::hint::black_box(0.5));
        sums.iter_mut().zip(1u8..).for_each(|(sum, start)| *sum *= f32::from(start));
        for _ in 0..count / (16 * sums.len()) {
            sums.iter_mut().for_each(|sum| *sum = sum.mul_add(factor, factor));
        }
        sums.iter().map(|sum| sum.reduce_sum()).sum()
    })
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    common::case(criterion, "elevation", "infer_60s", || {
        let cues = Array2::from_shape_vec((6000, FEATURES), common::noise(6000 * FEATURES)).unwrap();
        let model = Model::built_in().unwrap();
        move || model.predict(cues.view()).unwrap()
    });
    common::case(criterion, "elevation", "infer_60s_floor", || {
        let weights: usize = Model::built_in().unwrap().weights().values().map(Tensor::elem_count).sum();
        move || rayon::broadcast(|threads| multiply_adds(6000 * weights / threads.num_threads()))
    });
    for batch in [60, 1024] {
        common::case(criterion, "elevation", &format!("step_batch{batch}"), || {
            let builder = Builder::training(0, Device::Cpu);
            let network = Mlp::new(&builder, &MlpConfig::paper(), FEATURES).unwrap();
            let mut trainer =
                Trainer::new(builder.finish().unwrap(), Optimiser::Adam { weight_decay: 0.0 }).unwrap();
            let cues =
                Tensor::from_vec(common::noise(batch * FEATURES), (batch, FEATURES), &Device::Cpu).unwrap();
            let truth = Tensor::new(common::noise(batch), &Device::Cpu).unwrap();
            move || {
                let pass = trainer.pass(0);
                let loss = Loss::Squared.of(&network.forward(&cues, &pass).unwrap(), &truth).unwrap();
                trainer.step(pass, &loss, 1e-5).unwrap()
            }
        });
    }
}
