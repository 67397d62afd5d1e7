//! The options that describe raw PCM.

use soundward::io::{Encoding, RawFormat};

#[derive(Clone, Copy, clap::ValueEnum)]
enum EncodingName {
    #[value(aliases = ["s16le", "s16_le"])]
    S16,
    /// Packed in three bytes
    #[value(aliases = ["s24le", "s24_3le"])]
    S24,
    /// In the low three of four bytes, as arecord's S24_LE
    #[value(name = "s24_le")]
    S24In32,
    #[value(aliases = ["s32le", "s32_le"])]
    S32,
    #[value(aliases = ["f32le", "float_le"])]
    F32,
}

#[derive(clap::Args)]
pub struct RawArguments {
    /// The sample rate of raw PCM
    #[arg(long, value_name = "HZ", alias = "rate", requires = "encoding")]
    sample_rate: Option<u32>,
    /// The type of its samples, which are little-endian
    #[arg(long, value_enum, ignore_case = true, requires = "sample_rate")]
    encoding: Option<EncodingName>,
    /// Its channels [default: the array's or the model's]
    #[arg(long, value_name = "N", requires = "sample_rate")]
    channels: Option<usize>,
}

impl RawArguments {
    pub fn format(&self, channels: usize) -> Option<RawFormat> {
        let encoding = match self.encoding? {
            EncodingName::S16 => Encoding::I16,
            EncodingName::S24 => Encoding::I24,
            EncodingName::S24In32 => Encoding::I24In32,
            EncodingName::S32 => Encoding::I32,
            EncodingName::F32 => Encoding::F32,
        };
        Some(RawFormat {
            channels: self.channels.unwrap_or(channels),
            sample_rate_hz: self.sample_rate?,
            encoding,
        })
    }
}
