//! Lists the sounds in a recording from the TAU tetrahedron, or with no file in a simulated scene.
//!
//!     cargo run --release --example events -- [RECORDING.wav]

use soundward::{
    crnn::Model,
    io::read_audio,
    lab::Demo,
    track::{Locator, Summary},
};

fn main() -> anyhow::Result<()> {
    let audio = match std::env::args_os().nth(1) {
        Some(path) => read_audio(path)?,
        None => Demo::run(0)?.audio,
    };
    let model = Model::built_in()?;
    let mut locator = model.locator();
    for track in Summary::from_iter(locator.locate(&audio)?).tracks(locator.step_s()) {
        if let Some(label) = track.typical.label() {
            let (class, direction) = (&model.blueprint().classes[label.class], label.direction);
            println!(
                "{:5.1} to {:5.1} s  {class:<15} azimuth {:6.1}, elevation {:5.1}",
                track.start_s,
                track.end_s,
                direction.azimuth_deg(),
                direction.elevation_deg()
            );
        }
    }
    Ok(())
}
