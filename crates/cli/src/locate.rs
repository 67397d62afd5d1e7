use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use soundward::{
    Ambiguity, Method, MicArray, RowSettings, RunError,
    io::{AudioReader, Cause, LabelFormat, RowFormat},
};

use crate::{
    methods::LocatorArguments,
    print::{note, notify},
    progress::{catch_interrupt, is_interrupted},
    raw::RawArguments,
};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// With a header
    Csv,
    /// A JSON object to a line
    Jsonl,
    /// frame,class,track,azimuth,elevation, as references have them
    Labels,
    /// For that year's official scorer: frame,class,track,x,y,z
    Dcase2021,
    /// The same
    Dcase2022,
    /// The same, and a distance of 0
    Dcase2023,
    /// Only for a method that estimates distance
    Dcase2024,
    #[value(hide = true)]
    Dcase,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// An audio file; a mono file for each microphone; `-` for standard input; or with --out a folder
    #[arg(required = true)]
    audio: Vec<PathBuf>,
    #[command(flatten)]
    method: LocatorArguments,
    /// [default: csv, or jsonl for `-`]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Print a row for each track, not for each time step
    #[arg(long)]
    summary: bool,
    /// Draw the tracks under a spectrogram, as .png or .svg
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Write here instead of printing
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    #[command(flatten)]
    raw: RawArguments,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let rows = RowSettings {
            format: self.format()?,
            summary: self.summary,
            plot: self.plot.clone(),
            is_stopped: Some(is_interrupted),
        };
        let settings = self.method.settings();
        let has_side = settings.side.is_some();
        let out = self.out.as_deref().filter(|out| out.as_os_str() != "-");
        if let Some(out) = out.filter(|out| out.is_file()) {
            // Before all else, since `--out *.wav` also leaves the wrong number of recordings.
            soundward::io::protect_inputs(out, &self.audio)?;
            rows.format
                .file_kind()
                .check_replaceable(out)
                .map_err(|cause| soundward::io::Error::new(out, cause))?;
        }
        let method = match Method::new(settings, &notify) {
            Err(error @ RunError::NoReceiver) => bail!("{}", self.advice(&error)?),
            method => method?,
        };
        match (self.folder(), out) {
            (Some(folder), Some(out)) => _ = method.locate_folder(folder, out, &rows, &notify)?,
            (Some(folder), None) => bail!("{}: a folder needs --out DIR", folder.display()),
            (None, out) => {
                let reader = &mut self.open(method.channels())?;
                // Ctrl-C is how a live run ends, and must not lose what is only written at the end.
                if reader.is_live() && (self.summary || self.plot.is_some()) {
                    catch_interrupt(|| true)?;
                }
                match out {
                    Some(out) => method.save_rows(reader, &rows, out, &notify)?,
                    None => method.write_rows(reader, &rows, &mut std::io::stdout().lock(), &notify)?,
                }
            }
        }
        if method.ambiguity() != Ambiguity::None && !has_side {
            note(format_args!("note: {}; --side chooses", method.ambiguity()));
        }
        Ok(())
    }

    fn is_standard_input(&self) -> bool {
        self.audio == [Path::new("-")]
    }

    fn folder(&self) -> Option<&Path> {
        if let [path] = &self.audio[..] {
            Some(path.as_path()).filter(|path| path.is_dir() && !self.is_standard_input())
        } else {
            None
        }
    }

    fn format(&self) -> Result<RowFormat> {
        Ok(match self.format.unwrap_or(if self.is_standard_input() { Format::Jsonl } else { Format::Csv }) {
            Format::Csv => RowFormat::Csv,
            Format::Jsonl => RowFormat::Jsonl,
            Format::Labels => RowFormat::Labels(LabelFormat::Labels),
            Format::Dcase2021 => RowFormat::Labels(LabelFormat::Dcase2021),
            Format::Dcase2022 => RowFormat::Labels(LabelFormat::Dcase2022),
            Format::Dcase2023 => RowFormat::Labels(LabelFormat::Dcase2023),
            Format::Dcase2024 => bail!(
                "the 2024 format needs each source's distance, which this method does not estimate: use dcase2023"
            ),
            Format::Dcase => bail!(
                "the official scorers misread `--format dcase`: use `labels` for the same columns, or dcase2021, dcase2022 or dcase2023 for that year's scorer"
            ),
        })
    }

    fn open(&self, channels: usize) -> Result<AudioReader> {
        let raw = self.raw.format(channels);
        let reader = match &self.audio[..] {
            _ if self.is_standard_input() => AudioReader::live("standard input", std::io::stdin(), raw),
            [path] if !path.is_file() => AudioReader::open_with(path, raw),
            paths => {
                ensure!(
                    raw.is_none(),
                    "--sample-rate and --encoding are for raw PCM on a pipe, such as standard input, named `-`"
                );
                AudioReader::open_channels(paths)
            }
        };
        reader.map_err(|error| match error.cause {
            Cause::RawFormat => anyhow!("{error} (--sample-rate and --encoding)"),
            _ => error.into(),
        })
    }

    /// Lists the methods that fit the recording.
    fn advice(&self, opening: &RunError) -> Result<String> {
        if !self.audio.iter().all(|path| path.is_file()) || self.is_standard_input() {
            return Ok(opening.to_string());
        }
        let channels = AudioReader::open_channels(&self.audio)?.channels();
        let arrays = MicArray::preset_names()
            .filter(|name| MicArray::preset(name).is_some_and(|array| array.stream_channels() == channels));
        let others: &[&str] = match channels {
            1 => {
                return Ok(format!(
                    "{}: it has one channel, and a direction needs at least two",
                    self.audio[0].display()
                ));
            }
            2 => &["--model binaural", "--hrtf FILE.sofa", "--model elevation"],
            4 => &["--array ambix", "--array fuma", "--model events"],
            _ => &[],
        };
        let fitting: Vec<_> = arrays
            .map(|name| format!("--array {name}"))
            .chain(others.iter().chain(&["--array FILE.toml"]).map(|&option| option.into()))
            .collect();
        Ok(format!("{opening}: these fit its {channels} channels: {}", fitting.join(", ")))
    }
}
