use std::sync::Arc;

use soundward_core::{Audio, Error, Estimate, LABEL_RATE_HZ, Receiver, check_length, check_samples};
use soundward_dsp::{ChannelCheck, locate_clip};

use crate::{
    Algorithm, IdRule, Locator, TrackIds, TrackerConfig, TrackerNetwork, Warning,
    baselines::Baseline,
    calibration::Geometry,
    doubts::Doubts,
    grid::Grid,
    network::Stream,
    peaks::{Moment, Peaks},
    spectra::Spectra,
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
    network: Arc<TrackerNetwork>,
    stream: Stream,
    geometry: Option<Geometry>,
    doubts: Doubts,
}

/// Finds and follows up to four sources, on any receiver and with no training by the user. It reports
/// every 100 ms, stays on the calling thread, and allocates nothing after [`new`](Self::new).
///
/// ```
/// use soundward_track::{Audio, Locator, Receiver, Tracker, TrackerConfig};
///
/// // In Ambisonics, a hiss that is only in W and Y comes from the left.
/// let hiss: Vec<f32> = (0..16_000u64).map(|n| (n * n % 9973) as f32 / 9973.0 - 0.5).collect();
/// let audio = Audio::from_channels(&[hiss.clone(), hiss, vec![], vec![]], 16_000)?;
/// let estimates = Tracker::new(TrackerConfig::new(Receiver::Ambisonic, 16_000))?.locate(&audio)?;
/// let azimuth_deg = estimates.last().and_then(|estimate| estimate.azimuth_deg).ok_or("no source")?;
/// assert!((azimuth_deg - 90.0).abs() < 5.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Tracker {
    config: TrackerConfig,
    grid: Grid,
    spectra: Spectra,
    engine: Engine,
    peaks: Peaks,
    ids: TrackIds,
    channel_check: ChannelCheck,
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

soundward_core::brief_debug!(Tracker, config);

impl Tracker {
    /// Checks the settings, and prepares every direction's plane wave.
    pub fn new(config: TrackerConfig) -> Result<Self, crate::Error> {
        config.validate()?;
        let grid = Grid::new(&config)?;
        let waves = config.plane_waves()?;
        let engine = if config.method == Algorithm::Likelihood {
            let network = config.network.clone().unwrap_or_else(TrackerNetwork::built_in);
            let stream = Stream::new(&config, &waves, &grid);
            let geometry = Geometry::new(&config);
            Engine::Network(Learnt { network, stream, geometry, doubts: Doubts::default() }.into())
        } else {
            Engine::Baseline(Baseline::new(&config, &waves, &grid).into())
        };
        Ok(Self {
            spectra: Spectra::new(&config),
            engine,
            peaks: Peaks::new(&grid),
            ids: TrackIds::new(IdRule::Places, 1.0 / LABEL_RATE_HZ as f64),
            channel_check: ChannelCheck::new(&config.receiver),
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
        let channel_check = self.channel_check.close_step();
        let is_audible = channel_check == Ok(true);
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
        channel_check.map(drop)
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
        self.ids.reset();
        self.channel_check.reset();
        self.wrong_geometry.was_raised = false;
        self.outside_band.was_raised = false;
        self.received = 0;
        self.step = 0;
        self.audible_steps = 0;
        self.reported_steps = 0;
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
        self.ids.assign_peaks(&self.grid, &self.peaks.found[..count], fixes, |track, peak| {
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
            self.channel_check.add(microphones);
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
            check_length(self.received as usize, self.step_end() as usize, self.sample_rate_hz())
        } else {
            self.channel_check.finish()
        };
        self.restart();
        outcome
    }

    fn reset(&mut self) {
        self.restart();
        (self.wrong_geometry, self.outside_band) = Default::default();
    }

    fn locate(&mut self, audio: &Audio) -> Result<Vec<Estimate>, Error> {
        locate_clip(self, audio)
    }

    fn take_warning(&mut self) -> Option<Warning> {
        self.wrong_geometry.pending.take().or_else(|| self.outside_band.pending.take())
    }
}
