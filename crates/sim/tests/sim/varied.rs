//! Scenes on random receivers in furnished rooms.

use soundward_core::{Direction, MicArray, Receiver, seeded};
use soundward_sim::{Acoustics, Renderer, Rig, Room, Synthetic, mismatch_channels, mismeasured};

fn energy(samples: &[f32]) -> f32 {
    samples.iter().map(|sample| sample * sample).sum()
}

#[test]
fn a_seed_gives_one_scene_with_a_truth_for_each_step() {
    let sounds = Synthetic::new(Rig::SAMPLE_RATE_HZ);
    let mut required = 0;
    for index in 0..12 {
        let make = || {
            let random = &mut seeded(0, "test", index);
            let rig = Rig::draw(&[], random).unwrap();
            (rig.declared.channels(), rig.scene(&sounds, 30, random).unwrap())
        };
        let ((channels, scene), (_, again)) = (make(), make());
        assert_eq!(
            (scene.audio.channels(), scene.audio.frames(), scene.sources.len()),
            (channels, 48_000, 30)
        );
        assert!(scene.audio.samples() == again.audio.samples());
        assert!(scene.sources == again.sources);
        required += scene.sources.iter().flatten().filter(|source| source.is_required).count();
    }
    assert!(required > 100, "{required}");
}

#[test]
fn in_a_furnished_room_the_direct_sound_still_arrives_from_its_direction() {
    let renderer = Renderer::new(&Receiver::Ambisonic, 16_000).unwrap();
    let room = Room { size_m: [6.0, 5.0, 3.0], t60_s: 0.4, receiver_m: [3.0, 2.5, 1.2], heading_deg: 10.0 };
    let truth = Direction::from_degrees(70.0, 15.0);
    let mut errors_deg = Vec::from_iter((0..21).map(|index| {
        let random = &mut seeded(0, "test", index);
        let acoustics = Acoustics::draw(random).for_source(random);
        let response = renderer.render_with(&room, &acoustics, &[1.0], &[truth], 1.5, random).unwrap();
        // 1.5 m take 70 samples.
        assert!(energy(&response[0][..70]) < 1e-9);
        assert!(energy(&response[0][71..]) > 0.1);
        Direction::from_vector([3, 1, 2].map(|channel| response[channel][70])).unwrap().angle_to_deg(truth)
    }));
    errors_deg.sort_by(f32::total_cmp);
    assert!(errors_deg[10] < 0.01, "{errors_deg:?}");
}

#[test]
fn imperfections_stay_within_their_bounds() {
    let array = MicArray::preset("uma-8").unwrap();
    for index in 0..50 {
        let random = &mut seeded(0, "test", index);
        let ratio = mismeasured(&array, random).unwrap().aperture_m() / array.aperture_m();
        assert!(ratio != 1.0, "{ratio}");
        assert!((0.75..1.4).contains(&ratio), "{ratio}");
        let mut clicks = vec![[vec![1.0], vec![0.0; 999]].concat(); 2];
        mismatch_channels(&mut clicks, 16_000, 1.0, random);
        assert!(clicks[0] != clicks[1]);
        assert!(clicks.iter().all(|click| (0.4..2.2).contains(&energy(click))));
    }
}
