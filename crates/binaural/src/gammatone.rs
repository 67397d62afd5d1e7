use std::f64::consts::TAU;

use fearless_simd::{f32x16, prelude::*};
use num_complex::Complex64;

use soundward_dsp::vector::{LANES, Lanes, weighted_sums};

const ORDER: usize = 4;
/// The equivalent rectangular bandwidth at f is `MIN_ERB_HZ + f / EAR_Q`.
const MIN_ERB_HZ: f64 = 24.7;
const EAR_Q: f64 = 9.264_49;
/// States below this are cleared, since arithmetic on a tail that decays into denormals is slow.
const NEGLIGIBLE: f32 = 1e-15;

/// `bands` frequencies from `low_hz` to `high_hz`, evenly spaced in ERB rate.
pub fn erb_centres_hz(low_hz: f32, high_hz: f32, bands: usize) -> Vec<f64> {
    let offset = MIN_ERB_HZ * EAR_Q;
    let (low, high) = (f64::from(low_hz) + offset, f64::from(high_hz) + offset);
    (0..bands).map(|band| low * (high / low).powf(band as f64 / (bands - 1).max(1) as f64) - offset).collect()
}

/// Windowed RMS levels of fourth-order gammatone bands, for two ears.
///
/// A band is the real part of four identical complex one-pole filters in a row. That is the
/// response of scipy's IIR gammatone, but stays stable in `f32` at any rate. The gain is 1 at the
/// centre, which may be the Nyquist frequency: the pole is then real.
#[derive(Clone)]
pub struct GammatoneBank {
    groups: Vec<Group>,
    /// The squared window over its length.
    weights: Vec<f32>,
    /// The oldest place in each group's ring.
    oldest: usize,
}

/// Sixteen bands of either ear.
#[derive(Clone, Default)]
struct Group {
    pole: [Lanes; 2],
    gain: Lanes,
    /// 1 for the right ear's bands.
    ear: Lanes,
    states: [[Lanes; 2]; ORDER],
    /// The last window of squared outputs.
    ring: Vec<Lanes>,
}

impl GammatoneBank {
    /// Plans the bands, with levels measured under `window`.
    pub fn new(centres_hz: &[f64], window: &[f32], sample_rate_hz: u32) -> Self {
        let bands = centres_hz.len();
        let mut groups = vec![
            Group { ring: vec![Lanes::default(); window.len()], ..Group::default() };
            (2 * bands).div_ceil(LANES)
        ];
        for index in 0..2 * bands {
            let centre_hz = centres_hz[index % bands];
            let per_hz = TAU / f64::from(sample_rate_hz);
            let bandwidth_hz = 1.019 * (MIN_ERB_HZ + centre_hz / EAR_Q);
            let pole = Complex64::from_polar((-bandwidth_hz * per_hz).exp(), centre_hz * per_hz);
            let at_centre =
                |pole: Complex64| (1.0 - pole * Complex64::cis(-centre_hz * per_hz)).powi(-(ORDER as i32));
            let group = &mut groups[index / LANES];
            let lane = index % LANES;
            (group.pole[0].0[lane], group.pole[1].0[lane]) = (pole.re as f32, pole.im as f32);
            group.gain.0[lane] = (2.0 / (at_centre(pole) + at_centre(pole.conj())).norm()) as f32;
            group.ear.0[lane] = (index / bands) as f32;
        }
        Self { groups, weights: window.iter().map(|w| w * w / window.len() as f32).collect(), oldest: 0 }
    }

    /// Filters the samples that are new since the last call. Then writes the levels of the last
    /// window: the left ear's bands, and the right's.
    #[inline(always)]
    pub fn process<S: Simd>(&mut self, simd: S, left: &[f32], right: &[f32], levels: &mut [f32]) {
        let oldest = (self.oldest + left.len()) % self.weights.len();
        for (group, out) in self.groups.iter_mut().zip(levels.chunks_mut(LANES)) {
            group.filter(simd, left, right, self.oldest);
            let (newer, older) = group.ring.split_at(oldest);
            let power = weighted_sums(simd, [&self.weights], older)[0]
                + weighted_sums(simd, [&self.weights[older.len()..]], newer)[0];
            out.copy_from_slice(&power.sqrt().as_slice()[..out.len()]);
        }
        self.oldest = oldest;
    }

    /// Returns to silence.
    pub fn reset(&mut self) {
        for group in &mut self.groups {
            group.states = Default::default();
            group.ring.fill(Lanes::default());
        }
        self.oldest = 0;
    }
}

impl Group {
    #[inline(always)]
    fn filter<S: Simd>(&mut self, simd: S, left: &[f32], right: &[f32], mut place: usize) {
        let zero = f32x16::splat(simd, 0.0);
        let (pole_re, pole_im) = (self.pole[0].load(simd), self.pole[1].load(simd));
        let gain = self.gain.load(simd);
        let is_right = self.ear.load(simd).simd_gt(0.5);
        let mut states = [[zero; 2]; ORDER];
        for (state, stored) in states.as_flattened_mut().iter_mut().zip(self.states.as_flattened()) {
            let value = stored.load(simd);
            *state = value.abs().simd_lt(NEGLIGIBLE).select(zero, value);
        }
        for (&left, &right) in left.iter().zip(right) {
            let mut signal =
                [gain * is_right.select(f32x16::splat(simd, right), f32x16::splat(simd, left)), zero];
            for state in &mut states {
                let [re, im] = *state;
                signal = [
                    re.mul_add(pole_re, (-im).mul_add(pole_im, signal[0])),
                    re.mul_add(pole_im, im.mul_add(pole_re, signal[1])),
                ];
                *state = signal;
            }
            self.ring[place].store(signal[0] * signal[0]);
            place = if place + 1 == self.ring.len() { 0 } else { place + 1 };
        }
        for (state, stored) in states.as_flattened().iter().zip(self.states.as_flattened_mut()) {
            stored.store(*state);
        }
    }
}
