//! Many directions' frequency responses at once.

use std::{f64::consts::TAU, ops::Range};

use ndarray::{Array2, Array4, ArrayView1, ArrayView2, s};
use num_complex::Complex32;
use soundward_core::{Direction, Receiver};

use crate::{PlaneWaves, interpolate::blend};

/// Rows of taps to rows of spectra from 0 Hz, with nothing past the Nyquist frequency.
fn transform(responses: ArrayView2<f32>, cycles_per_tap: f64, bins: usize) -> Array2<f32> {
    let mut phasors = Array2::zeros((responses.ncols(), 2 * bins));
    for (tap, mut row) in phasors.rows_mut().into_iter().enumerate() {
        let step = num_complex::Complex64::cis(-TAU * cycles_per_tap * tap as f64);
        let powers = std::iter::successors(Some(num_complex::Complex64::ONE), |phasor| Some(phasor * step));
        for (bin, phasor) in
            (0..bins).take_while(|&bin| bin as f64 * cycles_per_tap <= 0.5 + 1e-9).zip(powers)
        {
            (row[2 * bin], row[2 * bin + 1]) = (phasor.re as f32, phasor.im as f32);
        }
    }
    responses.dot(&phasors)
}

fn complex(row: ArrayView1<'_, f32>) -> &[Complex32] {
    bytemuck::cast_slice(row.to_slice().expect("a row of a product"))
}

impl PlaneWaves {
    /// The responses at multiples of `bin_hz`: bins × channels × real and imaginary parts ×
    /// directions. The frequencies need not be those of any transform at this rate.
    pub fn steering(&self, directions: &[Direction], bin_hz: f64, bins: Range<usize>) -> Array4<f32> {
        let cycles_per_tap = bin_hz / f64::from(self.sample_rate_hz());
        let channels = self.channels();
        let mut steering = Array4::zeros((bins.len(), channels, 2, directions.len()));
        match &self.receiver {
            Receiver::Head(head) => {
                let responses = head.responses();
                let responses =
                    responses.to_shape((2 * head.directions().len(), self.taps())).expect("ears × taps");
                let spectra = transform(responses.view(), cycles_per_tap, bins.end.next_power_of_two() + 1);
                for (index, &direction) in directions.iter().enumerate() {
                    for ear in 0..2 {
                        let blended = blend(
                            &head
                                .neighbours(direction)
                                .map(|(row, weight)| (complex(spectra.row(2 * row + ear)), weight)),
                        );
                        for (bin, value) in blended[bins.clone()].iter().enumerate() {
                            (steering[[bin, ear, 0, index]], steering[[bin, ear, 1, index]]) =
                                (value.re, value.im);
                        }
                    }
                }
            }
            Receiver::Array(array) => {
                let table =
                    Array2::from_shape_fn((self.table.len(), self.taps()), |(row, tap)| self.table[row][tap]);
                let spectra =
                    transform(table.view(), cycles_per_tap, bins.end).t().as_standard_layout().into_owned();
                for (channel, &offset) in self.offsets.iter().enumerate() {
                    let places: Vec<_> =
                        directions.iter().map(|&direction| Self::place(array, direction, offset)).collect();
                    for (index, row) in spectra.rows().into_iter().skip(2 * bins.start).enumerate() {
                        let row = row.to_slice().expect("standard layout");
                        let mut values = steering.slice_mut(s![index / 2, channel, index % 2, ..]);
                        values.iter_mut().zip(&places).for_each(|(value, &(below, share))| {
                            *value = row[below] + share * (row[below + 1] - row[below])
                        });
                    }
                }
            }
            Receiver::Ambisonic => {
                for (index, &direction) in directions.iter().enumerate() {
                    for (channel, gain) in self.response(direction).iter().enumerate() {
                        steering.slice_mut(s![.., channel, 0, index]).fill(gain[0]);
                    }
                }
            }
        }
        steering
    }
}

#[cfg(test)]
mod tests {
    use soundward_core::{Head, MicArray};

    use super::*;

    #[test]
    fn it_matches_each_direction_transformed_alone() {
        let directions: Vec<_> = (0..30).map(|index| Direction::on_lattice(index, 30)).collect();
        let responses = ndarray::Array3::from_shape_vec((30, 2, 20), crate::noise(1200, 1)).unwrap();
        let head = Head::new(directions.clone(), responses, 16_000).unwrap();
        for receiver in [MicArray::tau().into(), head.into(), Receiver::Ambisonic] {
            let waves = PlaneWaves::new(&receiver, 16_000).unwrap();
            let steering = waves.steering(&directions, 16_000.0 / 96.0, 3..49);
            for ((bin, channel, part, index), found) in steering.indexed_iter().step_by(7) {
                let expected = waves.spectra(directions[index], 96)[channel][3 + bin];
                assert!((found - [expected.re, expected.im][part]).abs() < 1e-4);
            }
        }
    }
}
