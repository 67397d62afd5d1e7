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

/// What a header says.
#[derive(Clone, Copy)]
struct Format {
    channels: usize,
    sample_rate_hz: u32,
    frames: Option<u64>,
}

enum Source {
    Pcm(Pcm),
    Compressed(Compressed),
    Live(Live),
}

/// Reads WAV (RF64 and BWF too), FLAC, Ogg Vorbis, AIFF, MP3 and NIST SPHERE, told apart by their
/// contents. A file that ends early or holds a NaN is an error.
pub struct AudioReader {
    path: PathBuf,
    format: Format,
    source: Source,
    position: u64,
    block: Vec<f32>,
}

impl AudioReader {
    /// Opens a file and checks its header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        in_file(path, || {
            let (mut file, mut magic) = (File::open(path)?, Vec::new());
            (&mut file).take(4).read_to_end(&mut magic)?;
            file.rewind()?;
            let pcm = |(format, pcm)| (format, Source::Pcm(pcm));
            let (format, source) = match &magic[..] {
                b"" => return Err(Cause::Empty),
                b"RIFX" => return Err(Cause::Unsupported("big-endian WAV (RIFX)".into())),
                b"RIFF" | b"RF64" | b"BW64" => pcm(wav::open(file)?),
                b"NIST" => pcm(sphere::open(file)?),
                _ => Compressed::open(file).map(|(format, source)| (format, Source::Compressed(source)))?,
            };
            check_format(format.channels, format.sample_rate_hz)?;
            Cause::limit(
                "a channel",
                format.frames.unwrap_or(0),
                MAX_HOURS * 3_600 * u64::from(format.sample_rate_hz),
            )?;
            Ok(Self { path: path.into(), format, source, position: 0, block: Vec::new() })
        })
    }

    /// Reads WAV or raw PCM as it arrives. `name` is for error messages.
    pub fn live(name: &str, input: impl Read + 'static, raw: Option<RawFormat>) -> Result<Self, Error> {
        let (format, source) = in_file(name.as_ref(), || Live::open(Box::new(input), raw))?;
        Ok(Self { path: name.into(), format, source: Source::Live(source), position: 0, block: Vec::new() })
    }

    /// The file's path, or the stream's name.
    pub fn name(&self) -> &Path {
        &self.path
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.format.channels
    }

    /// Frames per second.
    pub fn sample_rate_hz(&self) -> u32 {
        self.format.sample_rate_hz
    }

    /// The number of frames. Where the header does not give it exactly, this decodes the file.
    pub fn frames(&self) -> Result<u64, Error> {
        if let Some(frames) = self.format.frames {
            return Ok(frames);
        }
        if let Source::Live(_) = self.source {
            return Err(Error::new(
                &self.path,
                Cause::Unsupported("asking a live stream for its length".into()),
            ));
        }
        let mut copy = Self::open(&self.path)?;
        while copy.next_block()?.is_some() {}
        Ok(copy.position)
    }

    /// The next interleaved block, or `None` at the end.
    pub fn next_block(&mut self) -> Result<Option<&[f32]>, Error> {
        in_file(&self.path, || {
            self.block.clear();
            match &mut self.source {
                Source::Pcm(source) => source.read(&mut self.block)?,
                Source::Live(source) => source.read(&mut self.block)?,
                Source::Compressed(source) => source.read(&mut self.block)?,
            }
            check_samples(&self.block, self.format.channels, self.position)?;
            self.position += (self.block.len() / self.format.channels) as u64;
            match self.format.frames {
                _ if !self.block.is_empty() => Ok(Some(&self.block[..])),
                Some(declared) if self.position < declared => {
                    Err(Cause::Truncated { declared, found: self.position })
                }
                _ if self.position == 0 => Err(Cause::NoSamples),
                _ => Ok(None),
            }
        })
    }

    /// Gives the whole file to `on_block` at another rate, in constant memory.
    pub fn stream<E: From<Error> + From<soundward_core::Error>>(
        mut self,
        sample_rate_hz: u32,
        mut on_block: impl FnMut(&[f32]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut resampler = Resampler::new(self.channels(), self.sample_rate_hz(), sample_rate_hz)?;
        while let Some(block) = self.next_block()? {
            resampler.push(block, &mut on_block)?;
        }
        resampler.finish(on_block)
    }

    /// Reads up to `frames` frames from `start` on. Uncompressed files seek there.
    pub fn read(mut self, start: u64, frames: u64) -> Result<Audio, Error> {
        let (Format { channels, sample_rate_hz, .. }, end) = (self.format, start.saturating_add(frames));
        let check_size = |path: &Path, samples: u64| {
            in_file(path, || Cause::limit("audio that is read whole", samples, MAX_HELD_SAMPLES))
        };
        check_size(&self.path, self.format.frames.unwrap_or(0).min(frames) * channels as u64)?;
        let mut samples = Vec::new();
        if let Source::Pcm(source) = &mut self.source {
            self.position = start.min(self.format.frames.unwrap_or(0));
            samples = in_file(&self.path, || source.seek(self.position, frames))?;
        }
        while self.position < end {
            let first = self.position;
            let Some(block) = self.next_block()? else { break };
            let place = |frame: u64| {
                frame.saturating_sub(first).min((block.len() / channels) as u64) as usize * channels
            };
            samples.extend_from_slice(&block[place(start)..place(end)]);
            check_size(&self.path, samples.len() as u64)?;
        }
        in_file(&self.path, || Ok(Audio::new(samples, channels, sample_rate_hz)?))
    }
}

/// Reads a whole file.
pub fn read_audio(path: impl AsRef<Path>) -> Result<Audio, Error> {
    AudioReader::open(path)?.read(0, u64::MAX)
}
