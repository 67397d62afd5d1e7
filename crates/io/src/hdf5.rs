//! The only module that knows the HDF5 library.

use std::path::Path;

use ndarray::ArrayD;
use rust_hdf5::{H5Dataset, H5File, Hdf5Error};

use crate::Cause;

/// 8 GiB of `f32`: five hours of SALSA features.
const MAX_VALUES: u64 = 1 << 31;
/// No real compression does better, so a header that claims more is refused before any allocation.
const MAX_VALUES_PER_BYTE: u64 = 1024;

impl From<Hdf5Error> for Cause {
    fn from(error: Hdf5Error) -> Self {
        match error {
            Hdf5Error::Io(error) if error.kind() != std::io::ErrorKind::UnexpectedEof => Self::System(error),
            other => Self::malformed("HDF5", other),
        }
    }
}

pub(crate) struct Reader {
    file: H5File,
    limit: u64,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, Cause> {
        match std::fs::metadata(path)?.len() {
            0 => Err(Cause::Empty),
            bytes => Ok(Self {
                file: H5File::options().no_locking().open(path)?,
                limit: MAX_VALUES.min(bytes.saturating_mul(MAX_VALUES_PER_BYTE)),
            }),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.file.dataset(name).is_ok()
    }

    pub fn shape(&self, name: &str) -> Result<Vec<usize>, Cause> {
        let dataset = self
            .file
            .dataset(name)
            .map_err(|_| Cause::malformed("HDF5", format!("it has no dataset `{name}`")))?;
        let shape = dataset.shape()?;
        let values = shape.iter().fold(1u64, |values, &size| values.saturating_mul(size.max(1)));
        Cause::limit(name, values, self.limit)?;
        Ok(shape.iter().map(|&size| size as usize).collect())
    }

    /// Any numeric dataset, as `f32`.
    pub fn array(&self, name: &str) -> Result<ArrayD<f32>, Cause> {
        let shape = self.shape(name)?;
        let dataset = self.file.dataset(name)?;
        let values = dataset.read_numeric_as::<f32>().or_else(|_| {
            dataset
                .read_numeric_as::<f64>()
                .map(|values| values.into_iter().map(|value| value as f32).collect())
        });
        let values = values.or_else(|error| {
            dataset
                .read_numeric_as::<i64>()
                .map(|values| values.into_iter().map(|value| value as f32).collect())
                .map_err(|_| error)
        })?;
        ArrayD::from_shape_vec(shape, values).map_err(|error| Cause::malformed("HDF5", error))
    }

    /// A text attribute of a dataset, or of the file.
    pub fn text(&self, dataset: Option<&str>, name: &str) -> Option<String> {
        let attribute = match dataset {
            Some(dataset) => self.file.dataset(dataset).and_then(|dataset| dataset.attr(name)),
            None => self.file.attr(name),
        };
        attribute.ok()?.read_strings_lossy().ok()?.pop()
    }
}

pub(crate) struct Writer {
    file: H5File,
    datasets: Vec<H5Dataset>,
}

impl Writer {
    /// Makes a file with one text attribute and some `f32` datasets.
    pub fn create(
        path: &Path,
        (key, text): (&str, &str),
        datasets: &[(&str, &[usize])],
    ) -> Result<Self, Cause> {
        let file = H5File::options().no_locking().create(path)?;
        file.set_attr_string(key, text)?;
        let datasets = datasets
            .iter()
            .map(|(name, shape)| file.new_dataset::<f32>().shape(wide(shape)).create(name))
            .collect::<Result<_, _>>()?;
        Ok(Self { file, datasets })
    }

    pub fn write(
        &self,
        dataset: usize,
        starts: &[usize],
        counts: &[usize],
        values: &[f32],
    ) -> Result<(), Cause> {
        Ok(self.datasets[dataset].write_slice(&wide(starts), &wide(counts), values)?)
    }

    pub fn close(self) -> Result<(), Cause> {
        drop(self.datasets);
        Ok(self.file.close_no_sync()?)
    }
}

fn wide(sizes: &[usize]) -> Vec<u64> {
    sizes.iter().map(|&size| size as u64).collect()
}
