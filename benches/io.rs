//! The readers, on files that `benches/peers/compare.py` makes: nothing here can write FLAC or SOFA.

#[allow(dead_code)]
mod common;

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use criterion::Criterion;
use soundward::io::{read_audio, read_sofa};
use symphonia::{
    core::io::MediaSourceStream,
    default::{get_codecs, get_probe},
};

/// The decoder alone, with its samples left where and as they are: the least that reading can take.
fn decode(path: &Path) -> anyhow::Result<usize> {
    let stream = MediaSourceStream::new(Box::new(File::open(path)?), Default::default());
    let mut reader =
        get_probe().probe(&Default::default(), stream, Default::default(), Default::default())?;
    let codec = reader.tracks()[0].codec_params.as_ref().and_then(|codec| codec.audio()).unwrap();
    let mut decoder = get_codecs().make_audio_decoder(codec, &Default::default())?;
    let mut frames = 0;
    while let Some(packet) = reader.next_packet()? {
        frames += decoder.decode(&packet)?.frames();
    }
    Ok(frames)
}

fn main() {
    let Some(folder) = std::env::var_os("SOUNDWARD_BENCH_INPUTS").map(PathBuf::from) else {
        return eprintln!("Left out: run `python benches/peers/compare.py io/`, which makes the files.");
    };
    let criterion = &mut Criterion::default().configure_from_args();
    for extension in ["wav", "flac", "ogg"] {
        let path = &folder.join("audio").with_extension(extension);
        common::case(criterion, "io", &format!("{extension}_60s"), || || read_audio(path).unwrap());
        if extension != "wav" {
            common::case(criterion, "io", &format!("{extension}_60s_floor"), || || decode(path).unwrap());
        }
    }
    common::case(criterion, "io", "sofa", || || read_sofa(folder.join("head.sofa")).unwrap());
}
