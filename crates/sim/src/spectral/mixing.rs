//! One clip's random conditions, and the weights with which each ear then takes a scene's spectra.

use num_complex::Complex32;
use rand::Rng;
use soundward_binaural::interaural::InterauralConfig;
use soundward_core::{Direction, Random};
use soundward_dsp::vector::{LANES, Lanes};

use super::{
    listener::{Listener, interpolate, random_curve},
    measured::{Curve, POINT_HZ},
    scene::{DRY, INTERFERER, SIGNALS, SLOPE, TAILS},
};
use crate::{Span, config::gain};

/// Something that a share of the clips have, at a level relative to the direct sound.
struct Ingredient {
    share: f32,
    level_db: Span,
}

const REVERBERATION: Ingredient = Ingredient { share: 0.5, level_db: Span(-12.0, 6.0) };
const NOISE_FLOOR: Ingredient = Ingredient { share: 1.0, level_db: Span(-90.0, -50.0) };
const WHITE_NOISE: Ingredient = Ingredient { share: 0.5, level_db: Span(-36.0, -10.0) };
const DIFFUSE_NOISE: Ingredient = Ingredient { share: 0.2, level_db: Span(-35.0, -5.0) };
const REFLECTION: Ingredient = Ingredient { share: 0.2, level_db: Span(-16.0, -3.0) };
const SECOND_SOUND: Ingredient = Ingredient { share: 0.2, level_db: Span(-25.0, -8.0) };

/// A filter's random ripples: how far they reach in nepers, and how many of a curve's points lie between them.
struct Ripples {
    reach: f32,
    spacing: usize,
}

const SOURCE_RIPPLES: Ripples = Ripples { reach: 0.8, spacing: 10 };
const TAIL_RIPPLES: Ripples = Ripples { reach: 0.3, spacing: 14 };
const AMBIENCE_RIPPLES: Ripples = Ripples { reach: 0.8, spacing: 10 };

/// A tilt is the change in nepers from 0 Hz to this frequency.
const TILT_HZ: f32 = 8000.0;
const SOURCE_TILT: Span = Span(-0.6, 0.6);
const TAIL_TILT: Span = Span(-0.9, 0.2);
/// The ambience falls as this power of the frequency, from about 100 Hz up.
const AMBIENCE_SLOPE: Span = Span(0.0, 1.2);
/// The share of sources that end at a cut-off, as those of a lower sample rate do.
const LOW_PASS_SHARE: f64 = 0.08;
const LOW_PASS_HZ: Span = Span(3000.0, 8000.0);
/// Beyond the cut-off they fall by a neper in this distance, down to a limit.
const LOW_PASS_HZ_PER_NEPER: f32 = 60.0;
const LOW_PASS_NEPERS: f32 = 8.0;

impl Ingredient {
    fn draw_gain(&self, random: &mut Random) -> f32 {
        if random.random_bool(self.share.into()) { gain(self.level_db.draw(random)) } else { 0.0 }
    }
}

impl Ripples {
    fn draw(&self, strength: f32, random: &mut Random) -> Curve {
        random_curve(self.reach * strength, self.spacing, random)
    }
}

/// How each ear takes one vector of bins from the signals, and from two noises.
#[derive(Clone, Copy, Default)]
pub(super) struct Mixer {
    pub signals: [[[Lanes; 2]; SIGNALS]; 2],
    pub noises: [[Lanes; 2]; 2],
}

/// All that is drawn for one clip.
pub(super) struct Conditions<'a> {
    listener: &'a Listener<'a>,
    config: &'a InterauralConfig,
    pub direction: Direction,
    direct_responses: Vec<[Complex32; 2]>,
    interferer_responses: Option<Vec<[Complex32; 2]>>,
    interferer_gain: f32,
    tail_gain: f32,
    white_noise_gain: f32,
    ambience_gain: f32,
    source_ripples: Curve,
    source_tilt: f32,
    low_pass_hz: Option<f32>,
    tail_ripples: Curve,
    tail_tilt: f32,
    ambience_ripples: Curve,
    ambience_slope: f32,
}

/// What changes slowly with frequency, and so is worked out once for a band.
struct BandGains {
    source: f32,
    tail: f32,
    ambience: f32,
    /// Each ear's gain in a diffuse field.
    diffuse: [f32; 2],
    /// Two independent signals, added and subtracted with these weights, get that field's coherence.
    in_phase: f32,
    out_of_phase: f32,
}

impl<'a> Conditions<'a> {
    #[inline(always)]
    pub fn draw(
        listener: &'a Listener,
        config: &'a InterauralConfig,
        has_reflection: bool,
        random: &mut Random,
    ) -> Self {
        let is_sharp = random.random_bool(0.5);
        let (direct_responses, direction) = listener.responses(listener.draw_place(random), is_sharp, config);
        let tail_gain = REVERBERATION.draw_gain(random);
        let floor_gain = NOISE_FLOOR.draw_gain(random);
        let white_noise_gain = WHITE_NOISE.draw_gain(random).max(floor_gain);
        let ambience_gain = DIFFUSE_NOISE.draw_gain(random);
        let interferer_gain = if has_reflection { REFLECTION } else { SECOND_SOUND }.draw_gain(random);
        let interferer_responses =
            (interferer_gain > 0.0).then(|| listener.responses(listener.draw_place(random), true, config).0);
        let source_ripples = SOURCE_RIPPLES.draw(random.random(), random);
        let cut_off_hz = LOW_PASS_HZ.draw(random);
        Self {
            listener,
            config,
            direction,
            direct_responses,
            interferer_responses,
            interferer_gain,
            tail_gain,
            white_noise_gain,
            ambience_gain,
            source_ripples,
            low_pass_hz: random.random_bool(LOW_PASS_SHARE).then_some(cut_off_hz),
            source_tilt: SOURCE_TILT.draw(random),
            tail_ripples: TAIL_RIPPLES.draw(1.0, random),
            tail_tilt: TAIL_TILT.draw(random),
            ambience_ripples: AMBIENCE_RIPPLES.draw(1.0, random),
            ambience_slope: AMBIENCE_SLOPE.draw(random),
        }
    }

    /// A mixer for each vector of bins. `bin_powers` is the dry sound's spectrum, which sets the noises' levels.
    #[inline(always)]
    pub fn mixers(&self, has_source: bool, bin_powers: &[f32]) -> Vec<Mixer> {
        let config = self.config;
        let mut mixers = vec![Mixer::default(); config.bins() / LANES];
        let mut sound_power = 0.0;
        let mut ambience_power = 0.0;
        for first in (0..config.bins()).step_by(config.band_bins) {
            let centre_hz = (first as f32 + (config.band_bins + 1) as f32 / 2.0) * config.bin_hz();
            let band = self.band_gains(centre_hz, has_source);
            for (bin, ear) in (first..first + config.band_bins).flat_map(|bin| [(bin, 0), (bin, 1)]) {
                let mixer = &mut mixers[bin / LANES];
                let lane = bin % LANES;
                let polarity = 1.0 - 2.0 * ear as f32;
                let weights = self.signal_weights(&band, bin, ear, polarity);
                for ([re, im], weight) in mixer.signals[ear].iter_mut().zip(weights) {
                    re.0[lane] = weight.re;
                    im.0[lane] = weight.im;
                }
                sound_power +=
                    bin_powers[bin] * (weights[DRY].norm_sqr() + (band.tail * band.diffuse[ear]).powi(2));

                let ambience = band.ambience * band.diffuse[ear];
                ambience_power += ambience.powi(2);
                mixer.noises[ear][0].0[lane] = ambience * band.in_phase;
                mixer.noises[ear][1].0[lane] = ambience * band.out_of_phase * polarity;
            }
        }
        self.level_noises(&mut mixers, if has_source { sound_power } else { 1.0 }, ambience_power);
        mixers
    }

    #[inline(always)]
    fn band_gains(&self, hz: f32, has_source: bool) -> BandGains {
        let ripple = |curve: &Curve| interpolate(curve, hz / POINT_HZ);
        let height = hz / TILT_HZ;
        let beyond_cut_off =
            |cut_off_hz: f32| ((hz - cut_off_hz) / LOW_PASS_HZ_PER_NEPER).clamp(0.0, LOW_PASS_NEPERS);
        let loss = self.low_pass_hz.map_or(0.0, beyond_cut_off);
        let source =
            f32::from(has_source) * (ripple(&self.source_ripples) + self.source_tilt * height - loss).exp();
        let (diffuse, coherence) = self.listener.field(hz);
        BandGains {
            source,
            tail: source * self.tail_gain * (ripple(&self.tail_ripples) + self.tail_tilt * height).exp(),
            ambience: (ripple(&self.ambience_ripples) - self.ambience_slope * (0.2 + hz / 500.0).ln()).exp(),
            diffuse,
            in_phase: (0.5 + 0.5 * coherence).sqrt(),
            out_of_phase: (0.5 - 0.5 * coherence).sqrt(),
        }
    }

    /// The responses start at 0 Hz, one bin before the mixers do.
    #[inline(always)]
    fn signal_weights(
        &self,
        band: &BandGains,
        bin: usize,
        ear: usize,
        polarity: f32,
    ) -> [Complex32; SIGNALS] {
        let [below, here, above] = [0, 1, 2].map(|offset| self.direct_responses[bin + offset][ear]);
        let mut weights = [Complex32::ZERO; SIGNALS];
        weights[DRY] = here * band.source;
        weights[SLOPE] = (above - below) * Complex32::new(0.0, 0.5 * band.source);
        weights[TAILS].re = band.tail * band.diffuse[ear] * band.in_phase;
        weights[TAILS + 1].re = band.tail * band.diffuse[ear] * band.out_of_phase * polarity;
        if let Some(responses) = &self.interferer_responses {
            weights[INTERFERER] = responses[bin + 1][ear] * band.source * self.interferer_gain;
        }
        weights
    }

    /// Sets the ambience's level against the sound's, and adds the white noise to it as power.
    #[inline(always)]
    fn level_noises(&self, mixers: &mut [Mixer], sound_power: f32, ambience_power: f32) {
        let weight_count = 4 * self.config.bins();
        let white_power = self.white_noise_gain.powi(2) * sound_power / weight_count as f32;
        let ambience_scale = self.ambience_gain.powi(2) * sound_power / ambience_power;
        let noises = mixers.iter_mut().flat_map(|mixer| mixer.noises.as_flattened_mut());
        for weight in noises.flat_map(|lanes| &mut lanes.0) {
            *weight = (weight.powi(2) * ambience_scale + white_power).sqrt().copysign(*weight);
        }
    }
}
