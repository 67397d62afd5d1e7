//! The hand-written backward pass against finite differences.

use rand::Rng;
use soundward_core::{Audio, Direction, MicArray, Truth, seeded};

use super::{Learner, TrackerNetwork};
use crate::TrackerConfig;

/// Bursts of noise that reach three microphones one sample after another.
fn clip(steps: usize) -> Audio {
    let mut random = seeded(0, "clip", 0);
    let burst = |n: usize| if n % 2300 < 900 { 0.1 } else { 0.002 };
    let sound = Vec::from_iter((0..steps * 1600 + 2).map(|n| burst(n) * random.random_range(-1.0..1.0f32)));
    let heard =
        |delay: usize| Vec::from_iter(sound[delay..].iter().map(|x| x + random.random_range(-0.01..0.01)));
    Audio::from_channels(&[0, 1, 2].map(heard), 16_000).unwrap()
}

#[test]
fn every_tensors_gradient_matches_finite_differences() {
    let array = MicArray::new(vec![[0.0; 3], [0.04, 0.0, 0.0], [0.0, 0.05, 0.0]]).unwrap();
    let mut learner = Learner::new(TrackerConfig::new(array, 16_000)).unwrap();
    let source = Truth { direction: Direction::from_degrees(60.0, 10.0), is_required: true };
    let audio = clip(4);
    let sources = vec![vec![source]; 4];
    let mut random = seeded(0, "weights", 0);
    let mut network = TrackerNetwork::random(|| random.random_range(-1.0..1.0));
    // With densities this low there are no peaks and no known sources, which have no gradient.
    network.detector.output_bias[0].0[..4].fill(-7.0);
    let mut gradient = learner.learn(&network, &audio, &sources, 1).unwrap().1;

    for (index, tensor) in gradient.tensors_mut().iter().enumerate() {
        let norm = tensor.values.iter().map(|value| value * value).sum::<f32>().sqrt();
        let mut loss_at = |distance: f32| {
            let mut moved = network.clone();
            let weights = moved.tensors_mut().swap_remove(index).values;
            weights
                .iter_mut()
                .zip(&*tensor.values)
                .for_each(|(weight, slope)| *weight += distance * slope / norm);
            learner.judge(&moved, &audio, &sources).unwrap().loss as f32
        };
        let slope = (loss_at(0.01) - loss_at(-0.01)) / 0.02;
        assert!((slope / norm - 1.0).abs() < 0.05, "{}: {slope} for {norm}", tensor.name);
    }
}
