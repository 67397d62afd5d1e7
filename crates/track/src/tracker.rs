use std::sync::Arc;

use soundward_core::{Estimate, LABEL_RATE_HZ, Receiver, check_samples};

use crate::{
    Error, Locator, Method, Network, TrackerConfig, Warning,
    baselines::Baseline,
    calibration::Geometry,
    doubts::Doubts,
    grid::Grid,
    health::Health,
    network::Stream,
    peaks::{Moment, Peaks},
    spectra::Spectra,
    tracks::Tracks,
    warning::Once,
};

/// After each this many steps, and at the end of a shorter stream, the sound may be found outside the band.
const SURVEY_STEPS: u64 = 50;

#[derive(Clone)]
enum Engine {
    Network(Box<Learnt>),
    Baseline(Box<Baseline>),
}

#[derive(Clone)]
struct Learnt {
    network: Arc<Network>,
    stream: Stream,
    geometry: Option<Geometry>,
    doubts: Doubts,
}

/// Finds and follows up to four sources, on any receiver and with no training by the user. It reports
/// every 100 ms, stays on the calling thread, and allocates nothing after [`new`](Self::new).
#[derive(Clone)]
pub struct Tracker {
    config: TrackerConfig,
    grid: Grid,
    spectra: Spectra,
    engine: Engine,
    peaks: Peaks,
    tracks: Tracks,
    health: Health,
    /// Whether the last whole step had sound, and no faulty channel.
    was_audible: bool,
    /// The steps with sound and those with a row, since the last look at the survey.
    audible_steps: u64,
    reported_steps: u64,
    wrong_geometry: Once,
    outside_band: Once,
    selected: Vec<f32>,
    received: u64,
    step: u64,
}

impl Tracker {
    /// Checks the settings, and prepares every direction's plane wave.
    pub fn new(config: TrackerConfig) -> Result<Self, Error> {
        config.validate()?;
        let (grid, waves) = (Grid::new(&config)?, config.plane_waves()?);
        let engine = if config.method == Method::Likelihood {
            let network = config.network.clone().unwrap_or_else(Network::built_in);
            let (stream, geometry) = (Stream::new(&config, &waves, &grid), Geometry::new(&config));
            Engine::Network(Learnt { network, stream, geometry, doubts: Doubts::default() }.into())
        } else {
            Engine::Baseline(Baseline::new(&config, &waves, &grid).into())
        };
        Ok(Self {
            spectra: Spectra::new(&config),
            engine,
            peaks: Peaks::new(&grid),
            tracks: Tracks::new(),
            health: Health::new(&config.receiver),
            was_audible: false,
            audible_steps: 0,
            reported_steps: 0,
            wrong_geometry: Once::default(),
            outside_band: Once::default(),
            selected: vec![0.0; waves.channels() * (1 + config.sample_rate_hz as usize / LABEL_RATE_HZ)],
            received: 0,
            step: 0,
            grid,
            config,
        })
    }

    fn step_end(&self) -> u64 {
        self.config.step_start(self.step + 1)
    }

    fn close_step(&mut self, estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        let health = self.health.close_step();
        let is_audible = health == Ok(true);
        match &mut self.engine {
            Engine::Network(learnt) => {
                let Learnt { network, stream, .. } = &mut **learnt;
                stream.advance(network, &self.config.receiver, &self.grid, &mut self.spectra);
                self.peaks.find(&self.grid, &stream.activations.outputs, Moment::Previous);
                if self.step > 0 {
                    self.report(self.step - 1, self.was_audible, estimates);
                }
                if is_audible {
                    self.learn_geometry();
                }
            }
            Engine::Baseline(baseline) => {
                baseline.advance(&self.grid, &self.spectra, &mut self.peaks.found);
                self.report(self.step, is_audible, estimates);
            }
        }
        self.spectra.start_step();
        self.was_audible = is_audible;
        self.audible_steps += u64::from(is_audible);
        self.step += 1;
        if self.step.is_multiple_of(SURVEY_STEPS) {
            self.look_outside_band();
        }
        health.map(drop)
    }

    fn learn_geometry(&mut self) {
        let Engine::Network(learnt) = &mut self.engine else { return };
        let Learnt { stream, geometry: Some(geometry), .. } = &mut **learnt else { return };
        self.peaks.find(&self.grid, &stream.activations.outputs, Moment::Latest);
        if geometry.learn(&self.spectra, &stream.evidence.onsets, &self.peaks.found) {
            stream.evidence.steer(&self.grid, &geometry.positions_s);
        }
        self.wrong_geometry.raise(|| geometry.warning());
    }

    fn look_outside_band(&mut self) {
        if 10 * std::mem::take(&mut self.reported_steps) < std::mem::take(&mut self.audible_steps) {
            self.outside_band.raise(|| self.spectra.survey.warning());
        }
        self.spectra.survey.reset();
    }

    /// Forgets the stream, but not the warnings that are still to be taken.
    fn restart(&mut self) {
        self.spectra.reset();
        match &mut self.engine {
            Engine::Network(learnt) => {
                let Learnt { stream, geometry, doubts, .. } = &mut **learnt;
                *doubts = Doubts::default();
                if let Some(geometry) = geometry
                    && geometry.reset()
                {
                    stream.evidence.steer(&self.grid, &geometry.positions_s);
                }
                stream.reset();
            }
            Engine::Baseline(baseline) => baseline.reset(),
        }
        self.tracks = Tracks::new();
        self.health.reset();
        (self.wrong_geometry.was_raised, self.outside_band.was_raised) = (false, false);
        (self.received, self.step, self.audible_steps, self.reported_steps) = (0, 0, 0, 0);
    }

    fn report(&mut self, step: u64, is_audible: bool, estimates: &mut Vec<Estimate>) {
        let mut fixes = &[][..];
        if let Engine::Network(learnt) = &mut self.engine {
            fixes = learnt.geometry.as_ref().map_or(fixes, |geometry| &geometry.fixes);
            learnt.doubts.apply(&self.grid, step, fixes, &mut self.peaks.found);
        }
        let confident = self.peaks.found.partition_point(|peak| peak.confidence >= self.config.threshold);
        let count = if is_audible { confident.min(self.config.max_sources) } else { 0 };
        self.reported_steps += u64::from(count > 0);
        self.tracks.advance(&self.grid, &self.peaks.found[..count], fixes, |track, peak| {
            let (azimuth_deg, elevation_deg) = self.grid.angles_deg(peak.direction);
            estimates.push(Estimate {
                time_s: step as f64 / LABEL_RATE_HZ as f64,
                track,
                class: None,
                azimuth_deg,
                elevation_deg,
                confidence: Some(peak.confidence),
            });
        });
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
        self.step_s() * if matches!(self.engine, Engine::Network(..)) { 2.0 } else { 1.0 }
    }

    fn push(&mut self, mut block: &[f32], estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        let channels = self.channels();
        check_samples(block, channels, self.received)?;
        // The whole block is taken even after a fault, so that the times stay right if the caller goes on.
        let mut outcome = Ok(());
        while !block.is_empty() {
            let piece;
            (piece, block) =
                block.split_at(block.len().min((self.step_end() - self.received) as usize * channels));
            let microphones = match &self.config.receiver {
                Receiver::Array(array) => array.select(piece, &mut self.selected),
                _ => piece,
            };
            self.health.add(microphones);
            self.spectra.push(microphones)?;
            self.received += (piece.len() / channels) as u64;
            if self.received == self.step_end() {
                outcome = outcome.and(self.close_step(estimates));
            }
        }
        outcome
    }

    fn finish(&mut self, estimates: &mut Vec<Estimate>) -> Result<(), Error> {
        if let (Engine::Network(learnt), true) = (&self.engine, self.step > 0) {
            self.peaks.find(&self.grid, &learnt.stream.activations.outputs, Moment::Latest);
            self.report(self.step - 1, self.was_audible, estimates);
        }
        if self.step < SURVEY_STEPS {
            self.look_outside_band();
        }
        let outcome = if self.step == 0 {
            Err(Error::TooShort(self.received as f64 / f64::from(self.sample_rate_hz())))
        } else {
            self.health.finish()
        };
        self.restart();
        outcome
    }

    fn reset(&mut self) {
        self.restart();
        (self.wrong_geometry, self.outside_band) = Default::default();
    }

    fn take_warning(&mut self) -> Option<Warning> {
        self.wrong_geometry.pending.take().or_else(|| self.outside_band.pending.take())
    }
}
