use std::{
    fs::File,
    io::{BufReader, BufWriter, ErrorKind, Read, Seek, Write},
    path::Path,
};

use soundward_core::{Audio, PendingFile};
use waveadapter::{SampleFormat, WavError, WavSpec, WavWriter, header::read_wav_header};

use super::{
    Format,
    pcm::{Encoding, Pcm},
};
use crate::{Cause, Error, error::in_file};

/// SoX, arecord and others that write to a pipe claim a length just under 2 GiB, or exactly that.
const PLACEHOLDER_LENGTHS: std::ops::RangeInclusive<u64> = 0x7FFF_0000..=0x8000_0000;

impl From<WavError> for Cause {
    fn from(error: WavError) -> Self {
        match error {
            WavError::Io(error) if error.kind() == ErrorKind::UnexpectedEof => {
                Self::malformed("WAV", "it is truncated inside its header")
            }
            WavError::Io(error) => Self::System(error),
            other => Self::malformed("WAV", other),
        }
    }
}

pub(super) fn open(mut file: File) -> Result<(Format, Pcm), Cause> {
    let (format, encoding, offset) = read_header(BufReader::new(&mut file))?;
    Pcm::open(file, format, encoding, offset)
}

/// Also returns where the samples start.
pub(super) fn read_header(reader: impl Read + Seek) -> Result<(Format, Encoding, u64), Cause> {
    let header = read_wav_header(reader)?;
    let encoding = match header.sample_format() {
        Some(SampleFormat::U8) => Encoding::U8,
        Some(SampleFormat::I16) => Encoding::I16,
        Some(SampleFormat::I24_3) => Encoding::I24,
        Some(SampleFormat::I24_4 | SampleFormat::I32) => Encoding::I32,
        Some(SampleFormat::F32) => Encoding::F32,
        Some(SampleFormat::F64) => Encoding::F64,
        Some(SampleFormat::ALAW) => Encoding::ALaw,
        Some(SampleFormat::MULAW) => Encoding::MuLaw,
        _ => {
            return Err(Cause::Unsupported(format!(
                "{}-bit WAV with the format code {}",
                header.fmt.bits_per_sample, header.fmt.format_code
            )));
        }
    };
    let streamed = header.length_is_unknown()
        || (PLACEHOLDER_LENGTHS.contains(&header.data_length) && header.chunks_after.is_empty());
    let frames = header.data_length.checked_div(header.frame_bytes() as u64).filter(|_| !streamed);
    let sample_rate_hz = header.sample_rate() as u32;
    Ok((Format { channels: header.channels(), sample_rate_hz, frames }, encoding, header.data_offset))
}

/// Writes 32-bit float WAV, which cannot clip. Past 4 GiB it is RF64.
pub fn write_wav(path: impl AsRef<Path>, audio: &Audio) -> Result<(), Error> {
    in_file(path.as_ref(), || {
        let (pending, bytes) = (PendingFile::new(path.as_ref())?, bytemuck::cast_slice(audio.samples()));
        let (file, spec) = (
            BufWriter::new(pending.file()),
            WavSpec::new(audio.channels(), audio.sample_rate_hz() as usize, SampleFormat::F32),
        );
        let mut writer = if bytes.len() < 0xFFFF_0000 {
            WavWriter::new(file, spec)
        } else {
            WavWriter::new_rf64(file, spec)
        }?;
        writer.write_raw_interleaved(bytes)?;
        writer.finalize()?.flush()?;
        Ok(pending.commit()?)
    })
}
