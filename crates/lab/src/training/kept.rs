use std::path::PathBuf;

use soundward_core::Fingerprint;
use soundward_io::{Notice, RunLock};
use soundward_nn::{Architecture, Model, Session, upgraded_identity};

use crate::{Error, Monitor, Running};

/// One of an experiment's models, which is trained only if its folder lacks it.
pub(crate) struct KeptModel {
    /// Its path, without an extension.
    pub stem: PathBuf,
    /// How it is trained, in words.
    pub recipe: String,
    pub data: Fingerprint,
}

impl KeptModel {
    /// What its blueprint must say.
    pub fn trained_on(&self) -> String {
        format!("{}; data {}", self.recipe, self.data)
    }

    /// `trained_on` reads that from a stored model, if it has the right network.
    pub fn load_or_train<A: Architecture<Error: Into<Error>>>(
        &self,
        running: Running,
        monitor: Monitor,
        trained_on: impl FnOnce(&Model<A>) -> Option<String>,
        train: impl FnOnce(&mut Session) -> Result<Model<A>, Error>,
    ) -> Result<Model<A>, Error> {
        let path = self.stem.with_added_extension("safetensors");
        let _lock = RunLock::new(&path)?;
        if !path.exists() {
            (monitor.notify)(Notice::Note(format!(
                "training {}",
                self.stem.file_name().unwrap_or_default().display()
            )));
            let mut session = running.session(&self.stem, monitor);
            let model = train(&mut session)?;
            model.save(&path).map_err(Into::into)?;
            session.discard_checkpoint();
            return Ok(model);
        }
        let model = Model::load(&path).map_err(Into::into)?;
        match trained_on(&model).as_deref().map(upgraded_identity) {
            Some(stored) if stored == self.trained_on() => Ok(model),
            // Release 0.1.0 did not store the fingerprint.
            Some(stored) if stored == self.recipe => {
                let warning = format!(
                    "{}: it records only the size of its data, which is taken to be the same",
                    path.display()
                );
                (monitor.notify)(Notice::Warning(warning));
                Ok(model)
            }
            _ => Err(Error::refused(
                &path,
                "it is from an experiment with other settings or data: use another folder",
            )),
        }
    }
}
