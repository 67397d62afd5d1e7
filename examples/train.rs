//! Trains a small CRNN for a home-made array on simulated scenes, and scores it on new ones.
//!
//!     cargo run --release --example train

use std::ops::ControlFlow;

use soundward::{
    Estimate, MicArray, Receiver,
    crnn::{self, Detection, Locator},
    lab::{CrnnPreset, SimulatedScenes},
    metrics::Detections,
    nn::{Progress, Session},
    sim::{SceneConfig, Simulator, Sounds, Synthetic},
};

fn main() -> anyhow::Result<()> {
    let array = MicArray::new(vec![[0.0; 3], [0.05, 0.0, 0.0], [0.0, 0.05, 0.0], [0.0, 0.0, 0.05]])?;
    let preset = CrnnPreset::Compact;
    let sounds = Synthetic::new(preset.sample_rate_hz());
    let mut recipe = preset.recipe();
    recipe.fit.steps = 400;
    recipe.fit.batch_size = 4;

    let scenes =
        SimulatedScenes::new(&array, sounds.clone(), None::<Synthetic>, SceneConfig::default(), &recipe)?;
    let examples = preset.examples(Box::new(scenes), &array)?;
    let blueprint = examples.blueprint(
        preset.network(16, sounds.classes().len()),
        array.clone(),
        sounds.classes().to_vec(),
    );
    let report = |progress: Progress| {
        if progress.step.is_multiple_of(50) {
            println!("step {}: loss {:.3}", progress.step, progress.loss);
        }
        ControlFlow::Continue(())
    };
    let mut session = Session { on_progress: Some(Box::new(report)), ..Session::default() };
    let (model, _) = crnn::train(blueprint, &recipe, &examples, Default::default(), &mut session)?;

    let simulator = Simulator::new(&Receiver::Array(array), sounds, SceneConfig::default())?;
    let mut locator = model.locator_with(Detection { threshold: 0.0, ..model.detection() });
    let mut detections = Detections::default();
    for index in 0..10 {
        let scene = simulator.scene(1, index, 200)?;
        detections.add(
            &scene.labels,
            &locator.locate(&scene.audio)?.iter().filter_map(Estimate::label).collect::<Vec<_>>(),
        );
    }
    println!(
        "within 20 degrees: {:.0}% of static and {:.0}% of moving cells",
        100.0 * detections.still().probability(),
        100.0 * detections.moving().probability()
    );
    anyhow::ensure!(detections.still().probability() > 0.6, "the model has not learnt");
    Ok(())
}
