//! The chunks around the samples, which WAV and AIFF lay out alike.

use std::{io, ops::RangeInclusive};

use super::{
    input::{BLOCK_BYTES, Input},
    marker::Marker,
};
use crate::Cause;

pub(super) type Id = [u8; 4];

/// An id and a size.
pub(super) const CHUNK_HEADER_BYTES: usize = 8;
/// The outer chunk's id, size and type.
const FILE_HEADER_BYTES: usize = 12;

/// What writers to a pipe claim: about 2 GiB in the WAV of SoX, arecord and GStreamer, a little less in
/// SoX's AIFF, and the most that fits in ffmpeg's WAV.
const PLACEHOLDER_SIZES: [RangeInclusive<u64>; 3] =
    [0x7FFF_0000..=0x8000_0000, 0x7EFF_0000..=0x7F00_0008, 0xFFFF_0000..=0xFFFF_FFFF];

/// Chunks that editors append, not always with a change to the size in the file's header.
const METADATA_IDS: [&Id; 14] = [
    b"LIST", b"id3 ", b"ID3 ", b"cue ", b"bext", b"iXML", b"axml", b"_PMX", b"smpl", b"PEAK", b"JUNK",
    b"ANNO", b"MARK", b"COMT",
];

/// What sets one chunked format apart from the other.
pub(super) struct Dialect {
    pub name: &'static str,
    pub size_from_bytes: fn([u8; 4]) -> u32,
    pub format_id: &'static Id,
    pub samples_id: &'static Id,
}

/// The chunks up to the samples.
pub(super) struct Header {
    /// `WAVE`, `AIFF` or `AIFC`.
    pub form: Vec<u8>,
    pub format_chunk: Vec<u8>,
    /// The size of the samples' chunk, unless it is a placeholder.
    pub samples_bytes: Option<u64>,
    pub trailer: Trailer,
}

/// Tells the chunks that follow the samples from more samples.
pub(super) struct Trailer {
    dialect: &'static Dialect,
    /// Where the file's header says that the last chunk ends, or 0 if it does not know.
    end: u64,
}

impl Dialect {
    fn chunk_header(&self, bytes: &[u8]) -> Option<(Id, u64)> {
        let (id, rest) = bytes.split_first_chunk()?;
        Some((*id, (self.size_from_bytes)(*rest.first_chunk()?).into()))
    }

    pub fn truncated(&self) -> Cause {
        Cause::malformed(self.name, "it is truncated inside its header")
    }

    /// Leaves `input` at the body of the samples' chunk.
    pub fn read_header(&'static self, input: &mut Input) -> Result<Header, Cause> {
        let body_start = input.position() + CHUNK_HEADER_BYTES as u64;
        let start = input.take(FILE_HEADER_BYTES)?;
        let (file_id, file_bytes) = self.chunk_header(&start).ok_or_else(|| self.truncated())?;
        let mut ds64 = None;
        let mut format_chunk = None;
        let mut samples = None;
        let (format_chunk, (samples_start, samples_bytes)) = loop {
            let (id, size) =
                self.chunk_header(&input.take(CHUNK_HEADER_BYTES)?).ok_or_else(|| self.truncated())?;
            let chunk_start = input.position();
            let kept_bytes = size.min(BLOCK_BYTES as u64) as usize;
            if &id == self.samples_id {
                samples = Some((chunk_start, size));
            } else if &id == self.format_id {
                format_chunk = Some(input.take(kept_bytes)?);
            } else if &id == b"ds64" && &file_id != b"RIFF" {
                ds64 = Some(input.take(kept_bytes)?);
            }
            if let Some(found) = format_chunk.clone().zip(samples) {
                break found;
            }
            input.skip(chunk_start + size.next_multiple_of(2) - input.position())?;
        };
        // The format may follow the samples, though not usefully on a pipe.
        if input.position() != samples_start {
            input.seek(samples_start)?;
        }

        let mut extent = Extent { file_end: body_start + file_bytes, samples_start, samples_bytes };
        let is_known = match ds64.as_ref().map(|sizes| sizes.as_chunks().0) {
            Some(&[file_bytes, long_samples_bytes, ..]) if samples_bytes == u64::from(u32::MAX) => {
                extent.file_end = body_start.saturating_add(u64::from_le_bytes(file_bytes));
                extent.samples_bytes = u64::from_le_bytes(long_samples_bytes);
                // Here a placeholder is the largest number, signed or not.
                extent.samples_bytes < i64::MAX as u64
            }
            _ => input.length().is_some_and(|length| extent.unwrap_sizes(length)) || !extent.is_placeholder(),
        };
        let is_end_known = is_known
            && input.length().map_or(!is_placeholder_size(file_bytes), |length| extent.file_end <= length);
        Ok(Header {
            form: start[CHUNK_HEADER_BYTES..].to_vec(),
            format_chunk,
            samples_bytes: is_known.then_some(extent.samples_bytes),
            trailer: Trailer { dialect: self, end: if is_end_known { extent.file_end } else { 0 } },
        })
    }
}

fn is_placeholder_size(bytes: u64) -> bool {
    PLACEHOLDER_SIZES.iter().any(|sizes| sizes.contains(&bytes))
}

/// Where a header puts the samples and the end of the file.
struct Extent {
    file_end: u64,
    samples_start: u64,
    samples_bytes: u64,
}

impl Extent {
    /// Past 4 GiB, SoX and others write sizes modulo 2³². Restores them, if that explains the file's length.
    fn unwrap_sizes(&mut self, length: u64) -> bool {
        const MODULUS: u64 = 1 << 32;
        let has_wrapped = length > self.file_end && (length - self.file_end).is_multiple_of(MODULUS);
        if has_wrapped {
            self.file_end = length;
            self.samples_bytes += length.saturating_sub(self.samples_end()) / MODULUS * MODULUS;
        }
        has_wrapped
    }

    fn samples_end(&self) -> u64 {
        self.samples_start + self.samples_bytes
    }

    /// A writer that left room for chunks after the samples knew their size.
    fn is_placeholder(&self) -> bool {
        is_placeholder_size(self.samples_bytes)
            && self.file_end < self.samples_end() + CHUNK_HEADER_BYTES as u64
    }
}

impl Trailer {
    /// The id and the whole length of the chunk that is `offset` bytes ahead, if there is one.
    pub fn chunk_at(&self, input: &mut Input, offset: usize) -> io::Result<Option<(Id, u64)>> {
        let Some((id, size)) = self.dialect.chunk_header(input.peek_at(offset, CHUNK_HEADER_BYTES)?) else {
            return Ok(None);
        };
        let is_text = id.iter().all(|&byte| byte == b' ' || byte.is_ascii_graphic());
        if !is_text || input.is_at_marker(Marker::HEADERS, offset)? && &id != b"ID3 " {
            return Ok(None);
        }
        // Samples spell four letters often enough, so the size must fit too.
        let length = CHUNK_HEADER_BYTES as u64 + size;
        let is_declared = input.position() + offset as u64 + length <= self.end;
        let is_chunk =
            is_declared || METADATA_IDS.contains(&&id) || ends_input(input, offset as u64 + length)?;
        Ok(is_chunk.then_some((id, length)))
    }

    /// Consumes the chunks ahead. Returns the bytes in further chunks of samples, which no player reads.
    pub fn skip(&self, input: &mut Input) -> io::Result<u64> {
        let mut unread = 0;
        while let Some((id, length)) = self.chunk_at(input, 0)? {
            let skipped = input.skip(length)?;
            if &id == self.dialect.samples_id {
                unread += skipped;
            }
            // Not every writer pads a chunk to an even length.
            if length % 2 == 1 && input.peek(1)?.starts_with(&[0]) {
                input.skip(1)?;
            }
        }
        Ok(unread)
    }
}

/// Whether just `bytes` are left, and perhaps a pad byte.
fn ends_input(input: &mut Input, bytes: u64) -> io::Result<bool> {
    let padded = bytes..=bytes + 1;
    Ok(bytes < BLOCK_BYTES as u64 && padded.contains(&(input.peek(bytes as usize + 2)?.len() as u64)))
}
