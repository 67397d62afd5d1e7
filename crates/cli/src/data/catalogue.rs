use std::{fmt, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

#[derive(Deserialize)]
struct Catalogue {
    set: Vec<Set>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Set {
    pub name: String,
    title: String,
    licence: String,
    credit: String,
    layout: String,
    #[serde(default)]
    pub archives: Vec<Vec<Part>>,
    /// A table in the archive, as ESC-50's, that gives each sound's fold and class.
    pub sort_by: Option<String>,
    /// Why the set cannot be fetched.
    pub by_hand: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    pub url: String,
    pub md5: Option<String>,
    pub sha256: Option<String>,
}

impl Part {
    pub fn name(&self) -> &str {
        self.url.split(['?', '#']).next().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
    }
}

/// A split zip is named for its last part.
pub fn name(archive: &[Part]) -> &str {
    archive.last().map_or("", Part::name)
}

impl fmt::Display for Set {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, title, licence, credit, layout, .. } = self;
        write!(formatter, "{name}: {title}\n  Licence: {licence}\n  Credit: {credit}\n  Layout: {layout}")?;
        self.by_hand.iter().try_for_each(|reason| write!(formatter, "\n  Not fetched: {reason}"))
    }
}

pub fn read(path: Option<&Path>) -> Result<Vec<Set>> {
    let source = || path.unwrap_or("datasets.toml".as_ref()).display().to_string();
    let text = path.map_or(Ok(soundward::DATASETS.into()), std::fs::read_to_string).with_context(source)?;
    let sets =
        toml::from_str::<Catalogue>(&text).map_err(|error| anyhow!("{}: {}", source(), error.message()))?.set;
    for set in &sets {
        // Each becomes a file's name.
        for name in set
            .archives
            .iter()
            .flat_map(|archive| archive.iter().map(Part::name).chain([name(archive)]))
            .chain([&*set.name])
        {
            ensure!(
                Path::new(name).file_name().is_some_and(|plain| plain == name),
                "{}: `{name}` is not a plain name",
                source()
            );
        }
    }
    Ok(sets)
}
