//! The bytes of a file or a pipe, with a look ahead.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Seek, SeekFrom},
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use super::marker::Marker;

pub(super) const BLOCK_BYTES: usize = 1 << 16;

enum Origin {
    File { file: File, length: u64 },
    Pipe(Box<dyn Read + Send>),
}

pub(super) struct Input {
    origin: Origin,
    /// `buffer[start..end]` has arrived, and has not been consumed.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// The offset of `buffer[start]`.
    position: u64,
}

impl Input {
    /// Whatever is not a regular file is read as a pipe.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = match File::open(path) {
            Ok(file) => file,
            // Standard input has no such path on Windows, nor on Linux when it is a socket.
            Err(_) if path == "/dev/stdin" => return Ok(Self::pipe(io::stdin())),
            Err(error) => return Err(error),
        };
        let metadata = file.metadata()?;
        Ok(if metadata.is_file() {
            Self::new(Origin::File { file, length: metadata.len() })
        } else {
            Self::pipe(file)
        })
    }

    pub fn pipe(pipe: impl Read + Send + 'static) -> Self {
        Self::new(Origin::Pipe(Box::new(pipe)))
    }

    fn new(origin: Origin) -> Self {
        Self { origin, buffer: Vec::new(), start: 0, end: 0, position: 0 }
    }

    /// `None` for a pipe.
    pub fn length(&self) -> Option<u64> {
        match self.origin {
            Origin::File { length, .. } => Some(length),
            Origin::Pipe(_) => None,
        }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// All that has arrived, after waiting for `wanted` bytes. There are fewer only at the end.
    pub fn peek(&mut self, wanted: usize) -> io::Result<&[u8]> {
        while self.end - self.start < wanted {
            self.buffer.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            self.start = 0;
            self.buffer.resize(self.buffer.len().max(wanted).max(BLOCK_BYTES), 0);
            let free = &mut self.buffer[self.end..];
            let arrived = match &mut self.origin {
                Origin::File { file, .. } => file.read(free),
                Origin::Pipe(pipe) => pipe.read(free),
            };
            match arrived {
                Ok(0) => break,
                Ok(count) => self.end += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(&self.buffer[self.start..self.end])
    }

    /// As `peek`, from `offset` bytes ahead.
    pub fn peek_at(&mut self, offset: usize, wanted: usize) -> io::Result<&[u8]> {
        Ok(self.peek(offset + wanted)?.get(offset..).unwrap_or_default())
    }

    /// As `peek`, but no more than `most` bytes, and the first of the `markers` counts as the end.
    pub fn peek_until(&mut self, markers: &[Marker], wanted: usize, most: usize) -> io::Result<&[u8]> {
        let arrived = self.peek(wanted)?.len().min(most);
        let mut clear = 0;
        loop {
            let rest = &self.peek(0)?[clear..arrived];
            clear +=
                markers.iter().filter_map(|marker| marker.first_candidate(rest)).min().unwrap_or(rest.len());
            // Telling a marker may mean waiting for a pipe, so what precedes it is given first.
            if clear >= wanted.min(arrived) || self.is_at_marker(markers, clear)? {
                return Ok(&self.peek(0)?[..clear]);
            }
            clear += 1;
        }
    }

    pub fn is_at_marker(&mut self, markers: &[Marker], offset: usize) -> io::Result<bool> {
        let ahead = self.peek_at(offset, Marker::LOOK_AHEAD)?;
        Ok(markers.iter().any(|marker| marker.starts(ahead)))
    }

    /// Consumes `count` bytes, or all that are left, and says how many.
    pub fn skip(&mut self, count: u64) -> io::Result<u64> {
        let from = self.position;
        let to = from.saturating_add(count);
        if let Some(length) = self.length().filter(|_| count > (self.end - self.start) as u64) {
            self.seek(to.min(length).max(from))?;
        } else {
            while self.position < to && !self.peek(1)?.is_empty() {
                let step = (to - self.position).min((self.end - self.start) as u64);
                self.start += step as usize;
                self.position += step;
            }
        }
        Ok(self.position - from)
    }

    /// Consumes all before the first of the `markers` or the offset `end`, and says how many bytes.
    pub fn skip_until(&mut self, markers: &[Marker], end: u64) -> io::Result<u64> {
        let from = self.position;
        while self.position < end
            && let bytes @ 1.. = self.peek_until(markers, 1, BLOCK_BYTES)?.len()
        {
            self.skip((bytes as u64).min(end - self.position))?;
        }
        Ok(self.position - from)
    }

    /// Consumes and returns `count` bytes, or all that are left.
    pub fn take(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let arrived = self.peek(count)?;
        let bytes = arrived[..count.min(arrived.len())].to_vec();
        self.skip(bytes.len() as u64)?;
        Ok(bytes)
    }

    /// Returns the bytes that were consumed last.
    pub fn put_back(&mut self, bytes: &[u8]) {
        self.buffer.splice(..self.start, bytes.iter().copied());
        self.end = self.end - self.start + bytes.len();
        self.start = 0;
        self.position = self.position.saturating_sub(bytes.len() as u64);
    }

    pub fn seek(&mut self, position: u64) -> io::Result<()> {
        let Origin::File { file, .. } = &mut self.origin else { return Err(ErrorKind::NotSeekable.into()) };
        self.position = file.seek(SeekFrom::Start(position))?;
        self.start = self.end;
        Ok(())
    }
}

/// Symphonia owns what it reads from, but the input is needed again for the next part.
#[derive(Clone)]
pub(super) struct SharedInput(Arc<Mutex<Input>>);

impl SharedInput {
    pub fn new(input: Input) -> Self {
        Self(Arc::new(Mutex::new(input)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Input> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
