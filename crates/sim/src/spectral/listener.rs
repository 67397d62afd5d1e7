//! Heads that were never measured, made of parts of those that were.

use std::f32::consts::PI;

use num_complex::Complex32;
use rand::{Rng, seq::IndexedRandom};
use soundward_binaural::interaural::InterauralConfig;
use soundward_core::{Direction, Random};
use soundward_dsp::vector::add_scaled;

use super::measured::{Curve, Ears, MeasuredHead, POINT_HZ, POINTS};
use crate::Span;

/// A measured head, or its mirror image, or a mean of the two.
#[derive(Clone, Copy)]
struct Donor<'a> {
    head: &'a MeasuredHead,
    mirrored_share: f32,
}

impl Donor<'_> {
    #[inline(always)]
    fn at(self, place: usize, sharp: bool) -> Ears {
        let mut ears = Ears::ZERO;
        self.head.add_to(&mut ears, place, 1.0 - self.mirrored_share, false, sharp);
        self.head.add_to(&mut ears, place, self.mirrored_share, true, sharp);
        ears
    }
}

/// One head with its microphones.
pub struct Listener<'a> {
    /// The head and torso shape the low frequencies, and the pinnae the high.
    body: Donor<'a>,
    pinnae: Donor<'a>,
    crossover_hz: f32,
    /// The ears are each other's mirror images, as many dummy heads' are.
    symmetric: bool,
    /// The size relative to the donor's: of the body, and of each pinna.
    body_size: f32,
    pinna_sizes: [f32; 2],
    /// What the logarithms of the gains are multiplied by.
    contrast: f32,
    /// Each ear's response to a diffuse field.
    diffuse: [[Curve; 2]; 2],
    extra_delay_s: f32,
    /// Random ripples in each ear's gain and phase, about 300 Hz apart. Every laboratory's
    /// measurements have their own, which a model would otherwise take for cues.
    ripples: [[Curve; 2]; 2],
}

soundward_core::brief_debug!(Listener<'_>);

/// A curve through random values, `spacing` points apart, within `reach` of zero.
pub(super) fn random_curve(reach: f32, spacing: usize, random: &mut Random) -> Curve {
    let mut knots = [0.0; POINTS / 2 + 3];
    let start = random.random_range(0..spacing as u32) as usize;
    knots[..POINTS / spacing + 3].fill_with(|| reach * (random.random::<f32>() - random.random::<f32>()));
    let mut curve = [0.0; POINTS];
    curve
        .iter_mut()
        .zip(start..)
        .for_each(|(value, point)| *value = interpolate(&knots, point as f32 / spacing as f32));
    curve
}

/// A curve between its points.
#[inline(always)]
pub(super) fn interpolate(curve: &[f32], place: f32) -> f32 {
    let below = (place as usize).min(curve.len() - 2);
    curve[below] + (curve[below + 1] - curve[below]) * (place - below as f32).min(1.0)
}

impl<'a> Listener<'a> {
    /// The head as it was measured.
    pub fn as_measured(head: &'a MeasuredHead) -> Self {
        let donor = Donor { head, mirrored_share: 0.0 };
        Self {
            body: donor,
            pinnae: donor,
            crossover_hz: 0.0,
            symmetric: false,
            body_size: 1.0,
            pinna_sizes: [1.0; 2],
            contrast: 1.0,
            diffuse: head.diffuse,
            extra_delay_s: 0.0,
            ripples: [[[0.0; POINTS]; 2]; 2],
        }
    }

    /// A new head: two donors spliced, resized, and recorded with other microphones.
    ///
    /// # Panics
    /// If there are no heads.
    pub fn invented(heads: &'a [MeasuredHead], random: &mut Random) -> Self {
        let donor = |random: &mut Random| Donor {
            head: heads.choose(random).expect("there is a head"),
            mirrored_share: if random.random_bool(0.15) {
                random.random()
            } else {
                f32::from(random.random::<bool>())
            },
        };
        let (body, other) = (donor(random), donor(random));
        let splice = random.random_bool(0.5) && other.head.covered.len() * 10 >= body.head.covered.len() * 9;
        let symmetric = random.random_bool(0.2);
        let mut size = |reach: f32| (reach * (random.random::<f32>() - random.random::<f32>())).exp();
        let common = size(0.15);
        let (body_size, pinna_size) = (common * size(0.08), common * size(0.15));
        let pinna_sizes = [(); 2].map(|()| pinna_size * size(if symmetric { 0.0 } else { 0.04 }));
        let contrast = size(0.25);
        Self {
            body,
            pinnae: if splice { other } else { body },
            crossover_hz: Span(1500.0, 5000.0).draw(random),
            symmetric,
            body_size,
            pinna_sizes,
            contrast,
            ripples: ripples(symmetric, random),
            diffuse: microphones(if random.random() { body.head } else { other.head }, symmetric, random),
            extra_delay_s: if symmetric { 0.0 } else { Span(-2e-5, 2e-5).draw(random) },
        }
    }

    pub(super) fn draw_place(&self, random: &mut Random) -> usize {
        *self.body.head.covered.choose(random).expect("a measurement covers the places near it")
    }

    /// Each ear's gain in a diffuse field, and their coherence, at a frequency.
    #[inline(always)]
    pub(super) fn field(&self, hz: f32) -> ([f32; 2], f32) {
        (
            [
                interpolate(&self.diffuse[0][0], hz / POINT_HZ).exp(),
                interpolate(&self.diffuse[1][0], hz / POINT_HZ).exp(),
            ],
            interpolate(&self.body.head.coherence, hz * self.body_size / POINT_HZ),
        )
    }

    /// Both ears' responses from 0 Hz to one bin past the last, and the direction that they are for.
    #[inline(always)]
    pub(super) fn responses(
        &self,
        place: usize,
        sharp: bool,
        config: &InterauralConfig,
    ) -> (Vec<[Complex32; 2]>, Direction) {
        let body = self.part(self.body, place, sharp);
        let pinnae = self.part(self.pinnae, place, sharp);
        let mut curves = [[Complex32::ZERO; 2]; POINTS];
        let points = POINTS.min(((config.bins() + 1) as f32 * config.bin_hz() / POINT_HZ) as usize + 2);
        for (point, ears) in curves[..points].iter_mut().enumerate() {
            let hz = point as f32 * POINT_HZ;
            let high = ((hz - self.crossover_hz) / 1000.0 + 0.5).clamp(0.0, 1.0);
            let of_pinna = ((hz - 1500.0) / 3000.0).clamp(0.0, 1.0);
            let place = |ear: usize| {
                point as f32 * (self.body_size + (self.pinna_sizes[ear] - self.body_size) * of_pinna)
            };
            let spliced = |low: &Curve, top: &Curve, ear: usize| {
                (1.0 - high) * interpolate(low, place(ear)) + high * interpolate(top, place(ear))
            };
            for (ear, response) in ears.iter_mut().enumerate() {
                let log = |part: usize| {
                    self.contrast * spliced(&body.logs[ear][part], &pinnae.logs[ear][part], ear)
                        + self.diffuse[ear][part][point]
                        + self.ripples[ear][part][point]
                };
                *response = Complex32::from_polar(log(0).exp(), log(1));
            }
            // The far ear takes the excess, which mostly comes from the sound's ways round the head.
            let far = usize::from(body.delay_s < 0.0);
            let excess = |part: usize| spliced(&body.excess[part], &pinnae.excess[part], far);
            let excess = Complex32::new(excess(0), if far == 0 { excess(1) } else { -excess(1) });
            ears[far] *= excess / (excess.norm_sqr() + 1e-12).sqrt();
        }
        let delay_s = body.delay_s * self.body_size + self.extra_delay_s;
        let step = Complex32::cis(-PI * config.bin_hz() * delay_s);
        let mut phasor = Complex32::ONE;
        let response = |bin: usize| {
            let place = bin as f32 * config.bin_hz() / POINT_HZ;
            let below = (place as usize).min(points - 2);
            let between = |ear: usize| {
                curves[below][ear]
                    + (curves[below + 1][ear] - curves[below][ear]) * (place - below as f32).min(1.0)
            };
            let ears = [between(0) * phasor, between(1) * phasor.conj()];
            phasor *= step;
            ears
        };
        let direction =
            Direction::from_vector([0, 1, 2].map(|axis| body.direction[axis] + pinnae.direction[axis]));
        ((0..config.bins() + 2).map(response).collect(), direction.unwrap_or(Direction::FRONT))
    }

    #[inline(always)]
    fn part(&self, donor: Donor, place: usize, sharp: bool) -> Ears {
        if !self.symmetric {
            return donor.at(place, sharp);
        }
        // One of the donor's ears serves both sides.
        let [own, mirrored] =
            [0.0, 1.0].map(|mirrored_share| Donor { mirrored_share, ..donor }.at(place, sharp));
        let mut ears = Ears::ZERO;
        [&own, &mirrored].into_iter().for_each(|side| ears.add(side, 0.5, false));
        ears.logs = if donor.mirrored_share < 0.5 {
            [own.logs[0], mirrored.logs[1]]
        } else {
            [mirrored.logs[0], own.logs[1]]
        };
        ears
    }
}

fn ripples(symmetric: bool, random: &mut Random) -> [[Curve; 2]; 2] {
    let reach = 0.45 * random.random::<f32>();
    let mut ear = || [random_curve(reach, 3, random), random_curve(reach, 3, random)];
    let left = ear();
    [left, if symmetric { left } else { ear() }]
}

/// Recordings keep the ear canal's resonance or are equalised, and their two sides never quite match.
fn microphones(head: &MeasuredHead, symmetric: bool, random: &mut Random) -> [[Curve; 2]; 2] {
    let equalised = random.random_bool(0.4);
    let common = if equalised { 0.0 } else { Span(0.3, 1.3).draw(random) };
    let uneven = if symmetric { 0.0 } else { 1.0 };
    let difference = if equalised { 0.0 } else { uneven * Span(-1.0, 1.0).draw(random) };
    let mismatch = random_curve(uneven * 0.15 * random.random::<f32>(), 12, random);
    let offset = uneven * Span(-0.08, 0.08).draw(random);
    [1.0, -1.0].map(|side: f32| {
        let mut logs = [[0.0; POINTS]; 2];
        add_scaled(
            logs.as_flattened_mut(),
            head.diffuse[0].as_flattened(),
            (common + side * difference) / 2.0,
        );
        add_scaled(
            logs.as_flattened_mut(),
            head.diffuse[1].as_flattened(),
            (common - side * difference) / 2.0,
        );
        add_scaled(&mut logs[0], &mismatch.map(|value| value + offset), side);
        logs
    })
}
