use std::{f64::consts::TAU, ops::Range, sync::Arc};

use fearless_simd::{f32x16, prelude::*};
use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use crate::{
    Frame,
    vector::{LANES, Lanes, flat, flat_mut, load},
};

/// The values on each side of a channel's transform, so that whole vectors can be read at its ends.
const MARGIN: usize = 2 * LANES;

/// A range of bins of each channel's windowed spectrum, as vectors of real and imaginary parts.
///
/// A frame goes through a complex transform of half its length. Untangling that here costs a
/// fraction of a general real transform's scalar last pass, and skips the bins that are not wanted.
#[derive(Clone)]
pub struct Spectrum {
    fft: Arc<dyn Fft<f32>>,
    fft_size: usize,
    window: Arc<[Lanes]>,
    first_bin: usize,
    /// Cosines and sines of the bins' angles.
    twiddles: Arc<[[Lanes; 2]]>,
    /// Each has a row for each channel.
    inputs: Vec<Lanes>,
    outputs: Vec<Lanes>,
    stride: usize,
    scratch: Vec<Lanes>,
}

soundward_core::brief_debug!(Spectrum);

impl Spectrum {
    /// Frames as long as `window` are padded with zeros to `fft_size`.
    ///
    /// # Panics
    /// Unless `fft_size` is even and holds the window, and the bins end by the Nyquist frequency.
    pub fn new(window: &[f32], fft_size: usize, bins: Range<usize>, channels: usize) -> Self {
        assert!(fft_size.is_multiple_of(2));
        assert!(window.len() <= fft_size);
        assert!(bins.end <= fft_size / 2 + 1);
        let fft = FftPlanner::new().plan_fft_forward(fft_size / 2);
        let stride = fft_size.next_multiple_of(LANES) + 2 * MARGIN;
        let twiddle = |first: usize| {
            [f64::cos, f64::sin]
                .map(|part| Lanes::from_fn(|lane| part(TAU * (first + lane) as f64 / fft_size as f64) as f32))
        };
        Self {
            // Untangling doubles every bin.
            window: window
                .chunks(LANES)
                .map(|weights| Lanes::from_fn(|lane| weights.get(lane).unwrap_or(&0.0) / 2.0))
                .collect(),
            first_bin: bins.start,
            twiddles: bins.step_by(LANES).map(twiddle).collect(),
            inputs: Lanes::zeros(channels * stride),
            outputs: Lanes::zeros(channels * stride),
            scratch: Lanes::zeros(2 * fft.get_immutable_scratch_len()),
            fft,
            fft_size,
            stride,
        }
    }

    /// How many vectors the bins fill. The last one may end in meaningless, finite values.
    pub fn vectors(&self) -> usize {
        self.twiddles.len()
    }

    /// Transforms a frame, for [`bins`](Self::bins) to read. Taking all channels through each stage
    /// keeps a stage from waiting for the stores of the one before.
    #[inline(always)]
    pub fn transform(&mut self, frame: Frame) {
        for (channel, input) in flat_mut(&mut self.inputs).chunks_exact_mut(self.stride).enumerate() {
            for ((out, sample), weight) in
                input.iter_mut().zip(frame.channel(channel)).zip(flat(&self.window))
            {
                *out = sample * weight;
            }
        }
        for (input, output) in flat(&self.inputs)
            .chunks_exact(self.stride)
            .zip(flat_mut(&mut self.outputs).chunks_exact_mut(self.stride))
        {
            let output: &mut [Complex32] =
                bytemuck::cast_slice_mut(&mut output[MARGIN..][..self.fft_size + 2]);
            let (transform, wrapped) = output.split_at_mut(self.fft_size / 2);
            self.fft.process_immutable_with_scratch(
                bytemuck::cast_slice(&input[..self.fft_size]),
                transform,
                bytemuck::cast_slice_mut(&mut self.scratch),
            );
            wrapped[0] = transform[0];
        }
    }

    /// The real and imaginary parts of one vector of a channel's bins.
    #[inline(always)]
    pub fn bins<S: Simd>(&self, simd: S, channel: usize, vector: usize) -> (f32x16<S>, f32x16<S>) {
        let start = channel * self.stride;
        let offset = 2 * (self.first_bin + vector * LANES);
        let (re, im) = self.split(simd, start + MARGIN + offset);
        let (mirror_re, mirror_im) = self.split(simd, start + self.fft_size + 2 - offset);
        let (mirror_re, mirror_im) = (mirror_re.reverse(), mirror_im.reverse());
        let cos = self.twiddles[vector][0].load(simd);
        let sin = self.twiddles[vector][1].load(simd);
        let odd_re = im + mirror_im;
        let odd_im = mirror_re - re;
        (
            cos.mul_add(odd_re, sin.mul_add(odd_im, re + mirror_re)),
            cos.mul_add(odd_im, (-sin).mul_add(odd_re, im - mirror_im)),
        )
    }

    /// The same as they are stored.
    #[inline(always)]
    pub fn stored_bins<S: Simd>(&self, simd: S, channel: usize, vector: usize) -> [Lanes; 2] {
        let (re, im) = self.bins(simd, channel, vector);
        [Lanes(re.to_array()), Lanes(im.to_array())]
    }

    #[inline(always)]
    fn split<S: Simd>(&self, simd: S, at: usize) -> (f32x16<S>, f32x16<S>) {
        let pairs = &flat(&self.outputs)[at..][..2 * LANES];
        load(simd, pairs, 0).deinterleave(load(simd, pairs, LANES))
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use num_complex::Complex64;

    use super::*;

    #[test]
    fn bins_match_the_direct_sum() {
        for (length, size, bins) in [(512, 512, 1..192), (320, 512, 0..257), (21, 22, 0..12), (2, 2, 0..2)] {
            let frame = crate::noise(length, 3);
            let window = crate::window::hamming(length);
            let mut spectrum = Spectrum::new(&window, size, bins.clone(), 1);
            let framing = crate::Framing { window: length, hop: 1, padding: crate::Padding::None };
            crate::Framer::new(framing, 1).push(&frame, |frame| spectrum.transform(frame)).unwrap();
            for (column, bin) in bins.enumerate() {
                let term = |n: usize| {
                    Complex64::from_polar(
                        f64::from(frame[n] * window[n]),
                        -TAU * (bin * n) as f64 / size as f64,
                    )
                };
                let expected: Complex64 = (0..length).map(term).sum();
                let found = dispatch!(Level::new(), simd => {
                    let (re, im) = spectrum.bins(simd, 0, column / LANES);
                    Complex64::new(re[column % LANES].into(), im[column % LANES].into())
                });
                assert!((found - expected).norm() < 2e-5, "bin {bin} of {size}");
            }
        }
    }
}
