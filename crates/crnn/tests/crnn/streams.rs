//! Streams against whole passes, for each kind of network, and the model file.

use ndarray::Array2;
use rand::Rng;
use soundward_core::{Audio, MicArray, seeded};
use soundward_crnn::{
    Bands, BandsConfig, Blueprint, Detection, Fusion, Input, Kalman, Locator, Model, Network, NetworkConfig,
    Prediction,
};
use soundward_nn::{
    Builder, Pass,
    candle::{Device, Tensor},
    check::disturb,
};
use soundward_salsa::{Config, Scaler};

fn untrained(network: NetworkConfig) -> Model {
    let input = match network.masks {
        Some(_) => Input::Bands(Bands::new(BandsConfig::new(4), &MicArray::tau()).unwrap()),
        None => Input::Salsa(
            Config::lite(4),
            Scaler::new(Array2::from_elem((4, 191), -5.0), Array2::from_elem((4, 191), 6.0)).unwrap(),
        ),
    };
    let builder = Builder::training(1, Device::Cpu);
    Network::new(&builder, &network, input.frame_shape()).unwrap();
    let parameters = builder.finish().unwrap();
    disturb(parameters.live()).unwrap();
    let detection = Detection { threshold: 0.0, fusion: Fusion::Kalman(Kalman::FILTER) };
    let blueprint = Blueprint {
        input,
        network,
        array: MicArray::tau(),
        classes: vec!["a".into(), "b".into()],
        detection,
        trained_on: "nothing".into(),
    };
    Model::new(blueprint, parameters.snapshot().unwrap()).unwrap()
}

fn kinds() -> [NetworkConfig; 4] {
    let mut at_10_hz = NetworkConfig::paper(3, 2).streaming();
    at_10_hz.body.stages[3].time_pool = 1;
    [
        NetworkConfig::paper(3, 2),
        at_10_hz,
        NetworkConfig::compact(3, 2),
        NetworkConfig::compact(3, 2).streaming(),
    ]
}

fn noise(model: &Model, seconds: f64) -> Audio {
    let rate_hz = model.blueprint().input.sample_rate_hz();
    let mut random = seeded(0, "test", 0);
    let samples = (0..4 * (seconds * f64::from(rate_hz)) as usize)
        .map(|n| random.random_range(-0.1..0.1) * (1.1 + (n as f32 * 1e-4).sin()));
    Audio::new(samples.collect(), 4, rate_hz).unwrap()
}

fn xs(predictions: &[Prediction]) -> Vec<f32> {
    predictions.iter().step_by(2).map(|prediction| prediction.observation.position[0]).collect()
}

/// The first class's x in each frame, from one pass over everything.
fn whole_pass(model: &Model, audio: &Audio) -> Vec<f32> {
    let blueprint = model.blueprint();
    let builder = Builder::loading(model.weights().clone(), Device::Cpu);
    let features = blueprint.input.extract(audio).unwrap();
    let shape = [&[1], features.shape()].concat();
    let network = Network::new(&builder, &blueprint.network, blueprint.input.frame_shape()).unwrap();
    let outputs = network
        .forward(
            &Tensor::from_iter(features, &Device::Cpu).unwrap().reshape(shape).unwrap(),
            &mut Pass::inference(),
        )
        .unwrap();
    let steps = outputs.motion[0].to_vec3::<f32>().unwrap().remove(0);
    steps
        .iter()
        .flat_map(|step| vec![step[0]; blueprint.frames_per_step()])
        .skip(blueprint.network.lookahead_frames)
        .collect()
}

#[test]
fn any_blocks_give_the_result_of_one_pass_even_past_a_minute() {
    for network in kinds() {
        let model = untrained(network);
        for (seconds, block) in [(1.0, 7), (3.4, 5_000), (123.0, 100_000)] {
            let audio = noise(&model, seconds);
            let mut predictor = model.predictor();
            let mut predictions = Vec::new();
            audio
                .samples()
                .chunks(4 * block)
                .for_each(|block| predictor.push(block, &mut predictions).unwrap());
            predictor.finish(&mut predictions).unwrap();
            let found = xs(&predictions);
            let expected = whole_pass(&model, &audio);
            assert_eq!(found.len(), (10.0 * seconds) as usize);
            // The stream also has the frame that is centred on the clip's very end.
            let causal = model.blueprint().network.body.causal;
            let compared = if causal { found.len() } else { found.len().saturating_sub(30) };
            for (frame, (found, expected)) in found.iter().zip(&expected).take(compared).enumerate() {
                // A bidirectional GRU starts afresh in each window, and an untrained one forgets slowly.
                let at_seam = !causal && frame >= 500 && frame % 500 < 200;
                assert!(
                    (found - expected).abs() < if at_seam { 0.02 } else { 2e-4 },
                    "{seconds} s, frame {frame}: {found}, {expected}"
                );
            }
            assert!(expected.iter().any(|x| (x - expected[0]).abs() > 1e-3));
        }
    }
}

#[test]
fn a_causal_model_answers_within_300_ms_of_a_frames_start() {
    let model = untrained(NetworkConfig::compact(3, 2).streaming());
    let mut locator = model.locator();
    let mut estimates = Vec::new();
    assert!(locator.latency_s() <= 0.3);
    for (index, block) in noise(&model, 2.0).samples().chunks(4 * 160).enumerate() {
        locator.push(block, &mut estimates).unwrap();
        let first_unanswered_s = estimates.last().map_or(0.0, |estimate| estimate.time_s + 0.1);
        assert!((index + 1) as f64 / 100.0 < first_unanswered_s + locator.latency_s() + 1e-9);
    }
}

#[test]
fn a_saved_model_comes_back_the_same() {
    let folder = tempfile::tempdir().unwrap();
    for network in kinds() {
        let (model, path) = (untrained(network), folder.path().join("model.safetensors"));
        model.save(&path).unwrap();
        let loaded = Model::load(&path).unwrap();
        let audio = noise(&model, 1.0);
        assert_eq!(loaded.blueprint(), model.blueprint());
        assert_eq!(loaded.predictor().predict(&audio).unwrap(), model.predictor().predict(&audio).unwrap());
    }
}

#[test]
fn the_published_networks_have_their_published_sizes() {
    for (config, expected) in
        [(NetworkConfig::salsa(64, 12), 14_111_216), (NetworkConfig::paper(64, 12), 14_111_216 + 3 * 134_412)]
    {
        let builder = Builder::training(0, Device::Cpu);
        Network::new(&builder, &config, (7, 191)).unwrap();
        let trained = builder.finish().unwrap().variables().unwrap();
        assert_eq!(trained.iter().map(|variable| variable.elem_count()).sum::<usize>(), expected);
    }
}
