//! Tracks sources live from the default input device. On Linux this needs ALSA's headers.
//!
//!     cargo run --release --features capture --example microphone -- respeaker-usb 16000

use std::sync::mpsc;

use anyhow::Context;
use cpal::traits::{DeviceTrait, HostTrait, StreamTrait};
use soundward::{
    MicArray,
    track::{Locator, Tracker, TrackerConfig},
};

fn main() -> anyhow::Result<()> {
    let (name, rate) = std::env::args()
        .nth(1)
        .zip(std::env::args().nth(2))
        .context("give an array's name and its sample rate")?;
    let mut tracker =
        Tracker::new(TrackerConfig::new(MicArray::preset(&name).context("no such array")?, rate.parse()?))?;
    let device = cpal::default_host().default_input_device().context("there is no input device")?;
    let config = cpal::StreamConfig {
        channels: tracker.channels() as u16,
        sample_rate: tracker.sample_rate_hz(),
        buffer_size: cpal::BufferSize::Default,
    };

    // Printing can block, so it stays off the audio thread.
    let (sender, blocks) = mpsc::channel();
    let stream = device.build_input_stream(
        config,
        move |block: &[f32], _| drop(sender.send(block.to_vec())),
        |error| eprintln!("{error}"),
        None,
    )?;
    stream.play()?;
    let mut estimates = Vec::new();
    for block in blocks {
        tracker.push(&block, &mut estimates)?;
        estimates.drain(..).for_each(|estimate| println!("{estimate:.1?}"));
    }
    Ok(())
}
