mod engine;

use std::{borrow::Cow, cell::Cell};

use engine::{Engine, Lengths};
use fearless_simd::{Level, dispatch};
use ndarray::Array3;
use soundward_core::{Audio, Error, Head, check_format, check_samples};

/// A transform is at least this long at the lower rate, and the filter takes this share of it. That keeps
/// the response flat up to 98% of that rate's Nyquist frequency.
const WINDOW_FRAMES: usize = 2800;
const FILTER_SHARE: f64 = 0.28;
const MAX_WINDOW_SAMPLES: usize = 1 << 25;

thread_local! {
    /// The last engine, with its channels and rates. Planning one takes longer than a short clip does.
    static SPARE: Cell<Option<(Plan, Engine)>> = const { Cell::new(None) };
}

type Plan = (usize, (u64, u64));

/// Changes the rate of an interleaved stream. The output lines up with the input, and has
/// `frames * to_hz / from_hz` frames, rounded up. Equal rates pass through untouched.
///
/// ```
/// let mut resampler = soundward_dsp::Resampler::new(1, 48_000, 16_000)?;
/// let mut output = Vec::new();
/// let mut keep = |block: &[f32]| {
///     output.extend_from_slice(block);
///     Ok::<_, soundward_core::Error>(())
/// };
/// resampler.push(&[0.5; 4_800], &mut keep)?;
/// resampler.finish(keep)?;
/// assert_eq!(output.len(), 1_600);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Resampler {
    engine: Option<Engine>,
    channels: usize,
    rates_hz: (u64, u64),
    received: u64,
    /// Counts the filter's delay too.
    produced: u64,
}

soundward_core::brief_debug!(Resampler);

impl Resampler {
    /// Plans the conversion.
    pub fn new(channels: usize, from_hz: u32, to_hz: u32) -> Result<Self, Error> {
        check_format(channels, from_hz)?;
        check_format(channels, to_hz)?;
        let (from, to) = (from_hz as usize, to_hz as usize);
        let common = greatest_common_divisor(from, to);
        let periods = WINDOW_FRAMES.div_ceil(from.min(to) / common).next_power_of_two().max(4);
        if periods * from.max(to) / common * channels > MAX_WINDOW_SAMPLES {
            return Err(Error::Resampling { channels, from_hz, to_hz });
        }
        let engine = (from_hz != to_hz).then(|| {
            if let Some((_, mut spare)) =
                SPARE.take().filter(|(plan, _)| *plan == (channels, (from_hz.into(), to_hz.into())))
            {
                spare.reset();
                return spare;
            }
            // An even number of common periods makes the delay a whole number of frames at both rates.
            let filter = ((periods as f64 * FILTER_SHARE).ceil() as usize).next_multiple_of(2);
            let frames = |periods: usize| [from, to].map(|rate| periods * (rate / common));
            Engine::new(channels, Lengths { chunk: frames(periods - filter), taps: frames(filter) })
        });
        Ok(Self { engine, channels, rates_hz: (from_hz.into(), to_hz.into()), received: 0, produced: 0 })
    }

    /// Takes whole interleaved frames, and gives `on_block` whatever output they complete.
    pub fn push<E: From<Error>>(
        &mut self,
        mut block: &[f32],
        mut on_block: impl FnMut(&[f32]) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.engine.is_none() {
            return on_block(block);
        }
        dispatch!(Level::new(), _ => check_samples(block, self.channels, self.received))?;
        self.received += (block.len() / self.channels) as u64;
        while self.engine.as_mut().is_some_and(|engine| engine.take(&mut block)) {
            on_block(self.convert())?;
        }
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
        self.received = 0;
        self.produced = 0;
        Ok(())
    }

    fn delay(&self) -> u64 {
        self.engine.as_ref().map_or(0, |engine| engine.lengths.taps[1] as u64 / 2)
    }

    fn last_frame(&self) -> u64 {
        self.delay() + (self.received * self.rates_hz.1).div_ceil(self.rates_hz.0)
    }

    /// Converts the waiting input, filled up with silence to a chunk.
    fn convert(&mut self) -> &[f32] {
        let (delay, last_frame) = (self.delay(), self.last_frame());
        let Some(engine) = &mut self.engine else { return &[] };
        let frames_out = engine.lengths.chunk[1];
        let place =
            |frame: u64| frame.saturating_sub(self.produced).min(frames_out as u64) as usize * self.channels;
        let wanted = place(delay)..place(last_frame);
        self.produced += frames_out as u64;
        &engine.convert()[wanted]
    }

    fn whole(&mut self, samples: &[f32]) -> Result<Vec<f32>, Error> {
        let mut output = crate::zeroed(
            (samples.len() as u64 * self.rates_hz.1 / self.rates_hz.0) as usize + self.channels,
        );
        output.clear();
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
    let margin = vec![0.0; 2 * (from_hz as usize / 500)];
    let gain = from_hz as f32 / to_hz as f32;
    let mut resampler = Resampler::new(2, from_hz, to_hz)?;
    let mut taps = Vec::new();
    for ears in head.responses().outer_iter() {
        let padded: Vec<f32> = margin.iter().chain(ears.t()).chain(&margin).map(|tap| tap * gain).collect();
        let resampled = resampler.whole(&padded)?;
        (0..2).for_each(|ear| taps.extend(resampled.iter().skip(ear).step_by(2)));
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
    fn channels_stay_apart_and_nothing_folds_back() {
        let tones = [300.0, 0.0, 0.0, 7_000.0, 8_010.0, 12_345.0, 1_000.0];
        for channels in 1..=tones.len() {
            let signals = Vec::from_iter(tones[..channels].iter().map(|&hz| tone(hz, 44_100, 30_000)));
            let input = Audio::from_channels(&signals, 44_100).unwrap();
            let output = resample(&input, 16_000).unwrap();
            for (channel, &hz) in tones[..channels].iter().enumerate() {
                let expected = tone(if hz < 8_000.0 { hz } else { 0.0 }, 16_000, 8_000);
                let errors = output.channel(channel).zip(expected).skip(2_000).map(|(a, b)| (a - b).abs());
                assert!(
                    errors.fold(0.0, f32::max) <= if hz == 0.0 { 0.0 } else { 2e-6 },
                    "{hz} Hz of {channels}"
                );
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
