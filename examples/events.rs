//! Lists the sounds in a recording from the TAU tetrahedron, or with no file in a simulated scene.
//!
//!     cargo run --release --example events -- [RECORDING.wav]

use soundward::{Demo, Method};

fn main() -> anyhow::Result<()> {
    let method = Method::open("events")?;
    let located = match std::env::args_os().nth(1) {
        Some(path) => method.locate_file(path)?,
        None => method.locate(&Demo::run(0)?.audio)?,
    };
    for track in located.tracks() {
        if let Some(label) = track.typical.label() {
            println!(
                "{:5.1} to {:5.1} s  {:<15} azimuth {:6.1}, elevation {:5.1}",
                track.start_s,
                track.end_s,
                method.classes()[label.class],
                label.direction.azimuth_deg(),
                label.direction.elevation_deg()
            );
        }
    }
    Ok(())
}
