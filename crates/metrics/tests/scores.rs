//! Against the official scorers' values for three small cases.

use std::ops::RangeInclusive;

use soundward_core::{Direction, Label};
use soundward_metrics::{Dcase, Detections, Metric};

fn labels(events: &[(usize, RangeInclusive<usize>, f32, f32)]) -> Vec<Label> {
    let rows = events.iter().cloned().flat_map(|(class, frames, azimuth, elevation)| {
        frames.map(move |frame| Label {
            frame,
            class,
            track: 0,
            direction: Direction::from_degrees(azimuth, elevation),
        })
    });
    rows.collect()
}

fn scores(metric: Metric, [reference, estimate]: &[Vec<Label>; 2]) -> [f64; 5] {
    let mut scorer = Dcase::new(metric, 3);
    scorer.add(reference, estimate).unwrap();
    let scores = scorer.overall();
    [
        scores.error_rate,
        scores.f_score,
        scores.localization_error_deg,
        scores.localization_recall,
        scores.seld_error,
    ]
}

#[test]
fn the_official_values_come_out() {
    let a = [
        labels(&[(0, 0..=19, 10.0, 0.0), (1, 5..=14, -90.0, 20.0)]),
        labels(&[
            (0, 0..=9, 15.0, 0.0),
            (0, 10..=19, 50.0, 0.0),
            (1, 5..=9, -90.0, 10.0),
            (2, 12..=13, 0.0, 0.0),
        ]),
    ];
    let b = [
        labels(&[(0, 0..=4, 0.0, 0.0), (1, 15..=15, 0.0, 0.0)]),
        labels(&[(0, 5..=9, 0.0, 0.0), (0, 5..=9, 90.0, 0.0), (1, 15..=15, 0.0, 0.0)]),
    ];
    let c = [labels(&[(0, 0..=10, 0.0, 0.0)]), labels(&[(0, 0..=9, 0.0, 0.0), (0, 30..=39, 0.0, 0.0)])];
    for (case, metric, expected) in [
        (&a, Metric::Dcase2021, [0.5, 0.571429, 18.333333, 0.75, 0.320106]),
        (&a, Metric::Dcase2022Micro, [0.5, 0.5, 18.333333, 0.75, 0.337963]),
        (&a, Metric::Dcase2022, [0.5, 0.388889, 70.833333, 0.5, 0.501157]),
        (&b, Metric::Dcase2021, [1.0, 0.5, 0.0, 0.333333, 0.541667]),
        (&b, Metric::Dcase2022, [1.0, 0.333333, 120.0, 0.333333, 0.75]),
        (&c, Metric::Dcase2021, [1.0, 0.5, 0.0, 0.5, 0.5]),
        (&c, Metric::Dcase2022, [0.0, 0.333333, 120.0, 0.333333, 0.5]),
    ] {
        let found = scores(metric, case);
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 2e-6),
            "{metric:?}: {found:?}"
        );
    }
}

#[test]
fn a_reference_is_perfect_against_itself_whatever_the_ids() {
    let reference = labels(&[
        (0, 0..=25, 10.0, 0.0),
        (0, 5..=30, 99.0, 0.0),
        (1, 700..=714, -90.0, 20.0),
        (2, 3..=3, 0.0, 0.0),
    ]);
    let renumbered = reference.iter().rev().map(|label| Label { track: label.frame % 3, ..*label }).collect();
    let case = [reference, renumbered];
    for metric in [Metric::Dcase2021, Metric::Dcase2022, Metric::Dcase2022Micro] {
        assert_eq!(scores(metric, &case), [0.0, 1.0, 0.0, 1.0, 0.0]);
    }
}

#[test]
fn cells_are_static_or_moving_and_twenty_degrees_is_a_hit() {
    let reference = labels(&[
        (0, 0..=1, 0.0, 0.0),
        (0, 50..=50, 0.0, 0.0),
        (0, 51..=53, 7.0, 0.0),
        (0, 53..=53, 99.0, 0.0),
        (1, 0..=0, 7.0, 0.0),
    ]);
    let mut detections = Detections::default();
    detections
        .add(&reference, &labels(&[(0, 0..=0, 20.0, 0.0), (0, 1..=1, 20.1, 0.0), (0, 51..=53, 27.0, 0.0)]));
    assert_eq!(
        [detections.still(), detections.moving()].map(|cells| (cells.hits, cells.total)),
        [(2, 5), (1, 1)]
    );
}
