//! The whole network on a stream, one step at a time.

use soundward_core::Receiver;
use soundward_dsp::{
    PlaneWaves,
    vector::{Lanes, flat_mut},
};

use super::{
    TrackerNetwork,
    detector::{Activations, DetectorInput},
    weigher::{MapSums, Maps},
};
use crate::{
    TrackerConfig, calibration::Gains, evidence::Evidence, grid::Grid, peaks::Moment, spectra::Spectra,
};

#[derive(Clone, Debug)]
pub(crate) struct Stream {
    pub evidence: Evidence,
    /// The last step's.
    pub activations: Activations,
    /// The density of the sources in the last step.
    pub(super) known: Vec<Lanes>,
    pub(super) gains: Gains,
    spare: Activations,
    maps: Vec<Maps>,
}

impl Stream {
    pub fn new(config: &TrackerConfig, waves: &PlaneWaves, grid: &Grid) -> Self {
        let mut activations = Activations::default();
        activations.resize(grid.len());
        Self {
            evidence: Evidence::new(config, waves, grid),
            known: Lanes::zeros(grid.len()),
            gains: Gains::new(&config.receiver),
            spare: activations.clone(),
            activations,
            maps: vec![Maps::default(); grid.vectors()],
        }
    }

    pub fn reset(&mut self) {
        self.evidence.reset();
        self.activations.forget();
        self.known.fill(Lanes::default());
        self.gains.reset();
    }

    /// Takes a step's spectra, and leaves the network's outputs in `activations`.
    pub fn advance(
        &mut self,
        network: &TrackerNetwork,
        receiver: &Receiver,
        grid: &Grid,
        spectra: &mut Spectra,
    ) {
        let earlier = std::mem::take(&mut self.activations);
        let mut step = std::mem::take(&mut self.spare);
        self.forward(network, receiver, grid, spectra, &earlier, &mut step);
        self.activations = step;
        self.spare = earlier;
    }

    /// The same with the caller's activations.
    pub(super) fn forward(
        &mut self,
        network: &TrackerNetwork,
        receiver: &Receiver,
        grid: &Grid,
        spectra: &mut Spectra,
        earlier: &Activations,
        step: &mut Activations,
    ) {
        self.maps.fill(Maps::default());
        let mut sums = MapSums { weigher: &network.weigher, bins: spectra.bins, maps: &mut self.maps };
        self.evidence.weigh(spectra, &self.known, &mut sums);
        self.gains.learn(spectra, &self.evidence.onsets);
        let broadband = self.evidence.broadband();
        let input = DetectorInput { grid, receiver, maps: &self.maps, broadband, known: &self.known };
        network.detector.forward(&input, earlier, step);
        Moment::Latest.densities(&step.outputs, flat_mut(&mut self.known));
    }
}
