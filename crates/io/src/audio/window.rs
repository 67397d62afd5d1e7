//! Symphonia's view of the input. It ends where a joined file or a tag starts: reading on, Symphonia
//! would drop the audio around the joint, or find frames in a tag's picture.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom};

use symphonia::core::io::MediaSource;

use super::{input::SharedInput, marker::Marker};

pub(super) struct Window {
    pub input: SharedInput,
    /// The offset that Symphonia takes for 0.
    pub start: u64,
    /// No marker counts before this offset, since the part's own header is one.
    pub header_end: u64,
    pub markers: &'static [Marker],
    pub is_seekable: bool,
}

impl Read for Window {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut input = self.input.lock();
        let bytes = match self.header_end.saturating_sub(input.position()) {
            0 => input.peek_until(self.markers, 1, buffer.len())?,
            header_bytes => input.peek_until(&[], 1, buffer.len().min(header_bytes as usize))?,
        };
        buffer[..bytes.len()].copy_from_slice(bytes);
        let count = bytes.len();
        input.skip(count as u64)?;
        Ok(count)
    }
}

impl Seek for Window {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => (self.input.lock().position() - self.start).checked_add_signed(step),
            SeekFrom::End(step) => self.byte_len().and_then(|length| length.checked_add_signed(step)),
        };
        let offset = offset.ok_or(ErrorKind::InvalidInput)?;
        self.input.lock().seek(self.start.saturating_add(offset))?;
        Ok(offset)
    }
}

impl MediaSource for Window {
    fn is_seekable(&self) -> bool {
        self.is_seekable
    }

    fn byte_len(&self) -> Option<u64> {
        Some(self.input.lock().length()?.saturating_sub(self.start))
    }
}
