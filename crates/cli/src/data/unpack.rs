//! Unpacks archives, and never outside their folder.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::OsString,
    fs::File,
    io::{self, BufReader, Read},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use soundward::PendingFile;

use super::download::sha256;

/// Each file that an archive gave, with its SHA-256.
pub type Manifest = BTreeMap<PathBuf, String>;

/// A split zip starts with this.
const SPLIT_SIGNATURE: &[u8] = b"PK\x07\x08";

/// Only regular files are written: a link could lead a later entry out of the folder.
pub fn unpack(parts: &[PathBuf], folder: &Path, sort_by: Option<&str>) -> Result<Manifest> {
    let last = parts.last().context("it has no parts")?;
    let name = last.file_name().unwrap_or_default().to_string_lossy();
    let open = |path| File::open(path).map(BufReader::new);
    let mut target = Target { folder, manifest: Manifest::new(), places: HashMap::new() };
    if parts.len() > 1 {
        let mut stream = parts.iter().try_fold(Box::new(io::empty()) as Box<dyn Read>, |stream, part| {
            io::Result::Ok(Box::new(stream.chain(open(part)?)) as _)
        })?;
        let mut signature = [0; 4];
        stream.read_exact(&mut signature)?;
        ensure!(signature == SPLIT_SIGNATURE, "it is not a split zip");
        while let Some(mut entry) = zip::read::read_zipfile_from_stream(&mut stream)? {
            target.zip_entry(&mut entry)?;
        }
    } else if name.ends_with(".zip") {
        let mut archive = zip::ZipArchive::new(open(last)?)?;
        if let Some(table) = sort_by {
            target.places = places(archive.by_name(table)?)?;
        }
        (0..archive.len()).try_for_each(|index| target.zip_entry(&mut archive.by_index(index)?))?;
    } else if name.ends_with(".tar.gz") {
        for entry in tar::Archive::new(flate2::read::MultiGzDecoder::new(open(last)?)).entries()? {
            let mut entry = entry?;
            if entry.header().entry_type().is_file() {
                let path = entry.path()?.into_owned();
                target.write(&path, &mut entry)?;
            }
        }
    } else {
        target.write(Path::new(&*name), &mut open(last)?)?;
    }
    Ok(target.manifest)
}

struct Target<'a> {
    folder: &'a Path,
    manifest: Manifest,
    /// Files that go elsewhere than the archive has them.
    places: HashMap<OsString, PathBuf>,
}

impl Target<'_> {
    fn zip_entry(&mut self, entry: &mut zip::read::ZipFile<impl Read>) -> Result<()> {
        if entry.is_file() {
            self.write(Path::new(&String::from_utf8_lossy(entry.name_raw()).replace('\\', "/")), entry)
        } else {
            Ok(())
        }
    }

    fn write(&mut self, name: &Path, contents: &mut dyn Read) -> Result<()> {
        let name = name.file_name().and_then(|file| self.places.get(file)).map_or(name, PathBuf::as_path);
        let stays_inside =
            name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(stays_inside, "its entry `{}` would land outside the folder", name.display());
        let path = self.folder.join(name);
        let store = |contents: &mut dyn Read| {
            let pending = PendingFile::new(&path)?;
            io::copy(contents, &mut pending.file())?;
            pending.commit().and_then(|()| sha256(&path))
        };
        self.manifest.insert(name.into(), store(contents).with_context(|| path.display().to_string())?);
        Ok(())
    }
}

/// Where each sound of ESC-50's table belongs: in its split and then its class.
fn places(table: impl Read) -> Result<HashMap<OsString, PathBuf>> {
    #[derive(Deserialize)]
    struct Row {
        filename: String,
        fold: u8,
        category: String,
    }
    let place = |row: csv::Result<Row>| {
        let Row { filename, fold, category } = row?;
        let split = match fold {
            ..=3 => "train",
            4 => "validation",
            _ => "test",
        };
        Ok((OsString::from(&filename), [split, &category, &filename].iter().collect()))
    };
    csv::Reader::from_reader(table).into_deserialize().map(place).collect()
}
