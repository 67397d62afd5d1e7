//! The formats that Symphonia decodes.

use std::{fs::File, io::ErrorKind};

use rayon::prelude::*;
use symphonia::core::{
    codecs::audio::{
        AudioDecoder,
        well_known::{CODEC_ID_FLAC, CODEC_ID_MP3},
    },
    errors::Error,
    formats::{FormatReader, SeekMode, SeekTo, TrackType},
    io::MediaSourceStream,
    packet::Packet,
};

use super::Format;
use crate::Cause;

const MAX_DECODERS: usize = 8;
const PACKETS_PER_THREAD: usize = 8;

/// With what it last decoded.
type Decoder = (Box<dyn AudioDecoder>, Vec<f32>);

pub(super) struct Compressed {
    reader: Box<dyn FormatReader>,
    /// One for each thread where packets stand alone, as in FLAC.
    decoders: Vec<Decoder>,
    track: u32,
    channels: usize,
    /// Whether the header gives a length, against which an early end will be reported.
    has_length: bool,
    /// Whether a packet can be decoded without those before it.
    pub can_seek: bool,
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
        let can_seek = codec.codec == CODEC_ID_FLAC;
        let count = if can_seek { rayon::current_num_threads().min(MAX_DECODERS) } else { 1 };
        let decoder = |_| {
            Ok((symphonia::default::get_codecs().make_audio_decoder(codec, &Default::default())?, Vec::new()))
        };
        let (decoders, track) = ((0..count).map(decoder).collect::<Result<_, Error>>()?, track.id);
        Ok((
            format,
            Self {
                reader,
                decoders,
                track,
                channels: format.channels,
                has_length: format.frames.is_some(),
                can_seek,
            },
        ))
    }

    /// Moves to the packet that holds `frame`, and returns its first. After `None` the place is unknown.
    pub fn seek(&mut self, frame: u64) -> Option<u64> {
        let to = SeekTo::Timestamp { ts: i64::try_from(frame).ok()?.into(), track_id: self.track };
        let reached = self.reader.seek(SeekMode::Accurate, to).ok()?.actual_ts.get();
        u64::try_from(reached).ok().filter(|&reached| reached <= frame)
    }

    /// Leaves `samples` empty at the end.
    pub fn read(&mut self, samples: &mut Vec<f32>) -> Result<(), Cause> {
        let (channels, share) = (self.channels, if self.decoders.len() > 1 { PACKETS_PER_THREAD } else { 1 });
        while samples.is_empty() {
            let wanted = share * self.decoders.len();
            let packets = std::iter::from_fn(|| self.next_packet().transpose())
                .take(wanted)
                .collect::<Result<Vec<_>, _>>()?;
            let decode = |((decoder, decoded), packets): (&mut Decoder, &[Packet])| {
                decoded.clear();
                packets.iter().try_for_each(|packet| {
                    let (audio, start) = (decoder.decode(packet)?, decoded.len());
                    if audio.spec().channels().count() != channels {
                        return Err(Cause::Unsupported("a change in the number of channels".into()));
                    }
                    decoded.resize(start + audio.samples_interleaved(), 0.0);
                    audio.copy_to_slice_interleaved(&mut decoded[start..]);
                    Ok(())
                })
            };
            self.decoders.par_iter_mut().zip(packets.par_chunks(share)).try_for_each(decode)?;
            self.decoders
                .iter()
                .take(packets.len().div_ceil(share))
                .for_each(|(_, decoded)| samples.extend_from_slice(decoded));
            if packets.len() < wanted {
                break;
            }
        }
        Ok(())
    }

    fn next_packet(&mut self) -> Result<Option<Packet>, Cause> {
        loop {
            match self.reader.next_packet() {
                Ok(Some(packet)) if packet.track_id != self.track => {}
                Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof && self.has_length => {
                    return Ok(None);
                }
                outcome => return Ok(outcome?),
            }
        }
    }
}
