//! Band features against plane waves from known directions.

use ndarray::s;
use rand::Rng;
use soundward_core::{Audio, Direction, MicArray, Receiver, seeded};
use soundward_crnn::{Bands, BandsConfig, Input};
use soundward_dsp::{Convolver, PlaneWaves};

#[test]
fn the_vectors_point_at_the_source_in_all_octants() {
    let array = MicArray::tau();
    let mut random = seeded(0, "test", 0);
    let input = Input::Bands(Bands::new(BandsConfig::new(4), &array).unwrap());
    let waves = PlaneWaves::new(&Receiver::Array(array), 16_000).unwrap();
    let noise: Vec<f32> = (0..8000).map(|_| random.random_range(-0.1..0.1)).collect();
    for source in (0..16).map(|index| Direction::on_lattice(index, 16)) {
        let mut channels = vec![vec![0.0; noise.len()]; 4];
        for (response, channel) in waves.response(source).iter().zip(&mut channels) {
            Convolver::new(&noise, waves.taps()).add_to(response, channel);
        }
        let features = input.extract(&Audio::from_channels(&channels, 16_000).unwrap()).unwrap();
        assert_eq!(features.dim(), (20, 10, 64));
        for (bands, limit_deg) in [(5..30, 3.0), (45..64, 10.0)] {
            let mean = [2, 3, 4].map(|axis| features.slice(s![1.., axis, bands.clone()]).mean().unwrap());
            let error_deg = Direction::from_vector(mean).unwrap().angle_to_deg(source);
            assert!(error_deg < limit_deg, "{error_deg} in bands {bands:?}");
        }
    }
}
