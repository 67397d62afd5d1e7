use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
};

use fearless_simd::{Level, dispatch};
use symphonia::core::audio::conv::IntoSample;

use super::Format;
use crate::Cause;

pub(super) const BLOCK_BYTES: usize = 1 << 16;

/// How a sample is stored. Little-endian unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Encoding {
    U8,
    I16,
    I16BigEndian,
    /// In three bytes.
    I24,
    I32,
    F32,
    F64,
    ALaw,
    MuLaw,
}

impl Encoding {
    pub(super) fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::ALaw | Self::MuLaw => 1,
            Self::I16 | Self::I16BigEndian => 2,
            Self::I24 => 3,
            Self::I32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// A block at a time, which vectorises: converting sample by sample through a reader takes
    /// longer than computing the features.
    pub(super) fn decode(self, bytes: &[u8], samples: &mut Vec<f32>) {
        #[inline(always)]
        fn each<const N: usize, T: IntoSample<f32>>(
            bytes: &[u8],
            samples: &mut Vec<f32>,
            value: impl Fn([u8; N]) -> T,
        ) {
            samples.resize(bytes.len() / N, 0.0);
            samples
                .iter_mut()
                .zip(bytes.as_chunks().0)
                .for_each(|(sample, &bytes)| *sample = value(bytes).into_sample());
        }
        dispatch!(Level::new(), _ => match self {
            Self::U8 => each(bytes, samples, u8::from_le_bytes),
            Self::I16 => each(bytes, samples, i16::from_le_bytes),
            Self::I16BigEndian => each(bytes, samples, i16::from_be_bytes),
            Self::I24 => each(bytes, samples, |[a, b, c]| i32::from_le_bytes([0, a, b, c])),
            Self::I32 => each(bytes, samples, i32::from_le_bytes),
            Self::F32 => each(bytes, samples, f32::from_le_bytes),
            Self::F64 => each(bytes, samples, f64::from_le_bytes),
            Self::ALaw => each(bytes, samples, |[byte]| audio_codec_algorithms::decode_alaw(byte)),
            Self::MuLaw => each(bytes, samples, |[byte]| audio_codec_algorithms::decode_ulaw(byte)),
        });
    }
}

/// Uncompressed frames, from `offset` in a file.
pub(super) struct Pcm {
    file: File,
    encoding: Encoding,
    channels: usize,
    offset: u64,
    frames: u64,
    frames_left: u64,
    bytes: Vec<u8>,
}

impl Pcm {
    /// Where the header gives no length, the frames run to the end of the file.
    pub fn open(
        mut file: File,
        format: Format,
        encoding: Encoding,
        offset: u64,
    ) -> Result<(Format, Self), Cause> {
        soundward_core::check_format(format.channels, format.sample_rate_hz)?;
        let found =
            file.metadata()?.len().saturating_sub(offset) / (format.channels * encoding.bytes()) as u64;
        let frames = format.frames.unwrap_or(found);
        if found < frames {
            return Err(Cause::Truncated { declared: frames, found });
        }
        if frames == 0 {
            return Err(Cause::NoSamples);
        }
        file.seek(SeekFrom::Start(offset))?;
        let pcm = Self {
            file,
            encoding,
            channels: format.channels,
            offset,
            frames,
            frames_left: frames,
            bytes: Vec::new(),
        };
        Ok((Format { frames: Some(frames), ..format }, pcm))
    }

    /// Moves to a frame inside the file.
    pub fn seek(&mut self, frame: u64) -> Result<(), Cause> {
        self.file
            .seek(SeekFrom::Start(self.offset + frame * (self.channels * self.encoding.bytes()) as u64))?;
        self.frames_left = self.frames - frame;
        Ok(())
    }

    pub fn read(&mut self, samples: &mut Vec<f32>) -> Result<(), Cause> {
        let frame_bytes = self.channels * self.encoding.bytes();
        let frames = self.frames_left.min((BLOCK_BYTES / frame_bytes) as u64);
        self.bytes.resize(frames as usize * frame_bytes, 0);
        self.file.read_exact(&mut self.bytes)?;
        self.frames_left -= frames;
        self.encoding.decode(&self.bytes, samples);
        Ok(())
    }
}
