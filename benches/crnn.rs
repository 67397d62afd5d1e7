//! The CRNN on SALSA-Lite: inference, and a training step on chunks of 8 s.

mod common;

use criterion::Criterion;
use ndarray::{Array2, Array3};
use soundward::{
    MicArray,
    crnn::{Blueprint, Detection, Fusion, Input, Model, Network, NetworkConfig, check::StepBenchmark},
    nn::{Builder, candle::Device},
    salsa::{Config, Scaler},
};

const FRAME: (usize, usize) = (7, 191);

fn features(seconds: usize) -> Array3<f32> {
    Array3::from_shape_vec((80 * seconds, FRAME.0, FRAME.1), common::noise(80 * seconds * FRAME.0 * FRAME.1))
        .unwrap()
}

fn full_size_model() -> Model {
    let network = NetworkConfig::salsa(64, 12);
    let builder = Builder::training(0, Device::Cpu);
    Network::new(&builder, &network, FRAME).unwrap();
    let blueprint = Blueprint {
        input: Input::Salsa(
            Config::lite(4),
            Scaler::new(Array2::zeros((4, 191)), Array2::ones((4, 191))).unwrap(),
        ),
        network,
        array: MicArray::tau(),
        classes: vec![String::new(); 12],
        detection: Detection::with_fusion(Fusion::None),
        trained_on: String::new(),
    };
    Model::new(blueprint, builder.finish().unwrap().snapshot().unwrap()).unwrap()
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    for seconds in [8, 60] {
        common::case(criterion, "crnn", &format!("infer_{seconds}s"), || {
            let features = features(seconds);
            let mut predictor = full_size_model().predictor();
            move || predictor.predict_features(features.view()).unwrap()
        });
    }
    for (width, batch) in [(64, 2), (64, 8), (32, 8), (16, 8)] {
        common::case(criterion, "crnn", &format!("step_width{width}_batch{batch}"), || {
            let mut benchmark =
                StepBenchmark::new(Builder::training(0, Device::Cpu), width, batch, 80).unwrap();
            move || benchmark.step().unwrap()
        });
    }
}
