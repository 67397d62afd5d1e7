//! Four microphones in a 7 × 5 × 3 m room with a reverberation time of 0.5 s, and whole scenes.

mod common;

use criterion::Criterion;
use soundward::{
    Direction, MicArray, Receiver, seeded,
    sim::{Renderer, Room, SceneConfig, ScenePool, ScenePoolConfig, Simulator, Synthetic},
};

const ROOM: Room =
    Room { size_m: [7.0, 5.0, 3.0], t60_s: 0.5, receiver_m: [3.1, 2.2, 1.4], heading_deg: 0.0 };

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    let open = Receiver::Array(MicArray::new(MicArray::tau().positions_m().into()).unwrap());
    for (name, seconds, step_deg) in [("still", 1, 0.0), ("still", 60, 0.0), ("moving", 60, 2.0)] {
        common::case(criterion, "sim", &format!("{name}_{seconds}s"), || {
            let renderer = Renderer::new(&open, 24_000).unwrap();
            let sound = common::noise(24_000 * seconds);
            let path: Vec<_> = (0..10 * seconds)
                .map(|frame| Direction::from_degrees(30.0 + step_deg * frame as f32, 10.0))
                .collect();
            move || renderer.render(&ROOM, &sound, &path, 2.0, &mut seeded(0, "benchmark", 0)).unwrap()
        });
    }
    let simulator =
        |config| Simulator::new(&Receiver::Array(MicArray::tau()), Synthetic::new(24_000), config).unwrap();
    common::case(criterion, "sim", "moving_scene_60s", || {
        let simulator = simulator(SceneConfig { moving_share: 1.0, ..SceneConfig::default() });
        let mut indices = 0..;
        move || simulator.scene(0, indices.next().unwrap(), 600).unwrap()
    });
    common::case(criterion, "sim", "training_scene_8s", || {
        let pool = ScenePool::new(simulator(SceneConfig::training()), ScenePoolConfig::default(), 0);
        let mut indices = 300..;
        (0..300).for_each(|index| drop(pool.scene(index, 80)));
        move || pool.scene(indices.next().unwrap(), 80).unwrap()
    });
}
