//! From recordings to feature files.

mod extractor;

use std::path::{Path, PathBuf};

use extractor::Extractor;
use soundward_core::Fingerprinter;
use soundward_io::{
    Batch, Inheritance, Job, JobState, Notify, Origin, SCALER_FILE, Shard, has_extension, is_same_place,
    protect_inputs,
};

use crate::{RunError, calls::recording::way_to};

/// Features to write to files.
///
/// ```no_run
/// use soundward::{FeatureOutput, Features, salsa};
///
/// let features = Features::Salsa { config: salsa::Config::lite(4), array: None, scaler: Some("scaler.h5".into()) };
/// features.write(&["recordings".into()], &FeatureOutput::new("features"), &drop)?;
/// # Ok::<(), soundward::RunError>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Features {
    /// SALSA-Lite or SALSA-IPD.
    Salsa {
        /// The settings. The number of microphones is taken from the array, or else from each recording.
        config: soundward_salsa::Config,
        /// An array's name or file, whose channels alone are used.
        array: Option<PathBuf>,
        /// Also fits a scaler to all the input, and writes it to this HDF5 file.
        scaler: Option<PathBuf>,
    },
    /// The cues of two ears.
    Binaural(soundward_binaural::Config),
}

/// The kind of a feature file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FeatureFormat {
    /// HDF5, which also holds the settings.
    Hdf5,
    /// NumPy's.
    Npy,
}

/// Where features go.
#[derive(Clone, Debug)]
pub struct FeatureOutput {
    /// A `.h5` or `.npy` file, or a folder.
    pub out: PathBuf,
    /// The kind of the files in a folder. The default is HDF5.
    pub format: Option<FeatureFormat>,
    /// The part of the recordings to do.
    pub shard: Shard,
}

impl FeatureOutput {
    /// For all the recordings.
    pub fn new(out: impl Into<PathBuf>) -> Self {
        Self { out: out.into(), format: None, shard: Shard::default() }
    }

    fn extension(&self) -> &'static str {
        if self.format == Some(FeatureFormat::Npy) { "npy" } else { "h5" }
    }

    fn names_a_file(&self) -> bool {
        has_extension(&self.out, &["h5", "hdf5", "npy"])
    }

    fn file_for(&self, input: &Path) -> Result<PathBuf, RunError> {
        if !self.names_a_file() {
            if !self.out.is_dir() && self.out.extension().is_some() {
                return Err(RunError::refused(&self.out, "name a .h5 or .npy file, or a folder"));
            }
            return Ok(self.out.join(input.file_name().unwrap_or_default()).with_extension(self.extension()));
        }
        if self
            .format
            .is_some_and(|format| (format == FeatureFormat::Npy) != has_extension(&self.out, &["npy"]))
        {
            return Err(RunError::Settings(
                "the setting `format` and the setting `out` name different formats".into(),
            ));
        }
        Ok(self.out.clone())
    }
}

impl Features {
    /// `input` is a folder of recordings at any depth, one recording, or a mono file for each of its channels.
    /// Of a folder, only what is missing or out of date is made.
    pub fn write(&self, input: &[PathBuf], output: &FeatureOutput, notify: Notify) -> Result<(), RunError> {
        let extractor = Extractor::new(self)?;
        match input {
            [] => return Err(RunError::Settings("name a recording".into())),
            [folder] if folder.is_dir() => {
                if output.names_a_file() {
                    return Err(RunError::refused(&output.out, "the features of a folder go into a folder"));
                }
                let jobs = Job::for_recordings(folder, &output.out, output.extension(), notify)?;
                self.check_scaler(output, jobs.iter().flat_map(|job| &job.outputs))?;
                batch(&extractor, folder, output, jobs)?.run(output.shard, notify, |job, state| {
                    let out = Some(&*job.outputs[0]).filter(|_| state != JobState::Done);
                    extractor.extract(job.input.as_slice(), out, notify).map(|()| out.is_some())
                })?;
            }
            [first, ..] => {
                protect_inputs(&output.out, input)?;
                let out = output.file_for(first)?;
                self.check_scaler(output, [&out])?;
                for out in output.shard.of([out]) {
                    extractor.extract(input, Some(&out), notify)?;
                }
            }
        }
        extractor.finish()
    }

    fn check_scaler<'a>(
        &self,
        output: &FeatureOutput,
        files: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<(), RunError> {
        let Self::Salsa { scaler: Some(scaler), .. } = self else { return Ok(()) };
        if output.shard != Shard::default() {
            return Err(RunError::Settings(
                "a scaler needs all the recordings, so it cannot go with the setting `shard`".into(),
            ));
        }
        let is_taken = files.into_iter().any(|file| is_same_place(scaler, file));
        if is_taken || !has_extension(scaler, &["h5", "hdf5"]) {
            return Err(RunError::refused(scaler, "the scaler needs a .h5 file of its own"));
        }
        Ok(SCALER_FILE.check_replaceable(scaler).map_err(|cause| soundward_io::Error::new(scaler, cause))?)
    }
}

fn batch(
    extractor: &Extractor,
    folder: &Path,
    output: &FeatureOutput,
    jobs: Vec<Job>,
) -> Result<Batch, RunError> {
    let out = &output.out;
    let extension = output.extension();
    let request = extractor.settings();
    let contents = Fingerprinter::default().add(request.to_string()).finish();
    let inheritance =
        Inheritance::of_recordings(folder, out, extension, &extractor.as_release_0_1_wrote_it());
    let origin = Origin { request, contents, source: way_to(folder, out) };
    Ok(Batch::open(out, &Batch::record_inside(out, extension), origin, &inheritance, jobs)?)
}
