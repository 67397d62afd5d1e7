use std::{f32::consts::TAU, sync::Arc};

use rand::Rng;
use soundward_core::{Fingerprint, Fingerprinter, seeded};

use crate::{Error, Span};

/// Dry mono clips by class. An implementation may read them only when they are asked for.
pub trait Sounds: Send + Sync {
    /// The rate of every clip.
    fn sample_rate_hz(&self) -> u32;

    /// The names of the classes. There is at least one.
    fn classes(&self) -> &[String];

    /// How many clips a class has: at least one.
    fn clips(&self, class: usize) -> usize;

    /// One clip.
    fn clip(&self, class: usize, index: usize) -> Result<Arc<[f32]>, Error>;

    /// Tells these sounds from any others. By default it reads every clip.
    fn fingerprint(&self) -> Result<Fingerprint, Error> {
        let mut all = Fingerprinter::default();
        for (class, name) in self.classes().iter().enumerate() {
            all.add(name);
            for index in 0..self.clips(class) {
                all.add_values(&*self.clip(class, index)?);
            }
        }
        Ok(all.finish())
    }
}

impl std::fmt::Debug for dyn Sounds + '_ {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Sounds").field("classes", &self.classes()).finish_non_exhaustive()
    }
}

/// Sounds that need no files: `hiss`, `hum` and `whistle`.
#[derive(Clone, Debug)]
pub struct Synthetic {
    sample_rate_hz: u32,
    classes: [String; 3],
}

impl Synthetic {
    /// Clips of 3 s at this rate.
    pub fn new(sample_rate_hz: u32) -> Self {
        Self { sample_rate_hz, classes: ["hiss", "hum", "whistle"].map(String::from) }
    }
}

impl Sounds for Synthetic {
    fn sample_rate_hz(&self) -> u32 {
        self.sample_rate_hz
    }

    fn classes(&self) -> &[String] {
        &self.classes
    }

    fn clips(&self, _: usize) -> usize {
        64
    }

    fn clip(&self, class: usize, index: usize) -> Result<Arc<[f32]>, Error> {
        let mut random = seeded(class as u64, "synthetic", index as u64);
        let [pitch, wobble_hz, smoothing] =
            [Span(1.0, 2.0), Span(2.0, 6.0), Span(0.3, 0.9)].map(|span| span.draw(&mut random));
        let step_s = 1.0 / self.sample_rate_hz as f32;
        let mut phase = 0.0;
        let mut noise = 0.0;
        let sample = |n: u32| {
            let wobble = (TAU * wobble_hz * n as f32 * step_s).sin();
            noise = smoothing * noise + (1.0 - smoothing) * random.random_range(-1.0..1.0);
            phase = (phase + step_s * pitch * if class == 1 { 110.0 } else { 700.0 } * (1.0 + 0.08 * wobble))
                % 1.0;
            match class {
                0 => noise * (0.5 + 0.1 * wobble),
                1 => (phase - 0.5) * (0.4 + 0.2 * wobble),
                _ => 0.2 * (TAU * phase).sin() + 0.05 * (2.0 * TAU * phase).sin() + 0.01 * noise,
            }
        };
        Ok((0..3 * self.sample_rate_hz).map(sample).collect())
    }
}
