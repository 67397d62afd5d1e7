//! The tracker on a minute of overlapping sounds in a room, at 16 kHz.

#[allow(dead_code)]
mod common;

use criterion::Criterion;
use soundward::{
    MicArray,
    sim::{SceneConfig, Simulator, Synthetic},
    track::{Locator, Tracker, TrackerConfig},
};

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    for name in ["respeaker-4mic", "matrix-voice"] {
        common::case(criterion, "track", &format!("{name}_60s"), || {
            let array = MicArray::preset(name).unwrap();
            let scene = Simulator::new(&array.clone().into(), Synthetic::new(16_000), SceneConfig::default())
                .unwrap()
                .scene(0, 0, 600)
                .unwrap();
            let mut tracker = Tracker::new(TrackerConfig::new(array, 16_000)).unwrap();
            move || tracker.locate(&scene.audio).unwrap()
        });
    }
}
