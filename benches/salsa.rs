//! SALSA-Lite of four microphones.

mod common;

use criterion::Criterion;
use soundward::{
    Audio,
    salsa::{Config, Salsa},
};

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    for seconds in [1, 60] {
        common::case(criterion, "salsa", &format!("lite_{seconds}s"), || {
            let audio = Audio::new(common::noise(4 * 24_000 * seconds), 4, 24_000).unwrap();
            let salsa = Salsa::new(Config::lite(4)).unwrap();
            move || salsa.extract(&audio).unwrap()
        });
    }
}
