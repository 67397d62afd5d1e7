//! Training makes a CRNN that finds directions in scenes that it has not heard.

use soundward::{
    Estimate, Locator, MicArray,
    crnn::{self, Detection},
    lab::{CrnnPreset, SimulatedScenes},
    metrics::Detections,
    nn::Session,
    sim::{SceneConfig, Simulator, Sounds, Synthetic},
};

/// The share of a new scene's cells that are within 20°, after so many steps.
fn detection_probability(steps: usize) -> f64 {
    let array = MicArray::tau();
    let preset = CrnnPreset::Compact;
    let sounds = Synthetic::new(preset.sample_rate_hz());
    let mut recipe = preset.recipe();
    recipe.fit.steps = steps;
    recipe.fit.batch_size = 4;
    recipe.chunk_frames = 20;
    let scenes =
        SimulatedScenes::new(&array, sounds.clone(), None::<Synthetic>, SceneConfig::default(), &recipe)
            .unwrap();
    let examples = preset.examples(Box::new(scenes), &array).unwrap();
    let blueprint = examples.blueprint(
        preset.network(8, sounds.classes().len()),
        array.clone(),
        sounds.classes().to_vec(),
    );
    let (model, _) =
        crnn::train(blueprint, &recipe, &examples, Default::default(), &mut Session::default()).unwrap();

    let simulator = Simulator::new(&array.into(), sounds, SceneConfig::default()).unwrap();
    let mut locator = model.locator_with(Detection { threshold: 0.0, ..model.detection() });
    let mut detections = Detections::default();
    for index in 0..4 {
        let scene = simulator.scene(1, index, 150).unwrap();
        let found = locator.locate(&scene.audio).unwrap();
        detections.add(&scene.labels, &Vec::from_iter(found.iter().filter_map(Estimate::label)));
    }
    detections.still().probability().midpoint(detections.moving().probability())
}

#[test]
fn a_crnn_learns() {
    let [untrained, trained] = [1, 400].map(detection_probability);
    println!("P_d: {untrained:.2} before training, {trained:.2} after");
    assert!(untrained < 0.2, "{untrained}");
    assert!(trained > 0.5, "{trained}");
}
