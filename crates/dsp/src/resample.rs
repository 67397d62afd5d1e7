use std::{borrow::Cow, cell::Cell};

use ndarray::Array3;
use rubato::{
    Fft, FixedSync, Resampler as _, WindowFunction, audioadapter_buffers::direct::InterleavedSlice,
};
use soundward_core::{Audio, Error, Head, check_format, check_samples};

/// Chunks this long, at the lower rate, keep the response flat up to 98% of its Nyquist frequency.
const CHUNK_FRAMES: usize = 1400;
const MAX_CHUNK_SAMPLES: usize = 1 << 24;

thread_local! {
    /// The last engine, with its channels and rates. Planning one takes longer than a short clip does.
    static SPARE: Cell<Option<(Plan, Fft<f32>)>> = const { Cell::new(None) };
}

type Plan = (usize, (u64, u64));

/// Changes the rate of an interleaved stream. The output lines up with the input, and has
/// `frames * to_hz / from_hz` frames, rounded up. Equal rates pass through untouched.
pub struct Resampler {
    engine: Option<Fft<f32>>,
    channels: usize,
    rates_hz: (u64, u64),
    input: Vec<f32>,
    output: Vec<f32>,
    received: u64,
    /// Counts the filter's delay too.
    produced: u64,
}

impl Resampler {
    /// Plans the conversion.
    pub fn new(channels: usize, from_hz: u32, to_hz: u32) -> Result<Self, Error> {
        check_format(channels, from_hz)?;
        check_format(channels, to_hz)?;
        // An even number of common periods makes the delay a whole number of frames at both rates.
        let (from, to) = (from_hz as usize, to_hz as usize);
        let common = greatest_common_divisor(from, to);
        let periods = CHUNK_FRAMES.div_ceil(from.min(to) / common).next_power_of_two().max(2);
        if periods * from.max(to) / common * channels > MAX_CHUNK_SAMPLES {
            return Err(Error::Resampling { channels, from_hz, to_hz });
        }
        let engine = (from_hz != to_hz).then(|| {
            if let Some((_, mut spare)) =
                SPARE.take().filter(|(plan, _)| *plan == (channels, (from_hz.into(), to_hz.into())))
            {
                spare.reset();
                return spare;
            }
            Fft::new_custom(
                from,
                to,
                periods * from / common,
                1,
                channels,
                WindowFunction::BlackmanHarris2,
                FixedSync::Both,
            )
            .expect("the rates and the chunk are positive")
        });
        let (input, output) =
            engine.as_ref().map_or((0, 0), |engine| (engine.input_frames_max(), engine.output_frames_max()));
        Ok(Self {
            engine,
            channels,
            rates_hz: (from_hz.into(), to_hz.into()),
            input: Vec::with_capacity(input * channels),
            output: vec![0.0; output * channels],
            received: 0,
            produced: 0,
        })
    }

    /// Takes whole interleaved frames, and gives `on_block` whatever output they complete.
    pub fn push<E: From<Error>>(
        &mut self,
        mut block: &[f32],
        mut on_block: impl FnMut(&[f32]) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(engine) = &self.engine else { return on_block(block) };
        let chunk = engine.input_frames_max() * self.channels;
        check_samples(block, self.channels, self.received)?;
        self.received += (block.len() / self.channels) as u64;
        while let Some(piece) = block.split_off(..chunk - self.input.len()) {
            self.input.extend_from_slice(piece);
            on_block(self.convert())?;
        }
        self.input.extend_from_slice(block);
        Ok(())
    }

    /// Ends the stream: gives the rest of the output, and resets.
    pub fn finish<E>(&mut self, mut on_block: impl FnMut(&[f32]) -> Result<(), E>) -> Result<(), E> {
        while self.produced < self.last_frame() {
            on_block(self.convert())?;
        }
        if let Some(engine) = &mut self.engine {
            engine.reset();
        }
        self.input.clear();
        (self.received, self.produced) = (0, 0);
        Ok(())
    }

    fn delay(&self) -> u64 {
        self.engine.as_ref().map_or(0, |engine| engine.output_delay() as u64)
    }

    fn last_frame(&self) -> u64 {
        self.delay() + (self.received * self.rates_hz.1).div_ceil(self.rates_hz.0)
    }

    /// Converts the waiting input, filled up with silence to a chunk.
    fn convert(&mut self) -> &[f32] {
        let (delay, last_frame) = (self.delay(), self.last_frame());
        let Some(engine) = &mut self.engine else { return &[] };
        let (frames_in, frames_out) = (engine.input_frames_max(), engine.output_frames_max());
        self.input.resize(frames_in * self.channels, 0.0);
        let input = InterleavedSlice::new(&self.input, self.channels, frames_in).expect("sized above");
        let mut output = InterleavedSlice::new_mut(&mut self.output, self.channels, frames_out)
            .expect("sized when planned");
        engine.process_into_buffer(&input, &mut output, None).expect("both buffers hold a chunk");
        self.input.clear();
        let place =
            |frame: u64| frame.saturating_sub(self.produced).min(frames_out as u64) as usize * self.channels;
        let wanted = place(delay)..place(last_frame);
        self.produced += frames_out as u64;
        &self.output[wanted]
    }

    fn whole(&mut self, samples: &[f32]) -> Result<Vec<f32>, Error> {
        let mut output = Vec::with_capacity(
            (samples.len() as u64 * self.rates_hz.1 / self.rates_hz.0) as usize + self.channels,
        );
        let mut keep = |block: &[f32]| {
            output.extend_from_slice(block);
            Ok::<_, Error>(())
        };
        self.push(samples, &mut keep)?;
        self.finish(&mut keep)?;
        Ok(output)
    }
}

impl Drop for Resampler {
    fn drop(&mut self) {
        if let Some(engine) = self.engine.take() {
            let _ = SPARE.try_with(|spare| spare.set(Some(((self.channels, self.rates_hz), engine))));
        }
    }
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// A whole clip at another rate, or the clip itself if it has that rate.
pub fn resample(audio: &Audio, to_hz: u32) -> Result<Cow<'_, Audio>, Error> {
    if audio.sample_rate_hz() == to_hz {
        return Ok(Cow::Borrowed(audio));
    }
    let samples = Resampler::new(audio.channels(), audio.sample_rate_hz(), to_hz)?.whole(audio.samples())?;
    Audio::new(samples, audio.channels(), to_hz).map(Cow::Owned)
}

/// A head's responses at another rate, with the same gain at each frequency.
///
/// They gain 2 ms at each end, for the filter's ringing: cutting it off would change the
/// spectrum of an ear whose response starts early.
pub fn resample_head(head: &Head, to_hz: u32) -> Result<Head, Error> {
    let from_hz = head.sample_rate_hz();
    if from_hz == to_hz {
        return Ok(head.clone());
    }
    let margin = vec![0.0; from_hz as usize / 500];
    let gain = from_hz as f32 / to_hz as f32;
    let mut resampler = Resampler::new(1, from_hz, to_hz)?;
    let mut taps = Vec::new();
    for response in head.responses().rows() {
        let padded: Vec<f32> = margin.iter().chain(response).chain(&margin).map(|tap| tap * gain).collect();
        taps.extend(resampler.whole(&padded)?);
    }
    let directions = head.directions().len();
    let responses = Array3::from_shape_vec((directions, 2, taps.len() / (2 * directions)), taps)
        .expect("equal lengths in, equal out");
    Head::new(head.directions().to_vec(), responses, to_hz)
}

#[cfg(test)]
mod tests {
    use soundward_core::Direction;

    use super::*;

    fn tone(hz: f64, rate_hz: u32, frames: usize) -> Vec<f32> {
        (0..frames)
            .map(|n| (std::f64::consts::TAU * hz * n as f64 / f64::from(rate_hz)).sin() as f32)
            .collect()
    }

    #[test]
    fn a_tone_keeps_its_level_phase_and_length() {
        for (from_hz, to_hz) in
            [(48_000, 16_000), (44_100, 16_000), (16_000, 24_000), (22_050, 24_000), (44_101, 16_000)]
        {
            let input = Audio::new(tone(7_700.0, from_hz, from_hz as usize), 1, from_hz).unwrap();
            let output = resample(&input, to_hz).unwrap();
            let expected = tone(7_700.0, to_hz, to_hz as usize);
            assert_eq!(output.frames(), expected.len());
            for (n, expected) in expected[..expected.len() - 3_000].iter().enumerate().skip(3_000) {
                assert!((output.samples()[n] - expected).abs() < 2e-3, "{from_hz} to {to_hz} at {n}");
            }
        }
    }

    #[test]
    fn blocks_equal_the_whole() {
        let samples = crate::noise(2 * 20_011, 6);
        let mut resampler = Resampler::new(2, 44_100, 24_000).unwrap();
        let expected = resampler.whole(&samples).unwrap();
        let mut found = Vec::new();
        let mut keep = |block: &[f32]| {
            found.extend_from_slice(block);
            Ok::<_, Error>(())
        };
        samples.chunks(2 * 333).for_each(|block| resampler.push(block, &mut keep).unwrap());
        resampler.finish(&mut keep).unwrap();
        assert_eq!(found, expected);
    }

    #[test]
    fn a_head_keeps_its_gain() {
        let impulse = Array3::from_shape_fn((1, 2, 64), |(_, _, tap)| f32::from(tap == 1));
        let head =
            resample_head(&Head::new(vec![Direction::FRONT], impulse, 44_100).unwrap(), 16_000).unwrap();
        assert!((head.responses().sum() / 2.0 - 1.0).abs() < 0.02);
    }
}
