//! Faults in a stream that would otherwise be located as sources.

use fearless_simd::{Level, dispatch};
use soundward_core::{Error, Receiver, is_silent};

use crate::vector::LANES;

/// A microphone 50 dB under the loudest is dead. No head or sphere shades one so much.
const DEAD_ENERGY_RATIO: f64 = 1e-5;
/// A fault in this many steps in a row is reported.
const LASTING_STEPS: usize = 5;

/// Finds a dead channel, or channels that are all the same. It allocates nothing once it is made.
#[derive(Clone, Debug)]
pub struct ChannelCheck {
    /// The error for each microphone's death. Empty for Ambisonics, where silent channels are normal.
    deaths: Vec<Error>,
    /// Ears and Ambisonic components can be alike, but microphones cannot.
    checks_identical: bool,
    /// The step's first frame, [`LANES`] times over. Taking it away keeps a stuck channel's sums exact.
    offsets: Vec<f32>,
    /// The sums of [`LANES`] frames side by side, so that they vectorise, and those of their squares.
    sums: Vec<f64>,
    squares: Vec<f64>,
    frames: usize,
    is_identical: bool,
    is_silent: bool,
    fault: Option<Error>,
    faulty_steps: usize,
    was_ever_healthy: bool,
}

impl ChannelCheck {
    /// For a receiver's microphones.
    pub fn new(receiver: &Receiver) -> Self {
        match receiver {
            Receiver::Array(array) => {
                let deaths = array.channels().iter().map(|&channel| Error::DeadChannel(channel));
                Self { checks_identical: true, ..Self::with(receiver.channels(), deaths.collect()) }
            }
            Receiver::Head(_) => Self::for_ears(),
            Receiver::Ambisonic => Self::with(receiver.channels(), Vec::new()),
        }
    }

    /// For the two ears of any head.
    pub fn for_ears() -> Self {
        Self::with(2, vec![Error::DeadEar("left"), Error::DeadEar("right")])
    }

    fn with(microphones: usize, deaths: Vec<Error>) -> Self {
        Self {
            deaths,
            checks_identical: false,
            offsets: vec![0.0; LANES * microphones],
            sums: vec![0.0; LANES * microphones],
            squares: vec![0.0; LANES * microphones],
            frames: 0,
            is_identical: true,
            is_silent: true,
            fault: None,
            faulty_steps: 0,
            was_ever_healthy: false,
        }
    }

    /// Takes whole interleaved frames of the microphones.
    pub fn add(&mut self, samples: &[f32]) {
        let mut frames = samples.chunks_exact(self.microphones());
        if let Some(first) = frames.clone().next().filter(|_| self.frames == 0) {
            self.offsets.chunks_exact_mut(first.len()).for_each(|offsets| offsets.copy_from_slice(first));
        }
        self.frames += frames.len();
        self.is_silent = self.is_silent && is_silent(samples);
        self.is_identical =
            self.is_identical && frames.all(|frame| frame.iter().all(|&sample| sample == frame[0]));
        dispatch!(Level::new(), _ => {
            for frames in samples.chunks(self.offsets.len()) {
                let totals = self.sums.iter_mut().zip(&mut self.squares);
                for ((sum, square), (sample, offset)) in totals.zip(frames.iter().zip(&self.offsets)) {
                    let value = f64::from(sample - offset);
                    *sum += value;
                    *square += value * value;
                }
            }
        });
    }

    /// Ends a time step, and says whether it had sound and no fault. A fault that lasts is an error.
    pub fn close_step(&mut self) -> Result<bool, Error> {
        let fault = self.step_fault();
        let was_silent = self.is_silent;
        self.start_step();
        if was_silent {
            return Ok(false);
        }
        self.faulty_steps = if fault == self.fault { self.faulty_steps + 1 } else { 1 };
        self.was_ever_healthy |= fault.is_none();
        self.fault = fault;
        self.report(LASTING_STEPS).map(|()| self.fault.is_none())
    }

    /// Ends the stream, and resets. One that was faulty throughout is an error, however short. If no
    /// step had sound, as when none was closed, what has been added since the last is judged as one.
    pub fn finish(&mut self) -> Result<(), Error> {
        if self.faulty_steps == 0 && !self.is_silent {
            self.fault = self.step_fault();
            self.faulty_steps = 1;
        }
        let outcome = self.report(if self.was_ever_healthy { LASTING_STEPS } else { 1 });
        self.reset();
        outcome
    }

    /// Forgets the stream so far.
    pub fn reset(&mut self) {
        self.start_step();
        self.fault = None;
        self.faulty_steps = 0;
        self.was_ever_healthy = false;
    }

    fn microphones(&self) -> usize {
        self.offsets.len() / LANES
    }

    fn start_step(&mut self) {
        self.sums.fill(0.0);
        self.squares.fill(0.0);
        self.frames = 0;
        self.is_identical = true;
        self.is_silent = true;
    }

    fn step_fault(&self) -> Option<Error> {
        let count = self.microphones();
        let energy_about_mean = |microphone: usize| {
            let total = |lanes: &[f64]| lanes[microphone..].iter().step_by(count).sum::<f64>();
            total(&self.squares) - total(&self.sums).powi(2) / self.frames as f64
        };
        let energies = (0..count).map(energy_about_mean);
        let loudest = energies.clone().fold(0.0, f64::max);
        let dead = energies.zip(&self.deaths).find(|(energy, _)| *energy < DEAD_ENERGY_RATIO * loudest);
        let identical = (self.is_identical && self.checks_identical).then_some(Error::IdenticalChannels);
        dead.map(|(_, death)| death.clone()).or(identical)
    }

    fn report(&self, after_steps: usize) -> Result<(), Error> {
        self.fault.clone().filter(|_| self.faulty_steps >= after_steps).map_or(Ok(()), Err)
    }
}
