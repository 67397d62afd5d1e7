use std::path::{Path, PathBuf};

use soundward_core::PendingFile;
use soundward_io::{RunLock, protect_inputs};
use soundward_nn::{Architecture, MODEL_FILE, Model};

use crate::Error;

/// Where a new model goes.
#[derive(Clone, Debug, Default)]
pub struct ModelOutput {
    /// The model file to write.
    pub path: PathBuf,
    /// Replaces a model that is there. No other kind of file is ever replaced.
    pub force: bool,
}

impl ModelOutput {
    /// Fails now if saving would fail, or destroy something, later. The lock keeps other runs from the same name.
    pub fn claim<P: AsRef<Path>>(&self, inputs: impl IntoIterator<Item = P>) -> Result<RunLock, Error> {
        protect_inputs(&self.path, inputs)?;
        self.check()?;
        Ok(RunLock::new(&self.path)?)
    }

    /// Saves a model. If its place has been taken meanwhile, that is an error, and the model is saved beside it.
    pub fn save<A: Architecture<Error: Into<Error>>>(&self, model: &Model<A>) -> Result<(), Error> {
        let Err(cause) = self.check() else { return model.save(&self.path).map_err(Into::into) };
        let spare_names = (1..).map(|number| self.path.with_added_extension(format!("new-{number}")));
        let spare = spare_names.into_iter().find(|path| !path.exists()).expect("the numbers do not run out");
        model.save(&spare).map_err(Into::into)?;
        Err(Error::Settings(format!("{cause}; the new model is in {}", spare.display())))
    }

    fn check(&self) -> Result<(), Error> {
        PendingFile::of_kind(MODEL_FILE, &self.path)
            .map_err(|cause| soundward_io::Error::new(&self.path, cause))?;
        if self.path.exists() && !self.force {
            return Err(Error::refused(
                &self.path,
                "it exists: choose another name, or use the setting `force`",
            ));
        }
        Ok(())
    }
}
