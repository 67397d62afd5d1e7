//! Each streaming call on a minute of noise bursts, 10 ms at a time: the mean block and the worst.
//!
//! The worst is the median over five runs of each run's slowest block, so that one interruption by
//! the system does not count.

#[allow(dead_code)]
mod common;

use std::time::Instant;

use soundward::{
    MicArray,
    binaural::{self, Binaural, Cue},
    crnn::{self, Bands, BandsConfig, Blueprint, Detection, Fusion, Input, Kalman},
    elevation::{self, sphere},
    lab::CrnnPreset,
    nn::{Builder, candle::Device},
    salsa::{self, Salsa},
    track::{Locator, Tracker, TrackerConfig},
};

fn report(name: &str, channels: usize, rate_hz: u32, mut push: impl FnMut(&[f32])) {
    let block = rate_hz as usize / 100;
    let noise = common::noise(60 * rate_hz as usize + channels);
    // Each channel hears the bursts a sample later than the one before.
    let sample = |index: usize| {
        noise[index / channels + index % channels] * (1 + index / channels / block % 25) as f32 / 25.0
    };
    let samples: Vec<f32> = (0..60 * rate_hz as usize * channels).map(sample).collect();
    let mut runs = [(); 5].map(|()| {
        let times_ms = samples.chunks(block * channels).map(|block| {
            let start = Instant::now();
            push(block);
            start.elapsed().as_secs_f64() * 1e3
        });
        times_ms.fold((0f64, 0.0), |(worst, total), time| (worst.max(time), total + time))
    });
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (worst_ms, total_ms) = runs[2];
    println!("| {name} | {:.4} | {worst_ms:.3} | {:.2}% |", total_ms / 6000.0, total_ms / 600.0);
}

fn report_locator(name: &str, mut locator: impl Locator) {
    let mut estimates = Vec::new();
    report(name, locator.channels(), locator.sample_rate_hz(), |block| {
        estimates.clear();
        locator.push(block, &mut estimates).unwrap();
    });
}

/// Untrained, which takes as long.
fn causal_crnn() -> crnn::Model {
    let array = MicArray::tau();
    let network = CrnnPreset::Streaming.network(32, 12);
    let input = Input::Bands(Bands::new(BandsConfig::new(4), &array).unwrap());
    let builder = Builder::training(0, Device::Cpu);
    crnn::Network::new(&builder, &network, input.frame_shape()).unwrap();
    let classes = (0..12).map(|class| class.to_string()).collect();
    let detection = Detection::with_fusion(Fusion::Kalman(Kalman { lag: 1, ..Kalman::FILTER }));
    let blueprint = Blueprint { input, network, array, classes, detection, trained_on: String::new() };
    crnn::Model::new(blueprint, builder.finish().unwrap().snapshot().unwrap()).unwrap()
}

fn main() {
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    println!("| Stream | Mean block, ms | Worst block, ms | Share of a core |\n|---|---|---|---|");
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let mut cues = Binaural::new(binaural::Config::paper(&Cue::ALL)).unwrap();
    let mut salsa = Salsa::new(salsa::Config::lite(4)).unwrap();
    report("All binaural cues", 2, 16_000, |block| cues.push(block, |_| {}).unwrap());
    report("SALSA-Lite, 4 microphones", 4, 24_000, |block| salsa.push(block, |_| {}).unwrap());
    for (name, rate_hz) in [
        ("respeaker-4mic", 16_000),
        ("tau", 16_000),
        ("matrix-voice", 16_000),
        ("uma-8", 48_000),
        ("eigenmike", 48_000),
    ] {
        let tracker = Tracker::new(TrackerConfig::new(MicArray::preset(name).unwrap(), rate_hz)).unwrap();
        report_locator(&format!("The tracker, `{name}`"), tracker);
    }
    report_locator("`binaural`", sphere::Model::built_in().unwrap().locator());
    report_locator("`elevation`", elevation::Model::built_in().unwrap().locator());
    for (name, model) in
        [("A `streaming` CRNN", causal_crnn()), ("`events`", crnn::Model::built_in().unwrap())]
    {
        report_locator(name, model.locator());
    }
}
