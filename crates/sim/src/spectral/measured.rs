//! A head's measurements in a form that can be blended and stretched.

use std::f32::consts::TAU;

use ndarray::Axis;
use num_complex::Complex32;
use soundward_core::{Direction, Head};
use soundward_dsp::{delay_between, forward_fft, inverse_fft, resample_head, vector::add_scaled};

use crate::Error;

const SAMPLE_RATE_HZ: u32 = 24_000;
/// The distance between a curve's points.
pub(super) const POINT_HZ: f32 = SAMPLE_RATE_HZ as f32 / 256.0;
/// Up to 10.5 kHz, which leaves room to make a head larger.
pub(super) const POINTS: usize = 112;
/// Directions that clips are drawn at: about 3° apart.
pub(super) const PLACES: usize = 4096;
/// A place this near a measurement is known.
const COVERED_DEG: f32 = 10.0;

/// A value at each of [`POINTS`] frequencies.
pub(super) type Curve = [f32; POINTS];

/// What two ears do to a sound. All of it may be averaged, since no phase in it wraps.
#[derive(Clone, Copy)]
pub(super) struct Ears {
    /// For each ear, the logarithm of the gain, and the minimum phase that goes with it.
    pub logs: [[Curve; 2]; 2],
    /// The cosine and sine of the phase difference that those and the delay leave over.
    pub excess: [Curve; 2],
    /// How much later the left ear hears it.
    pub delay_s: f32,
    pub direction: [f32; 3],
}

impl Ears {
    pub const ZERO: Self =
        Self { logs: [[[0.0; POINTS]; 2]; 2], excess: [[0.0; POINTS]; 2], delay_s: 0.0, direction: [0.0; 3] };

    /// Adds a share of other ears, or of their mirror image.
    #[inline(always)]
    pub fn add(&mut self, other: &Self, share: f32, mirrored: bool) {
        let sign = if mirrored { -share } else { share };
        let [x, y, z] = other.direction;
        for (ear, logs) in self.logs.iter_mut().enumerate() {
            add_scaled(
                logs.as_flattened_mut(),
                other.logs[ear ^ usize::from(mirrored)].as_flattened(),
                share,
            );
        }
        add_scaled(&mut self.excess[0], &other.excess[0], share);
        add_scaled(&mut self.excess[1], &other.excess[1], sign);
        self.delay_s += sign * other.delay_s;
        add_scaled(&mut self.direction, &[share * x, sign * y, share * z], 1.0);
    }

    fn analyse(spectra: [Vec<Complex32>; 2], direction: Direction) -> Self {
        let [left, right] =
            spectra.each_ref().map(|spectrum| minimum_phase(spectrum.iter().map(Complex32::norm_sqr)));
        let bins = left.len();
        let stride = (left.len() - 1) / 128;
        // Each ear's spectrum with its minimum phase taken out, as far up as the model hears.
        let [left_rest, right_rest] =
            [(&spectra[0], &left), (&spectra[1], &right)].map(|(spectrum, logs)| {
                let rest = |bin: usize| {
                    if bin < bins * 2 / 3 { spectrum[bin] * (-logs[bin]).exp() } else { Complex32::ZERO }
                };
                (0..bins).map(rest).collect::<Vec<_>>()
            });
        let delay_s = delay_between(&left_rest, &right_rest) / SAMPLE_RATE_HZ as f32;
        let excess = |point: usize| {
            let bin = point * stride;
            let phase = (spectra[0][bin] * spectra[1][bin].conj()).arg() - left[bin].im + right[bin].im;
            phase + TAU * point as f32 * POINT_HZ * delay_s
        };
        let excess: Curve = std::array::from_fn(excess);
        Self {
            logs: [curves(&left), curves(&right)],
            excess: [excess.map(f32::cos), excess.map(f32::sin)],
            delay_s,
            direction: direction.vector(),
        }
    }
}

/// The logarithm of the minimum-phase spectrum that has these powers, by folding the cepstrum.
fn minimum_phase(powers: impl Iterator<Item = f32> + Clone) -> Vec<Complex32> {
    let floor = 1e-7 * powers.clone().fold(1e-20, f32::max);
    let mut cepstrum = inverse_fft(powers.map(|power| Complex32::from(0.5 * (power + floor).ln())).collect());
    let size = cepstrum.len();
    cepstrum[1..size / 2].iter_mut().for_each(|value| *value *= 2.0);
    forward_fft(&cepstrum[..=size / 2], size)
}

fn curves(logs: &[Complex32]) -> [Curve; 2] {
    let at = |point: usize| logs[point * (logs.len() - 1) / 128];
    [std::array::from_fn(|point| at(point).re), std::array::from_fn(|point| at(point).im)]
}

/// One head, with what all its directions share taken out of them.
pub struct MeasuredHead {
    measurements: Vec<Ears>,
    /// For each place and for its mirror image, the measurements around it with their weights.
    around: Vec<[[(u32, f32); 4]; 2]>,
    /// The places that were measured, or nearly.
    pub(super) covered: Vec<usize>,
    /// Each ear's response to a diffuse field, as in [`Ears::logs`].
    pub(super) diffuse: [[Curve; 2]; 2],
    /// The real part of the ears' coherence in that field.
    pub(super) coherence: Curve,
}

soundward_core::brief_debug!(MeasuredHead);

impl MeasuredHead {
    /// Analyses every measurement.
    pub fn new(head: &Head) -> Result<Self, Error> {
        let head = resample_head(head, SAMPLE_RATE_HZ)?;
        let size = (2 * head.responses().dim().2).next_power_of_two().max(512);
        let mut around = Vec::new();
        let mut covered = Vec::new();
        let mut areas = vec![0.0; head.directions().len()];
        for place in 0..PLACES {
            let direction = Direction::on_lattice(place, PLACES);
            let sides = [direction, direction.mirrored(Direction::LEFT)].map(|side| head.neighbours(side));
            if head.directions()[sides[0][0].0].angle_to_deg(direction) <= COVERED_DEG {
                covered.push(place);
                sides[0].iter().for_each(|&(index, weight)| areas[index] += weight);
            }
            around.push(sides.map(|side| side.map(|(index, weight)| (index as u32, weight))));
        }
        let mut measurements = Vec::new();
        let mut field = vec![[0.0; 3]; size / 2 + 1];
        for ((response, &direction), area) in
            head.responses().axis_iter(Axis(0)).zip(head.directions()).zip(areas)
        {
            let spectra = [0, 1].map(|ear| forward_fft(&response.row(ear).to_vec(), size));
            for ((sums, left), right) in field.iter_mut().zip(&spectra[0]).zip(&spectra[1]) {
                add_scaled(
                    sums,
                    &[left.norm_sqr(), right.norm_sqr(), (left * right.conj()).re],
                    area / covered.len() as f32,
                );
            }
            measurements.push(Ears::analyse(spectra, direction));
        }
        let mut diffuse = [0, 1].map(|ear| curves(&minimum_phase(field.iter().map(|sums| sums[ear]))));
        for ears in &mut measurements {
            add_scaled(
                ears.logs.as_flattened_mut().as_flattened_mut(),
                diffuse.as_flattened().as_flattened(),
                -1.0,
            );
        }
        let level = diffuse.iter().flat_map(|[gain, _]| &gain[..POINTS / 2]).sum::<f32>() / POINTS as f32;
        diffuse.iter_mut().flat_map(|[gain, _]| gain).for_each(|gain| *gain -= level);
        let coherence = std::array::from_fn(|point| {
            let [left, right, cross] = field[point * size / 256];
            (cross / (left.sqrt() * right.sqrt() + 1e-30)).clamp(-1.0, 1.0)
        });
        Ok(Self { measurements, around, covered, diffuse, coherence })
    }

    /// The number of its measurements.
    pub fn directions(&self) -> usize {
        self.measurements.len()
    }

    /// Adds a share of the head at a place, or of the mirror image of the head. If `sharp`, the
    /// nearest measurement all but stands alone.
    #[inline(always)]
    pub(super) fn add_to(&self, ears: &mut Ears, place: usize, share: f32, mirrored: bool, sharp: bool) {
        let around = self.around[place][usize::from(mirrored)]
            .map(|(index, weight)| (index, if sharp { weight.powi(4) } else { weight }));
        let total: f32 = around.iter().map(|(_, weight)| weight).sum();
        for (index, weight) in around.into_iter().filter(|_| share > 0.0) {
            ears.add(&self.measurements[index as usize], share * weight / total, mirrored);
        }
    }
}
