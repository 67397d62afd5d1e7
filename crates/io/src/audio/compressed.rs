//! The formats that Symphonia decodes.

use std::io::{ErrorKind, Read};

use memchr::memmem;
use rayon::prelude::*;
use symphonia::{
    core::{
        codecs::audio::{
            AudioCodecParameters, AudioDecoder,
            well_known::{CODEC_ID_FLAC, CODEC_ID_MP2, CODEC_ID_MP3, CODEC_ID_VORBIS},
        },
        errors::Error,
        formats::{FormatReader, SeekMode, SeekTo, TrackType},
        io::{MediaSourceStream, MediaSourceStreamOptions, SeekBuffered},
        packet::Packet,
    },
    default::{get_codecs, get_probe},
};

use super::{Format, input::SharedInput, kind::Kind, marker::Marker, ogg, window::Window};
use crate::Cause;

const MAX_DECODERS: usize = 8;
const PACKETS_PER_THREAD: usize = 8;
/// The frames in an MPEG packet, at most.
const MPEG_PACKET_FRAMES: u64 = 1_152;

/// Enough of a FLAC packet's end, with its checksum, to find it again.
const PACKET_TAIL_BYTES: usize = 8;

/// The headers that end a search through junk, since they are to be opened as what they are.
pub(super) const AFTER_JUNK: &[Marker] = &[Marker::ID3V2, Marker::FLAC, Marker::OGG];

pub(super) fn cause(error: Error) -> Cause {
    match error {
        Error::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
            Cause::malformed("audio", "it is truncated")
        }
        Error::IoError(error) => Cause::System(error),
        // MPEG streams that were joined with nothing between them.
        Error::DecodeError(reason) if reason.contains("signal spec") => changed_signal(),
        other => Cause::malformed("audio", other),
    }
}

fn changed_signal() -> Cause {
    Cause::Unsupported("a change in the sample rate or the number of channels".into())
}

pub(super) struct AudioTrack {
    id: u32,
    pub format: Format,
    pub parameters: AudioCodecParameters,
    frames: Option<u64>,
    /// The frames that the encoder added at the end.
    padding: u64,
}

pub(super) fn audio_track(reader: &dyn FormatReader) -> Result<AudioTrack, Cause> {
    let no_audio = || Cause::malformed("audio", "it has no audio track");
    let track = reader.default_track(TrackType::Audio).ok_or_else(no_audio)?;
    let parameters = track.codec_params.as_ref().and_then(|codec| codec.audio()).ok_or_else(no_audio)?;
    let channels = parameters.channels.as_ref().map_or(0, |channels| channels.count());
    Ok(AudioTrack {
        id: track.id,
        format: Format::new(channels, parameters.sample_rate.unwrap_or(0))?,
        parameters: parameters.clone(),
        frames: track.num_frames,
        padding: track.padding.unwrap_or(0).into(),
    })
}

struct Decoder {
    codec: Box<dyn AudioDecoder>,
    /// What it last decoded.
    samples: Vec<f32>,
}

impl Decoder {
    fn decode(&mut self, packets: &[Packet], channels: usize) -> Result<(), Cause> {
        self.samples.clear();
        for packet in packets {
            let audio = self.codec.decode(packet).map_err(cause)?;
            if audio.spec().channels().count() != channels {
                return Err(changed_signal());
            }
            let start = self.samples.len();
            self.samples.resize(start + audio.samples_interleaved(), 0.0);
            audio.copy_to_slice_interleaved(&mut self.samples[start..]);
        }
        Ok(())
    }
}

pub(super) struct Compressed {
    input: SharedInput,
    kind: Kind,
    /// `None` after the last packet.
    reader: Option<Box<dyn FormatReader>>,
    track: AudioTrack,
    /// One for each thread where packets stand alone, as in FLAC.
    decoders: Vec<Decoder>,
    /// For each channel, its place in a decoded frame, where that differs.
    order: Option<&'static [usize]>,
    /// The time of the first frame, which is not 0 in a stream that was entered late.
    first_frame: Option<u64>,
    /// The offset of the header.
    start: u64,
    last_packet_tail: [u8; PACKET_TAIL_BYTES],
    /// The bytes of a last FLAC packet that was cut short.
    pub partial_bytes: usize,
}

impl Compressed {
    /// An unknown `kind` is searched for, since junk often precedes MP3.
    pub fn open(input: &SharedInput, kind: Kind) -> Result<Self, Cause> {
        let start = input.lock().position();
        let is_file = input.lock().length().is_some();
        let ogg_head = (kind == Kind::Ogg).then(|| ogg::Head::peek(&mut input.lock())).transpose()?;
        let window = Window {
            input: input.clone(),
            start,
            header_end: start + ogg_head.as_ref().map_or(1, |head| head.first_pages_bytes as u64),
            markers: match kind {
                Kind::Flac => &[Marker::FLAC, Marker::ID3V2, Marker::ID3V1],
                Kind::Ogg => &[Marker::OGG],
                Kind::Mpeg => &[Marker::ID3V2],
                _ => AFTER_JUNK,
            },
            // Where it can seek, Symphonia guesses an MP3's length and drops the audio past its guess.
            is_seekable: is_file && kind == Kind::Flac,
        };
        let stream = MediaSourceStream::new(Box::new(window), Default::default());
        let mut reader = get_probe()
            .probe(&Default::default(), stream, Default::default(), Default::default())
            .map_err(cause)?;
        let track = audio_track(&*reader)?;
        let codec = track.parameters.codec;
        let order = match ogg_head {
            Some(head) if codec == CODEC_ID_VORBIS => {
                head.vorbis_order(track.format.channels, &mut *reader)?
            }
            None if codec == CODEC_ID_VORBIS => return Err(Cause::malformed("Ogg", "junk precedes it")),
            _ => None,
        };
        let kind = if [CODEC_ID_MP2, CODEC_ID_MP3].contains(&codec) { Kind::Mpeg } else { kind };
        // A live stream cannot wait for a batch of packets.
        let is_parallel = is_file && codec == CODEC_ID_FLAC;
        let decoders = (0..if is_parallel { rayon::current_num_threads().min(MAX_DECODERS) } else { 1 })
            .map(|_| get_codecs().make_audio_decoder(&track.parameters, &Default::default()))
            .map(|codec| Ok(Decoder { codec: codec.map_err(cause)?, samples: Vec::new() }))
            .collect::<Result<_, Cause>>()?;
        Ok(Self {
            input: input.clone(),
            kind,
            reader: Some(reader),
            track,
            decoders,
            order,
            first_frame: None,
            start,
            last_packet_tail: Default::default(),
            partial_bytes: 0,
        })
    }

    pub fn format(&self) -> Format {
        self.track.format
    }

    /// Ogg has its length only in its last page.
    pub fn declared_frames(&self) -> Option<u64> {
        self.track.frames.filter(|_| self.kind != Kind::Ogg)
    }

    /// A guess, for reserving memory.
    pub fn likely_frames(&self) -> Option<u64> {
        let mut input = self.input.lock();
        match input.length() {
            Some(end) if self.kind == Kind::Ogg => ogg::last_granule(&mut input, end, self.track.id).ok()?,
            _ => self.declared_frames(),
        }
    }

    /// After the last packet, the length that was declared if the `found` frames fall short of it.
    pub fn unmet_length(&self, found: u64) -> Result<Option<u64>, Cause> {
        let declared = if self.kind == Kind::Ogg {
            let mut input = self.input.lock();
            let end = input.position();
            let last_frame = ogg::last_granule(&mut input, end, self.track.id)?;
            last_frame.map(|frame| frame.saturating_sub(self.first_frame.unwrap_or(0)))
        } else {
            self.declared_frames()
        };
        // Encoders differ on whether the packet that holds an MP3's length counts.
        let slack = if self.kind == Kind::Mpeg { MPEG_PACKET_FRAMES } else { 0 };
        Ok(declared.filter(|&declared| found + slack < declared))
    }

    pub fn can_seek(&self) -> bool {
        self.kind == Kind::Flac && self.input.lock().length().is_some()
    }

    /// Moves to the packet that holds `frame`, and returns its first. After `None` the place is unknown.
    pub fn seek(&mut self, frame: u64) -> Option<u64> {
        let to = SeekTo::Timestamp { ts: i64::try_from(frame).ok()?.into(), track_id: self.track.id };
        let reached = self.reader.as_mut()?.seek(SeekMode::Accurate, to).ok()?.actual_ts.get();
        u64::try_from(reached)
            .ok()
            .filter(|&reached| reached <= frame && self.is_in_own_part().unwrap_or(false))
    }

    /// A joined file numbers its frames from 0 again, so a search may end in it.
    fn is_in_own_part(&self) -> std::io::Result<bool> {
        let mut input = self.input.lock();
        let place = input.position();
        input.seek(self.start + 1)?;
        input.skip_until(&[Marker::FLAC], place)?;
        Ok(input.position() == place)
    }

    /// Leaves `samples` empty at the end. After an error it holds those before the fault.
    pub fn read(&mut self, samples: &mut Vec<f32>) -> Result<(), Cause> {
        let mut outcome = Ok(());
        while samples.is_empty() && outcome.is_ok() && self.reader.is_some() {
            outcome = self.decode_batch(samples);
        }
        if let Some(order) = self.order {
            let mut decoded = vec![0.0; order.len()];
            for frame in samples.chunks_exact_mut(order.len()) {
                decoded.copy_from_slice(frame);
                frame.iter_mut().zip(order).for_each(|(sample, &place)| *sample = decoded[place]);
            }
        }
        outcome
    }

    fn decode_batch(&mut self, samples: &mut Vec<f32>) -> Result<(), Cause> {
        let share = if self.decoders.len() > 1 { PACKETS_PER_THREAD } else { 1 };
        let wanted = share * self.decoders.len();
        let mut packets = Vec::with_capacity(wanted);
        let demuxed = std::iter::from_fn(|| self.next_packet().transpose())
            .take(wanted)
            .try_for_each(|packet| packet.map(|packet| packets.push(packet)));
        let channels = self.track.format.channels;
        let work = self.decoders.par_iter_mut().zip(packets.par_chunks(share));
        let outcomes: Vec<_> = work.map(|(decoder, packets)| decoder.decode(packets, channels)).collect();
        for (decoder, outcome) in self.decoders.iter().zip(outcomes) {
            samples.extend_from_slice(&decoder.samples);
            outcome?;
        }
        demuxed
    }

    /// Passes over some frames for good, and says how many: none at the end.
    pub fn discard(&mut self) -> Result<u64, Cause> {
        while let Some(packet) = self.next_packet()? {
            let frames = if self.kind == Kind::Mpeg {
                // Here a packet's duration includes what is trimmed from it.
                self.decoders[0].codec.decode(&packet).map_err(cause)?.frames() as u64
            } else {
                packet.dur.get()
            };
            if frames > 0 {
                return Ok(frames);
            }
        }
        Ok(0)
    }

    fn next_packet(&mut self) -> Result<Option<Packet>, Cause> {
        while let Some(reader) = &mut self.reader {
            match reader.next_packet() {
                Ok(Some(packet)) if packet.track_id != self.track.id => {}
                Ok(Some(packet)) => {
                    let first_frame = packet.pts.get().saturating_add_unsigned(packet.trim_start.get());
                    self.first_frame.get_or_insert(first_frame.max(0) as u64);
                    self.last_packet_tail = packet.data.last_chunk().copied().unwrap_or_default();
                    if self.is_last_declared_mpeg(&packet) {
                        self.stop_early()?;
                    }
                    return Ok(Some(packet));
                }
                Ok(None) if self.kind == Kind::Flac => self.count_partial_bytes()?,
                Ok(None) => self.reader = None,
                // The shortfall will be reported, with its numbers.
                Err(Error::IoError(error))
                    if error.kind() == ErrorKind::UnexpectedEof && self.declared_frames().is_some() =>
                {
                    self.reader = None
                }
                Err(error) => return Err(cause(error)),
            }
        }
        Ok(None)
    }

    /// Symphonia would trim all later packets away as padding, though they are a joined file's.
    fn is_last_declared_mpeg(&self, packet: &Packet) -> bool {
        let Some(frames) = self.track.frames.filter(|_| self.kind == Kind::Mpeg) else { return false };
        let packet_end = packet.pts.get().saturating_add_unsigned(packet.dur.get());
        packet_end >= (frames + self.track.padding) as i64
    }

    /// At the end of FLAC, where Symphonia drops a packet that a crash cut short without a word.
    fn count_partial_bytes(&mut self) -> Result<(), Cause> {
        if let Some(reader) = self.reader.take().filter(|_| self.first_frame.is_some()) {
            let mut stream = reader.into_inner();
            // Rewound by its whole length, the ring buffer would seem empty.
            let most = MediaSourceStreamOptions::default().buffer_len - 1;
            let mut last_bytes = vec![0; stream.read_buffer_len().min(most)];
            stream.seek_buffered_rev(last_bytes.len());
            stream.read_exact(&mut last_bytes)?;
            let whole_end =
                memmem::rfind(&last_bytes, &self.last_packet_tail).map_or(0, |at| at + PACKET_TAIL_BYTES);
            self.partial_bytes = last_bytes.len() - whole_end;
        }
        Ok(())
    }

    /// Returns to the input what Symphonia has read ahead.
    fn stop_early(&mut self) -> Result<(), Cause> {
        if let Some(reader) = self.reader.take() {
            let mut stream = reader.into_inner();
            let mut unread = vec![0; stream.unread_buffer_len()];
            stream.read_exact(&mut unread)?;
            self.input.lock().put_back(&unread);
        }
        Ok(())
    }
}
