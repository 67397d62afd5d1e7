use std::ops::Range;

use fearless_simd::{Level, dispatch};
use soundward_core::{Error, check_samples};

/// Frames taken in at a time: few enough to stay in the first-level cache.
const INTAKE: usize = 1024;

/// What lies beyond the ends of a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Padding {
    /// Nothing: only whole windows are framed, and frame `t` starts at `t * hop`.
    None,
    /// Half a window of the signal, mirrored about its edge sample: frame `t` is centred on `t * hop`.
    Reflect,
}

/// How a signal is cut into overlapping frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Framing {
    /// Samples in a frame.
    pub window: usize,
    /// Samples from one frame to the next: from 1 to `window`.
    pub hop: usize,
    /// The treatment of the ends.
    pub padding: Padding,
}

/// A share of a clip's frames that a thread can compute alone.
#[derive(Clone, Debug)]
pub struct Part {
    /// The samples to run through a fresh [`Framer`].
    pub samples: Range<usize>,
    /// How many of the frames that come out first are not this part's.
    pub skip: usize,
    /// The clip's frames that follow those.
    pub frames: Range<usize>,
}

impl Framing {
    fn pad(&self) -> usize {
        match self.padding {
            Padding::None => 0,
            Padding::Reflect => self.window / 2,
        }
    }

    /// The samples needed before the first frame appears.
    pub fn latency(&self) -> usize {
        (self.window - self.pad()).max(self.pad() + 1)
    }

    /// The number of frames in a clip.
    pub fn frames(&self, samples: usize) -> usize {
        if samples < self.latency() { 0 } else { 1 + (samples + 2 * self.pad() - self.window) / self.hop }
    }

    /// Splits a clip among at most `threads` threads. All parts but the last are equally long.
    pub fn parts(&self, samples: usize, threads: usize) -> Vec<Part> {
        const WORTH_A_THREAD: usize = 256;
        let frames = self.frames(samples);
        let share = frames.div_ceil(threads).max(WORTH_A_THREAD);
        let part = |first: usize| {
            let end = frames.min(first + share);
            let skip = (self.pad() + 1).div_ceil(self.hop).min(first);
            Part {
                samples: (first - skip) * self.hop..samples.min(end * self.hop + self.window),
                skip,
                frames: first..end,
            }
        };
        (0..frames).step_by(share).map(part).collect()
    }
}

/// One window of every channel.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    samples: &'a [f32],
    stride: usize,
    window: usize,
}

impl<'a> Frame<'a> {
    /// The window of one channel.
    #[inline]
    pub fn channel(&self, index: usize) -> &'a [f32] {
        &self.samples[index * self.stride..][..self.window]
    }
}

/// Cuts an interleaved stream into frames, whatever blocks it comes in.
#[derive(Clone, Debug)]
pub struct Framer {
    framing: Framing,
    channels: usize,
    /// A row per channel, of which `start..end` is not yet used up.
    rows: Vec<f32>,
    stride: usize,
    start: usize,
    end: usize,
    received: u64,
}

impl Framer {
    /// # Panics
    /// If there are no channels, or the hop is 0 or longer than the window.
    pub fn new(framing: Framing, channels: usize) -> Self {
        assert!(channels > 0);
        assert!((1..=framing.window).contains(&framing.hop));
        let stride = 2 * framing.window + 2 * INTAKE + 16;
        Self {
            framing,
            channels,
            rows: vec![0.0; channels * stride],
            stride,
            start: 0,
            end: framing.pad(),
            received: 0,
        }
    }

    /// Takes whole interleaved frames, and calls `on_frame` for each window that they complete.
    /// After an error the stream has a gap, so [`reset`](Self::reset) it.
    pub fn push(&mut self, block: &[f32], mut on_frame: impl FnMut(Frame)) -> Result<(), Error> {
        if !block.len().is_multiple_of(self.channels) {
            return Err(Error::PartialFrame { samples: block.len(), channels: self.channels });
        }
        for piece in block.chunks(INTAKE * self.channels) {
            self.take_in(piece)?;
            self.emit(&mut on_frame);
        }
        Ok(())
    }

    /// Ends the stream: gives the frames that reach into the padding, and resets.
    pub fn finish(&mut self, mut on_frame: impl FnMut(Frame)) {
        if self.started() {
            let pad = self.framing.pad();
            self.make_room(pad);
            for row in self.rows.chunks_exact_mut(self.stride) {
                (0..pad).for_each(|i| row[self.end + i] = row[self.end - 2 - i]);
            }
            self.end += pad;
            self.emit(&mut on_frame);
        }
        self.reset();
    }

    /// Forgets the stream so far.
    pub fn reset(&mut self) {
        self.start = 0;
        self.end = self.framing.pad();
        self.received = 0;
    }

    fn started(&self) -> bool {
        self.received > self.framing.pad() as u64
    }

    fn take_in(&mut self, piece: &[f32]) -> Result<(), Error> {
        let frames = piece.len() / self.channels;
        let was_started = self.started();
        self.make_room(frames);
        let rows = &mut self.rows[self.end..];
        let stride = self.stride;
        let channels = self.channels;
        dispatch!(Level::new(), _ => {
            // Constant channel counts let the compiler use shuffles.
            match channels {
                2 => deinterleave(piece, 2, rows, stride),
                4 => deinterleave(piece, 4, rows, stride),
                _ => deinterleave(piece, channels, rows, stride),
            }
            check_samples(piece, channels, self.received)
        })?;
        self.end += frames;
        self.received += frames as u64;
        if self.started() && !was_started {
            let pad = self.framing.pad();
            for row in self.rows.chunks_exact_mut(self.stride) {
                (0..pad).for_each(|i| row[i] = row[2 * pad - i]);
            }
        }
        Ok(())
    }

    fn make_room(&mut self, frames: usize) {
        if self.end + frames > self.stride {
            // The final reflection reads back further than the next frame does.
            let keep_from = self.start.min(self.end - self.framing.pad() - 1);
            for row in self.rows.chunks_exact_mut(self.stride) {
                row.copy_within(keep_from..self.end, 0);
            }
            self.start -= keep_from;
            self.end -= keep_from;
        }
    }

    fn emit(&mut self, on_frame: &mut impl FnMut(Frame)) {
        let Framing { window, hop, .. } = self.framing;
        while self.started() && self.start + window <= self.end {
            on_frame(Frame { samples: &self.rows[self.start..], stride: self.stride, window });
            self.start += hop;
        }
    }
}

#[inline(always)]
fn deinterleave(piece: &[f32], channels: usize, rows: &mut [f32], stride: usize) {
    for (channel, row) in rows.chunks_mut(stride).enumerate().take(channels) {
        for (sample, frame) in row.iter_mut().zip(piece.chunks_exact(channels)) {
            *sample = frame[channel];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn framed(framing: Framing, samples: &[f32], channels: usize, block: usize) -> Vec<Vec<f32>> {
        let mut framer = Framer::new(framing, channels);
        let mut frames = Vec::new();
        let mut keep = |frame: Frame| frames.push(frame.channel(channels - 1).to_vec());
        samples.chunks(block * channels).for_each(|block| framer.push(block, &mut keep).unwrap());
        framer.finish(&mut keep);
        frames
    }

    #[test]
    fn frames_match_direct_indexing_for_any_block_size_and_split() {
        for (window, hop) in [(512, 300), (320, 160), (9, 9), (8, 1), (3000, 7)] {
            for padding in [Padding::None, Padding::Reflect] {
                for (length, channels) in [(0, 1), (256, 2), (257, 2), (6000, 3), (5003, 4)] {
                    let framing = Framing { window, hop, padding };
                    let samples = crate::noise(length * channels, 2);
                    let at = |padded: usize| {
                        let index = padded.abs_diff(framing.pad());
                        samples[index.min(2 * (length - 1) - index) * channels + channels - 1]
                    };
                    let expected: Vec<Vec<f32>> = (0..framing.frames(length))
                        .map(|t| (0..window).map(|n| at(t * hop + n)).collect())
                        .collect();
                    for block in [1, 97, 10_000] {
                        assert_eq!(framed(framing, &samples, channels, block), expected);
                    }
                    for part in framing.parts(length, 3) {
                        let own = &samples[part.samples.start * channels..part.samples.end * channels];
                        let found = framed(framing, own, channels, 10_000);
                        assert_eq!(found[part.skip..][..part.frames.len()], expected[part.frames]);
                    }
                }
            }
        }
    }
}
