//! Renders speech through a KU100's responses at several elevations, and finds each again.
//!
//!     cargo run --release --example elevation -- KU100.sofa SPEECH.flac

use anyhow::Context;
use soundward::{
    Direction,
    elevation::Model,
    io::{read_audio, read_sofa},
    lab::HeadRenderer,
    track::{Locator, Summary},
};

fn main() -> anyhow::Result<()> {
    let (head, speech) = std::env::args_os()
        .nth(1)
        .zip(std::env::args_os().nth(2))
        .context("give a SOFA file and a speech file")?;
    let head = read_sofa(head)?.head;
    let speech = read_audio(speech)?;
    let renderer = HeadRenderer::new(&head, speech.sample_rate_hz())?;
    let mono = speech.channel(0).collect::<Vec<_>>();
    let mut locator = Model::built_in()?.locator();
    for (azimuth, elevation) in [(0.0, -60.0), (-45.0, -20.0), (80.0, 0.0), (20.0, 30.0), (-70.0, 70.0)] {
        let estimates =
            locator.locate(&renderer.render(&mono, Direction::from_degrees(azimuth, elevation))?)?;
        for track in Summary::from_iter(estimates).tracks(locator.step_s()) {
            println!(
                "rendered at azimuth {azimuth:3}, elevation {elevation:3}: found elevation {:.1}",
                track.typical.elevation_deg.context("no elevation")?
            );
        }
    }
    Ok(())
}
