//! The figures of the two papers' experiments.

use std::path::Path;

use soundward_core::Label;
use soundward_lab::{DerivativeReport, ElevationReport, MethodScores};

use crate::{RunError, plot};

/// Draws the derivative paper's figures into `folder`: `trajectories.png` and `errors.png`.
pub fn draw_derivative_report(report: &DerivativeReport, folder: &Path) -> Result<(), RunError> {
    let dots = |labels: &[Label]| Vec::from_iter(labels.iter().map(Label::estimate));
    let first = &report.trajectories;
    let series = [("Model 1".into(), dots(&first.model_1)), ("Model 2".into(), dots(&first.model_2))];
    plot::tracks(
        &folder.join("trajectories.png"),
        "The first test recording",
        None,
        &dots(&first.truth),
        &series,
    )?;

    let errors =
        |line: &MethodScores| (0..report.classes.len()).map(|class| line.clean_error_deg(class)).collect();
    let series = [("Model 1", errors(&report.from_scratch[0])), ("Model 2", errors(&report.from_scratch[1]))];
    let title = "Error per class, clean, from scratch";
    Ok(plot::bars(&folder.join("errors.png"), title, "mean error (°)", &report.classes, &series)?)
}

/// Draws the elevation paper's figures into `folder`: `ild-itd.png`, and a map of each network's errors.
pub fn draw_elevation_report(report: &ElevationReport, folder: &Path) -> Result<(), RunError> {
    let title = "The ears' differences, for white noise";
    plot::over_azimuth(
        &folder.join("ild-itd.png"),
        title,
        ["ILD (dB)", "ITD (ms)"],
        &report.interaural_differences,
    )?;
    for network in &report.networks {
        let maps = network.rooms.iter().map(|scores| &scores.map_deg[..]);
        let series = Vec::from_iter(report.rooms.iter().cloned().zip(maps));
        let title = format!("{}: mean error per frame (°)", network.name().to_uppercase());
        plot::maps(
            &folder.join(format!("errors-{}.png", network.name())),
            &title,
            &report.directions,
            &series,
        )?;
    }
    Ok(())
}
