//! Reading and scoring label files of a minute each.

#[allow(dead_code)]
mod common;

use criterion::Criterion;
use soundward::{
    io::read_labels,
    metrics::{Dcase, Metric},
};

/// Up to three events at once, which are sometimes of one class.
fn labels(file: usize, error_deg: usize) -> String {
    let cells = (0..600)
        .flat_map(|frame| (0..3).map(move |lane| (frame, lane, (frame + 17 * lane + error_deg) / 45)));
    let row = |(frame, lane, event): (usize, usize, usize)| {
        format!(
            "{frame},{},{lane},{},10\n",
            (file + event * (lane + 1)) % 12,
            (frame + 100 * lane + error_deg * event) % 180
        )
    };
    cells.filter(|&(_, lane, event)| (event + lane) % 3 > 0).map(row).collect()
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    common::case(criterion, "metrics", "score_100files", || {
        let folder = tempfile::tempdir().unwrap();
        let write = |file: usize, error_deg: usize| {
            let path = folder.path().join(format!("{file}-{error_deg}.csv"));
            std::fs::write(&path, labels(file, error_deg)).unwrap();
            path
        };
        let pairs: Vec<_> = (0..100).map(|file| [write(file, 0), write(file, 3)]).collect();
        move || {
            let mut scorer = Dcase::new(Metric::Dcase2021, 12);
            let _files_stay = &folder;
            for [reference, estimate] in &pairs {
                scorer.add(&read_labels(reference).unwrap(), &read_labels(estimate).unwrap()).unwrap();
            }
            scorer.overall()
        }
    });
}
