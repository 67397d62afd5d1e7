//! Arguments and checks that several commands share.

use std::{
    fmt::Display,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use soundward::{
    Head, MicArray, Receiver, crnn, elevation,
    io::{read_array, read_sofa},
    nn::ModelFile,
};

/// Prints a line of results. Unlike `println!`, it returns the error of a closed pipe.
macro_rules! say {
    ($($argument:tt)*) => {
        std::io::Write::write_all(&mut std::io::stdout(), (format!($($argument)*) + "\n").as_bytes())?
    };
}
pub(crate) use say;

/// Prints one line of progress or warning.
pub fn note(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", message.to_string().replace(char::is_control, " "));
}

/// Users' text as a cell of a Markdown table.
pub fn cell(text: &str) -> String {
    text.replace(char::is_control, " ").replace('|', "\\|")
}

pub fn array(name: &Path) -> Result<MicArray> {
    match name.to_str().and_then(MicArray::preset) {
        Some(array) => Ok(array),
        None if is_ambix(name) => bail!("Ambisonics works with the tracker and the simulator, but not here"),
        None if !name.exists() => bail!(
            "{}: no such array file, and the built-in arrays are {}",
            name.display(),
            Vec::from_iter(MicArray::preset_names()).join(", ")
        ),
        None => Ok(read_array(name)?),
    }
}

pub fn is_ambix(name: &Path) -> bool {
    ["ambix", "foa"].iter().any(|known| name.as_os_str().eq_ignore_ascii_case(known))
}

pub fn receiver(array_name: Option<&Path>, hrtf: Option<&Path>) -> Result<Option<Receiver>> {
    match array_name {
        Some(name) if is_ambix(name) => Ok(Some(Receiver::Ambisonic)),
        Some(name) => Ok(Some(array(name)?.into())),
        None => Ok(hrtf.map(head).transpose()?.map(Into::into)),
    }
}

pub fn head(path: &Path) -> Result<Head> {
    let sofa = read_sofa(path)?;
    if sofa.mirrored {
        note(format_args!(
            "warning: {}: its left ear is the far one for sources on the left, so its azimuths were mirrored back",
            path.display()
        ));
    }
    Ok(sofa.head)
}

pub enum AnyModel {
    Crnn(Box<crnn::Model>),
    Elevation(Box<elevation::Model>),
}

impl AnyModel {
    pub const BUILT_IN: [&str; 2] = ["elevation", "events"];

    pub fn load(name: &Path) -> Result<Self> {
        let model = match name.to_string_lossy().to_lowercase().as_str() {
            "events" => Self::Crnn(crnn::Model::events()?.into()),
            "elevation" => Self::Elevation(elevation::Model::built_in()?.into()),
            _ if !name.exists() => bail!(
                "{}: no such model file, and the built-in models are {}",
                name.display(),
                Self::BUILT_IN.join(" and ")
            ),
            _ => {
                let (file, path) = (ModelFile::load(name)?, || name.display().to_string());
                match file.kind() {
                    crnn::Model::KIND => Self::Crnn(crnn::Model::from_file(file).with_context(path)?.into()),
                    elevation::Model::KIND => {
                        Self::Elevation(elevation::Model::from_file(file).with_context(path)?.into())
                    }
                    kind => bail!("{}: it holds the kind `{kind}`, which is not a model", name.display()),
                }
            }
        };
        Ok(model)
    }
}

pub fn crnn_model(name: &Path) -> Result<crnn::Model> {
    match AnyModel::load(name)? {
        AnyModel::Crnn(model) => Ok(*model),
        AnyModel::Elevation(_) => bail!("{}: it is an elevation model, but a CRNN is needed", name.display()),
    }
}

/// Where a new model goes.
#[derive(clap::Args)]
pub struct ModelOutput {
    /// The model file to write
    #[arg(long, value_name = "MODEL")]
    pub out: PathBuf,
    /// Replace that file if it exists
    #[arg(long)]
    force: bool,
}

impl ModelOutput {
    /// Fails now if saving would fail, or destroy something, later.
    pub fn check<'a>(&self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        protect(&self.out, inputs)?;
        ensure!(
            self.force || !self.out.exists(),
            "{}: it exists: choose another name, or pass --force",
            self.out.display()
        );
        soundward::PendingFile::new(&self.out).with_context(|| self.out.display().to_string())?;
        Ok(())
    }
}

/// Refuses an output that is one of the inputs.
pub fn protect<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let same = |input: &PathBuf| {
        output.canonicalize().is_ok_and(|output| input.canonicalize().is_ok_and(|input| input == output))
    };
    ensure!(
        !inputs.into_iter().any(same),
        "{}: it is an input, and will not be written over",
        output.display()
    );
    Ok(())
}

/// A probability on the command line.
pub fn probability(text: &str) -> Result<f32, String> {
    text.parse()
        .ok()
        .filter(|value| (0.0..=1.0).contains(value))
        .ok_or("it must be a number from 0 to 1".into())
}
