//! WAV, with its relatives RF64, BW64, BWF and B-format.

use std::{
    io::{BufWriter, Write},
    path::Path,
};

use soundward_core::{Audio, FileKind, PendingFile};
use waveadapter::{FmtChunk, SampleFormat, WavError, WavSpec, WavWriter};

use super::{
    Encoding, Format,
    chunks::Dialect,
    input::Input,
    marker::Marker,
    pcm::{Layout, Pcm},
};
use crate::{Cause, Error, error::in_file};

static WAV: Dialect =
    Dialect { name: "WAV", size_from_bytes: u32::from_le_bytes, format_id: b"fmt ", samples_id: b"data" };
const MARKERS: &[Marker] =
    &[Marker::RIFF, Marker::RF64, Marker::LIST_CHUNK, Marker::ID3_CHUNK, Marker::ID3V2, Marker::ID3V1];

/// An extensible header's GUID is a format code of four bytes, and then one of these.
const ORDINARY_GUID: &[u8; 12] = b"\x00\x00\x10\x00\x80\x00\x00\xaa\x00\x38\x9b\x71";
const B_FORMAT_GUID: &[u8; 12] = b"\x21\x07\xd3\x11\x86\x44\xc8\xc1\xca\x00\x00\x00";
const GUID_TAIL_IN_EXTENSION: std::ops::Range<usize> = 10..22;

pub(super) fn open(input: &mut Input) -> Result<Pcm, Cause> {
    let header = WAV.read_header(input)?;
    let mut fmt = FmtChunk::from_bytes(&header.format_chunk)
        .ok_or_else(|| Cause::malformed(WAV.name, "its format chunk is too short"))?;
    let is_fuma = unmark_b_format(&mut fmt);
    let layout = Layout {
        format: Format { is_fuma, ..Format::new(fmt.channels.into(), fmt.sample_rate)? },
        encoding: encoding(&fmt)?,
        declared_bytes: header.samples_bytes,
        trailer: Some(header.trailer),
        markers: MARKERS,
    };
    Ok(Pcm::new(layout, input))
}

/// Swaps B-format's GUID for the ordinary one, which waveadapter knows, and says whether it was there.
fn unmark_b_format(fmt: &mut FmtChunk) -> bool {
    let is_extensible = fmt.is_extensible();
    let guid = fmt.extension.as_mut().and_then(|extension| extension.get_mut(GUID_TAIL_IN_EXTENSION));
    let Some(guid) = guid.filter(|guid| is_extensible && guid == B_FORMAT_GUID) else { return false };
    guid.copy_from_slice(ORDINARY_GUID);
    true
}

fn encoding(fmt: &FmtChunk) -> Result<Encoding, Cause> {
    Ok(match fmt.sample_format() {
        Some(SampleFormat::U8) => Encoding::U8,
        Some(SampleFormat::I16) => Encoding::I16,
        Some(SampleFormat::I24_3) => Encoding::I24,
        // An extensible header puts the 24 bits in the high bytes. A plain one is arecord's.
        Some(SampleFormat::I24_4) if !fmt.is_extensible() => Encoding::I24In32,
        Some(SampleFormat::I24_4 | SampleFormat::I32) => Encoding::I32,
        Some(SampleFormat::F32) => Encoding::F32,
        Some(SampleFormat::F64) => Encoding::F64,
        Some(SampleFormat::ALAW) => Encoding::ALaw,
        Some(SampleFormat::MULAW) => Encoding::MuLaw,
        _ => return Err(Cause::Unsupported(codec_name(fmt))),
    })
}

fn codec_name(fmt: &FmtChunk) -> String {
    let code = fmt.sub_format().map_or(fmt.format_code, |[low, high, ..]| u16::from_le_bytes([low, high]));
    let bits = fmt.valid_bits_per_sample().unwrap_or(fmt.bits_per_sample);
    match code {
        0x02 | 0x11 => "ADPCM in WAV".into(),
        0x31 => "GSM in WAV".into(),
        0x50 | 0x55 => "MPEG audio in WAV".into(),
        _ => format!("{bits}-bit WAV with the format code {code}"),
    }
}

const WAV_FILE: FileKind =
    FileKind { name: "a WAV file", recognises: |_, start| start.get(8..12) == Some(b"WAVE") };

/// Writes 32-bit float WAV, which cannot clip. Past 4 GiB it is RF64.
pub fn write_wav(path: impl AsRef<Path>, audio: &Audio) -> Result<(), Error> {
    in_file(path.as_ref(), || {
        let pending = PendingFile::of_kind(WAV_FILE, path.as_ref())?;
        let bytes = bytemuck::cast_slice(audio.samples());
        let file = BufWriter::new(pending.file());
        let spec = WavSpec::new(audio.channels(), audio.sample_rate_hz() as usize, SampleFormat::F32);
        let mut writer = if bytes.len() < 0xFFFF_0000 {
            WavWriter::new(file, spec)
        } else {
            WavWriter::new_rf64(file, spec)
        }
        .map_err(cause)?;
        writer.write_raw_interleaved(bytes).map_err(cause)?;
        writer.finalize().map_err(cause)?.flush()?;
        Ok(pending.commit()?)
    })
}

fn cause(error: WavError) -> Cause {
    match error {
        WavError::Io(error) => Cause::System(error),
        other => Cause::malformed("WAV", other),
    }
}
