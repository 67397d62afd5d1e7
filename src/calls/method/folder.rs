//! From a folder of recordings to a folder of rows.

use std::path::Path;

use serde_json::{Value, json};
use soundward_core::{Direction, Fingerprinter, Receiver};
use soundward_crnn::{Fusion, Kalman};
use soundward_io::{
    AudioReader, Batch, BatchCounts, Inheritance, Job, JobState, LabelFormat, Notify, Origin, RowFormat,
    Shard,
};
use soundward_nn::Architecture;
use soundward_track::Algorithm;

use super::{Engine, Method, RowSettings};
use crate::{
    RunError,
    calls::recording::{resolved_name, way_to},
};

impl Method {
    /// Writes the rows of each recording under `folder` to the same place under `out`, which then holds nothing
    /// else. A second run does only the recordings whose contents, or whose model's, have changed.
    pub fn locate_folder(
        &self,
        folder: &Path,
        out: &Path,
        settings: &RowSettings,
        notify: Notify,
    ) -> Result<BatchCounts, RunError> {
        if settings.plot.is_some() || self.settings.rotation.is_some() {
            return Err(RunError::refused(
                folder,
                "the setting `plot` and the setting `rotation` belong to one recording, not a folder",
            ));
        }
        self.check_rows(settings)?;
        let extension = settings.format.extension();
        let jobs = Job::for_recordings(folder, out, extension, notify)?;
        let inheritance = self
            .as_release_0_1_wrote_it(settings)
            .map_or(Inheritance::Unknown, |text| Inheritance::of_recordings(folder, out, extension, &text));
        let record = Batch::record_beside(out, extension)?;
        let batch = Batch::open(out, &record, self.origin(folder, out, settings)?, &inheritance, jobs)?;
        let whole = RowSettings { is_stopped: None, ..settings.clone() };
        Ok(batch.run(Shard::default(), notify, |job, state| {
            if let Some(input) = job.input.as_ref().filter(|_| state != JobState::Done) {
                if settings.is_stopped.is_some_and(|is_stopped| is_stopped()) {
                    return Err(RunError::refused(input, "the run was stopped before it"));
                }
                self.save_rows(&mut AudioReader::open(input)?, &whole, &job.outputs[0], notify)?;
            }
            Ok::<_, RunError>(state != JobState::Done)
        })?)
    }

    fn origin(&self, folder: &Path, out: &Path, rows: &RowSettings) -> Result<Origin, RunError> {
        let settings = &self.settings;
        let options = json!({
            "format": rows.format.name(),
            "summary": rows.summary,
            "algorithm": settings.algorithm,
            "side": settings.side,
            "max_sources": settings.max_sources,
            "band_hz": settings.band_hz,
            "threshold": settings.threshold,
            "fusion": settings.fusion,
            "no_look_ahead": settings.no_look_ahead,
        });
        let receiver = match &self.engine {
            Engine::Tracker { receiver: Receiver::Array(array), .. } => json!(array),
            Engine::Tracker { receiver: Receiver::Head(head), .. } => json!(head.fingerprint()),
            Engine::Tracker { .. } => {
                json!({ "is_fuma": settings.array.as_deref().is_some_and(soundward_io::is_fuma) })
            }
            Engine::Crnn(network, _) => json!(network.blueprint().array),
            Engine::Ears(..) | Engine::Elevation(_) => Value::Null,
        };
        let contents = json!([options, receiver, self.model.fingerprint()?, env!("CARGO_PKG_VERSION")]);
        Ok(Origin {
            request: json!({ "options": options, "files": Vec::from_iter(settings.files().map(resolved_name)) }),
            contents: Fingerprinter::default().add(contents.to_string()).finish(),
            source: way_to(folder, out),
        })
    }

    /// The settings as the marker in a folder of that release's has them, if it could have been run so.
    fn as_release_0_1_wrote_it(&self, rows: &RowSettings) -> Option<String> {
        let settings = &self.settings;
        let optional = |name: Option<&str>| name.map_or("None".into(), |name| format!("Some({name})"));
        let format = match rows.format {
            _ if settings.band_hz.is_some() => return None,
            RowFormat::Csv => "Csv",
            RowFormat::Jsonl => "Jsonl",
            RowFormat::Labels(LabelFormat::Labels) => "Dcase",
            _ => return None,
        };
        let algorithm = settings.algorithm.map(|algorithm| match algorithm {
            Algorithm::SrpPhat => "SrpPhat",
            Algorithm::GccPhat => "GccPhat",
            _ => "Likelihood",
        });
        let side = settings.side.map(Direction::vector).map(|side| match side {
            [1.0, _, _] => "Front",
            [-1.0, _, _] => "Back",
            [_, 1.0, _] => "Left",
            [_, -1.0, _] => "Right",
            [_, _, 1.0] => "Above",
            _ => "Below",
        });
        let fusion = settings.fusion.map(|fusion| match fusion {
            Fusion::None => "None",
            Fusion::Paper => "Paper",
            Fusion::PaperLiteral => "PaperLiteral",
            Fusion::Kalman(Kalman { lag: 0, .. }) => "Kalman",
            _ => "Smoother",
        });
        Some(format!(
            "({:?}, {:?}, {:?}, {format}, {}, TrackerArguments {{ method: {}, side: {}, max_sources: {:?} }}, DetectionArguments {{ fusion: {}, threshold: {:?} }}){}",
            settings.model,
            settings.array,
            settings.hrtf,
            rows.summary,
            optional(algorithm),
            optional(side),
            settings.max_sources,
            optional(fusion),
            settings.threshold,
            if settings.no_look_ahead { " with no look-ahead" } else { "" }
        ))
    }
}
