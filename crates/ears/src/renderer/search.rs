//! Finds the direction of a head that explains rendered audio best.

use std::f32::consts::TAU;

use num_complex::Complex32;
use rayon::prelude::*;
use soundward_core::{Direction, Head, Receiver};
use soundward_dsp::{PlaneWaves, circular_peak, inverse_fft};

use super::spectra::{Analysis, Band, Rendering};
use crate::Error;

/// Misfits under this are rounding, and so all alike.
const EXACT: f32 = 2e-3;
/// The score that an offset or a swap must gain to be taken for the cause: it must nearly halve the misfit.
const EXTRA_CAUSE: f32 = 0.55;
/// Scores this near each other do not tell two directions apart.
const TIE: f32 = 0.04;
/// A voice's own spectrum sways the roughness by up to 13%, which this weight makes a tie.
const SHAPE_WEIGHT: f32 = 0.3;

/// What the left ear has over the right, beyond what the head gives it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Offsets {
    pub level_nepers: f32,
    pub lead_s: f32,
    pub inverted: bool,
}

/// One explanation of the audio.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fit {
    pub direction: Direction,
    pub swapped: bool,
    pub offsets: Offsets,
    /// From 0 to 1: how far the ears' ratio is from the head's.
    pub misfit: f32,
    /// Of the sound's spectrum, or of what is left of it beside the dry sound's.
    pub roughness: f32,
    /// Lower is better.
    score: f32,
    /// Another direction, beyond the tolerance, explains it as well. Of those, this is the nearest to the intended.
    pub is_tied: bool,
}

impl Fit {
    pub fn heard(&self) -> Direction {
        if self.swapped { self.direction.mirrored(Direction::LEFT) } else { self.direction }
    }
}

pub(super) struct Search {
    waves: PlaneWaves,
    measured: Vec<(Direction, Vec<Band>)>,
    pub elevation_range_deg: [f32; 2],
}

impl Search {
    pub fn new(head: &Head, analysis: &Analysis) -> Result<Self, Error> {
        let waves = PlaneWaves::new(&Receiver::Head(head.clone()), analysis.sample_rate_hz)?;
        let measured = head
            .directions()
            .par_iter()
            .map(|&direction| (direction, bands(&waves, analysis, direction)))
            .collect();
        Ok(Self { waves, measured, elevation_range_deg: head.elevation_range_deg() })
    }

    pub fn find(
        &self,
        analysis: &Analysis,
        rendering: &Rendering,
        intended: Direction,
        tolerance_deg: f32,
    ) -> Fit {
        let sides = [(rendering, false), (&rendering.swapped(), true)];
        let explain = |(direction, bands): &(Direction, Vec<Band>)| {
            sides.map(|side| fit(analysis, side, *direction, bands))
        };
        let mut fits: Vec<Fit> = self.measured.par_iter().flat_map_iter(explain).collect();
        fits.sort_by(|a, b| a.score.total_cmp(&b.score));
        let between = |start: &Fit| self.refine(analysis, sides[usize::from(start.swapped)], *start);
        let miss_deg = |fit: &Fit| fit.heard().angle_to_deg(intended);
        let mut starts: Vec<_> = fits.iter().take(4).copied().collect();
        // A renderer that interpolates can be right where no measurement nearby fits well.
        starts.extend(fits.iter().min_by(|a, b| miss_deg(a).total_cmp(&miss_deg(b))));
        let best = starts
            .iter()
            .map(between)
            .fold(fits[0], |best, fit| if fit.score < best.score - TIE { fit } else { best });
        let within =
            |margin: f32| fits.iter().take_while(move |fit| fit.score < best.score + margin).chain([&best]);
        if within(TIE).all(|fit| fit.heard().angle_to_deg(best.heard()) <= 2.0 * tolerance_deg.max(10.0)) {
            return best;
        }
        Fit {
            is_tied: true,
            ..*within(2.0 * TIE).min_by(|a, b| miss_deg(a).total_cmp(&miss_deg(b))).unwrap_or(&best)
        }
    }

    /// Walks downhill between the measurements, in ever smaller steps.
    fn refine(&self, analysis: &Analysis, side: (&Rendering, bool), mut best: Fit) -> Fit {
        let [low_deg, high_deg] = self.elevation_range_deg;
        for step_deg in [4.0, 4.0, 2.0, 2.0, 1.0, 0.5] {
            let from = best.direction;
            let across = Direction::from_degrees(from.azimuth_deg() + 90.0, 0.0);
            for heading in 0..8u8 {
                let moved = from.rotated(across.rotated(from, 45.0 * f32::from(heading)), step_deg);
                let direction = Direction::from_degrees(
                    moved.azimuth_deg(),
                    moved.elevation_deg().clamp(low_deg, high_deg),
                );
                let fit = fit(analysis, side, direction, &bands(&self.waves, analysis, direction));
                best = if fit.score < best.score { fit } else { best };
            }
        }
        best
    }
}

fn bands(waves: &PlaneWaves, analysis: &Analysis, direction: Direction) -> Vec<Band> {
    let spectra = waves.spectra(direction, analysis.size);
    analysis.covariances(&spectra[0], &spectra[1]).map(|covariance| covariance.band(1.0)).collect()
}

/// The better of the explanations with and without offsets.
fn fit(
    analysis: &Analysis,
    (rendering, swapped): (&Rendering, bool),
    direction: Direction,
    expected: &[Band],
) -> Fit {
    let residual = |(heard, expected): (&Band, &Band)| {
        (
            heard.weight,
            heard.level_difference - expected.level_difference,
            heard.phasor * expected.phasor.conj(),
        )
    };
    let residuals: Vec<_> = rendering.bands.iter().zip(expected).map(residual).collect();
    let total = residuals.iter().map(|residual| residual.0).sum::<f32>() + 1e-20;
    let shape = roughness(&rendering.bands, expected);
    let with = |offsets: Offsets, causes: u8| {
        let step = Complex32::cis(-TAU * analysis.band_hz() * offsets.lead_s);
        let mut undo = Complex32::from(if offsets.inverted { -1.0 } else { 1.0 });
        let distance = |&(weight, level, phasor): &(f32, f32, Complex32)| {
            undo *= step;
            weight
                * ((level - offsets.level_nepers).powi(2) + (phasor * undo - 1.0).norm_sqr()).sqrt().min(1.0)
        };
        let misfit = residuals.iter().map(distance).sum::<f32>() / total;
        let score = (misfit + EXACT).ln()
            + SHAPE_WEIGHT * (shape + EXACT).ln()
            + EXTRA_CAUSE * f32::from(causes + u8::from(swapped));
        Fit { direction, swapped, offsets, misfit, roughness: shape, score, is_tied: false }
    };
    let plain = with(Offsets::default(), 0);
    let offset = with(offsets(analysis, &residuals, total), 1);
    if offset.score < plain.score { offset } else { plain }
}

fn offsets(analysis: &Analysis, residuals: &[(f32, f32, Complex32)], total: f32) -> Offsets {
    let size = (8 * residuals.len()).next_power_of_two();
    let mut spectrum = vec![Complex32::ZERO; size / 2 + 1];
    spectrum[1..]
        .iter_mut()
        .zip(residuals)
        .for_each(|(bin, (weight, _, phasor))| *bin = weight * phasor.conj());
    let correlation = inverse_fft(spectrum);
    let (top, lag) = circular_peak(&Vec::from_iter(correlation.iter().map(|value| value.abs())));
    Offsets {
        level_nepers: residuals.iter().map(|(weight, level, _)| weight * level).sum::<f32>() / total,
        lead_s: lag / size as f32 / analysis.band_hz(),
        inverted: correlation[top] < 0.0,
    }
}

/// How uneven the sound's spectrum would have had to be. The right direction takes the head's
/// peaks and notches out of it, and a wrong one puts more in.
fn roughness(heard: &[Band], expected: &[Band]) -> f32 {
    let source =
        heard.iter().zip(expected).map(|(heard, expected)| (heard.weight, heard.level - expected.level));
    let add = |(sum, total), (low, high): ((f32, f32), (f32, f32))| {
        let weight = low.0.min(high.0);
        (sum + weight * (high.1 - low.1).abs().min(1.0), total + weight)
    };
    let (sum, total) = source.clone().zip(source.skip(2)).fold((0.0, 1e-20), add);
    sum / total
}
