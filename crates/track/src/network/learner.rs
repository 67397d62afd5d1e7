//! The loss of the network on a clip with known sources, and its gradient.

use std::cell::RefCell;

use soundward_core::{Audio, Truth};
use soundward_dsp::vector::flat_mut;

use super::{
    Stream, TrackerNetwork,
    detector::Activations,
    loss::Loss,
    weigher::{Maps, WeigherGradients},
};
use crate::{Error, TrackerConfig, grid::Grid, peaks::Moment, spectra::Spectra};

thread_local! {
    /// Every step's activations. Fresh pages for each clip would cost as much as the arithmetic.
    static TAPE: RefCell<Vec<Activations>> = RefCell::default();
}

/// How the network did on some clips.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Tally {
    /// Summed over the steps.
    pub loss: f64,
    /// The steps of the sources that had to be reported.
    pub required: usize,
    /// Those that were.
    pub hits: usize,
    /// The peaks that would have been reported, and were no source.
    pub false_rows: usize,
}

/// Runs a network on clips of one receiver, for training.
#[derive(Clone)]
pub struct Learner {
    config: TrackerConfig,
    grid: Grid,
    spectra: Spectra,
    stream: Stream,
}

soundward_core::brief_debug!(Learner, config);

impl Learner {
    /// The settings' own network and method are not used.
    pub fn new(config: TrackerConfig) -> Result<Self, Error> {
        config.validate()?;
        let grid = Grid::new(&config)?;
        let stream = Stream::new(&config, &config.plane_waves()?, &grid);
        Ok(Self { spectra: Spectra::new(&config), stream, grid, config })
    }

    /// Judges a network on a clip, which has a channel for each microphone and the sources of each step.
    pub fn judge(
        &mut self,
        network: &TrackerNetwork,
        audio: &Audio,
        sources: &[Vec<Truth>],
    ) -> Result<Tally, Error> {
        TAPE.with_borrow_mut(|tape| {
            self.forward(network, audio, sources.len(), tape)?;
            Ok(self.backward(network, sources, tape, None).0)
        })
    }

    /// The same, with the gradient of the loss. That of the bins' weigher is estimated from one step in
    /// `weigher_stride`, since each costs as much as its forward pass.
    pub fn learn(
        &mut self,
        network: &TrackerNetwork,
        audio: &Audio,
        sources: &[Vec<Truth>],
        weigher_stride: usize,
    ) -> Result<(Tally, Box<TrackerNetwork>), Error> {
        TAPE.with_borrow_mut(|tape| {
            self.forward(network, audio, sources.len(), tape)?;
            let mut gradient = Box::<TrackerNetwork>::default();
            let (outcome, mut map_gradients) = self.backward(network, sources, tape, Some(&mut gradient));
            let stride = weigher_stride.max(1);
            for maps in &mut map_gradients {
                flat_mut(maps.as_flattened_mut()).iter_mut().for_each(|value| *value *= stride as f32);
            }
            self.restart();
            for (step, maps) in map_gradients.iter().enumerate() {
                self.push_step(audio, step)?;
                let mut sink = WeigherGradients {
                    weigher: &network.weigher,
                    bins: self.spectra.bins,
                    map_gradients: (step % stride == 0).then_some(maps),
                    gradient: &mut gradient.weigher,
                };
                let Stream { evidence, known, gains, .. } = &mut self.stream;
                evidence.weigh(&self.spectra, known, &mut sink);
                gains.learn(&mut self.spectra, &evidence.onsets);
                Moment::Latest.densities(&tape[step + 1].outputs, flat_mut(known));
            }
            Ok((outcome, gradient))
        })
    }

    fn restart(&mut self) {
        self.spectra.reset();
        self.stream.reset();
    }

    fn push_step(&mut self, audio: &Audio, step: usize) -> Result<(), Error> {
        let sample = |step: usize| self.config.step_start(step as u64) as usize * audio.channels();
        let samples = audio.samples().get(sample(step)..sample(step + 1));
        self.spectra.start_step();
        Ok(self.spectra.push(samples.ok_or(Error::Steps(step))?)?)
    }

    /// The tape starts with the blank step before the first.
    fn forward(
        &mut self,
        network: &TrackerNetwork,
        audio: &Audio,
        steps: usize,
        tape: &mut Vec<Activations>,
    ) -> Result<(), Error> {
        audio.expect_channels(self.spectra.channels)?;
        self.restart();
        tape.resize_with(tape.len().max(steps + 1), Default::default);
        tape.iter_mut().for_each(|activations| activations.resize(self.grid.len()));
        tape[0].forget();
        for step in 0..steps {
            self.push_step(audio, step)?;
            let [earlier, own] = tape.get_disjoint_mut([step, step + 1]).expect("two steps");
            self.stream.forward(network, &self.config.receiver, &self.grid, &mut self.spectra, earlier, own);
        }
        Ok(())
    }

    /// Also returns the gradient of each step's maps, if there is a `gradient` to add to.
    fn backward(
        &self,
        network: &TrackerNetwork,
        sources: &[Vec<Truth>],
        tape: &[Activations],
        mut gradient: Option<&mut TrackerNetwork>,
    ) -> (Tally, Vec<Vec<Maps>>) {
        let mut loss = Loss::new(&self.grid);
        let mut gradients = Activations::default();
        let mut map_gradients = Vec::new();
        gradients.resize(self.grid.len());
        for step in (0..sources.len()).rev() {
            let earlier = &tape[step];
            let own = &tape[step + 1];
            gradients.outputs.fill(Default::default());
            loss.add(Moment::Latest, &sources[step], &own.outputs, &mut gradients.outputs);
            if step > 0 {
                loss.add(Moment::Previous, &sources[step - 1], &own.outputs, &mut gradients.outputs);
            }
            if let Some(total) = &mut gradient {
                map_gradients.push(network.detector.backward(
                    &self.grid,
                    [earlier, own],
                    &mut gradients,
                    &mut total.detector,
                ));
            }
        }
        map_gradients.reverse();
        (loss.outcome, map_gradients)
    }
}
