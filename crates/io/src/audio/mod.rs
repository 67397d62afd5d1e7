//! Audio files and streams, read a block at a time.
//!
//! A file and a pipe take the same path. Their bytes are an `Input`, and a `Recording` reads these as
//! one or more parts, each with its own header: there are several where files were joined.

mod aiff;
mod chunks;
mod compressed;
mod encoding;
mod input;
mod kind;
mod marker;
mod microphones;
mod ogg;
mod pcm;
mod reader;
mod recording;
mod sphere;
#[cfg(test)]
mod tests;
mod wav;
mod window;

pub use encoding::{Encoding, RawFormat};
pub use reader::{AudioReader, read_audio};
pub use wav::write_wav;

/// What a header says about the signal.
#[derive(Clone, Copy, Debug)]
struct Format {
    channels: usize,
    sample_rate_hz: u32,
    is_fuma: bool,
}

impl Format {
    fn new(channels: usize, sample_rate_hz: u32) -> Result<Self, crate::Cause> {
        soundward_core::check_format(channels, sample_rate_hz)?;
        Ok(Self { channels, sample_rate_hz, is_fuma: false })
    }
}
