//! The types of uncompressed samples.

use fearless_simd::{Level, dispatch};
use symphonia::core::audio::conv::IntoSample;

/// How a sample is stored. Little-endian unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Encoding {
    U8,
    I8,
    I16,
    I16BigEndian,
    /// In three bytes.
    I24,
    I24BigEndian,
    /// In the low three of four bytes: ALSA's `S24_LE`. In the high three, it is `I32`.
    I24In32,
    I32,
    I32BigEndian,
    F32,
    F32BigEndian,
    F64,
    F64BigEndian,
    ALaw,
    MuLaw,
}

impl Encoding {
    pub(super) fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 | Self::ALaw | Self::MuLaw => 1,
            Self::I16 | Self::I16BigEndian => 2,
            Self::I24 | Self::I24BigEndian => 3,
            Self::I24In32 | Self::I32 | Self::I32BigEndian | Self::F32 | Self::F32BigEndian => 4,
            Self::F64 | Self::F64BigEndian => 8,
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
            Self::I8 => each(bytes, samples, i8::from_le_bytes),
            Self::I16 => each(bytes, samples, i16::from_le_bytes),
            Self::I16BigEndian => each(bytes, samples, i16::from_be_bytes),
            Self::I24 => each(bytes, samples, |[a, b, c]| i32::from_le_bytes([0, a, b, c])),
            Self::I24BigEndian => each(bytes, samples, |[a, b, c]| i32::from_be_bytes([a, b, c, 0])),
            Self::I24In32 => each(bytes, samples, |bytes| i32::from_le_bytes(bytes) << 8),
            Self::I32 => each(bytes, samples, i32::from_le_bytes),
            Self::I32BigEndian => each(bytes, samples, i32::from_be_bytes),
            Self::F32 => each(bytes, samples, f32::from_le_bytes),
            Self::F32BigEndian => each(bytes, samples, f32::from_be_bytes),
            Self::F64 => each(bytes, samples, f64::from_le_bytes),
            Self::F64BigEndian => each(bytes, samples, f64::from_be_bytes),
            Self::ALaw => each(bytes, samples, |[byte]| audio_codec_algorithms::decode_alaw(byte)),
            Self::MuLaw => each(bytes, samples, |[byte]| audio_codec_algorithms::decode_ulaw(byte)),
        });
    }
}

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
