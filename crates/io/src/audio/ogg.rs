//! What Symphonia does not tell about an Ogg stream: who wrote it, and where a link of a chain ends.

use std::io;

use memchr::memmem;
use symphonia::core::{formats::FormatReader, meta::RawValue};

use super::input::{BLOCK_BYTES, Input};
use crate::Cause;

/// Enough for the first pages, and the start of the comments.
const HEAD_BYTES: usize = 1 << 10;
/// The capture pattern and the version.
const PAGE_START: &[u8] = b"OggS\0";

/// What the first pages say.
pub(super) struct Head {
    /// The length of the pages that start this link's streams. Such a page after them starts the next link.
    pub first_pages_bytes: usize,
    is_muxed_by_ffmpeg: bool,
}

impl Head {
    pub fn peek(input: &mut Input) -> io::Result<Self> {
        const COMMENT_HEADER: &[u8] = b"\x03vorbis";
        let bytes = input.peek(HEAD_BYTES)?;
        let vendor = memmem::find(bytes, COMMENT_HEADER)
            .and_then(|at| bytes.get(at + COMMENT_HEADER.len() + size_of::<u32>()..))
            .unwrap_or_default();
        Ok(Self {
            first_pages_bytes: memmem::find(bytes, &[PAGE_START, &[0]].concat()).unwrap_or(PAGE_START.len()),
            is_muxed_by_ffmpeg: vendor.starts_with(b"Lavf") || vendor.starts_with(b"ffmpeg"),
        })
    }

    /// For each channel that the writer was given, its place in what Symphonia decodes, unless they agree.
    ///
    /// ffmpeg and oggenc move channels into Vorbis's order of speakers, and Symphonia moves them back.
    /// libsndfile and SoX do not move them. Converters copy comments, so one counts only with its writer's
    /// vendor string. SoX's comment tells nothing: oggenc has the same vendor, and copies it from a FLAC file.
    pub fn vorbis_order(
        &self,
        channels: usize,
        reader: &mut dyn FormatReader,
    ) -> Result<Option<&'static [usize]>, Cause> {
        let as_stored: &[usize] = match channels {
            3 => &[0, 2, 1],
            5 => &[0, 2, 1, 3, 4],
            6 => &[0, 2, 1, 4, 5, 3],
            7 => &[0, 2, 1, 5, 6, 4, 3],
            8 => &[0, 2, 1, 6, 7, 4, 5, 3],
            _ => return Ok(None),
        };
        let metadata = reader.metadata();
        let tags = metadata.current().map_or(&[][..], |revision| &revision.media.tags);
        let is_encoder = |name: &str| {
            let mut encoders = tags.iter().filter(|tag| tag.raw.key.eq_ignore_ascii_case("encoder"));
            encoders.any(|tag| matches!(&tag.raw.value, RawValue::String(value) if value.starts_with(name)))
        };
        match self.is_muxed_by_ffmpeg {
            true if is_encoder("Lavc") => Ok(None),
            false if is_encoder("libsndfile") => Ok(Some(as_stored)),
            _ => Err(Cause::ChannelOrder { channels }),
        }
    }
}

/// The frame at which the last page before the offset `end` ends, if it belongs to the stream `serial`.
/// A pipe gives `None`.
pub(super) fn last_granule(input: &mut Input, end: u64, serial: u32) -> io::Result<Option<u64>> {
    if input.length().is_none() {
        return Ok(None);
    }
    let place = input.position();
    // No page is longer than a block.
    let start = end.saturating_sub(BLOCK_BYTES as u64);
    input.seek(start)?;
    let tail = input.take((end - start) as usize)?;
    input.seek(place)?;
    Ok(memmem::rfind(&tail, PAGE_START).and_then(|page| {
        let (_flags, fields) = tail[page + PAGE_START.len()..].split_first()?;
        let (granule, rest) = fields.split_first_chunk()?;
        u64::try_from(i64::from_le_bytes(*granule)).ok().filter(|_| rest.starts_with(&serial.to_le_bytes()))
    }))
}
