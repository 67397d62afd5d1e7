//! Values between samples, and a head's responses between its measurements.

use std::f32::consts::PI;

use num_complex::Complex32;
use soundward_core::{Direction, Head};

use crate::{forward_fft, inverse_fft};

/// The offset, from -0.5 to 0.5, of the top of the parabola through three equally spaced heights.
pub fn peak_offset([before, at, after]: [f32; 3]) -> f32 {
    if before + after < 2.0 * at {
        (0.5 * (before - after) / (before + after - 2.0 * at)).clamp(-0.5, 0.5)
    } else {
        0.0
    }
}

/// `length` samples of a sound whose speed and pitch are changed together, by cubic interpolation.
/// A `speed` of 1 changes nothing. Past its end they are silent.
pub fn played_at(samples: &[f32], speed: f32, length: usize) -> Vec<f32> {
    // In fixed point, since converting a float to an index takes longer than the interpolation.
    const ONE: f32 = (1u64 << 32) as f32;
    let step = (speed * ONE) as u64;
    let sample = |n: usize| {
        let place = step.saturating_mul(n as u64);
        let index = (place >> 32) as usize;
        let t = place as u32 as f32 / ONE;
        let [a, b, c, d] = match samples.get(index.wrapping_sub(1)..index + 3) {
            Some(&[a, b, c, d]) => [a, b, c, d],
            _ => [0, 1, 2, 3].map(|tap| *samples.get((index + tap).wrapping_sub(1)).unwrap_or(&0.0)),
        };
        b + 0.5 * t * (c - a + t * (2.0 * a - 5.0 * b + 4.0 * c - d + t * (3.0 * (b - c) + d - a)))
    };
    (0..length).map(sample).collect()
}

/// Both ears' responses, blended from the nearest measurements.
pub(crate) fn head_response(head: &Head, source: Direction) -> [Vec<f32>; 2] {
    let neighbours = head.neighbours(source);
    let length = head.responses().dim().2;
    [0, 1].map(|ear| {
        let taps = |index: usize| head.responses().slice_move(ndarray::s![index, ear, ..]).to_vec();
        if neighbours[0].1 == 1.0 {
            return taps(neighbours[0].0);
        }
        let spectra = neighbours
            .map(|(index, weight)| (forward_fft(&taps(index), (2 * length).next_power_of_two()), weight));
        let mut blended =
            inverse_fft(blend(&spectra.each_ref().map(|(spectrum, weight)| (&spectrum[..], *weight))));
        blended.truncate(length);
        blended
    })
}

/// By how many samples the signal with the spectrum `own` lags the one with `other`.
pub fn delay_between(own: &[Complex32], other: &[Complex32]) -> f32 {
    let correlation = inverse_fft(own.iter().zip(other).map(|(own, other)| own * other.conj()).collect());
    circular_peak(&correlation).1
}

/// The index of a circular correlation's highest value, and its lag between the samples: negative
/// in the second half.
pub fn circular_peak(correlation: &[f32]) -> (usize, f32) {
    let size = correlation.len();
    let highest = correlation.iter().fold(f32::MIN, |highest, &value| highest.max(value));
    let top = correlation.iter().position(|&value| value == highest).unwrap_or(0);
    let whole = if top > size / 2 { top as f32 - size as f32 } else { top as f32 };
    (top, whole + peak_offset([size - 1, 0, 1].map(|step| correlation[(top + step) % size])))
}

/// The weighted mean of spectra that start at 0 Hz. Delays and magnitudes are blended separately,
/// since adding responses that start at different times would notch the spectrum.
pub(crate) fn blend(spectra: &[(&[Complex32], f32); 4]) -> Vec<Complex32> {
    let first = spectra[0].0;
    let used = || spectra.iter().filter(|(_, weight)| *weight > 0.0);
    let delays: Vec<f32> =
        [0.0].into_iter().chain(used().skip(1).map(|(spectrum, _)| delay_between(spectrum, first))).collect();
    let delay = delays.iter().zip(used()).map(|(delay, (_, weight))| delay * weight).sum::<f32>();
    let mut sums = vec![Complex32::ZERO; first.len()];
    let mut magnitudes = vec![0.0; first.len()];
    for (&(spectrum, weight), own_delay) in used().zip(delays) {
        let step = Complex32::cis(PI * (own_delay - delay) / (first.len() - 1) as f32);
        let mut phasor = Complex32::from(weight);
        for (sum, value) in sums.iter_mut().zip(spectrum) {
            (*sum, phasor) = (*sum + value * phasor, phasor * step);
        }
        magnitudes
            .iter_mut()
            .zip(spectrum)
            .for_each(|(magnitude, value)| *magnitude += weight * value.norm_sqr().sqrt());
    }
    sums.iter_mut()
        .zip(magnitudes)
        .for_each(|(sum, magnitude)| *sum *= magnitude / sum.norm_sqr().sqrt().max(1e-20));
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn playing_at_speed_one_changes_nothing_and_a_ramp_stays_straight() {
        let ramp = Vec::from_iter((1..=9u8).map(f32::from));
        for length in 0..=ramp.len() {
            assert_eq!(played_at(&ramp[..length], 1.0, length), ramp[..length]);
        }
        assert_eq!(played_at(&ramp, 1.5, 5), [1.0, 2.5, 4.0, 5.5, 7.0]);
    }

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
