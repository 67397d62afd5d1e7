//! Headers and tags, as they are found in the midst of audio whose length is not known.

use std::io;

use memchr::memmem;

use super::input::Input;

const ID3V1_BYTES: usize = 128;
const ID3V2_HEADER_BYTES: u64 = 10;
const APE_HEADER_BYTES: u64 = 32;

/// The start of something that is not audio.
#[derive(Clone, Copy)]
pub(super) struct Marker {
    id: &'static [u8],
    /// Given the bytes after the id, which alone would occur by chance in a long recording.
    is_confirmed: fn(&[u8]) -> bool,
}

impl Marker {
    /// Enough to tell any marker.
    pub const LOOK_AHEAD: usize = ID3V1_BYTES + 1;

    pub const RIFF: Self = Self { id: b"RIFF", is_confirmed: |rest| chunk_starts(rest, b"WAVE") };
    pub const RF64: Self = Self { id: b"RF64", ..Self::RIFF };
    pub const BW64: Self = Self { id: b"BW64", ..Self::RIFF };
    pub const RIFX: Self = Self { id: b"RIFX", ..Self::RIFF };
    pub const AIFF: Self = Self { id: b"FORM", is_confirmed: |rest| chunk_starts(rest, b"AIF") };
    pub const SPHERE: Self = Self { id: b"NIST", is_confirmed: |rest| rest.starts_with(b"_1A") };
    /// Its first block is the 34 bytes of STREAMINFO, and may be flagged as the last.
    pub const FLAC: Self =
        Self { id: b"fLaC", is_confirmed: |rest| matches!(rest, [0 | 0x80, 0, 0, 34, ..]) };
    /// A page that is flagged as a stream's first, at granule position 0.
    pub const OGG: Self = Self { id: b"OggS\0\x02", is_confirmed: |rest| rest.starts_with(&[0; 8]) };
    pub const LIST_CHUNK: Self =
        Self { id: b"LIST", is_confirmed: |rest| chunk_starts(rest, b"INFO") || chunk_starts(rest, b"adtl") };
    pub const ID3_CHUNK: Self = Self { id: b"id3 ", is_confirmed: |rest| chunk_starts(rest, b"ID3") };
    /// Bare, or in a chunk named `ID3 `.
    pub const ID3V2: Self = Self {
        id: b"ID3",
        is_confirmed: |rest| {
            id3v2_bytes(rest).is_some() || rest.strip_prefix(b" ").is_some_and(Self::ID3_CHUNK.is_confirmed)
        },
    };
    /// Nothing but its place at the very end confirms it.
    pub const ID3V1: Self =
        Self { id: b"TAG", is_confirmed: |rest| b"TAG".len() + rest.len() == ID3V1_BYTES };

    /// What a joined file can start with.
    pub const HEADERS: &[Self] =
        &[Self::RIFF, Self::RF64, Self::BW64, Self::AIFF, Self::SPHERE, Self::FLAC, Self::OGG, Self::ID3V2];

    pub fn starts(&self, bytes: &[u8]) -> bool {
        bytes.strip_prefix(self.id).is_some_and(self.is_confirmed)
    }

    /// Where the id first occurs, or may be about to at the end of `bytes`.
    pub fn first_candidate(&self, bytes: &[u8]) -> Option<usize> {
        let mut tail = bytes.len().saturating_sub(self.id.len())..bytes.len();
        memmem::find(bytes, self.id).or_else(|| tail.find(|&at| self.id.starts_with(&bytes[at..])))
    }
}

/// Whether a chunk's size is followed by `contents`.
fn chunk_starts(after_id: &[u8], contents: &[u8]) -> bool {
    after_id.get(size_of::<u32>()..).is_some_and(|body| body.starts_with(contents))
}

fn id3v2_bytes(after_id: &[u8]) -> Option<u64> {
    const HAS_FOOTER: u8 = 0x10;
    let [2..=4, 0, flags, size @ ..] = *after_id.first_chunk::<7>()? else { return None };
    // Seven bits to a byte.
    let size = size.iter().try_fold(0, |size, &byte| byte.is_ascii().then(|| size << 7 | u64::from(byte)))?;
    Some(ID3V2_HEADER_BYTES + size + if flags & HAS_FOOTER == 0 { 0 } else { ID3V2_HEADER_BYTES })
}

/// The length of the ID3 or APE tag that `bytes` start with. Taggers add these to any format.
pub(super) fn tag_bytes(bytes: &[u8]) -> Option<u64> {
    if let Some(version_and_size) = bytes.strip_prefix(b"APETAGEX") {
        let size = version_and_size.get(size_of::<u32>()..)?.first_chunk()?;
        Some(APE_HEADER_BYTES + u64::from(u32::from_le_bytes(*size)))
    } else if bytes.starts_with(b"TAG") {
        Some(ID3V1_BYTES as u64)
    } else {
        id3v2_bytes(bytes.strip_prefix(b"ID3")?)
    }
}

pub(super) fn skip_tags(input: &mut Input) -> io::Result<()> {
    while let Some(bytes) = tag_bytes(input.peek(Marker::LOOK_AHEAD)?) {
        input.skip(bytes)?;
    }
    Ok(())
}
