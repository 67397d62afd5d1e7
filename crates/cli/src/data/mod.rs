//! `soundward data`: the public data sets.

mod catalogue;
mod download;
mod unpack;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use catalogue::{Part, Set};
use soundward::PendingFile;
use unpack::Manifest;

use crate::print::{note, say};

/// Holds a set's unfinished downloads, and a list of what each archive gave.
const RECORDS: &str = ".fetched";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// The folder that holds a folder for each set
    #[arg(long, global = true, value_name = "DIR", default_value = "data", alias = "out", value_parser = crate::values::output())]
    dir: PathBuf,
    /// Another list of sets, in the form of datasets.toml
    #[arg(long, global = true, value_name = "FILE", alias = "catalog")]
    catalogue: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the sets, with their licences and layouts
    List,
    /// Download, check and unpack sets. Run again, it does only what is missing or damaged
    Fetch {
        #[arg(required = true)]
        names: Vec<String>,
    },
    /// Check that fetched sets still hold what was unpacked
    Verify {
        #[arg(required = true)]
        names: Vec<String>,
    },
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let sets = catalogue::read(self.catalogue.as_deref())?;
        let (names, action): (_, fn(&Set, &Path) -> Result<()>) = match &self.action {
            Action::List => return sets.iter().try_for_each(|set| Ok(say!("{set}\n"))),
            Action::Fetch { names } => (names, fetch),
            Action::Verify { names } => (names, verify),
        };
        let find = |name: &String| {
            sets.iter()
                .find(|set| set.name.eq_ignore_ascii_case(name))
                .with_context(|| format!("there is no set `{name}`: `soundward data list` shows them"))
        };
        for set in names.iter().map(find).collect::<Result<Vec<_>>>()? {
            if let Some(reason) = &set.by_hand {
                bail!("{} cannot be fetched: {reason}", set.name);
            }
            action(set, &self.dir.join(&set.name))?;
        }
        Ok(())
    }
}

fn manifest_path(folder: &Path, archive: &[Part]) -> PathBuf {
    folder.join(RECORDS).join(catalogue::name(archive)).with_added_extension("json")
}

fn check(folder: &Path, archive: &[Part]) -> Result<usize> {
    let stored = std::fs::read(manifest_path(folder, archive)).with_context(|| {
        format!("{} has not been fetched into {}", catalogue::name(archive), folder.display())
    })?;
    let manifest: Manifest = serde_json::from_slice(&stored)?;
    for (name, expected) in &manifest {
        let path = folder.join(name);
        ensure!(
            download::sha256(&path).with_context(|| path.display().to_string())? == *expected,
            "{}: it has changed since it was fetched",
            path.display()
        );
    }
    Ok(manifest.len())
}

fn verify(set: &Set, folder: &Path) -> Result<()> {
    let files = set.archives.iter().map(|archive| check(folder, archive)).sum::<Result<usize>>()?;
    say!("{}: all {files} file(s) are intact", set.name);
    Ok(())
}

fn fetch(set: &Set, folder: &Path) -> Result<()> {
    set.to_string().lines().for_each(note);
    for archive in set.archives.iter().filter(|archive| check(folder, archive).is_err()) {
        let downloads: Vec<_> = archive.iter().map(|part| folder.join(RECORDS).join(part.name())).collect();
        archive
            .iter()
            .zip(&downloads)
            .try_for_each(|(part, path)| download::fetch(part, path).with_context(|| part.url.clone()))?;
        let manifest = unpack::unpack(&downloads, folder, set.sort_by.as_deref())
            .with_context(|| format!("unpacking {}", catalogue::name(archive)))?;
        PendingFile::write(&manifest_path(folder, archive), &serde_json::to_vec(&manifest)?)?;
        downloads.iter().try_for_each(std::fs::remove_file)?;
    }
    say!("{}", folder.display());
    Ok(())
}
