//! Audio that cannot be rewound, such as standard input.

use std::io::{Cursor, ErrorKind, Read};

use super::{
    Format,
    pcm::{BLOCK_BYTES, Encoding},
    wav,
};
use crate::Cause;

const MAX_HEADER_BYTES: u64 = 1 << 20;

/// What raw PCM does not say about itself.
#[derive(Clone, Copy, Debug)]
pub struct RawFormat {
    /// Interleaved channels.
    pub channels: usize,
    /// Frames per second.
    pub sample_rate_hz: u32,
    /// The samples' type.
    pub encoding: Encoding,
}

pub(super) struct Live {
    input: Box<dyn Read>,
    encoding: Encoding,
    frame_bytes: usize,
    buffer: Vec<u8>,
    /// The bytes of a frame that is not whole yet.
    held: usize,
}

impl Live {
    /// A WAV header is believed over `raw`.
    pub fn open(mut input: Box<dyn Read>, raw: Option<RawFormat>) -> Result<(Format, Self), Cause> {
        let mut start = Vec::new();
        (&mut input).take(12).read_to_end(&mut start)?;
        let (format, encoding) = match raw {
            _ if start.is_empty() => return Err(Cause::Empty),
            _ if start.starts_with(b"RIFF") && start.ends_with(b"WAVE") => {
                let (format, encoding, _) =
                    wav::read_header(Cursor::new(rest_of_header(&mut input, std::mem::take(&mut start))?))?;
                (format, encoding)
            }
            Some(RawFormat { channels, sample_rate_hz, encoding }) => {
                (Format { channels, sample_rate_hz, frames: None }, encoding)
            }
            None => return Err(Cause::RawFormat),
        };
        soundward_core::check_format(format.channels, format.sample_rate_hz)?;
        let frame_bytes = format.channels * encoding.bytes();
        // Other chunks may follow the samples. A writer that could not know the length often gives 0.
        let frames = format.frames.filter(|&frames| frames > 0);
        let limit = frames.map_or(u64::MAX, |frames| frames.saturating_mul(frame_bytes as u64));
        let input = Box::new(Cursor::new(start).chain(input).take(limit));
        Ok((
            Format { frames, ..format },
            Self { input, encoding, frame_bytes, buffer: vec![0; BLOCK_BYTES], held: 0 },
        ))
    }

    /// Gives whatever whole frames have arrived, without waiting for more.
    pub fn read(&mut self, samples: &mut Vec<f32>) -> Result<(), Cause> {
        while self.held < self.frame_bytes {
            match self.input.read(&mut self.buffer[self.held..]) {
                Ok(0) if self.held == 0 => return Ok(()),
                Ok(0) => {
                    return Err(Cause::malformed(
                        "PCM",
                        "it ends inside a frame, so it is truncated or has another format",
                    ));
                }
                Ok(count) => self.held += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        let whole = self.held / self.frame_bytes * self.frame_bytes;
        self.encoding.decode(&self.buffer[..whole], samples);
        self.buffer.copy_within(whole..self.held, 0);
        self.held -= whole;
        Ok(())
    }
}

/// Reads chunks up to the start of the samples.
fn rest_of_header(input: &mut dyn Read, mut header: Vec<u8>) -> Result<Vec<u8>, Cause> {
    let mut input = input.take(MAX_HEADER_BYTES);
    loop {
        let mut chunk = [0; 8];
        input.read_exact(&mut chunk).map_err(waveadapter::WavError::Io)?;
        header.extend(chunk);
        let [name @ .., a, b, c, d] = chunk;
        if &name == b"data" {
            return Ok(header);
        }
        (&mut input)
            .take(u64::from(u32::from_le_bytes([a, b, c, d])).next_multiple_of(2))
            .read_to_end(&mut header)?;
    }
}
