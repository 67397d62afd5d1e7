use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use soundward_core::{FileKind, Fingerprint, PendingFile};

use super::{
    AUDIO_FOLDER, CLASSES_FILE, LABEL_FOLDER, SimulatedReceiver, Split, classes_of_labels, settings_path,
    simulated_receiver,
};
use crate::{Batch, Error, Inheritance, Job, Origin, error::in_file, write_file};

const SETTINGS_FILE: FileKind = FileKind {
    name: "a simulated set's settings",
    recognises: |path, _| {
        let settings =
            std::fs::read(path).ok().and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
        settings.is_some_and(|settings| settings.get("array").is_some())
    },
};

/// Writes one split of a data set, with its classes and its settings.
#[derive(Clone, Debug)]
pub struct DatasetWriter {
    root: PathBuf,
    split: Split,
}

impl DatasetWriter {
    /// Nothing is written yet.
    pub fn new(root: impl AsRef<Path>, split: Split) -> Self {
        Self { root: root.as_ref().into(), split }
    }

    /// The audio file and the label file of the recording with this name.
    pub fn paths(&self, name: &Path) -> [PathBuf; 2] {
        [(AUDIO_FOLDER, "wav"), (LABEL_FOLDER, "csv")].map(|(part, extension)| {
            self.root.join(part).join(self.split.folder()).join(name).with_extension(extension)
        })
    }

    /// Stores the classes and the `settings`, which have an `array` and a `head`, and returns the batch that
    /// writes the recordings. `contents` tells its sounds and head from others. A set that has other classes,
    /// another receiver, or this split with other settings is refused.
    pub fn start(
        &self,
        classes: &[String],
        settings: &Value,
        contents: Fingerprint,
        jobs: Vec<Job>,
    ) -> Result<Batch, Error> {
        if self.root.is_dir() && classes_of_labels(&self.root)?.is_some_and(|known| known != classes) {
            return Err(Error::refused(
                &self.root,
                "the set was made in another way, with other classes: choose another folder",
            ));
        }
        let receiver = SimulatedReceiver::deserialize(settings).ok();
        for other in Split::ALL.into_iter().filter(|&other| other != self.split) {
            if simulated_receiver(&self.root, other)?.is_some_and(|known| Some(known) != receiver) {
                let reason = format!(
                    "its `{}` was made in another way, for another receiver: choose another folder",
                    other.folder()
                );
                return Err(Error::refused(&self.root, reason));
            }
        }
        let path = settings_path(&self.root, self.split);
        let text = format!("{settings:#}\n");
        let is_known = std::fs::read_to_string(&path).is_ok_and(|known| known == text);
        let record = Batch::record_inside(&self.root, self.split.folder());
        let inheritance = if is_known { Inheritance::Vouched } else { Inheritance::Unknown };
        // With the contents as the request, other sounds under the same name are refused and replace no scene.
        let origin = Origin { request: contents.to_string().into(), contents, source: String::new() };
        let batch = Batch::open(&self.root, &record, origin, &inheritance, jobs)?;
        write_file(SETTINGS_FILE, &path, text.as_bytes())?;
        let path = self.root.join(CLASSES_FILE);
        in_file(&path, || Ok(PendingFile::write(&path, (classes.join("\n") + "\n").as_bytes())?))?;
        Ok(batch)
    }
}
