//! Tells a format from its first bytes.

use file_format::FileFormat;

use super::marker::Marker;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Wav,
    Aiff,
    Sphere,
    Flac,
    Ogg,
    Mpeg,
    /// A format that is known but not read, by its name.
    Unsupported(String),
    Unknown,
}

impl Kind {
    /// `head` is the first `Marker::LOOK_AHEAD` bytes. A signature of two bytes does not count if
    /// the input `may_be_raw`, since any sample can have that value.
    pub fn of(head: &[u8], may_be_raw: bool) -> Self {
        use FileFormat::*;
        let unsupported = |name: &str| Self::Unsupported(name.into());
        match FileFormat::from_bytes(&head[..head.len().min(Marker::LOOK_AHEAD)]) {
            WaveformAudio => Self::Wav,
            // `file_format` lacks these.
            _ if Marker::RF64.starts(head) || Marker::BW64.starts(head) => Self::Wav,
            _ if Marker::SPHERE.starts(head) => Self::Sphere,
            _ if Marker::RIFX.starts(head) => unsupported("big-endian WAV (RIFX)"),
            _ if head.starts_with(b"riff\x2e\x91\xcf\x11") => unsupported("Sony Wave64 (W64)"),
            _ if head.starts_with(b"caff\0\x01") => unsupported("Core Audio Format (CAF)"),

            AudioInterchangeFileFormat => Self::Aiff,
            FreeLosslessAudioCodec => Self::Flac,
            OggVorbis | OggFlac | OggTheora | OggMultiplexedMedia => Self::Ogg,
            Mpeg12AudioLayer2 | Mpeg12AudioLayer3 | AdvancedAudioCoding | AudioCodec3 if may_be_raw => {
                Self::Unknown
            }
            Mpeg12AudioLayer2 | Mpeg12AudioLayer3 => Self::Mpeg,
            ExtensibleBinaryMetaLanguage => unsupported("Matroska or WebM"),
            AdvancedSystemsFormat => unsupported("Windows Media (WMA or ASF)"),
            format @ (Mpeg4Part14 | Mpeg4Part14Video | AppleQuicktime | AudioVideoInterleave) => {
                Self::named(format)
            }
            format if format.kind() == file_format::Kind::Audio => Self::named(format),
            _ => Self::Unknown,
        }
    }

    fn named(format: FileFormat) -> Self {
        Self::Unsupported(format!("{} (.{})", format.name(), format.extension()))
    }
}
