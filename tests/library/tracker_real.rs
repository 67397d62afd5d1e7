//! The tracker on real recordings, rooms and heads. `--nocapture` shows the figures.

use crate::common::{classroom_errors, data, main_source, median, test_speech};
use soundward::{
    Direction, Head, MicArray, Receiver,
    io::{read_array, read_audio, read_sofa},
    lab::HeadRenderer,
    sim::Sounds,
    track::{Locator, Summary, Tracker, TrackerConfig},
};

fn tracker(receiver: impl Into<Receiver>, sample_rate_hz: u32) -> Tracker {
    Tracker::new(TrackerConfig::new(receiver, sample_rate_hz)).unwrap()
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn a_respeaker_hears_both_talkers_and_nothing_else_for_long() {
    for (name, azimuths) in [("two_talkers_1", [180.0, 45.0]), ("two_talkers_2", [180.0, 135.0])] {
        let audio = read_audio(data(&format!("arrays/respeaker/{name}.wav"))).unwrap();
        let mut tracker =
            tracker(read_array(data("arrays/respeaker/array.toml")).unwrap(), audio.sample_rate_hz());
        let mut tracks = Summary::from_iter(tracker.locate(&audio).unwrap()).tracks(0.1);
        tracks.retain(|track| track.end_s - track.start_s > 1.001);
        let miss = |truth| {
            tracks
                .iter()
                .map(|track| {
                    Direction::from_degrees(track.typical.azimuth_deg.unwrap(), 0.0)
                        .angle_to_deg(Direction::from_degrees(truth, 0.0))
                })
                .fold(180.0, f32::min)
        };
        println!("{name}: azimuths missed by {:.1?} degrees", azimuths.map(miss));
        assert_eq!(tracks.len(), 2, "{tracks:?}");
        assert!(azimuths.iter().all(|&truth| miss(truth) <= 7.0), "{tracks:?}");
    }
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn speech_in_the_classroom_is_found_by_tetrahedra_and_by_all_capsules() {
    let tetrahedra =
        median(classroom_errors(&mut tracker(MicArray::tau(), 24_000), crate::common::tetrahedra()));
    let all = median(classroom_errors(
        &mut tracker(MicArray::preset("eigenmike").unwrap(), 24_000),
        vec![((0..32).collect(), Direction::FRONT); 6],
    ));
    println!("classroom, median error: {tetrahedra:.1} degrees with 4 capsules, {all:.1} with 32");
    assert!(tetrahedra <= 2.0);
    assert!(all <= 2.9);
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn a_recorded_cough_is_found() {
    let audio = read_audio(data("arrays/tetrahedron/tau2019_1s.wav")).unwrap();
    let found =
        main_source(tracker(MicArray::tau(), audio.sample_rate_hz()).locate(&audio).unwrap()).unwrap();
    println!("cough: {:.1} degrees", found.angle_to_deg(Direction::from_degrees(-10.0, -10.0)));
    assert!(found.angle_to_deg(Direction::from_degrees(-10.0, -10.0)) <= 5.5);
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn a_head_finds_speech_from_directions_that_it_was_not_given() {
    let whole = read_sofa(data("hrtf/thk_ku100.sofa")).unwrap().head;
    let speech = test_speech(16_000);
    let given: Vec<usize> = (0..whole.directions().len()).step_by(2).collect();
    let half = Head::new(
        given.iter().map(|&index| whole.directions()[index]).collect(),
        whole.responses().select(ndarray::Axis(0), &given),
        whole.sample_rate_hz(),
    );
    let renderer = HeadRenderer::new(&whole, 16_000).unwrap();
    let mut tracker = tracker(half.unwrap(), 16_000);
    let error = |(index, &truth): (usize, &Direction)| {
        let audio =
            renderer.render(&speech.clip(index % 2, index / 2 % 12).unwrap(), truth).unwrap().resized(32_000);
        main_source(tracker.locate(&audio).unwrap()).map_or(180.0, |found| found.angle_to_deg(truth))
    };
    let errors: Vec<f32> = whole.directions().iter().skip(1).step_by(24).enumerate().map(error).collect();
    let near = errors.iter().filter(|&&error| error <= 20.0).count() as f32 / errors.len() as f32;
    println!(
        "KU100, {} other directions: median {:.1} degrees, {:.0}% within 20",
        errors.len(),
        median(errors.clone()),
        100.0 * near
    );
    assert!(median(errors) <= 8.2);
    assert!(near >= 0.74, "{near}");
}
