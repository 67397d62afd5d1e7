//! Audio files, read a block at a time.

mod compressed;
mod live;
mod pcm;
mod sphere;
mod wav;

use std::{
    fs::File,
    io::{Read, Seek},
    path::{Path, PathBuf},
};

use compressed::Compressed;
use live::Live;
pub use live::RawFormat;
pub use pcm::Encoding;
use pcm::Pcm;
use soundward_core::{Audio, check_format, check_samples};
use soundward_dsp::Resampler;
pub use wav::write_wav;

use crate::{Cause, Error, error::in_file};

const MAX_HOURS: u64 = 1_000;
/// The most samples that are held in memory at once: 8 GiB.
const MAX_HELD_SAMPLES: u64 = 1 << 31;

/// Samples that are read ahead at a time: worth waking a thread for, and still within its cache.
const BATCH_SAMPLES: usize = 1 << 17;

/// What a header says.
#[derive(Clone, Copy)]
struct Format {
    channels: usize,
    sample_rate_hz: u32,
    frames: Option<u64>,
}

enum Source {
    Stored(Stored),
    Live(Live),
}

enum Stored {
    Pcm(Pcm),
    Compressed(Compressed),
}

impl Stored {
    fn read(&mut self, samples: &mut Vec<f32>) -> Result<(), Cause> {
        match self {
            Self::Pcm(source) => source.read(samples),
            Self::Compressed(source) => source.read(samples),
        }
    }
}

/// Reads WAV (RF64 and BWF too), FLAC, Ogg Vorbis, AIFF, MP3 and NIST SPHERE, told apart by their
/// contents. A file that ends early or holds a NaN is an error.
pub struct AudioReader {
    place: Place,
    source: Source,
    block: Vec<f32>,
}

/// How far reading has come.
struct Place {
    path: PathBuf,
    format: Format,
    position: u64,
}

impl Place {
    /// Fills `block` with `read`, checks it, and says whether there was more.
    fn advance(
        &mut self,
        block: &mut Vec<f32>,
        read: impl FnOnce(&mut Vec<f32>) -> Result<(), Cause>,
    ) -> Result<bool, Error> {
        in_file(&self.path, || {
            block.clear();
            read(block)?;
            check_samples(block, self.format.channels, self.position)?;
            self.position += (block.len() / self.format.channels) as u64;
            match self.format.frames {
                _ if !block.is_empty() => Ok(true),
                Some(declared) if self.position < declared => {
                    Err(Cause::Truncated { declared, found: self.position })
                }
                _ if self.position == 0 => Err(Cause::NoSamples),
                _ => Ok(false),
            }
        })
    }
}

impl AudioReader {
    /// Opens a file and checks its header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        in_file(path, || {
            let (mut file, mut magic) = (File::open(path)?, Vec::new());
            (&mut file).take(4).read_to_end(&mut magic)?;
            file.rewind()?;
            let pcm = |(format, pcm)| (format, Stored::Pcm(pcm));
            let (format, source) = match &magic[..] {
                b"" => return Err(Cause::Empty),
                b"RIFX" => return Err(Cause::Unsupported("big-endian WAV (RIFX)".into())),
                b"RIFF" | b"RF64" | b"BW64" => pcm(wav::open(file)?),
                b"NIST" => pcm(sphere::open(file)?),
                _ => Compressed::open(file).map(|(format, source)| (format, Stored::Compressed(source)))?,
            };
            check_format(format.channels, format.sample_rate_hz)?;
            Cause::limit(
                "a channel",
                format.frames.unwrap_or(0),
                MAX_HOURS * 3_600 * u64::from(format.sample_rate_hz),
            )?;
            Ok(Self {
                place: Place { path: path.into(), format, position: 0 },
                source: Source::Stored(source),
                block: Vec::new(),
            })
        })
    }

    /// Reads WAV or raw PCM as it arrives. `name` is for error messages.
    pub fn live(name: &str, input: impl Read + 'static, raw: Option<RawFormat>) -> Result<Self, Error> {
        let (format, source) = in_file(name.as_ref(), || Live::open(Box::new(input), raw))?;
        Ok(Self {
            place: Place { path: name.into(), format, position: 0 },
            source: Source::Live(source),
            block: Vec::new(),
        })
    }

    /// The file's path, or the stream's name.
    pub fn name(&self) -> &Path {
        &self.place.path
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.place.format.channels
    }

    /// Frames per second.
    pub fn sample_rate_hz(&self) -> u32 {
        self.place.format.sample_rate_hz
    }

    /// The number of frames. Where the header does not give it exactly, this decodes the file.
    pub fn frames(&self) -> Result<u64, Error> {
        if let Some(frames) = self.place.format.frames {
            return Ok(frames);
        }
        if let Source::Live(_) = self.source {
            return Err(Error::new(
                &self.place.path,
                Cause::Unsupported("asking a live stream for its length".into()),
            ));
        }
        let mut copy = Self::open(&self.place.path)?;
        while copy.next_block()?.is_some() {}
        Ok(copy.place.position)
    }

    /// The next interleaved block, or `None` at the end.
    pub fn next_block(&mut self) -> Result<Option<&[f32]>, Error> {
        let more = self.place.advance(&mut self.block, |block| match &mut self.source {
            Source::Stored(source) => source.read(block),
            Source::Live(source) => source.read(block),
        })?;
        Ok(more.then_some(&self.block))
    }

    /// Gives the whole file to `on_block` at another rate, in constant memory. A free thread of
    /// rayon's decodes and resamples ahead; a live stream's blocks are given as they come.
    pub fn stream<E: From<Error> + From<soundward_core::Error>>(
        mut self,
        sample_rate_hz: u32,
        mut on_block: impl FnMut(&[f32]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut resampler = Resampler::new(self.channels(), self.sample_rate_hz(), sample_rate_hz)?;
        let Self { place, source: Source::Stored(source), block } = &mut self else {
            while let Some(block) = self.next_block()? {
                resampler.push(block, &mut on_block)?;
            }
            return resampler.finish(on_block);
        };
        let mut fill = |batch: &mut Vec<f32>| {
            batch.clear();
            while batch.len() < BATCH_SAMPLES {
                if !place.advance(block, |block| source.read(block))? {
                    return Ok(false);
                }
                let keep = |samples: &[f32]| {
                    batch.extend_from_slice(samples);
                    Ok(())
                };
                resampler
                    .push(block, keep)
                    .map_err(|error: soundward_core::Error| Error::new(&place.path, error))?;
            }
            Ok::<_, Error>(true)
        };
        let (mut ready, mut next) = (Vec::new(), Vec::new());
        let mut more = fill(&mut ready);
        while let Ok(true) = more {
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| more = fill(&mut next));
                on_block(&ready)
            })?;
            std::mem::swap(&mut ready, &mut next);
        }
        on_block(&ready)?;
        more?;
        resampler.finish(on_block)
    }

    /// Reads up to `frames` frames from `start` on. Uncompressed and FLAC files seek there.
    pub fn read(mut self, start: u64, frames: u64) -> Result<Audio, Error> {
        let (Format { channels, sample_rate_hz, .. }, end) =
            (self.place.format, start.saturating_add(frames));
        let check_size = |path: &Path, samples: u64| {
            in_file(path, || Cause::limit("audio that is read whole", samples, MAX_HELD_SAMPLES))
        };
        let declared =
            self.place.format.frames.unwrap_or(0).saturating_sub(start).min(frames) * channels as u64;
        check_size(&self.place.path, declared)?;
        // A compressed file's claim is not checked until it ends.
        let mut samples = soundward_dsp::zeroed(declared.min(MAX_HELD_SAMPLES / 8) as usize);
        samples.clear();
        match &mut self.source {
            Source::Stored(Stored::Pcm(source)) => {
                self.place.position = start.min(self.place.format.frames.unwrap_or(0));
                in_file(&self.place.path, || source.seek(self.place.position))?;
            }
            Source::Stored(Stored::Compressed(source)) if source.can_seek && start > 0 => {
                match source.seek(start) {
                    Some(position) => self.place.position = position,
                    // Symphonia's search fails when it lands in the last packet.
                    None => self = Self::open(&self.place.path)?,
                }
            }
            _ => {}
        }
        while self.place.position < end {
            let first = self.place.position;
            let Some(block) = self.next_block()? else { break };
            let place = |frame: u64| {
                frame.saturating_sub(first).min((block.len() / channels) as u64) as usize * channels
            };
            samples.extend_from_slice(&block[place(start)..place(end)]);
            check_size(&self.place.path, samples.len() as u64)?;
        }
        in_file(&self.place.path, || Ok(Audio::new(samples, channels, sample_rate_hz)?))
    }
}

/// Reads a whole file.
pub fn read_audio(path: impl AsRef<Path>) -> Result<Audio, Error> {
    AudioReader::open(path)?.read(0, u64::MAX)
}
