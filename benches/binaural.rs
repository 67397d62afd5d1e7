//! Binaural cues at 16 kHz.

mod common;

use criterion::Criterion;
use soundward::{
    Audio,
    binaural::{Binaural, Config, Cue, Mfcc},
};

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    let mfcc = Config { mfcc: Mfcc::librosa(320), ..Config::paper(&[Cue::Mfcc]) };
    for (name, config) in
        [("mfcc", mfcc), ("gfe", Config::paper(&[Cue::Gfe])), ("all", Config::paper(&Cue::ALL))]
    {
        for seconds in [1, 60] {
            common::case(criterion, "binaural", &format!("{name}_{seconds}s"), || {
                let audio = Audio::new(common::noise(2 * 16_000 * seconds), 2, 16_000).unwrap();
                let cues = Binaural::new(config.clone()).unwrap();
                move || cues.extract(&audio).unwrap()
            });
        }
    }
}
