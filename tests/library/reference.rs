//! Against the outputs of the original SALSA code.

use crate::common::{data, formula_weights, worst};
use ndarray::{Array3, Ix3, s};
use soundward::{
    MicArray,
    crnn::{Network, NetworkConfig, SalsaVariant, import_salsa, translate_salsa_weights},
    io::{FeatureFile, read_audio, read_scaler},
    nn::{
        Builder, Pass, Weights,
        candle::{Device, Tensor},
        read_foreign_weights,
    },
    salsa::{Config, Salsa, Scaler, ScalerFit},
};

fn stored_features(name: &str) -> Array3<f32> {
    let file = FeatureFile::open(data(&format!("reference/classroom_salsa_{name}.h5"))).unwrap();
    file.features().unwrap().into_dimensionality::<Ix3>().unwrap()
}

fn stored_scaler() -> Scaler {
    let [mean, deviation] =
        read_scaler(&FeatureFile::open(data("reference/classroom_scaler.h5")).unwrap()).unwrap();
    Scaler::new(mean, deviation).unwrap()
}

fn standardised_frames() -> Array3<f32> {
    let mut features = stored_features("lite");
    stored_scaler().apply(features.view_mut()).unwrap();
    features.permuted_axes([1, 0, 2]).as_standard_layout().into_owned()
}

fn values(tensor: &Tensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn features_and_scaler_match() {
    let audio = read_audio(data("reference/classroom.wav")).unwrap();
    for (name, config) in [("lite", Config::lite(4)), ("ipd", Config::ipd(4))] {
        let found = Salsa::new(config.clone()).unwrap().extract(&audio).unwrap();
        let expected = stored_features(name);
        assert_eq!(found.dim(), expected.dim());
        // The first and last frames are nearly symmetric, so rounding decides some of their values.
        let inner = s![.., 1..found.dim().1 - 1, ..];
        let mut at_floor = 0;
        for ((channel, frame, bin), wanted) in expected.slice(inner).indexed_iter() {
            let error = (found.slice(inner)[[channel, frame, bin]] - wanted).abs();
            if channel >= 4 {
                assert!(error <= 1e-4, "{name} {channel} {frame} {bin}: {error}");
            } else if error > 0.01 {
                let loudest = expected.slice(s![channel, frame + 1, ..]).fold(f32::MIN, |a, &b| a.max(b));
                assert!(*wanted < loudest - 80.0, "{name} {channel} {frame} {bin}: {error}");
                at_floor += 1;
            }
        }
        assert!(at_floor < 20, "{at_floor} bins at the rounding floor");
        let mut fit = ScalerFit::new(&config);
        fit.add(found.view()).unwrap();
        let found = fit.finish().unwrap();
        let expected = stored_scaler();
        assert!(worst(found.mean(), expected.mean()) < 0.01);
        assert!(worst(found.deviation(), expected.deviation()) < 0.01);
    }
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn an_imported_model_gives_the_original_outputs() {
    let reference = read_foreign_weights(&data("reference/classroom_crnn.safetensors")).unwrap();
    let model = import_salsa(
        &formula_weights(64),
        SalsaVariant::default(),
        Config::lite(4),
        stored_scaler(),
        MicArray::tau(),
        None,
    )
    .unwrap();
    let predictions = model.predictor().predict_features(standardised_frames().view()).unwrap();
    let (mut logits, mut directions) = (Vec::new(), Vec::new());
    for step in predictions.chunks(12).step_by(2) {
        logits.extend(step.iter().map(|class| (class.probability / (1.0 - class.probability)).ln()));
        directions
            .extend((0..3).flat_map(|axis| step.iter().map(move |class| class.observation.position[axis])));
    }
    let errors = [
        worst(&logits, &values(&reference["eval.event_logits"])),
        worst(&directions, &values(&reference["eval.doa"])),
    ];
    println!("largest errors: {errors:?}");
    assert!(errors.iter().all(|&error| error < 1e-3));
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn gradients_match() {
    let reference = read_foreign_weights(&data("reference/classroom_crnn.safetensors")).unwrap();
    let state = formula_weights(64);
    let builder = Builder::training(0, Device::Cpu).starting_from(translate_salsa_weights(&state).unwrap());
    let network = Network::new(&builder, &NetworkConfig::salsa(64, 12), (7, 191)).unwrap();
    let features =
        Tensor::from_iter(standardised_frames(), &Device::Cpu).unwrap().reshape((1, 168, 7, 191)).unwrap();
    let mut pass = Pass::training_without_dropout();
    let outputs = network.forward(&features, &mut pass).unwrap();
    let mean_square = |tensor: &Tensor| tensor.sqr().unwrap().mean_all().unwrap();
    let loss = (mean_square(&outputs.activity) + mean_square(&outputs.motion[0])).unwrap();
    assert!(worst(&values(&loss), &values(&reference["train.loss"])) < 1e-4);
    let gradients = builder.finish().unwrap().all_gradients(&pass.backward(&loss).unwrap()).unwrap();

    // The reference has each gradient's first values. Translating them, and which tensor they are
    // from, shows where they lie in this network's tensors.
    let translated = |value: &dyn Fn(usize, f32) -> f32| {
        let fill = |(index, (name, tensor)): (usize, (&String, &Tensor))| {
            let mut filled: Vec<f32> = reference
                .get(&format!("grad.{name}"))
                .map_or(Vec::new(), values)
                .into_iter()
                .map(|known| value(index, known))
                .collect();
            filled.resize(tensor.elem_count(), f32::NAN);
            (name.clone(), Tensor::from_vec(filled, tensor.shape(), &Device::Cpu).unwrap())
        };
        translate_salsa_weights(&state.iter().enumerate().map(fill).collect::<Weights>()).unwrap()
    };
    let expected = translated(&|_, known| known);
    let origins = translated(&|index, _| index as f32);
    let mut squares = vec![[0.0; 2]; state.len()];
    for (name, gradient) in &gradients {
        for ((found, expected), origin) in
            values(gradient).into_iter().zip(values(&expected[name])).zip(values(&origins[name]))
        {
            if !origin.is_nan() {
                squares[origin as usize][0] += (found - expected).powi(2);
                squares[origin as usize][1] += expected.powi(2);
            }
        }
    }
    let errors: Vec<_> = state
        .keys()
        .zip(squares)
        .filter(|(_, [_, norm])| *norm > 0.0)
        .map(|(name, [error, norm])| ((error / norm).sqrt(), name))
        .collect();
    assert_eq!(errors.len(), reference.keys().filter(|name| name.starts_with("grad.")).count());
    let largest = errors.iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    println!("largest relative error: {largest:?}");
    assert!(largest.0 < 0.03);
}
