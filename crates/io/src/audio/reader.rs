use std::{
    fmt,
    io::Read,
    path::{Path, PathBuf},
};

use soundward_core::{Audio, check_samples};
use soundward_dsp::Resampler;

use super::{Format, RawFormat, input::Input, microphones::Microphones, recording::Recording};
use crate::{Cause, Error, ReadWarning, error::in_file};

/// The most samples that are held in memory at once: 8 GiB.
const MAX_HELD_SAMPLES: u64 = 1 << 31;
/// The most that is reserved on a header's word, which is not checked until the file ends.
const MAX_RESERVED_SAMPLES: u64 = MAX_HELD_SAMPLES / 8;

/// Samples that are read ahead at a time: worth waking a thread for, and still within its cache.
const BATCH_SAMPLES: usize = 1 << 17;

enum Source {
    Recording(Recording),
    Microphones(Microphones),
}

enum State {
    Reading,
    /// To be reported once the audio before it has been given.
    Failed(Error),
    Ended,
}

/// Reads WAV (RF64, BWF and B-format too), FLAC, Ogg Vorbis, AIFF, MP3 and NIST SPHERE from a file or a
/// pipe, told apart by their contents.
///
/// All the audio is read, past a header's length and through files that were joined, or else a
/// [warning](Self::take_warnings) says what was left. A file that ends early or holds a NaN gives the audio
/// before the fault, and then an error.
///
/// ```no_run
/// let mut reader = soundward_io::AudioReader::open("meeting.wav")?;
/// let mut peak = 0f32;
/// while let Some(block) = reader.next_block()? {
///     peak = block.iter().fold(peak, |peak, sample| peak.max(sample.abs()));
/// }
/// for warning in reader.take_warnings() {
///     eprintln!("{warning}");
/// }
/// # Ok::<(), soundward_io::Error>(())
/// ```
pub struct AudioReader {
    name: PathBuf,
    raw: Option<RawFormat>,
    source: Source,
    state: State,
    block: Vec<f32>,
}

impl fmt::Debug for AudioReader {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("AudioReader")
            .field("name", &self.name)
            .field("format", &self.format())
            .field("position", &self.position())
            .finish_non_exhaustive()
    }
}

impl AudioReader {
    /// Opens a file, a named pipe or `/dev/stdin`, and checks its header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(path, None)
    }

    /// As [`open`](Self::open), but what has no header is read as `raw`.
    pub fn open_with(path: impl AsRef<Path>, raw: Option<RawFormat>) -> Result<Self, Error> {
        let path = path.as_ref();
        let recording = in_file(path, || Recording::open(Input::open(path)?, raw))?;
        Ok(Self::new(path.into(), raw, Source::Recording(recording)))
    }

    /// Reads audio as it arrives. What has no header is read as `raw`. `name` is for messages.
    pub fn live(
        name: &str,
        input: impl Read + Send + 'static,
        raw: Option<RawFormat>,
    ) -> Result<Self, Error> {
        let recording = in_file(name.as_ref(), || Recording::open(Input::pipe(input), raw))?;
        Ok(Self::new(name.into(), raw, Source::Recording(recording)))
    }

    /// Reads one mono file for each microphone, as channels in this order. They must start together and
    /// have one rate. Reading ends with the shortest, and a warning names each file that is longer.
    ///
    /// A single path is opened as [`open`](Self::open) does, with all its channels.
    pub fn open_channels(paths: &[PathBuf]) -> Result<Self, Error> {
        if let [path] = paths {
            return Self::open(path);
        }
        let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        Ok(Self::new(names.join(" + ").into(), None, Source::Microphones(Microphones::open(paths)?)))
    }

    fn new(name: PathBuf, raw: Option<RawFormat>, source: Source) -> Self {
        Self { name, raw, source, state: State::Reading, block: Vec::new() }
    }

    fn format(&self) -> Format {
        match &self.source {
            Source::Recording(recording) => recording.format(),
            Source::Microphones(microphones) => microphones.format(),
        }
    }

    fn position(&self) -> u64 {
        match &self.source {
            Source::Recording(recording) => recording.position(),
            Source::Microphones(microphones) => microphones.position(),
        }
    }

    /// The file's path, the stream's name, or the microphones' paths joined by ` + `.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.format().channels
    }

    /// Frames per second.
    pub fn sample_rate_hz(&self) -> u32 {
        self.format().sample_rate_hz
    }

    /// Whether the header marks the channels as Furse-Malham B-format, as in `.amb`. They are given as stored.
    pub fn is_fuma(&self) -> bool {
        self.format().is_fuma
    }

    /// Whether the audio comes from a pipe or the like, which can be read only once.
    pub fn is_live(&self) -> bool {
        match &self.source {
            Source::Recording(recording) => recording.is_live(),
            Source::Microphones(microphones) => microphones.readers().any(Self::is_live),
        }
    }

    /// What has been noticed since the last call. Most of it shows only at the end of the audio.
    pub fn take_warnings(&mut self) -> Vec<ReadWarning> {
        match &mut self.source {
            Source::Recording(recording) => {
                recording.concerns.drain(..).map(|concern| ReadWarning::new(&self.name, concern)).collect()
            }
            Source::Microphones(microphones) => microphones.take_warnings(),
        }
    }

    /// The number of frames that reading gives, which for a truncated file are those before the cut.
    /// This goes through the file, unless it is uncompressed or FLAC and its header is right.
    pub fn frames(&self) -> Result<u64, Error> {
        if self.is_live() {
            return Err(Error::new(
                &self.name,
                Cause::Unsupported("asking a live stream for its length".into()),
            ));
        }
        if let Source::Microphones(microphones) = &self.source {
            return microphones.readers().try_fold(u64::MAX, |least, reader| Ok(least.min(reader.frames()?)));
        }
        let mut copy = Self::open_with(&self.name, self.raw)?;
        let last_frame = copy.likely_frames().saturating_sub(1);
        match copy.approach(last_frame).and_then(|()| copy.skip_to_end()) {
            Err(error) if copy.position() == 0 || matches!(error.cause, Cause::System(_)) => Err(error),
            _ => Ok(copy.position()),
        }
    }

    /// Passes over the rest, mostly without decoding it, and returns the number of frames in all. Unlike
    /// [`frames`](Self::frames), this fails on a truncated file, and gathers the warnings.
    pub fn skip_to_end(&mut self) -> Result<u64, Error> {
        if let (Source::Recording(recording), State::Reading) = (&mut self.source, &self.state) {
            self.state = State::Ended;
            in_file(&self.name, || recording.skip_to_end())?;
        }
        while self.next_block()?.is_some() {}
        Ok(self.position())
    }

    /// The next interleaved block, or `None` at the end. An error ends the audio too.
    pub fn next_block(&mut self) -> Result<Option<&[f32]>, Error> {
        self.block.clear();
        if let State::Reading = self.state
            && let Err(error) = self.fill_block()
        {
            self.state = State::Failed(error);
        }
        if !self.block.is_empty() {
            return Ok(Some(&self.block));
        }
        match std::mem::replace(&mut self.state, State::Ended) {
            State::Failed(error) => Err(error),
            State::Reading | State::Ended => Ok(None),
        }
    }

    /// After an error, the block holds the frames before the fault.
    fn fill_block(&mut self) -> Result<(), Error> {
        let first = self.position();
        let outcome = match &mut self.source {
            Source::Recording(recording) => in_file(&self.name, || recording.read(&mut self.block)),
            Source::Microphones(microphones) => return microphones.read(&mut self.block),
        };
        let channels = self.channels();
        if let Err(error) = check_samples(&self.block, channels, first) {
            let good_frames = match error {
                soundward_core::Error::BadSample { frame, .. } => (frame - first) as usize,
                _ => 0,
            };
            self.block.truncate(good_frames * channels);
            return Err(Error::new(&self.name, error));
        }
        outcome
    }

    /// Gives all the audio to `on_block` at another rate, in constant memory, even that just before a fault.
    /// A free thread of rayon's decodes and resamples ahead; a live stream's blocks are given as they come.
    pub fn stream<E: From<Error> + From<soundward_core::Error>>(
        &mut self,
        sample_rate_hz: u32,
        mut on_block: impl FnMut(&[f32]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut resampler = Resampler::new(self.channels(), self.sample_rate_hz(), sample_rate_hz)?;
        let outcome = if self.is_live() {
            loop {
                match self.next_block() {
                    Ok(Some(block)) => resampler.push(block, &mut on_block)?,
                    end => break end.map(drop),
                }
            }
        } else {
            let mut ready = Vec::new();
            let mut next = Vec::new();
            let mut more = self.fill_batch(&mut resampler, &mut ready);
            while let Ok(true) = more {
                rayon::in_place_scope(|scope| {
                    scope.spawn(|_| more = self.fill_batch(&mut resampler, &mut next));
                    on_block(&ready)
                })?;
                std::mem::swap(&mut ready, &mut next);
            }
            on_block(&ready)?;
            more.map(drop)
        };
        resampler.finish(on_block)?;
        Ok(outcome?)
    }

    /// Says whether there may be more.
    fn fill_batch(&mut self, resampler: &mut Resampler, batch: &mut Vec<f32>) -> Result<bool, Error> {
        batch.clear();
        while batch.len() < BATCH_SAMPLES {
            let Some(block) = self.next_block()? else { return Ok(false) };
            let keep = |samples: &[f32]| {
                batch.extend_from_slice(samples);
                Ok::<_, soundward_core::Error>(())
            };
            resampler.push(block, keep).map_err(|error| Error::new(&self.name, error))?;
        }
        Ok(true)
    }

    /// Reads up to `frames` frames from `start` on. Uncompressed and FLAC files seek there.
    pub fn read(mut self, start: u64, frames: u64) -> Result<Audio, Error> {
        self.read_range(start, frames)
    }

    /// Reads all that is left. Unlike [`read`](Self::read) it keeps the reader, for its warnings.
    pub fn read_to_end(&mut self) -> Result<Audio, Error> {
        self.read_range(self.position(), u64::MAX)
    }

    fn read_range(&mut self, start: u64, frames: u64) -> Result<Audio, Error> {
        let Format { channels, sample_rate_hz, .. } = self.format();
        let end = start.saturating_add(frames);
        if let Source::Recording(recording) = &self.source {
            in_file(&self.name, || recording.check_size())?;
        }
        let likely_frames = self.likely_frames().saturating_sub(start).min(frames);
        self.approach(start)?;
        let likely_samples = likely_frames.saturating_mul(channels as u64);
        self.check_held(likely_samples)?;
        let mut samples = soundward_dsp::zeroed(likely_samples.min(MAX_RESERVED_SAMPLES) as usize);
        samples.clear();
        // A fault may lie among the frames that have been counted.
        while self.position() < end || matches!(self.state, State::Failed(_)) {
            let first = self.position();
            let Some(block) = self.next_block()? else { break };
            let place = |frame: u64| {
                frame.saturating_sub(first).min((block.len() / channels) as u64) as usize * channels
            };
            samples.extend_from_slice(&block[place(start)..place(end)]);
            self.check_held(samples.len() as u64)?;
        }
        in_file(&self.name, || Ok(Audio::new(samples, channels, sample_rate_hz)?))
    }

    /// A guess at the length, or 0.
    fn likely_frames(&self) -> u64 {
        if let Source::Recording(recording) = &self.source {
            recording.likely_frames().unwrap_or(0)
        } else {
            0
        }
    }

    /// Moves toward `frame` as far as is quicker than reading.
    fn approach(&mut self, frame: u64) -> Result<(), Error> {
        if let Source::Recording(recording) = &mut self.source
            && !in_file(&self.name, || recording.approach(frame))?
        {
            // Symphonia's search fails when it lands in the last packet.
            *self = Self::open_with(&self.name, self.raw)?;
        }
        Ok(())
    }

    fn check_held(&self, samples: u64) -> Result<(), Error> {
        in_file(&self.name, || Cause::limit("audio that is read whole", samples, MAX_HELD_SAMPLES))
    }
}

/// Reads a whole file. [`AudioReader::read_to_end`] does so too, and keeps the warnings.
pub fn read_audio(path: impl AsRef<Path>) -> Result<Audio, Error> {
    AudioReader::open(path)?.read_to_end()
}
