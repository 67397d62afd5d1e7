//! One mono file for each microphone, read as one recording.

use std::path::{Path, PathBuf};

use super::{AudioReader, Format};
use crate::{Cause, Concern, Error, ReadWarning};

struct Microphone {
    reader: AudioReader,
    /// Read, but not yet matched by every other file.
    waiting: Vec<f32>,
}

impl Microphone {
    fn has_more(&mut self) -> Result<bool, Error> {
        if self.waiting.is_empty() {
            self.waiting.extend_from_slice(self.reader.next_block()?.unwrap_or_default());
        }
        Ok(!self.waiting.is_empty())
    }
}

/// A shell's `*` puts `mic10` before `mic2`, which would give wrong directions.
fn check_order(paths: &[PathBuf]) -> Result<(), Error> {
    let parts = Vec::from_iter(paths.iter().map(|path| {
        let name = path.to_string_lossy();
        let (digits, letters): (String, String) = name.chars().partition(char::is_ascii_digit);
        (letters, digits)
    }));
    let is_one_series = parts.array_windows().all(|[(a, _), (b, _)]| a == b);
    // Locales differ on whether `mic1` comes before `mic10` or after `mic19`.
    let are_prefixed = |a: &str, b: &str| a.starts_with(b) || b.starts_with(a);
    let is_sorted_as_text = parts.is_sorted_by(|(_, a), (_, b)| a <= b || are_prefixed(a, b));
    match parts.array_windows().position(|[(_, a), (_, b)]| a.len() > b.len()) {
        Some(place) if is_one_series && is_sorted_as_text => {
            let reason = format!(
                "it comes before {}, as a shell's `*` puts them: name the files in the microphones' order",
                paths[place + 1].display()
            );
            Err(Error::refused(&paths[place], reason))
        }
        _ => Ok(()),
    }
}

/// Ends with its shortest file: silence in the place of one microphone would give wrong directions.
pub(super) struct Microphones {
    microphones: Vec<Microphone>,
    format: Format,
    position: u64,
    warnings: Vec<ReadWarning>,
}

impl Microphones {
    pub fn open(paths: &[PathBuf]) -> Result<Self, Error> {
        check_order(paths)?;
        let readers = paths.iter().map(AudioReader::open).collect::<Result<Vec<_>, _>>()?;
        let Some(first) = readers.first() else {
            return Err(Error::new(Path::new("the list of files"), soundward_core::Error::ChannelCount(0)));
        };
        for reader in &readers {
            let cause = if reader.channels() != 1 {
                Cause::NotMono { channels: reader.channels(), files: paths.len() }
            } else if reader.sample_rate_hz() != first.sample_rate_hz() {
                Cause::RatesDiffer {
                    sample_rate_hz: reader.sample_rate_hz(),
                    other: first.name().into(),
                    other_sample_rate_hz: first.sample_rate_hz(),
                }
            } else {
                continue;
            };
            return Err(Error::new(reader.name(), cause));
        }
        let format = Format::new(paths.len(), first.sample_rate_hz())
            .map_err(|cause| Error::new(first.name(), cause))?;
        let microphones =
            readers.into_iter().map(|reader| Microphone { reader, waiting: Vec::new() }).collect();
        Ok(Self { microphones, format, position: 0, warnings: Vec::new() })
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn readers(&self) -> impl Iterator<Item = &AudioReader> {
        self.microphones.iter().map(|microphone| &microphone.reader)
    }

    pub fn take_warnings(&mut self) -> Vec<ReadWarning> {
        let of_files = self.microphones.iter_mut().flat_map(|microphone| microphone.reader.take_warnings());
        of_files.chain(self.warnings.drain(..)).collect()
    }

    /// Leaves `samples` empty at the end.
    pub fn read(&mut self, samples: &mut Vec<f32>) -> Result<(), Error> {
        let mut ended = None;
        for microphone in &mut self.microphones {
            if !microphone.has_more()? {
                ended.get_or_insert_with(|| microphone.reader.name().to_owned());
            }
        }
        if let Some(shortest) = ended {
            let concern = Concern::LongerChannel { frames: self.position, shortest };
            let longer = self.microphones.iter().filter(|microphone| !microphone.waiting.is_empty());
            self.warnings
                .extend(longer.map(|longer| ReadWarning::new(longer.reader.name(), concern.clone())));
            return Ok(());
        }
        let channels = self.format.channels;
        let frames = self.microphones.iter().map(|microphone| microphone.waiting.len()).min().unwrap_or(0);
        samples.resize(frames * channels, 0.0);
        for (channel, microphone) in self.microphones.iter_mut().enumerate() {
            for (frame, sample) in samples.chunks_exact_mut(channels).zip(microphone.waiting.drain(..frames))
            {
                frame[channel] = sample;
            }
        }
        self.position += frames as u64;
        Ok(())
    }
}
