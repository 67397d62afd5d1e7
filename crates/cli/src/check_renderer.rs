use std::{
    ops::Range,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use soundward::{
    Audio, Direction,
    io::{read_audio, read_directions},
    is_flat,
    lab::renderer::{Finding, RendererCheck},
};

use crate::{inputs, print::say};

/// The exit code of a rendering that fails, apart from 1 for an error and 2 for wrong arguments.
const FAILED: u8 = 3;
/// Where a direction changes, a renderer may take this long to follow.
const SETTLING_S: f64 = 0.06;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("intended").required(true))]
pub struct Arguments {
    /// What the renderer made: two channels, with one source at a time
    rendered: PathBuf,
    /// The head that it used
    #[arg(long, value_name = "FILE.sofa")]
    hrtf: PathBuf,
    /// Where the sound is meant to be, in degrees. If repeated, each holds for an equal part of the file
    #[arg(long, value_name = "AZIMUTH,ELEVATION", group = "intended", value_parser = direction, allow_hyphen_values = true)]
    direction: Vec<Direction>,
    /// Or a table of start_s, end_s, azimuth_deg and elevation_deg
    #[arg(long, value_name = "FILE.csv", group = "intended")]
    directions: Option<PathBuf>,
    /// The mono sound that the renderer was given. It helps straight ahead of and behind a symmetric head
    #[arg(long, value_name = "FILE")]
    source: Option<PathBuf>,
    /// The largest error that passes
    #[arg(long, value_name = "DEGREES", default_value_t = 10.0)]
    tolerance: f32,
    /// Print a line of JSON for each direction
    #[arg(long)]
    json: bool,
}

fn direction(text: &str) -> Result<Direction, String> {
    let angles: Option<Vec<f32>> =
        text.split(',').map(|angle| angle.trim().trim_end_matches('°').parse().ok()).collect();
    match angles.as_deref() {
        Some(&[azimuth, elevation]) if azimuth.abs() <= 360.0 && elevation.abs() <= 90.0 => {
            Ok(Direction::from_degrees(azimuth, elevation))
        }
        _ => Err("it must be an azimuth within ±360 and an elevation within ±90, such as 30,-10".into()),
    }
}

fn read(path: &Path, channels: usize) -> Result<Audio> {
    let audio = read_audio(path)?;
    audio.expect_channels(channels).with_context(|| path.display().to_string())?;
    Ok(audio)
}

fn cut(audio: &Audio, span: &Range<f64>) -> Result<Audio> {
    let place = |time_s: f64| {
        ((time_s * f64::from(audio.sample_rate_hz())) as usize).min(audio.frames()) * audio.channels()
    };
    Ok(Audio::new(
        audio.samples()[place(span.start)..place(span.end)].into(),
        audio.channels(),
        audio.sample_rate_hz(),
    )?)
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let (rendered, source) =
            (read(&self.rendered, 2)?, self.source.as_deref().map(|path| read(path, 1)).transpose()?);
        if let Some((path, source)) = self.source.as_ref().zip(source.as_ref()) {
            let is_whole = source.duration_s() > 0.8 * rendered.duration_s() && !is_flat(source.samples());
            ensure!(is_whole, "{}: it is silent, or much shorter than the rendering", path.display());
        }
        let share_s = rendered.duration_s() / self.direction.len() as f64;
        let stretches = match &self.directions {
            Some(path) => read_directions(path)?,
            None => (0..)
                .map(|index| f64::from(index) * share_s..f64::from(index + 1) * share_s)
                .zip(self.direction.iter().copied())
                .collect(),
        };
        let check =
            RendererCheck::new(&inputs::head(&self.hrtf)?, rendered.sample_rate_hz(), self.tolerance)?;
        let mut findings = Vec::new();
        for (span, intended) in &stretches {
            let (span, name) = (span.start..span.end.min(rendered.duration_s()), self.rendered.display());
            ensure!(
                !span.is_empty(),
                "{name}: it ends at {:.2} s, but a direction starts at {:.2} s",
                rendered.duration_s(),
                span.start
            );
            let margin_s =
                if stretches.len() > 1 { SETTLING_S.min((span.end - span.start) / 8.0) } else { 0.0 };
            let settled = span.start + margin_s..span.end - margin_s;
            let dry = source.as_ref().map(|source| cut(source, &settled)).transpose()?;
            let finding = check.check(&cut(&rendered, &settled)?, dry.as_ref(), *intended);
            findings.push((
                finding.with_context(|| format!("{name}, from {:.2} s", span.start))?,
                span,
                *intended,
            ));
        }
        // The verdict stands even if the reader of the report has gone.
        let failed = findings.iter().filter(|(finding, ..)| !finding.faults.is_empty()).count();
        match self.report(&findings, failed) {
            Err(error) if failed == 0 => Err(error),
            _ => Ok(if failed == 0 { ExitCode::SUCCESS } else { FAILED.into() }),
        }
    }

    fn report(&self, findings: &[(Finding, Range<f64>, Direction)], failed: usize) -> Result<()> {
        let round = |angle: f32| (f64::from(angle) * 10.0).round() / 10.0 + 0.0;
        let angles = |direction: Direction| [direction.azimuth_deg(), direction.elevation_deg()].map(round);
        let words = |direction| format!("{}°, {}°", angles(direction)[0], angles(direction)[1]);
        for (Finding { heard, error_deg, faults }, span, intended) in findings {
            let faults: Vec<_> = faults.iter().map(ToString::to_string).collect();
            if self.json {
                let (intended, heard, error_deg) =
                    (angles(*intended), heard.map(angles), error_deg.map(round));
                say!(
                    "{}",
                    json!({ "start_s": span.start, "end_s": span.end, "intended_deg": intended, "heard_deg": heard, "error_deg": error_deg, "passed": faults.is_empty(), "faults": faults })
                );
                continue;
            }
            let found = heard.zip(*error_deg).map_or(String::new(), |(heard, error)| {
                format!("; heard at {}; error {error:.1}°", words(heard))
            });
            say!("{:.2} to {:.2} s: meant for {}{found}", span.start, span.end, words(*intended));
            faults.iter().try_for_each(|fault| Ok::<_, anyhow::Error>(say!("  fault: {fault}")))?;
        }
        if !self.json {
            let outcome = if failed == 0 { "passed" } else { "FAILED" };
            say!(
                "{outcome}: {} of {} right, with a tolerance of {}°",
                findings.len() - failed,
                findings.len(),
                self.tolerance
            );
        }
        Ok(())
    }
}
