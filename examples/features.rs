//! Streams binaural cues and SALSA-Lite from a simulated pair of microphones.
//!
//!     cargo run --release --example features

use soundward::{
    Direction, Label, MicArray, Receiver,
    binaural::{self, Binaural, Cue},
    salsa::{self, Salsa},
    sim::{SceneConfig, Simulator, Span, Synthetic},
};

fn main() -> anyhow::Result<()> {
    // A hiss passes in front of two microphones 6 cm apart, from the right to the left.
    let pair = Receiver::Array(MicArray::new(vec![[0.0, 0.03, 0.0], [0.0, -0.03, 0.0]])?);
    let labels: Vec<_> = (0..19)
        .map(|frame| Label {
            frame,
            class: 0,
            track: 0,
            direction: Direction::from_degrees(10.0 * frame as f32 - 90.0, 0.0),
        })
        .collect();
    let free_field = SceneConfig { t60_s: Span(0.0, 0.0), ambience_snr_db: None, ..SceneConfig::default() };
    let scene =
        Simulator::new(&pair, Synthetic::new(24_000), free_field)?.replay(1, 0, labels.len(), &labels)?;

    let mut cues = Binaural::new(binaural::Config {
        interpolate_itd: true,
        ..binaural::Config::at_rate(&[Cue::Itd], 24_000)
    })?;
    let mut salsa = Salsa::new(salsa::Config::lite(2))?;
    let (mut itd_samples, mut path_m) = (0.0, 0.0);
    println!("azimuth   ITD, samples   path difference at 1 kHz, cm");
    for (block, label) in scene.audio.samples().chunks(2 * 2400).zip(&labels) {
        cues.push(block, |frame| itd_samples = frame.features[0])?;
        salsa.push(block, |frame| path_m = frame[[2, 20]])?;
        println!("{:7.0} {itd_samples:14.2} {:14.1}", label.direction.azimuth_deg(), 100.0 * path_m);
    }
    Ok(())
}
