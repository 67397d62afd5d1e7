//! The formats that Symphonia decodes.

use std::{fs::File, io::ErrorKind};

use symphonia::core::{
    codecs::audio::{AudioDecoder, well_known::CODEC_ID_MP3},
    errors::Error,
    formats::{FormatReader, TrackType},
    io::MediaSourceStream,
};

use super::Format;
use crate::Cause;

pub(super) struct Compressed {
    reader: Box<dyn FormatReader>,
    decoder: Box<dyn AudioDecoder>,
    track: u32,
    channels: usize,
    /// Whether the header gives a length, against which an early end will be reported.
    has_length: bool,
}

impl From<Error> for Cause {
    fn from(error: Error) -> Self {
        match error {
            Error::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
                Self::malformed("audio", "it is truncated")
            }
            Error::IoError(error) => Self::System(error),
            Error::Unsupported(what) => Self::malformed(
                "audio",
                format!("it is not WAV, FLAC, Ogg Vorbis, AIFF, MP3 or SPHERE ({what})"),
            ),
            other => Self::malformed("audio", other),
        }
    }
}

impl Compressed {
    pub fn open(file: File) -> Result<(Format, Self), Cause> {
        let stream = MediaSourceStream::new(Box::new(file), Default::default());
        let reader = symphonia::default::get_probe().probe(
            &Default::default(),
            stream,
            Default::default(),
            Default::default(),
        )?;
        let no_audio = || Cause::malformed("audio", "it has no audio track");
        let track = reader.default_track(TrackType::Audio).ok_or_else(no_audio)?;
        let codec = track.codec_params.as_ref().and_then(|codec| codec.audio()).ok_or_else(no_audio)?;
        let format = Format {
            channels: codec.channels.as_ref().map_or(0, |channels| channels.count()),
            sample_rate_hz: codec.sample_rate.unwrap_or(0),
            // An MP3's length may be an estimate.
            frames: track.num_frames.filter(|_| codec.codec != CODEC_ID_MP3),
        };
        let (decoder, track) =
            (symphonia::default::get_codecs().make_audio_decoder(codec, &Default::default())?, track.id);
        Ok((
            format,
            Self { reader, decoder, track, channels: format.channels, has_length: format.frames.is_some() },
        ))
    }

    /// Leaves `samples` empty at the end.
    pub fn read(&mut self, samples: &mut Vec<f32>) -> Result<(), Cause> {
        while samples.is_empty() {
            let packet = match self.reader.next_packet() {
                Ok(Some(packet)) if packet.track_id == self.track => packet,
                Ok(Some(_)) => continue,
                Ok(None) => break,
                Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof && self.has_length => {
                    break;
                }
                Err(error) => return Err(error.into()),
            };
            let decoded = self.decoder.decode(&packet)?;
            if decoded.spec().channels().count() != self.channels {
                return Err(Cause::Unsupported("a change in the number of channels".into()));
            }
            decoded.copy_to_vec_interleaved(samples);
        }
        Ok(())
    }
}
