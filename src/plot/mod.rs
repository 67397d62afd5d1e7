//! Plots as PNG or SVG, by the path's extension. They need no system fonts.

mod spectrogram;
mod sphere;

use std::{collections::BTreeMap, path::Path};

use kuva::prelude::*;
use soundward_core::{Estimate, FileKind};
use soundward_io::{Error, has_extension, write_file};
use soundward_nn::Record;
pub use spectrogram::Spectrogram;
pub use sphere::{maps, over_azimuth};

const PLOT_FILE: FileKind = FileKind {
    name: "a plot",
    recognises: |_, start| start.starts_with(b"\x89PNG") || start.windows(4).any(|tag| tag == b"<svg"),
};
const COLOURS: [&str; 12] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#999933", "#332288",
    "#44aa99", "#661100", "#aa4499",
];
const TRUTH_COLOUR: &str = "#c4c4c4";
/// More points than this in a series are thinned out.
const MAX_POINTS: usize = 5000;

/// Fails unless a plot can be written under this name.
pub fn check_path(path: &Path) -> Result<(), Error> {
    if has_extension(path, &["png", "svg"]) {
        PLOT_FILE.check_replaceable(path).map_err(|cause| Error::new(path, cause))
    } else {
        Err(Error::refused(path, "a plot's name must end in .png or .svg"))
    }
}

/// Azimuth and elevation over time: the truth in grey, and a colour for each named series.
pub fn tracks(
    path: &Path,
    title: &str,
    spectrogram: Option<&Spectrogram>,
    truth: &[Estimate],
    series: &[(String, Vec<Estimate>)],
) -> Result<(), Error> {
    let all = || series.iter().flat_map(|(_, estimates)| estimates).chain(truth);
    let duration_s = spectrogram.map_or_else(
        || all().fold(0.0, |end: f64, estimate| end.max(estimate.time_s + 0.5)),
        Spectrogram::duration_s,
    );
    let panel = |label: &str, limit: f64, angle: fn(&Estimate) -> Option<f32>| {
        let dots = |name: &str, estimates: &[Estimate], colour: &str, size: f64| {
            let thinned = estimates.iter().step_by(estimates.len().div_ceil(MAX_POINTS).max(1));
            let points = thinned.filter_map(|estimate| Some((estimate.time_s, f64::from(angle(estimate)?))));
            Plot::Scatter(
                ScatterPlot::new()
                    .with_data(points)
                    .with_color(colour)
                    .with_size(size)
                    .with_legend(plain(name)),
            )
        };
        let truth = (!truth.is_empty()).then(|| dots("truth", truth, TRUTH_COLOUR, 5.0));
        let plots: Vec<_> = truth
            .into_iter()
            .chain(
                series
                    .iter()
                    .zip(COLOURS.iter().cycle())
                    .map(|((name, estimates), colour)| dots(name, estimates, colour, 2.2)),
            )
            .collect();
        let layout = Layout::new((0.0, duration_s), (-limit, limit))
            .with_x_axis_min(0.0)
            .with_x_axis_max(duration_s.max(0.1));
        (
            plots,
            layout
                .with_y_axis_min(-limit)
                .with_y_axis_max(limit)
                .with_y_tick_step(limit / 3.0)
                .with_x_label("time (s)")
                .with_y_label(label),
        )
    };
    let angles: [(_, _, fn(&Estimate) -> _); 2] = [
        ("azimuth (°)", 180.0, |estimate| estimate.azimuth_deg),
        ("elevation (°)", 90.0, |estimate| estimate.elevation_deg),
    ];
    let known = angles.into_iter().filter(|(_, _, angle)| all().all(|estimate| angle(estimate).is_some()));
    save(
        path,
        title,
        spectrogram
            .map(Spectrogram::panel)
            .into_iter()
            .chain(known.map(|(label, limit, angle)| panel(label, limit, angle)))
            .collect(),
    )
}

/// Estimates as a series for each class or, where there are none, for each of the first tracks.
pub fn by_source(estimates: &[Estimate], classes: &[String]) -> Vec<(String, Vec<Estimate>)> {
    let mut groups: BTreeMap<_, Vec<Estimate>> = BTreeMap::new();
    estimates.iter().for_each(|estimate| {
        groups
            .entry(estimate.class.unwrap_or(estimate.track.min(COLOURS.len() - 1)))
            .or_default()
            .push(*estimate)
    });
    let name = |key: usize| {
        classes.get(key).cloned().unwrap_or_else(|| {
            if key + 1 < COLOURS.len() { format!("track {key}") } else { "later tracks".into() }
        })
    };
    groups.into_iter().map(|(key, estimates)| (name(key), estimates)).collect()
}

/// The training loss and, if there is one, the validation score.
pub fn learning_curves(path: &Path, history: &[Record]) -> Result<(), Error> {
    type Value = fn(&Record) -> Option<f32>;
    let panel = |(label, value, colour): (&str, Value, &str)| {
        let points: Vec<_> = history
            .iter()
            .filter_map(|record| Some((record.step as f64, f64::from(value(record)?))))
            .collect();
        let plots = vec![
            Plot::Line(LinePlot::new().with_data(points.clone()).with_color(colour)),
            Plot::Scatter(ScatterPlot::new().with_data(points.clone()).with_color(colour)),
        ];
        let layout =
            Layout::auto_from_plots(&plots).with_x_axis_min(0.0).with_x_label("step").with_y_label(label);
        (!points.is_empty()).then_some((plots, layout))
    };
    let curves: [(_, Value, _); 2] = [
        ("training loss", |record| Some(record.loss), COLOURS[0]),
        ("validation score", |record| record.validation, COLOURS[1]),
    ];
    save(path, "Learning curves", curves.into_iter().filter_map(panel).collect())
}

/// For each category, a bar for each named series.
pub fn bars(
    path: &Path,
    title: &str,
    label: &str,
    categories: &[String],
    series: &[(&str, Vec<f64>)],
) -> Result<(), Error> {
    let group = |bars: BarPlot, (index, category): (usize, &String)| {
        bars.with_group(
            plain(category),
            series.iter().zip(COLOURS).map(|((_, values), colour)| (values[index], colour)),
        )
    };
    let bars = categories
        .iter()
        .enumerate()
        .fold(BarPlot::new(), group)
        .with_legend(series.iter().map(|&(name, _)| name).collect());
    let plots = vec![Plot::Bar(bars)];
    let layout = Layout::auto_from_plots(&plots).with_y_label(label).with_x_tick_rotate(-35.0);
    save(path, title, vec![(plots, layout)])
}

/// The plotting library would read text between dollar signs as mathematics.
fn plain(text: &str) -> String {
    text.replace('$', "\\$").replace(char::is_control, " ")
}

fn save(path: &Path, title: &str, panels: Vec<(Vec<Plot>, Layout)>) -> Result<(), Error> {
    check_path(path)?;
    let (plots, layouts): (Vec<_>, Vec<_>) = panels.into_iter().unzip();
    let height = if plots.len() > 1 { 270.0 } else { 420.0 };
    let scene = Figure::new(plots.len().max(1), 1)
        .with_plots(plots)
        .with_layouts(layouts)
        .with_title(plain(title))
        .with_cell_size(820.0, height)
        .with_shared_legend()
        .render();
    let bytes = if has_extension(path, &["svg"]) {
        SvgBackend::default().render_scene(&scene).into_bytes()
    } else {
        PngBackend::new()
            .with_scale(1.5)
            .render_scene(&scene)
            .map_err(|reason| Error::refused(path, reason))?
    };
    write_file(PLOT_FILE, path, &bytes)
}
