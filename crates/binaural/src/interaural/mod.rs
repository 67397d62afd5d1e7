//! Statistics of the two ears' spectra, pooled over about a second.

mod statistics;
mod summary;

use fearless_simd::{Level, dispatch};
use serde::{Deserialize, Serialize};
use soundward_core::{check_format, is_flat};
use soundward_dsp::{Frame, Framer, Framing, Padding, Spectrum, vector::LANES, window};
#[doc(hidden)]
pub use statistics::EarBins;
pub use statistics::PooledStatistics;
pub use summary::{BAND_VALUES, mirror};

use crate::Error;

/// A constant offset is the mean over about this many frames.
const OFFSET_FRAMES: f32 = 50.0;

/// The settings of [`Interaural`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InterauralConfig {
    /// The rate that the statistics are computed at.
    pub sample_rate_hz: u32,
    /// Samples in a Hann window: a multiple of 32. Frames overlap by half.
    pub window: usize,
    /// Bins in a band.
    pub band_bins: usize,
    /// Frames in a time step.
    pub step_frames: usize,
    /// The most steps that are pooled.
    pub memory_steps: usize,
}

soundward_core::brief_debug!(Interaural);

impl Default for InterauralConfig {
    /// 16 kHz, 20 ms windows, bands of 100 Hz, and steps of 100 ms that are pooled for a second.
    fn default() -> Self {
        Self { sample_rate_hz: 16_000, window: 320, band_bins: 2, step_frames: 10, memory_steps: 10 }
    }
}

impl InterauralConfig {
    /// Checks the settings against their limits.
    pub fn validate(&self) -> Result<(), Error> {
        check_format(2, self.sample_rate_hz)?;
        let usable = self.window.is_multiple_of(2 * LANES)
            && (1..=4096).contains(&self.window)
            && self.bins().is_multiple_of(self.band_bins)
            && self.bands() >= 4
            && [self.step_frames, self.memory_steps].iter().all(|count| (1..=100).contains(count));
        if usable { Ok(()) } else { Err(Error::Pooling) }
    }

    /// The bins that are used: all but the one at 0 Hz.
    pub fn bins(&self) -> usize {
        self.window / 2
    }

    /// The distance between bins.
    pub fn bin_hz(&self) -> f32 {
        self.sample_rate_hz as f32 / self.window as f32
    }

    /// The number of bands, which are equally wide and reach up to the Nyquist frequency.
    pub fn bands(&self) -> usize {
        self.bins() / self.band_bins
    }

    /// Values in a summary: [`BAND_VALUES`] for each band.
    pub fn width(&self) -> usize {
        self.bands() * BAND_VALUES
    }

    /// The length of a time step.
    pub fn step_s(&self) -> f64 {
        (self.step_frames * self.framing().hop) as f64 / f64::from(self.sample_rate_hz)
    }

    /// How the stream is cut.
    pub fn framing(&self) -> Framing {
        Framing { window: self.window, hop: self.window / 2, padding: Padding::None }
    }
}

/// Fills [`PooledStatistics`] from a stream.
#[derive(Clone)]
pub struct Interaural {
    framer: Framer,
    analyser: Analyser,
}

#[derive(Clone)]
struct Analyser {
    spectrum: Spectrum,
    bins: Vec<EarBins>,
    pool: PooledStatistics,
    audible: bool,
    /// The running mean of each ear's sum over a frame, and the frames in it.
    offsets: [f32; 2],
    frames: f32,
}

impl Interaural {
    /// Checks the settings and plans the transform.
    pub fn new(config: InterauralConfig) -> Result<Self, Error> {
        let pool = PooledStatistics::new(config.clone())?;
        let spectrum = Spectrum::new(&window::hann(config.window), config.window, 1..config.bins() + 1, 2);
        let bins = vec![EarBins::default(); spectrum.vectors()];
        Ok(Self {
            framer: Framer::new(config.framing(), 2),
            analyser: Analyser { spectrum, bins, pool, audible: false, offsets: [0.0; 2], frames: 0.0 },
        })
    }

    /// The settings.
    pub fn config(&self) -> &InterauralConfig {
        self.analyser.pool.config()
    }

    /// The samples that must arrive, from a step's start on, before the step can be given.
    pub fn latency(&self) -> usize {
        (self.config().step_frames + 1) * self.config().framing().hop
    }

    /// Takes interleaved samples at the configured rate. After each step that they complete,
    /// `on_step` gets the pool, and whether that step was more than silence.
    pub fn push(
        &mut self,
        block: &[f32],
        mut on_step: impl FnMut(&PooledStatistics, bool),
    ) -> Result<(), soundward_core::Error> {
        self.framer.push(block, |frame| {
            self.analyser.add(frame);
            if self.analyser.pool.frames_in_step() == 0 {
                on_step(&self.analyser.pool, std::mem::take(&mut self.analyser.audible));
            }
        })
    }

    /// Ends the stream: gives the last step if it is begun, and resets.
    pub fn finish(&mut self, on_step: impl FnOnce(&PooledStatistics, bool)) {
        if self.analyser.pool.frames_in_step() > 0 {
            on_step(&self.analyser.pool, self.analyser.audible);
        }
        self.reset();
    }

    /// Forgets the stream so far.
    pub fn reset(&mut self) {
        self.framer.reset();
        self.analyser.pool.reset();
        (self.analyser.audible, self.analyser.offsets, self.analyser.frames) = Default::default();
    }
}

impl Analyser {
    fn add(&mut self, frame: Frame) {
        self.audible = self.audible || !(is_flat(frame.channel(0)) && is_flat(frame.channel(1)));
        dispatch!(Level::new(), simd => {
            self.spectrum.transform(frame);
            for (vector, ears) in self.bins.iter_mut().enumerate() {
                for (ear, stored) in ears.iter_mut().enumerate() {
                    *stored = self.spectrum.stored_bins(simd, ear, vector);
                }
            }
            // The window leaks a constant offset into the first bin, where it would pass for a source.
            self.frames = OFFSET_FRAMES.min(self.frames + 1.0);
            for (ear, offset) in self.offsets.iter_mut().enumerate() {
                *offset += (ndarray::aview1(frame.channel(ear)).sum() - *offset) / self.frames;
                self.bins[0][ear][0].0[0] += *offset / 4.0;
            }
            self.pool.add(simd, &self.bins);
        });
    }
}
