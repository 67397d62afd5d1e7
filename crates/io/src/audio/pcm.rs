//! Uncompressed frames, and where they end.
//!
//! A header's length is taken as the least that there is, since a crash leaves it too short. Samples go on
//! past it unless a chunk, a tag or another header is there, and then run to the next marker.

use std::io;

use super::{
    Encoding, Format, RawFormat,
    chunks::Trailer,
    input::{BLOCK_BYTES, Input},
    marker::{Marker, tag_bytes},
};
use crate::{Cause, Concern};

/// What a header says about its samples.
pub(super) struct Layout {
    pub format: Format,
    pub encoding: Encoding,
    pub declared_bytes: Option<u64>,
    /// For a format that may have chunks after the samples.
    pub trailer: Option<Trailer>,
    /// What ends the samples where no length does.
    pub markers: &'static [Marker],
}

pub(super) struct Pcm {
    layout: Layout,
    frame_bytes: usize,
    /// The offset of the first sample.
    start: u64,
    /// The offset of the declared end, until samples are found past it.
    end: Option<u64>,
}

impl Pcm {
    /// `input` is at the first sample.
    pub fn new(layout: Layout, input: &Input) -> Self {
        Self {
            frame_bytes: layout.format.channels * layout.encoding.bytes(),
            start: input.position(),
            end: layout.declared_bytes.map(|bytes| input.position().saturating_add(bytes)),
            layout,
        }
    }

    pub fn raw(raw: RawFormat, input: &Input) -> Result<Self, Cause> {
        let format = Format::new(raw.channels, raw.sample_rate_hz)?;
        let layout =
            Layout { format, encoding: raw.encoding, declared_bytes: None, trailer: None, markers: &[] };
        Ok(Self::new(layout, input))
    }

    pub fn format(&self) -> Format {
        self.layout.format
    }

    pub fn declared_frames(&self) -> Option<u64> {
        self.layout.declared_bytes.map(|bytes| bytes / self.frame_bytes as u64)
    }

    /// The most frames that the file has room for.
    pub fn room_frames(&self, input: &Input) -> Option<u64> {
        Some(input.length()?.saturating_sub(self.start) / self.frame_bytes as u64)
    }

    /// Gives whatever whole frames have arrived, and none at the end.
    pub fn read(&mut self, input: &mut Input, samples: &mut Vec<f32>) -> io::Result<()> {
        let bytes = self.arrived_frames(input)? * self.frame_bytes;
        self.layout.encoding.decode(&input.peek(bytes)?[..bytes], samples);
        input.skip(bytes as u64).map(drop)
    }

    /// Passes over some frames, no more than `most`, and says how many: none at the end.
    pub fn skip(&mut self, input: &mut Input, most: u64) -> io::Result<u64> {
        let frame_bytes = self.frame_bytes as u64;
        let certain_end = self.end.zip(input.length()).map_or(0, |(end, length)| end.min(length));
        let frames = match certain_end.saturating_sub(input.position()) / frame_bytes {
            0 => self.arrived_frames(input)? as u64,
            certain => certain,
        };
        Ok(input.skip(frames.min(most) * frame_bytes)? / frame_bytes)
    }

    fn arrived_frames(&mut self, input: &mut Input) -> io::Result<usize> {
        if let Some(end) = self.end {
            let left = end.saturating_sub(input.position()).min(BLOCK_BYTES as u64) as usize;
            if left >= self.frame_bytes {
                return Ok(input.peek(self.frame_bytes)?.len().min(left) / self.frame_bytes);
            }
            if self.pad_bytes_at_end(input, left)?.is_some() {
                return Ok(0);
            }
            self.end = None;
        }
        Ok(input.peek_until(self.layout.markers, self.frame_bytes, BLOCK_BYTES)?.len() / self.frame_bytes)
    }

    /// If the samples end `offset` bytes ahead, the number of pad bytes after them.
    fn pad_bytes_at_end(&self, input: &mut Input, offset: usize) -> io::Result<Option<usize>> {
        let may_be_padded = self.is_odd_chunk(input.position() + offset as u64);
        for pad_bytes in 0..=usize::from(may_be_padded) {
            let offset = offset + pad_bytes;
            let ahead = input.peek_at(offset, Marker::LOOK_AHEAD)?;
            if ahead.is_empty()
                || tag_bytes(ahead).is_some()
                || input.is_at_marker(Marker::HEADERS, offset)?
            {
                return Ok(Some(pad_bytes));
            }
            if let Some(trailer) = &self.layout.trailer
                && trailer.chunk_at(input, offset)?.is_some()
            {
                return Ok(Some(pad_bytes));
            }
        }
        Ok(None)
    }

    fn is_odd_chunk(&self, end: u64) -> bool {
        self.layout.trailer.is_some() && (end - self.start) % 2 == 1
    }

    /// After the last of `frames` whole frames, consumes the rest of this part and notes what it leaves.
    pub fn finish(&self, input: &mut Input, frames: u64, concerns: &mut Vec<Concern>) -> io::Result<()> {
        let bytes = match self.end {
            Some(end) => end.saturating_sub(input.position()) as usize,
            None => input.peek_until(self.layout.markers, self.frame_bytes, self.frame_bytes)?.len(),
        };
        let is_pad_byte = bytes == 1 && self.is_odd_chunk(input.position());
        if bytes > 0 && !is_pad_byte {
            concerns.push(Concern::PartialFrame { bytes });
        }
        let pad_bytes = self.pad_bytes_at_end(input, bytes)?.unwrap_or(0);
        input.skip((bytes + pad_bytes) as u64)?;
        if let Some(trailer) = &self.layout.trailer
            && let bytes @ 1.. = trailer.skip(input)?
        {
            concerns.push(Concern::UnreadBytes { frame: frames, bytes });
        }
        Ok(())
    }
}
