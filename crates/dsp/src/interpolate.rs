//! A head's responses between its measurements.

use std::f32::consts::TAU;

use num_complex::Complex32;
use soundward_core::{Direction, Head};

use crate::{forward_fft, inverse_fft};

const NEIGHBOURS: usize = 4;
/// A measurement this near is used as it is.
const SAME_DEG: f32 = 0.1;

/// The offset, from -0.5 to 0.5, of the top of the parabola through three equally spaced heights.
pub fn peak_offset([before, at, after]: [f32; 3]) -> f32 {
    if before + after < 2.0 * at {
        (0.5 * (before - after) / (before + after - 2.0 * at)).clamp(-0.5, 0.5)
    } else {
        0.0
    }
}

/// Both ears' responses, blended from the nearest measurements. Delays and magnitudes are blended
/// separately, since adding responses that start at different times would notch the spectrum.
pub(crate) fn head_response(head: &Head, source: Direction) -> [Vec<f32>; 2] {
    let mut nearest: Vec<_> = head
        .directions()
        .iter()
        .enumerate()
        .map(|(index, measured)| (-measured.dot(source.vector()), index))
        .collect();
    let count = nearest.len().min(NEIGHBOURS + 1);
    nearest.select_nth_unstable_by(count - 1, |a, b| a.0.total_cmp(&b.0));
    let mut nearest: Vec<_> = nearest[..count]
        .iter()
        .map(|&(_, index)| (head.directions()[index].angle_to_deg(source), index))
        .collect();
    nearest.sort_by(|a, b| a.0.total_cmp(&b.0));
    // A weight reaches zero as its measurement stops being among the nearest, so nothing jumps.
    let limit_deg = if count > NEIGHBOURS { nearest[NEIGHBOURS].0 * 1.01 } else { f32::INFINITY };
    let weights: Vec<f32> =
        nearest.iter().map(|&(angle, _)| (1.0 / angle - 1.0 / limit_deg).max(0.0)).collect();
    [0, 1].map(|ear| {
        let taps = |index: usize| head.responses().slice_move(ndarray::s![index, ear, ..]).to_vec();
        if nearest[0].0 < SAME_DEG {
            taps(nearest[0].1)
        } else {
            blend(&nearest.iter().map(|&(_, index)| taps(index)).collect::<Vec<_>>(), &weights)
        }
    })
}

fn blend(responses: &[Vec<f32>], weights: &[f32]) -> Vec<f32> {
    let (size, total) = ((2 * responses[0].len()).next_power_of_two(), weights.iter().sum::<f32>());
    let spectra: Vec<_> = responses.iter().map(|response| forward_fft(response, size)).collect();
    let delay_of = |spectrum: &Vec<Complex32>| {
        let correlation =
            inverse_fft(spectrum.iter().zip(&spectra[0]).map(|(own, first)| own * first.conj()).collect());
        let top = (0..size).max_by(|&a, &b| correlation[a].total_cmp(&correlation[b])).unwrap_or(0);
        let whole = if top > size / 2 { top as f32 - size as f32 } else { top as f32 };
        whole + peak_offset([size - 1, 0, 1].map(|step| correlation[(top + step) % size]))
    };
    let delays: Vec<f32> = spectra.iter().map(delay_of).collect();
    let delay = delays.iter().zip(weights).map(|(delay, weight)| delay * weight / total).sum::<f32>();
    let (mut sums, mut magnitudes) = (vec![Complex32::ZERO; size / 2 + 1], vec![0.0; size / 2 + 1]);
    for ((spectrum, own_delay), weight) in spectra.iter().zip(delays).zip(weights) {
        let (step, mut turn) =
            (Complex32::cis(TAU * (own_delay - delay) / size as f32), Complex32::from(weight / total));
        for ((sum, magnitude), value) in sums.iter_mut().zip(&mut magnitudes).zip(spectrum) {
            (*sum, *magnitude, turn) =
                (*sum + value * turn, *magnitude + (value * turn).norm_sqr().sqrt(), turn * step);
        }
    }
    let mut blended = inverse_fft(
        sums.iter()
            .zip(magnitudes)
            .map(|(sum, magnitude)| sum * magnitude / sum.norm_sqr().sqrt().max(1e-20))
            .collect(),
    );
    blended.truncate(responses[0].len());
    blended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_delayed_impulses_blend_into_one_between_them() {
        let responses = ndarray::Array3::from_shape_fn((2, 2, 64), |(index, ear, tap)| {
            f32::from(tap == 20 + (4 + 4 * ear) * index)
        });
        let head =
            Head::new(vec![Direction::FRONT, Direction::from_degrees(20.0, 0.0)], responses, 48_000).unwrap();
        for (response, expected) in
            head_response(&head, Direction::from_degrees(5.0, 0.0)).iter().zip([21, 22])
        {
            assert!(
                (0..64).all(|tap| (response[tap] - f32::from(tap == expected)).abs() < 1e-3),
                "{response:?}"
            );
        }
    }
}
