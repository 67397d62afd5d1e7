use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use serde_json::json;
use soundward::{
    Direction, Intended, RenderingCheck,
    ears::{Finding, Stretch},
};

use crate::{
    print::{notify, say},
    values,
};

/// The exit code of a rendering that fails, apart from 1 for an error and 2 for wrong arguments.
const FAILED: u8 = 3;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("intended").required(true))]
pub struct Arguments {
    /// What the renderer made: two channels, with one source at a time
    rendered: PathBuf,
    /// The head that it used
    #[arg(long, value_name = "FILE.sofa")]
    hrtf: PathBuf,
    /// Where the sound is meant to be, in degrees. If repeated, each holds for an equal part of the file
    #[arg(long, value_name = "AZIMUTH,ELEVATION", group = "intended", value_parser = values::direction, allow_hyphen_values = true)]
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

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let check = RenderingCheck {
            rendered: self.rendered.clone(),
            hrtf: self.hrtf.clone(),
            intended: self
                .directions
                .clone()
                .map_or(Intended::Directions(self.direction.clone()), Intended::Table),
            source: self.source.clone(),
            tolerance_deg: self.tolerance,
        };
        let findings = check.run(&notify)?;
        // The verdict stands even if the reader of the report has gone.
        let failed = findings.iter().filter(|(_, finding)| !finding.faults.is_empty()).count();
        match self.report(&findings, failed) {
            Err(error) if failed == 0 => Err(error),
            _ => Ok(if failed == 0 { ExitCode::SUCCESS } else { FAILED.into() }),
        }
    }

    fn report(&self, findings: &[(Stretch, Finding)], failed: usize) -> Result<()> {
        let round = |angle: f32| (f64::from(angle) * 10.0).round() / 10.0 + 0.0;
        let angles = |direction: Direction| [direction.azimuth_deg(), direction.elevation_deg()].map(round);
        let words = |direction| format!("{}°, {}°", angles(direction)[0], angles(direction)[1]);
        for (Stretch { span_s: span, intended }, Finding { heard, error_deg, faults, .. }) in findings {
            let faults: Vec<_> = faults.iter().map(ToString::to_string).collect();
            if self.json {
                let intended = angles(*intended);
                let heard = heard.map(angles);
                let error_deg = error_deg.map(round);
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
