//! The resampler, with the channels and rates that the models need most.

mod common;

use criterion::Criterion;
use soundward::{Audio, dsp::resample};

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    for (channels, from_hz, to_hz) in [(2, 48_000, 16_000), (4, 44_100, 24_000)] {
        common::case(criterion, "dsp", &format!("resample_{channels}ch_{from_hz}_to_{to_hz}"), || {
            let audio =
                Audio::new(common::noise(60 * channels * from_hz as usize), channels, from_hz).unwrap();
            move || resample(&audio, to_hz).unwrap().frames()
        });
    }
}
