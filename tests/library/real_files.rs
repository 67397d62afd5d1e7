//! The readers and scorers on files from other tools, against those tools' own values.

use std::path::Path;

use crate::common::data;
use soundward::{
    Direction,
    io::{AudioReader, Dataset, Split, find_files, read_audio, read_labels, read_sofa},
    metrics::{Dcase, Detections, Metric},
};

fn table(path: &str) -> Vec<Vec<String>> {
    std::fs::read_to_string(data(path))
        .unwrap()
        .lines()
        .skip(1)
        .map(|line| line.split('\t').map(String::from).collect())
        .collect()
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn audio_gives_ffmpegs_values_or_is_refused_by_name() {
    for row in table("formats/expected.tsv") {
        let name = &row[0];
        let path = data("formats").join(&row[0]);
        let audio = match read_audio(&path) {
            Ok(audio) => audio,
            Err(error) => {
                let excused = [("-be", "RIFX"), ("12bit", "12-bit"), ("20bit", "20-bit")];
                assert!(excused.iter().any(|(part, reason)| name.contains(part) && error.cause.to_string().contains(reason)), "{error}");
                continue;
            }
        };
        assert_eq!(
            [audio.channels(), audio.sample_rate_hz() as usize, audio.frames()]
                .map(|value| value.to_string()),
            row[3..6],
            "{name}"
        );
        assert_eq!(AudioReader::open(&path).unwrap().frames().unwrap(), audio.frames() as u64);
        let rms = (audio.samples().iter().map(|&sample| f64::from(sample).powi(2)).sum::<f64>()
            / audio.samples().len() as f64)
            .sqrt();
        let expected = row[6].parse::<f64>().unwrap();
        assert!((rms - expected).abs() <= 1e-4 * expected, "{name}: {rms}");
    }
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn truncated_audio_is_never_taken_for_whole() {
    let folder = tempfile::tempdir().unwrap();
    for name in [
        "converted/reference.wav",
        "converted/ffmpeg_rf64.wav",
        "converted/sphere_le.WAV",
        "converted/sox.aiff",
        "converted/ffmpeg_vorbis.ogg",
        "flac/60_mono_audio.flac",
    ] {
        let bytes = std::fs::read(data("formats").join(name)).unwrap();
        let path = folder.path().join("cut");
        for length in [3, 30, bytes.len() / 2, bytes.len() - 40] {
            std::fs::write(&path, &bytes[..length]).unwrap();
            assert!(read_audio(&path).is_err(), "{name} cut to {length} bytes");
        }
    }
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn heads_give_h5pys_values_and_hear_the_left_on_the_left() {
    for row in table("sofa_cases/expected.tsv") {
        let name = &row[0];
        let expected = row[4].parse::<f64>().unwrap();
        let sofa = match read_sofa(data(name)) {
            Ok(sofa) => sofa,
            Err(error) => {
                assert_eq!(expected, 0.0, "{error}");
                assert!(
                    ["all zero", "2 ears"].iter().any(|reason| error.to_string().contains(reason)),
                    "{error}"
                );
                continue;
            }
        };
        let head = &sofa.head;
        let energy = sofa.head.responses().fold(0.0, |sum, &tap| sum + f64::from(tap).powi(2));
        assert_eq!(
            [format!("{}x2x{}", head.directions().len(), sofa.taps), head.sample_rate_hz().to_string()],
            row[1..3]
        );
        assert!((energy / expected - 1.0).abs() < 1e-3, "{name}: {energy}");
        assert_eq!(sofa.mirrored, name.contains("mirrored") || name.contains("surrey"), "{name}");
        if head.directions().len() > 8 {
            let (measured, response) = head.nearest(Direction::LEFT);
            let onset = |ear: usize| {
                response
                    .row(ear)
                    .iter()
                    .position(|tap| {
                        tap.abs() > 0.3 * response.row(ear).fold(0f32, |peak, tap| peak.max(tap.abs()))
                    })
                    .unwrap()
            };
            let lead_ms = 1000.0 * (onset(1) as f32 - onset(0) as f32) / head.sample_rate_hz() as f32;
            assert!(measured.angle_to_deg(Direction::LEFT) < 40.0, "{name}: {lead_ms} ms");
            assert!((0.3..1.1).contains(&lead_ms), "{name}: {lead_ms} ms");
        }
    }
    assert!(
        find_files(data("hrtf/population"), &["sofa"])
            .unwrap()
            .iter()
            .all(|path| !read_sofa(path).unwrap().mirrored)
    );
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn a_real_systems_output_gets_the_official_scores() {
    let references = find_files(data("dcase/tau2021/metadata_dev/dev-val"), &["csv"]).unwrap();
    for (metric, expected) in [
        (Metric::Dcase2021, "0.520567 0.629700 16.269520 0.701074 0.320045"),
        (Metric::Dcase2022, "0.520567 0.561199 14.308742 0.679842 0.339755"),
        (Metric::Dcase2022Micro, "0.520567 0.588235 16.269520 0.701074 0.330411"),
    ] {
        let mut scorer = Dcase::new(metric, 12);
        for path in &references {
            let estimate =
                read_labels(data("dcase/tau2021/estimates_fold5").join(path.file_name().unwrap())).unwrap();
            scorer.add(&read_labels(path).unwrap(), &estimate).unwrap();
        }
        let scores = scorer.overall();
        let found = [
            scores.error_rate,
            scores.f_score,
            scores.localization_error_deg,
            scores.localization_recall,
            scores.seld_error,
        ];
        assert_eq!(found.map(|score| format!("{score:.6}")).join(" "), expected);
    }
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn the_test_labels_have_the_papers_cells() {
    let mut detections = Detections::default();
    for file in Dataset::open(data("dcase/tau2021")).unwrap().files(Split::Test) {
        detections.add(&read_labels(file.labels).unwrap(), &[]);
    }
    assert_eq!((detections.still().total, detections.moving().total), (41_899, 31_415));
}

#[test]
#[ignore = "needs SOUNDWARD_DATA"]
fn data_sets_split_alike_nested_or_flat() {
    let sizes = |root: &Path| {
        let dataset = Dataset::open(root).unwrap();
        (
            [Split::Train, Split::Validation, Split::Test].map(|split| dataset.files(split).len()),
            dataset.classes().unwrap().len(),
        )
    };
    for name in ["dcase/tau2021/metadata_dev", "dcase/starss22"] {
        let flat = tempfile::tempdir().unwrap();
        let files = find_files(data(name), &["csv"]).unwrap();
        files.iter().for_each(|path| {
            std::fs::write(flat.path().join(path.file_name().unwrap()), std::fs::read(path).unwrap()).unwrap()
        });
        assert_eq!(sizes(flat.path()), sizes(&data(name)));
        assert_eq!(
            sizes(flat.path()).0,
            if name.contains("tau") { [400, 100, 100] } else { [0, 0, files.len()] }
        );
    }
}
