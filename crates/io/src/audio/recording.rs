//! One file or pipe, read through all its parts and checked against their headers.

use super::{
    Format, RawFormat, aiff,
    compressed::{AFTER_JUNK, Compressed},
    input::{Input, SharedInput},
    kind::Kind,
    marker::{Marker, skip_tags},
    pcm::Pcm,
    sphere, wav,
};
use crate::{Cause, Concern};

const MAX_HOURS: u64 = 1_000;

/// The audio under one header.
enum Part {
    Pcm(Pcm),
    Compressed(Box<Compressed>),
}

impl Part {
    fn open(input: &SharedInput, kind: Kind) -> Result<Self, Cause> {
        Ok(match kind {
            Kind::Wav => Self::Pcm(wav::open(&mut input.lock())?),
            Kind::Aiff => Self::Pcm(aiff::open(&mut input.lock())?),
            Kind::Sphere => Self::Pcm(sphere::open(&mut input.lock())?),
            Kind::Unsupported(name) => return Err(Cause::Unsupported(name)),
            Kind::Flac | Kind::Ogg | Kind::Mpeg | Kind::Unknown => {
                Self::Compressed(Box::new(Compressed::open(input, kind)?))
            }
        })
    }

    /// A header is believed over `raw`.
    fn open_first(shared: &SharedInput, raw: Option<RawFormat>) -> Result<Self, Cause> {
        let mut input = shared.lock();
        if input.peek(1)?.is_empty() {
            return Err(Cause::Empty);
        }
        let is_tagged = input.is_at_marker(&[Marker::ID3V2], 0)?;
        if is_tagged {
            skip_tags(&mut input)?;
        }
        let may_be_raw = !is_tagged && (raw.is_some() || input.length().is_none());
        let head = input.peek(Marker::LOOK_AHEAD)?;
        let kind = match (Kind::of(head, may_be_raw), raw) {
            (Kind::Unknown, Some(raw)) if may_be_raw => return Ok(Self::Pcm(Pcm::raw(raw, &input)?)),
            (Kind::Unknown, None) if may_be_raw && Kind::of(head, false) != Kind::Mpeg => {
                return Err(Cause::RawFormat);
            }
            (kind, _) => kind,
        };
        drop(input);
        match kind {
            Kind::Unknown if may_be_raw => Self::search(shared)?.ok_or(Cause::RawFormat),
            Kind::Unknown => Self::search(shared)?.ok_or_else(|| {
                Cause::malformed("audio", "it is not WAV, FLAC, Ogg Vorbis, AIFF, MP3 or SPHERE")
            }),
            kind => Self::open(shared, kind),
        }
    }

    /// Looks for compressed audio after junk.
    fn search(shared: &SharedInput) -> Result<Option<Self>, Cause> {
        match Self::open(shared, Kind::Unknown) {
            Err(Cause::Malformed { .. }) => {}
            outcome => return outcome.map(Some),
        }
        let mut input = shared.lock();
        if !input.is_at_marker(AFTER_JUNK, 0)? {
            return Ok(None);
        }
        skip_tags(&mut input)?;
        let kind = Kind::of(input.peek(Marker::LOOK_AHEAD)?, false);
        drop(input);
        Self::open(shared, kind).map(Some)
    }

    fn format(&self) -> Format {
        match self {
            Self::Pcm(pcm) => pcm.format(),
            Self::Compressed(compressed) => compressed.format(),
        }
    }

    fn declared_frames(&self) -> Option<u64> {
        match self {
            Self::Pcm(pcm) => pcm.declared_frames(),
            Self::Compressed(compressed) => compressed.declared_frames(),
        }
    }
}

pub(super) struct Recording {
    input: SharedInput,
    format: Format,
    part: Part,
    /// The frame at which `part` starts.
    part_start: u64,
    position: u64,
    has_ended: bool,
    pub concerns: Vec<Concern>,
}

impl Recording {
    pub fn open(input: Input, raw: Option<RawFormat>) -> Result<Self, Cause> {
        let input = SharedInput::new(input);
        let part = Part::open_first(&input, raw)?;
        let format = part.format();
        let max_frames = MAX_HOURS * 3_600 * u64::from(format.sample_rate_hz);
        Cause::limit("a channel", part.declared_frames().unwrap_or(0), max_frames)?;
        Ok(Self { input, format, part, part_start: 0, position: 0, has_ended: false, concerns: Vec::new() })
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn is_live(&self) -> bool {
        self.input.lock().length().is_none()
    }

    /// The frames that have been read or passed over.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// A guess at the length, for reserving memory.
    pub fn likely_frames(&self) -> Option<u64> {
        match &self.part {
            Part::Pcm(pcm) => pcm.room_frames(&self.input.lock()),
            Part::Compressed(compressed) => compressed.likely_frames(),
        }
    }

    /// Fails if a file's size already shows that it is truncated.
    pub fn check_size(&self) -> Result<(), Cause> {
        if let Part::Pcm(pcm) = &self.part
            && let Some((declared, found)) = pcm.declared_frames().zip(pcm.room_frames(&self.input.lock()))
            && found < declared
        {
            return Err(self.truncated(declared, found));
        }
        Ok(())
    }

    /// Leaves `samples` empty at the end. After an error it holds those before the fault.
    pub fn read(&mut self, samples: &mut Vec<f32>) -> Result<(), Cause> {
        while samples.is_empty() && !self.has_ended {
            let outcome = match &mut self.part {
                Part::Pcm(pcm) => pcm.read(&mut self.input.lock(), samples).map_err(Cause::from),
                Part::Compressed(compressed) => compressed.read(samples),
            };
            let frames = (samples.len() / self.format.channels) as u64;
            if let Err(cause) = outcome {
                self.position += frames;
                return Err(cause);
            }
            self.advance(frames)?;
        }
        Ok(())
    }

    /// Moves toward `frame` as far as is quicker than reading. After `false` the place is unknown.
    pub fn approach(&mut self, frame: u64) -> Result<bool, Cause> {
        while self.position < frame && !self.has_ended {
            let frames = match &mut self.part {
                Part::Pcm(pcm) => pcm.skip(&mut self.input.lock(), frame - self.position)?,
                Part::Compressed(compressed) if self.position == 0 && compressed.can_seek() => {
                    let Some(reached) = compressed.seek(frame) else { return Ok(false) };
                    self.position = reached;
                    break;
                }
                Part::Compressed(_) => break,
            };
            self.advance(frames)?;
        }
        Ok(true)
    }

    pub fn skip_to_end(&mut self) -> Result<(), Cause> {
        while !self.has_ended {
            let frames = match &mut self.part {
                Part::Pcm(pcm) => pcm.skip(&mut self.input.lock(), u64::MAX)?,
                Part::Compressed(compressed) => compressed.discard()?,
            };
            self.advance(frames)?;
        }
        Ok(())
    }

    /// Counts the frames that the part gave. None means that it has ended.
    fn advance(&mut self, frames: u64) -> Result<(), Cause> {
        if frames == 0 {
            self.finish_part()?;
            return self.open_next_part();
        }
        let before = self.position - self.part_start;
        if let Some(declared) = self.part.declared_frames()
            && (before..before + frames).contains(&declared)
        {
            self.concerns.push(Concern::UnfinishedHeader { declared });
        }
        self.position += frames;
        Ok(())
    }

    fn finish_part(&mut self) -> Result<(), Cause> {
        let found = self.position - self.part_start;
        let unmet_length = match &self.part {
            Part::Pcm(pcm) => pcm.declared_frames().filter(|&declared| found < declared),
            Part::Compressed(compressed) => compressed.unmet_length(found)?,
        };
        if let Some(declared) = unmet_length {
            return Err(self.truncated(declared, found));
        }
        match &self.part {
            Part::Pcm(pcm) => pcm.finish(&mut self.input.lock(), self.position, &mut self.concerns)?,
            Part::Compressed(compressed) if compressed.partial_bytes > 0 => {
                self.concerns.push(Concern::PartialFrame { bytes: compressed.partial_bytes })
            }
            Part::Compressed(_) => {}
        }
        Ok(())
    }

    /// The counts are those of the current part.
    fn truncated(&self, declared: u64, found: u64) -> Cause {
        Cause::Truncated { declared: self.part_start + declared, found: self.part_start + found }
    }

    fn open_next_part(&mut self) -> Result<(), Cause> {
        let Some(kind) = self.find_next_part()? else {
            self.has_ended = true;
            return if self.position == 0 { Err(Cause::NoSamples) } else { Ok(()) };
        };
        self.part = Part::open(&self.input, kind)?;
        self.part_start = self.position;
        let Format { channels, sample_rate_hz, is_fuma } = self.format;
        let next = self.part.format();
        if next.channels != channels || next.sample_rate_hz != sample_rate_hz {
            return Err(Cause::FormatChange {
                frame: self.position,
                channels,
                sample_rate_hz,
                next_channels: next.channels,
                next_sample_rate_hz: next.sample_rate_hz,
            });
        }
        if next.is_fuma != is_fuma {
            return Err(Cause::Unsupported("B-format that is joined to other audio".into()));
        }
        Ok(())
    }

    /// Passes over tags and junk, up to a header or the end.
    fn find_next_part(&mut self) -> Result<Option<Kind>, Cause> {
        let mut input = self.input.lock();
        let mut junk_bytes = 0;
        let kind = loop {
            skip_tags(&mut input)?;
            let head = input.peek(Marker::LOOK_AHEAD)?;
            if head.is_empty() {
                break None;
            }
            match Kind::of(head, false) {
                Kind::Unknown => {
                    junk_bytes += input.skip(1)? + input.skip_until(Marker::HEADERS, u64::MAX)?
                }
                kind => break Some(kind),
            }
        };
        if junk_bytes > 0 {
            self.concerns.push(Concern::UnreadBytes { frame: self.position, bytes: junk_bytes });
        }
        Ok(kind)
    }
}
