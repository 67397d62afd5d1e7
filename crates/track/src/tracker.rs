use soundward_core::{Estimate, LABEL_RATE_HZ, Receiver, check_samples};
use soundward_dsp::{Framer, Framing, Padding, PlaneWaves};

use crate::{
    Error, Locator, TrackerConfig,
    health::Health,
    search::{Grid, Search},
    sources::Sources,
};

/// The evidence per step at which the confidence is a half.
const EVEN_STRENGTH: f32 = 20.0;

/// Finds and follows up to four sources, with no training. It is causal, reports every 100 ms, and
/// allocates nothing after [`new`](Self::new). It stays on the calling thread, unless that is one of
/// a rayon pool, whose other threads then share each step.
#[derive(Clone)]
pub struct Tracker {
    config: TrackerConfig,
    grid: Grid,
    framer: Framer,
    search: Search,
    sources: Sources,
    health: Health,
    selected: Vec<f32>,
    received: u64,
    step: u64,
}

impl Tracker {
    /// Checks the settings, and prepares every direction's plane wave.
    pub fn new(config: TrackerConfig) -> Result<Self, Error> {
        config.validate()?;
        // Only the responses' spectra are wanted, so a head need not be resampled.
        let waves_hz = if let Receiver::Head(head) = &config.receiver {
            head.sample_rate_hz()
        } else {
            config.sample_rate_hz
        };
        let (grid, waves) =
            (Grid::new(&config.receiver, config.side)?, PlaneWaves::new(&config.receiver, waves_hz)?);
        Ok(Self {
            framer: Framer::new(
                Framing { window: config.window(), hop: config.window() / 2, padding: Padding::None },
                waves.channels(),
            ),
            search: Search::new(&config, &waves, &grid),
            sources: Sources::new(&grid),
            health: Health::new(&config.receiver),
            selected: vec![0.0; waves.channels() * (1 + config.sample_rate_hz as usize / LABEL_RATE_HZ)],
            received: 0,
            step: 0,
            grid,
            config,
        })
    }

    fn step_end(&self) -> u64 {
        ((self.step + 1) * u64::from(self.config.sample_rate_hz)).div_ceil(LABEL_RATE_HZ as u64)
    }

    fn close_step(&mut self, estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        let time_s = self.step as f64 / LABEL_RATE_HZ as f64;
        self.step += 1;
        self.search.close_step(self.sources.points());
        let believable = self.health.close_step();
        if believable != Ok(true) {
            self.search.evidence.clear();
        }
        self.sources.advance(&self.grid, &self.search.evidence);
        if !believable? {
            return Ok(());
        }
        let sounding = || self.sources.sounding();
        for source in sounding().filter(|source| {
            sounding().filter(|other| (other.strength, source.id) > (source.strength, other.id)).count()
                < self.config.max_sources
        }) {
            let (azimuth_deg, elevation_deg) = self.grid.angles_deg(source.direction);
            let confidence = Some(source.strength / (source.strength + EVEN_STRENGTH));
            estimates.push(Estimate {
                time_s,
                track: source.id,
                class: None,
                azimuth_deg,
                elevation_deg,
                confidence,
            });
        }
        Ok(())
    }
}

impl Locator for Tracker {
    type Error = Error;

    fn channels(&self) -> usize {
        self.config.receiver.stream_channels()
    }

    fn sample_rate_hz(&self) -> u32 {
        self.config.sample_rate_hz
    }

    fn step_s(&self) -> f64 {
        1.0 / LABEL_RATE_HZ as f64
    }

    fn latency_s(&self) -> f64 {
        self.step_s()
    }

    fn push(&mut self, mut block: &[f32], estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        let channels = self.channels();
        check_samples(block, channels, self.received)?;
        while !block.is_empty() {
            let piece;
            (piece, block) =
                block.split_at(block.len().min((self.step_end() - self.received) as usize * channels));
            let microphones = match &self.config.receiver {
                Receiver::Array(array) => array.select(piece, &mut self.selected),
                _ => piece,
            };
            self.health.add(microphones);
            self.framer.push(microphones, |frame| self.search.add(frame))?;
            self.received += (piece.len() / channels) as u64;
            if self.received == self.step_end() {
                self.close_step(estimates)?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut Vec<Estimate>) -> Result<(), Error> {
        let outcome = if self.step == 0 {
            Err(Error::TooShort(self.received as f64 / f64::from(self.sample_rate_hz())))
        } else {
            self.health.finish()
        };
        self.reset();
        outcome
    }

    fn reset(&mut self) {
        self.framer.reset();
        self.search.reset();
        self.sources.reset();
        self.health.reset();
        (self.received, self.step) = (0, 0);
    }
}
