//! AIFF and AIFF-C. Symphonia parses the format, but it trusts the sizes, so the samples are read as WAV's are.

use std::io::Cursor;

use symphonia::{
    core::{codecs::audio::well_known::*, io::MediaSourceStream},
    default::formats::AiffReader,
};

use super::{
    Encoding,
    chunks::{Dialect, Header},
    compressed::{audio_track, cause},
    input::Input,
    marker::Marker,
    pcm::{Layout, Pcm},
};
use crate::Cause;

static AIFF: Dialect =
    Dialect { name: "AIFF", size_from_bytes: u32::from_be_bytes, format_id: b"COMM", samples_id: b"SSND" };
const MARKERS: &[Marker] = &[Marker::AIFF, Marker::ID3V2, Marker::ID3V1];

/// The samples' chunk starts with their offset and a block size.
const SOUND_FIELDS_BYTES: usize = 8;

pub(super) fn open(input: &mut Input) -> Result<Pcm, Cause> {
    let header = AIFF.read_header(input)?;
    let stream = MediaSourceStream::new(Box::new(Cursor::new(without_samples(&header))), Default::default());
    let reader = AiffReader::try_new(stream, Default::default()).map_err(cause)?;
    let track = audio_track(&reader)?;
    let encoding = match track.parameters.codec {
        CODEC_ID_PCM_U8 => Encoding::U8,
        CODEC_ID_PCM_S8 => Encoding::I8,
        CODEC_ID_PCM_S16LE => Encoding::I16,
        CODEC_ID_PCM_S16BE => Encoding::I16BigEndian,
        CODEC_ID_PCM_S24BE => Encoding::I24BigEndian,
        CODEC_ID_PCM_S32LE => Encoding::I32,
        CODEC_ID_PCM_S32BE => Encoding::I32BigEndian,
        CODEC_ID_PCM_F32BE => Encoding::F32BigEndian,
        CODEC_ID_PCM_F64BE => Encoding::F64BigEndian,
        CODEC_ID_PCM_ALAW => Encoding::ALaw,
        CODEC_ID_PCM_MULAW => Encoding::MuLaw,
        _ => return Err(Cause::Unsupported("compressed AIFF-C".into())),
    };
    let fields = input.take(SOUND_FIELDS_BYTES)?;
    let offset = u32::from_be_bytes(*fields.first_chunk().ok_or_else(|| AIFF.truncated())?);
    let lead_bytes = SOUND_FIELDS_BYTES as u64 + input.skip(offset.into())?;
    let layout = Layout {
        format: track.format,
        encoding,
        declared_bytes: header.samples_bytes.map(|bytes| bytes.saturating_sub(lead_bytes)),
        trailer: Some(header.trailer),
        markers: MARKERS,
    };
    Ok(Pcm::new(layout, input))
}

/// A file of the format's chunk alone.
fn without_samples(header: &Header) -> Vec<u8> {
    let chunk = |id: &[u8], body: &[u8]| [id, &(body.len() as u32).to_be_bytes(), body].concat();
    chunk(b"FORM", &[header.form.clone(), chunk(AIFF.format_id, &header.format_chunk)].concat())
}
