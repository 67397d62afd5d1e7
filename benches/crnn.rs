//! The CRNN on SALSA-Lite: inference, and a training step on chunks of 8 s.

mod common;

use criterion::Criterion;
use ndarray::{Array2, Array3};
use soundward::{
    MicArray,
    crnn::{Blueprint, Detection, Fusion, Input, Model, Network, NetworkConfig, check::Drill},
    nn::{Builder, candle::Device},
    salsa::{Config, Scaler},
};

const FRAME: (usize, usize) = (7, 191);

fn features(seconds: usize) -> Array3<f32> {
    Array3::from_shape_vec((80 * seconds, FRAME.0, FRAME.1), common::noise(80 * seconds * FRAME.0 * FRAME.1))
        .unwrap()
}

fn full_size_model() -> Model {
    let (network, mut builder) = (NetworkConfig::salsa(64, 12), Builder::training(0, Device::Cpu));
    Network::new(&mut builder, &network, FRAME).unwrap();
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
            let (features, mut predictor) = (features(seconds), full_size_model().predictor());
            move || predictor.predict_features(features.view()).unwrap()
        });
    }
    for (width, batch) in [(64, 2), (64, 8), (32, 8), (16, 8)] {
        common::case(criterion, "crnn", &format!("step_width{width}_batch{batch}"), || {
            let mut drill = Drill::new(Builder::training(0, Device::Cpu), width, batch, 80).unwrap();
            move || drill.step().unwrap()
        });
    }
}
