use std::f64::consts::{PI, TAU};

use fearless_simd::{Level, dispatch};
use num_complex::{Complex32, Complex64};
use soundward_core::{Direction, Error, MicArray, Receiver};

use crate::{forward_fft, interpolate::head_response, inverse_fft, resample_head};

/// Steps of the angle between a microphone and the source, over half a turn.
const ANGLE_STEPS: usize = 720;
/// Taps on each side of the arrival, for the ringing of a fractional delay.
const MARGIN: usize = 24;

/// The pressure on a rigid sphere relative to a plane wave's at its centre, for each cosine of the
/// angle between the point and the source. `radius_s` is the time that sound takes to travel the radius.
fn rigid_sphere_response(radius_s: f32, frequency_hz: f64, cosines: &[f64]) -> Vec<Complex64> {
    let q = TAU * frequency_hz * f64::from(radius_s);
    if q < 1e-6 {
        return vec![Complex64::ONE; cosines.len()];
    }
    // Spherical Hankel functions of the second kind, upward from orders -1 and 0.
    let mut below = Complex64::cis(-q) / q;
    let mut hankel = Complex64::I * Complex64::cis(-q) / q;
    let modes: Vec<Complex64> = (0..(1.2 * q) as i32 + 12)
        .map(|order| {
            let n = f64::from(order);
            let slope = below - hankel * (n + 1.0) / q;
            (below, hankel) = (hankel, hankel * (2.0 * n + 1.0) / q - below);
            Complex64::I.powi(order - 1) * (2.0 * n + 1.0) / (slope * q * q)
        })
        .collect();
    let series = |&cosine: &f64| {
        let mut sum = Complex64::ZERO;
        let mut below = 0.0;
        let mut legendre = 1.0;
        for (n, mode) in (0..).map(f64::from).zip(&modes) {
            sum += mode * legendre;
            (below, legendre) = (legendre, ((2.0 * n + 1.0) * cosine * legendre - n * below) / (n + 1.0));
        }
        sum
    };
    cosines.iter().map(series).collect()
}

/// How a receiver hears a distant source from any direction.
#[derive(Clone, Debug)]
pub struct PlaneWaves {
    pub(crate) receiver: Receiver,
    /// For an array, responses from the nearest point to the farthest: evenly spaced in angle on a
    /// sphere, and in distance in free air.
    pub(crate) table: Vec<Vec<f32>>,
    pub(crate) offsets: Vec<[f32; 3]>,
    sample_rate_hz: u32,
}

impl PlaneWaves {
    /// Prepares the responses at a sample rate.
    pub fn new(receiver: &Receiver, sample_rate_hz: u32) -> Result<Self, Error> {
        soundward_core::check_format(receiver.channels(), sample_rate_hz)?;
        let (receiver, table, offsets) = match receiver {
            Receiver::Head(head) => {
                (Receiver::Head(resample_head(head, sample_rate_hz)?), Vec::new(), Vec::new())
            }
            Receiver::Ambisonic => (receiver.clone(), Vec::new(), Vec::new()),
            Receiver::Array(array) => (receiver.clone(), tabulate(array, sample_rate_hz), offsets(array)),
        };
        Ok(Self { receiver, table, offsets, sample_rate_hz })
    }

    /// A direction's frequency response for a transform of `size` samples: channels × bins.
    pub fn spectra(&self, source: Direction, size: usize) -> Vec<Vec<Complex32>> {
        let spectrum = |response: Vec<f32>| {
            // Wrapping a longer response round samples its spectrum exactly.
            let mut wrapped = vec![0.0; size];
            response.iter().enumerate().for_each(|(n, tap)| wrapped[n % size] += tap);
            forward_fft(&wrapped, size)
        };
        self.response(source).into_iter().map(spectrum).collect()
    }

    /// The number of microphones or ears.
    pub fn channels(&self) -> usize {
        self.receiver.channels()
    }

    /// The rate of the responses.
    pub fn sample_rate_hz(&self) -> u32 {
        self.sample_rate_hz
    }

    /// The length of every response.
    pub fn taps(&self) -> usize {
        match &self.receiver {
            Receiver::Head(head) => head.responses().dim().2,
            Receiver::Array(_) => self.table[0].len(),
            Receiver::Ambisonic => 1,
        }
    }

    /// Channels × taps. A head's is blended from its nearest measurements.
    pub fn response(&self, source: Direction) -> Vec<Vec<f32>> {
        if let Receiver::Head(head) = &self.receiver {
            return head_response(head, source).into();
        }
        let mut response = vec![vec![0.0; self.taps()]; self.channels()];
        self.add_response(source, 1.0, &mut response, 0);
        response
    }

    /// The response to a source `distance_m` from the centre of an array in free air, whose wave is
    /// curved and louder at the nearer microphones. Other receivers hear a plane wave.
    pub fn near_response(&self, source: Direction, distance_m: f32) -> Vec<Vec<f32>> {
        let array = match &self.receiver {
            Receiver::Array(array) if array.sphere_radius_m().is_none() => array,
            _ => return self.response(source),
        };
        let (centre, aperture_m) = (array.centre_m(), array.aperture_m());
        let path_m = |position: &[f32; 3]| {
            let part = |axis: usize| centre[axis] + distance_m * source.vector()[axis] - position[axis];
            part(0).hypot(part(1)).hypot(part(2))
        };
        let first_path_m = path_m(&array.positions_m()[0]);
        let heard = |position: &[f32; 3]| {
            let lead = source.vector().map(|part| part * (first_path_m - path_m(position)) / aperture_m);
            let (below, share) = Self::place(array, source, lead);
            let gain = distance_m / path_m(position).max(0.1 * distance_m);
            let taps = self.table[below].iter().zip(&self.table[below + 1]);
            taps.map(|(near, far)| gain * (near + share * (far - near))).collect()
        };
        array.positions_m().iter().map(heard).collect()
    }

    /// Adds the response times `gain` to each channel, from the sample `start` on. This is
    /// for the many reflections of a room, so a head just gives its nearest measurement.
    pub fn add_response(&self, source: Direction, gain: f32, channels: &mut [Vec<f32>], start: usize) {
        let array = match &self.receiver {
            Receiver::Array(array) => array,
            Receiver::Ambisonic => {
                let [x, y, z] = source.vector();
                return channels
                    .iter_mut()
                    .zip([1.0, y, z, x])
                    .for_each(|(channel, pattern)| channel[start] += gain * pattern);
            }
            Receiver::Head(head) => {
                for (channel, taps) in channels.iter_mut().zip(head.nearest(source).1.rows()) {
                    channel[start..].iter_mut().zip(taps).for_each(|(sum, tap)| *sum += gain * tap);
                }
                return;
            }
        };
        for (channel, &offset) in channels.iter_mut().zip(&self.offsets) {
            let (below, share) = Self::place(array, source, offset);
            let far_gain = gain * share;
            dispatch!(Level::new(), _ => {
                for ((sum, near), far) in channel[start..].iter_mut().zip(&self.table[below]).zip(&self.table[below + 1]) {
                    *sum += (gain - far_gain) * near + far_gain * far;
                }
            });
        }
    }

    /// The row of the table that a microphone's response lies after, and how far towards the next.
    pub(crate) fn place(array: &MicArray, source: Direction, offset: [f32; 3]) -> (usize, f32) {
        let cosine = source.dot(offset).clamp(-1.0, 1.0);
        let place = ANGLE_STEPS as f32
            * if array.sphere_radius_m().is_some() { cosine.acos() / PI as f32 } else { 0.5 - 0.5 * cosine };
        let below = (place as usize).min(ANGLE_STEPS - 1);
        (below, place - below as f32)
    }
}

/// On a sphere, the microphones' directions. In free air, their places from the first in units of
/// the aperture, so that the origin does not matter.
fn offsets(array: &MicArray) -> Vec<[f32; 3]> {
    let first = array.positions_m()[0];
    let aperture_m = array.aperture_m();
    let offset = |&position: &[f32; 3]| match (array.sphere_radius_m(), Direction::from_vector(position)) {
        (Some(_), Some(microphone)) => microphone.vector(),
        _ => [0, 1, 2].map(|axis| (position[axis] - first[axis]) / aperture_m),
    };
    array.positions_m().iter().map(offset).collect()
}

fn tabulate(array: &MicArray, sample_rate_hz: u32) -> Vec<Vec<f32>> {
    let rate_hz = f64::from(sample_rate_hz);
    // Sound creeps round a sphere, which takes up to three times as long as crossing its radius.
    let reach_m = array.sphere_radius_m().map_or(array.aperture_m(), |radius_m| 3.0 * radius_m);
    let reach = f64::from(reach_m / array.speed_of_sound_m_per_s()) * rate_hz;
    let half = reach.ceil() as usize + MARGIN;
    let shares = || (0..=ANGLE_STEPS).map(|step| step as f64 / ANGLE_STEPS as f64);
    let cosines: Vec<f64> = shares().map(|share| (PI * share).cos()).collect();
    let mut spectra = vec![Vec::new(); ANGLE_STEPS + 1];
    for bin in 0..=half {
        let of_nyquist = bin as f64 / half as f64;
        let pressures = match array.sphere_radius_m() {
            Some(radius_m) => rigid_sphere_response(
                radius_m / array.speed_of_sound_m_per_s(),
                of_nyquist * rate_hz / 2.0,
                &cosines,
            ),
            None => {
                shares().map(|share| Complex64::cis(PI * of_nyquist * reach * (1.0 - 2.0 * share))).collect()
            }
        };
        // Fading out the top of the band keeps the response short; the sign centres it.
        let fade = (PI / 2.0 * ((of_nyquist - 0.84) / 0.16).max(0.0)).cos().powi(2);
        let gain = if bin % 2 == 0 { fade } else { -fade };
        for (spectrum, pressure) in spectra.iter_mut().zip(pressures) {
            spectrum.push(Complex32::new((pressure.re * gain) as f32, (pressure.im * gain) as f32));
        }
    }
    spectra.into_iter().map(inverse_fft).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Magnitudes of microphones 0 and 2, and how much nearer the source the latter seems.
    fn heard_from_the_front(array: MicArray, hz: f64) -> (f64, f64, f64) {
        let response = PlaneWaves::new(&Receiver::Array(array), 24_000).unwrap().response(Direction::FRONT);
        let at = |channel: usize| -> Complex64 {
            response[channel]
                .iter()
                .enumerate()
                .map(|(n, &tap)| Complex64::from_polar(tap.into(), -TAU * hz * n as f64 / 24_000.0))
                .sum()
        };
        (at(0).norm(), at(2).norm(), (at(2) / at(0)).arg() * 343.0 / (TAU * hz))
    }

    #[test]
    fn the_tetrahedron_matches_the_sphere_series() {
        for (hz, near, far, path_m) in [
            (500.0, 0.9998, 0.9831, -0.07544),
            (1000.0, 1.1129, 0.9382, -0.07595),
            (1968.75, 1.3936, 0.7786, -0.06412),
        ] {
            let found = heard_from_the_front(MicArray::tau(), hz);
            assert!((found.0 - near).abs() < 2e-3, "{found:?}");
            assert!((found.1 - far).abs() < 2e-3, "{found:?}");
            assert!((found.2 - path_m).abs() < 2e-4, "{found:?}");
        }
    }

    #[test]
    fn a_near_source_is_heard_over_each_microphones_own_path() {
        let pair = MicArray::new(vec![[0.0; 3], [0.3, 0.0, 0.0]]).unwrap();
        let source = Direction::from_vector([-0.15, 0.4, 0.0]).unwrap();
        let waves = PlaneWaves::new(&pair.into(), 16_000).unwrap();
        // The paths are 0.4 m and 0.5 m, and the bins 100 Hz apart.
        let response = waves.near_response(source, 0.15f32.hypot(0.4));
        let ratio = forward_fft(&response[1], 160)[5] / forward_fft(&response[0], 160)[5];
        let expected = Complex32::from_polar(0.8, -std::f32::consts::TAU * 500.0 * 0.1 / 343.0);
        assert!((ratio - expected).norm() < 2e-3, "{ratio}");
    }

    #[test]
    fn an_open_array_only_delays_wherever_its_origin_is() {
        let moved = MicArray::tau().positions_m().iter().map(|p| p.map(|axis| axis + 5.0)).collect();
        let found = heard_from_the_front(MicArray::new(moved).unwrap(), 1000.0);
        assert!((found.0 - 1.0).abs() < 1e-3);
        assert!((found.1 - 1.0).abs() < 1e-3);
        assert!((found.2 + 0.04866).abs() < 1e-4, "{found:?}");
    }
}
