use std::path::Path;

use soundward_core::{Audio, Direction, Estimate, Label, MicArray, Receiver};
use soundward_crnn::{Locator, Model};
use soundward_io::{write_labels, write_wav};
use soundward_sim::{SceneConfig, Simulator, Span, Synthetic};

use crate::{RunError, plot};

/// A scene that needs no files, and what the built-in `events` model makes of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Demo {
    /// Four channels of the TAU tetrahedron.
    pub audio: Audio,
    /// The truth.
    pub labels: Vec<Label>,
    /// The most confident estimate in each frame.
    pub estimates: Vec<Estimate>,
}

impl Demo {
    /// In a reverberant room, a hiss circles the array and climbs. Then another stands still.
    pub fn run(seed: u64) -> Result<Self, RunError> {
        let circling = (5..65).map(|frame| {
            (frame, 0, Direction::from_degrees(-130.0 + 3.5 * frame as f32, -25.0 + 0.8 * frame as f32))
        });
        let still = (75..100).map(|frame| (frame, 1, Direction::from_degrees(-60.0, -20.0)));
        let labels: Vec<_> = circling
            .chain(still)
            .map(|(frame, track, direction)| Label { frame, class: 0, track, direction })
            .collect();
        let config = SceneConfig {
            t60_s: Span(0.5, 0.5),
            ambience_snr_db: Some(Span(25.0, 25.0)),
            ..SceneConfig::default()
        };
        let scene = Simulator::new(&Receiver::Array(MicArray::tau()), Synthetic::new(24_000), config)?
            .replay(seed, 0, 105, &labels)?;
        let model = Model::built_in()?;
        // The model has no class for this sound, and may take it for several at once.
        let all = model.locator().locate(&scene.audio)?;
        let surest = |frame: &[Estimate]| {
            frame
                .iter()
                .copied()
                .reduce(|best, other| if other.confidence > best.confidence { other } else { best })
        };
        Ok(Self {
            audio: scene.audio,
            labels,
            estimates: all.chunk_by(|a, b| a.time_s == b.time_s).filter_map(surest).collect(),
        })
    }

    /// Writes `demo.wav`, `demo.csv` and `demo.png` into a folder.
    pub fn save(&self, folder: &Path) -> Result<(), RunError> {
        write_wav(folder.join("demo.wav"), &self.audio)?;
        write_labels(folder.join("demo.csv"), &self.labels)?;
        let truth = Vec::from_iter(self.labels.iter().map(Label::estimate));
        let series = [("estimate".into(), self.estimates.clone())];
        Ok(plot::tracks(
            &folder.join("demo.png"),
            "A moving and a still source in a simulated room",
            None,
            &truth,
            &series,
        )?)
    }

    /// The error in each frame in which the source sounds and was detected, from the least up.
    pub fn errors_deg(&self) -> Vec<f32> {
        let error = |found: Label| {
            Some(
                self.labels
                    .iter()
                    .find(|label| label.frame == found.frame)?
                    .direction
                    .angle_to_deg(found.direction),
            )
        };
        let mut errors: Vec<f32> =
            self.estimates.iter().filter_map(Estimate::label).filter_map(error).collect();
        errors.sort_by(f32::total_cmp);
        errors
    }
}
