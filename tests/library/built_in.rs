//! The built-in models on test speakers, measured heads and real rooms. `--nocapture` shows the figures.

use crate::common::{classroom_errors, data, main_source, median, test_speech};
use soundward::{
    Audio, Direction, Method,
    binaural::Binaural,
    crnn, ears, elevation,
    io::{Folds, Split, read_audio, read_sofa},
    lab::{Condition, HeadFramesConfig, HeadRenderer, TestSet, Trials, WhiteNoise, evaluate_ears},
    sim::Sounds,
    track::{Locator, Summary},
};

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn elevation_has_its_published_error_per_frame() {
    let model = elevation::Model::built_in().unwrap();
    let renderer =
        HeadRenderer::new(&read_sofa(data("hrtf/sadie_ku100.sofa")).unwrap().head, 16_000).unwrap();
    assert_eq!(renderer.directions().len(), 555);
    let cues = Binaural::new(model.blueprint().cues.clone()).unwrap();
    let config = HeadFramesConfig { clips: 5, clip_frames: 200, augment: false };
    let frames = renderer.frames(&cues, &test_speech(16_000), &config, 6).unwrap();
    let mut errors: Vec<f32> = model
        .predict(frames.cues.view())
        .unwrap()
        .iter()
        .zip(&frames.elevations_deg)
        .map(|(found, truth)| found - truth)
        .collect();
    let mean =
        |errors: &[f32]| errors.iter().map(|error| f64::from(error.abs())).sum::<f64>() / errors.len() as f64;
    let per_frame = mean(&errors);
    let near = errors.iter().filter(|error| error.abs() <= 5.0).count() as f64 / errors.len() as f64;
    let medians: Vec<f32> =
        errors.chunks_mut(200).map(|clip| *clip.select_nth_unstable_by(100, f32::total_cmp).1).collect();
    println!(
        "elevation: {per_frame:.2} degrees per frame, {:.1}% within 5, {:.2} per 2 s clip",
        100.0 * near,
        mean(&medians)
    );
    assert!(per_frame <= 0.28, "{per_frame}");
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn elevation_holds_for_files_rendered_at_48_khz_at_any_level() {
    let renderer =
        HeadRenderer::new(&read_sofa(data("hrtf/sadie_ku100.sofa")).unwrap().head, 48_000).unwrap();
    let speech = test_speech(48_000);
    let mut locator = elevation::Model::built_in().unwrap().locator();
    for (index, &direction) in renderer.directions().iter().step_by(23).enumerate() {
        let gain = [3.0, 1.0, 0.1][index % 3];
        let clip: Vec<f32> = speech
            .clip(index % 2, index % 12)
            .unwrap()
            .iter()
            .take(96_000)
            .map(|sample| gain * sample)
            .collect();
        let tracks = Summary::from_iter(locator.locate(&renderer.render(&clip, direction).unwrap()).unwrap())
            .tracks(0.01);
        // Nearer the right row of the 10 degree grid than any other.
        assert!(!tracks.is_empty(), "{direction:?}: {tracks:?}");
        assert!(
            tracks
                .iter()
                .all(|track| (track.typical.elevation_deg.unwrap() - direction.elevation_deg()).abs() < 5.0),
            "{direction:?}: {tracks:?}"
        );
    }
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn events_follows_the_classroom_talker_through_every_symmetry() {
    let audio = read_audio(data("reference/classroom.wav")).unwrap();
    let model = crnn::Model::built_in().unwrap();
    let channels = (0..4).map(|index| audio.channel(index).collect::<Vec<_>>()).collect::<Vec<_>>();
    let positions = model.blueprint().array.positions_m();
    let orders = (0..256)
        .map(|code| [code % 4, code / 4 % 4, code / 16 % 4, code / 64])
        .filter(|order| (0..4).all(|channel| order.contains(&channel)));
    let errors = orders.map(|order| {
        // Each place now hears what the microphone put there did, which was nearer the talker by its x.
        let truth = Direction::from_vector(
            [0, 1, 2]
                .map(|axis| (0..4).map(|place| positions[place][axis] * positions[order[place]][0]).sum()),
        )
        .unwrap();
        let reordered =
            Audio::from_channels(&order.map(|channel| &channels[channel]), audio.sample_rate_hz()).unwrap();
        main_source(model.locator().locate(&reordered).unwrap()).unwrap().angle_to_deg(truth)
    });
    let errors: Vec<f32> = errors.collect();
    println!(
        "classroom talker, 24 channel orders: at most {:.1} degrees",
        errors.iter().copied().fold(0.0, f32::max)
    );
    assert_eq!(errors.len(), 24, "{errors:?}");
    assert!(errors.iter().all(|&error| error < 20.0), "{errors:?}");
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn events_finds_test_speech_in_the_measured_classroom() {
    let model = crnn::Model::built_in().unwrap();
    let mut arrays = crate::common::tetrahedra();
    arrays.retain(|(_, truth)| truth.elevation_deg().abs() <= 45.0);
    let errors = classroom_errors(&mut model.locator(), arrays);
    let median = median(errors.clone());
    let near = errors.iter().filter(|&&error| error <= 20.0).count() as f32 / errors.len() as f32;
    println!(
        "classroom, {} arrays: median {median:.1} degrees, {:.1}% within 20",
        errors.len(),
        100.0 * near
    );
    assert!(median <= 3.1, "{median}");
    assert_eq!(near, 1.0);
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn binaural_finds_the_elevation_on_heads_from_other_laboratories() {
    let model = ears::Model::built_in().unwrap();
    let speech = test_speech(16_000);
    let heads = ["ari_nh2", "mit_kemar", "sonicom_1"].map(|name| {
        evaluate_ears(
            &model,
            &read_sofa(data(&format!("hrtf/unseen/{name}.sofa"))).unwrap().head,
            &speech,
            &Condition::ALL,
            1,
        )
        .unwrap()
    });
    let errors = [0, 1, 2, 3].map(|condition| {
        heads.iter().map(|trials| trials[condition].elevation_error_deg()).sum::<f32>() / 3.0
    });
    println!("binaural: {errors:.1?} degrees clean, in noise, in reverberation and in both");
    assert!(
        errors.iter().zip([7.8, 8.6, 7.2, 8.4]).all(|(&error, published)| error <= published + 0.3),
        "{errors:?}"
    );
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn a_turning_head_nearly_ends_binaurals_front_back_confusions() {
    let model = ears::Model::built_in().unwrap();
    let head = read_sofa(data("hrtf/unseen/mit_kemar.sofa")).unwrap().head;
    let conditions = [0.0, 40.0].map(|turn_deg| Condition { turn_deg, ..Condition::ALL[1] });
    let trials = evaluate_ears(&model, &head, &test_speech(16_000), &conditions, 1).unwrap();
    let [still, turning] = [0, 1].map(|index| trials[index].front_back_confusions());
    println!("binaural confuses {still:.3} of fronts and backs when still, and {turning:.3} when turning");
    assert!(still <= 0.115, "{still}");
    assert!(turning <= 0.01, "{turning}");
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn binaural_finds_the_side_on_a_real_head_in_a_real_room() {
    let model = ears::Model::built_in().unwrap();
    let head = read_sofa(data("rooms/binaural/surrey_room_a.sofa")).unwrap().head;
    let trials: Trials =
        evaluate_ears(&model, &head, &test_speech(16_000), &Condition::ALL[..1], 8).unwrap().remove(0);
    println!("binaural in a room: {:.1} degrees left-right", trials.left_right_error_deg());
    assert!(trials.left_right_error_deg() <= 2.1);
    assert_eq!(trials.missed(), 0.0);
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn events_has_its_published_scores_on_the_simulated_test_set() {
    let labels = TestSet::open(&data("dcase/tau2021"), &Folds::default(), &drop).unwrap();
    let set = TestSet { sounds: Some(data("sounds")), ..labels };
    let found = Method::open("events").unwrap().evaluate(&set, Split::Test, &[WhiteNoise::NONE]).unwrap();
    let clean = &found.by_class[0];
    let [still, moving] =
        [clean.detections.still(), clean.detections.moving()].map(|cells| cells.probability());
    println!("events: P_d {still:.3} and {moving:.3}, F-score {:.3}", clean.dcase.f_score);
    assert!(still >= 0.825, "{still}");
    assert!(moving >= 0.81, "{moving}");
    assert!(clean.dcase.f_score >= 0.675, "{}", clean.dcase.f_score);
}
