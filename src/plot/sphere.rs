//! Values over azimuth and elevation.

use std::{collections::BTreeMap, path::Path};

use kuva::prelude::*;
use soundward_core::Direction;
use soundward_io::Error;

use super::{plain, save};

fn azimuth_axis(layout: Layout, reach: f64) -> Layout {
    layout.with_x_axis_min(-reach).with_x_axis_max(reach).with_x_tick_step(30.0).with_x_label("azimuth (°)")
}

/// A panel for each named value over the azimuths in front, with a colour for each 10° of elevation.
pub fn over_azimuth<const N: usize>(
    path: &Path,
    title: &str,
    labels: [&str; N],
    points: &[(Direction, [f32; N])],
) -> Result<(), Error> {
    let mut rings: BTreeMap<i32, Vec<_>> = BTreeMap::new();
    points.iter().for_each(|point| {
        rings.entry(-(point.0.elevation_deg() / 10.0).round() as i32).or_default().push(point)
    });
    let panel = |(index, label): (usize, &str)| {
        let dots = |(&ring, points): (&i32, &Vec<&(Direction, [f32; N])>)| {
            let data = points
                .iter()
                .map(|(direction, values)| (f64::from(direction.azimuth_deg()), f64::from(values[index])));
            let colour = ColorMap::Viridis.map((0.5 - f64::from(ring) / 14.0).clamp(0.0, 1.0));
            Plot::Scatter(
                ScatterPlot::new()
                    .with_data(data)
                    .with_color(colour)
                    .with_size(2.6)
                    .with_legend(format!("elevation {}°", -10 * ring)),
            )
        };
        let plots: Vec<_> = rings.iter().map(dots).collect();
        let layout = azimuth_axis(Layout::auto_from_plots(&plots), 95.0).with_y_label(label);
        (plots, layout)
    };
    save(path, title, labels.into_iter().enumerate().map(panel).collect())
}

/// A map of the front for each named series, which has a value for each direction.
pub fn maps(
    path: &Path,
    title: &str,
    directions: &[Direction],
    series: &[(String, &[f32])],
) -> Result<(), Error> {
    let rings = directions.iter().map(|direction| (direction.elevation_deg() / 10.0).round() as i32);
    let rings = rings.clone().min().unwrap_or(0)..=rings.max().unwrap_or(0);
    let low = f64::from(10 * rings.start() - 5);
    let high = f64::from(10 * rings.end() + 5);
    let panel = |(name, values): &(String, &[f32])| {
        let cell = |ring: i32, column: i32| {
            let centre = Direction::from_degrees(5.0 * column as f32, 10.0 * ring as f32);
            let nearest = directions
                .iter()
                .zip(*values)
                .max_by(|a, b| centre.dot(a.0.vector()).total_cmp(&centre.dot(b.0.vector())));
            nearest.map_or(0.0, |(_, &value)| f64::from(value))
        };
        let rows = rings.clone().map(|ring| (-18..=18).map(|column| cell(ring, column)).collect::<Vec<_>>());
        let plots = vec![Plot::Heatmap(
            Heatmap::new()
                .with_data(rows)
                .with_x_range(-92.5, 92.5)
                .with_y_range(low, high)
                .with_cell_size(1.0),
        )];
        let layout =
            azimuth_axis(Layout::auto_from_plots(&plots), 92.5).with_y_axis_min(low).with_y_axis_max(high);
        (plots, layout.with_y_tick_step(30.0).with_y_label("elevation (°)").with_title(plain(name)))
    };
    save(path, title, series.iter().map(panel).collect())
}
