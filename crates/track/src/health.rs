//! Faults in a stream that would otherwise be tracked as sources.

use fearless_simd::{Level, dispatch};
use soundward_core::{Receiver, is_silent};
use soundward_dsp::vector::LANES;

use crate::Error;

/// A microphone 50 dB under the loudest is dead. No head or sphere shades one so much.
const DEAD_ENERGY_RATIO: f32 = 1e-5;
/// A fault in this many steps in a row is reported.
const LASTING_STEPS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Dead(usize),
    Identical,
}

#[derive(Clone)]
pub(crate) struct Health {
    /// The stream channel of each microphone. Empty where equal or silent channels are normal.
    channels: Vec<usize>,
    checks_identical: bool,
    /// Of [`LANES`] frames side by side, so that the sums vectorise.
    energies: Vec<f32>,
    identical: bool,
    silent: bool,
    fault: Option<(Fault, usize)>,
    was_ever_well: bool,
}

impl Health {
    pub fn new(receiver: &Receiver) -> Self {
        let channels = match receiver {
            Receiver::Array(array) => array.channels().into(),
            Receiver::Head(_) => vec![0, 1],
            Receiver::Ambisonic => Vec::new(),
        };
        let checks_identical = matches!(receiver, Receiver::Array(_));
        Self {
            energies: vec![0.0; LANES * receiver.channels()],
            channels,
            checks_identical,
            identical: true,
            silent: true,
            fault: None,
            was_ever_well: false,
        }
    }

    /// Takes interleaved samples of the microphones.
    pub fn add(&mut self, samples: &[f32]) {
        self.silent &= is_silent(samples);
        let mut frames = samples.chunks_exact(self.energies.len() / LANES);
        self.identical = self.identical && frames.all(|frame| frame.iter().all(|&sample| sample == frame[0]));
        dispatch!(Level::new(), _ => {
            for frames in samples.chunks(self.energies.len()) {
                self.energies.iter_mut().zip(frames).for_each(|(energy, sample)| *energy += sample * sample);
            }
        });
    }

    /// Whether the step's sound can be believed.
    pub fn close_step(&mut self) -> Result<bool, Error> {
        let microphones = self.energies.len() / LANES;
        let energies =
            || (0..microphones).map(|first| self.energies[first..].iter().step_by(microphones).sum::<f32>());
        let loudest = energies().fold(0.0, f32::max);
        let dead = energies()
            .zip(&self.channels)
            .find(|(energy, _)| *energy < DEAD_ENERGY_RATIO * loudest)
            .map(|(_, &channel)| Fault::Dead(channel));
        let (fault, silent) =
            (dead.or((self.identical && self.checks_identical).then_some(Fault::Identical)), self.silent);
        self.energies.fill(0.0);
        (self.identical, self.silent) = (true, true);
        if silent {
            return Ok(false);
        }
        self.fault = fault.map(|fault| {
            (fault, 1 + self.fault.filter(|&(before, _)| before == fault).map_or(0, |(_, steps)| steps))
        });
        self.was_ever_well |= fault.is_none();
        self.report(LASTING_STEPS).map(|()| fault.is_none())
    }

    /// A short stream that was faulty throughout is reported too.
    pub fn finish(&self) -> Result<(), Error> {
        self.report(if self.was_ever_well { LASTING_STEPS } else { 1 })
    }

    pub fn reset(&mut self) {
        self.energies.fill(0.0);
        (self.identical, self.silent, self.fault, self.was_ever_well) = (true, true, None, false);
    }

    fn report(&self, after_steps: usize) -> Result<(), Error> {
        match self.fault.filter(|&(_, steps)| steps >= after_steps) {
            Some((Fault::Dead(channel), _)) => Err(Error::DeadChannel(channel)),
            Some((Fault::Identical, _)) => Err(Error::IdenticalChannels),
            None => Ok(()),
        }
    }
}
