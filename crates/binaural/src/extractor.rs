use ndarray::Array2;
use rayon::prelude::*;
use soundward_core::Audio;
use soundward_dsp::{Framer, Part, resample, zeroed};

use crate::{Config, Cue, Error, frame::FrameCues};

/// The cues of one frame.
#[derive(Clone, Copy, Debug)]
pub struct CueFrame<'a> {
    /// The configured cues, side by side: see [`Config::columns`].
    pub features: &'a [f32],
    /// The samples of the left ear and the right, after any pre-emphasis and before the window.
    pub ears: [&'a [f32]; 2],
}

/// Computes binaural cues from a stream or a whole clip, with identical results.
///
/// ```
/// use soundward_binaural::{Audio, Binaural, Config, Cue};
///
/// let second = Audio::new((0..32_000).map(|n| (n as f32).sin()).collect(), 2, 16_000)?;
/// let cues = Binaural::new(Config::paper(&[Cue::Ild, Cue::Itd]))?.extract(&second)?;
/// assert_eq!(cues.dim(), (99, 2)); // frames × values
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Binaural {
    config: Config,
    framer: Framer,
    cues: FrameCues,
    /// Each ear's last sample, for the pre-emphasis.
    last: [f32; 2],
}

soundward_core::brief_debug!(Binaural, config);

impl Binaural {
    /// Checks the settings and plans the filters.
    pub fn new(config: Config) -> Result<Self, Error> {
        config.validate()?;
        Ok(Self {
            framer: Framer::new(config.framing(), 2),
            cues: FrameCues::new(&config),
            last: [0.0; 2],
            config,
        })
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The samples that must arrive, from a frame's start on, before the frame can be given.
    pub fn latency(&self) -> usize {
        self.config.framing().latency()
    }

    /// Takes interleaved samples at the configured rate, and calls `on_frame` with each frame that
    /// they complete. Frame `t` starts at sample `t * hop`. Nothing is padded, so a stream needs no ending.
    pub fn push(
        &mut self,
        block: &[f32],
        mut on_frame: impl FnMut(CueFrame),
    ) -> Result<(), soundward_core::Error> {
        let mut take =
            |samples: &[f32]| self.framer.push(samples, |frame| on_frame(self.cues.compute(frame)));
        if self.config.pre_emphasis == 0.0 || !block.len().is_multiple_of(2) {
            return take(block);
        }
        let mut emphasised = [0.0; 2048];
        for piece in block.chunks(emphasised.len()) {
            let (first, rest) = emphasised[..piece.len()].split_at_mut(2);
            for (out, samples, before) in [(first, piece, &self.last[..]), (rest, &piece[2..], piece)] {
                for ((out, sample), before) in out.iter_mut().zip(samples).zip(before) {
                    *out = sample - self.config.pre_emphasis * before;
                }
            }
            self.last.copy_from_slice(&piece[piece.len() - 2..]);
            take(&emphasised[..piece.len()])?;
        }
        Ok(())
    }

    /// Forgets the stream so far.
    pub fn reset(&mut self) {
        self.framer.reset();
        self.cues.reset();
        self.last = [0.0; 2];
    }

    /// The cues of a whole clip, as frames × columns. Other rates are resampled. Long clips are
    /// shared among rayon's threads, except with gammatone filters, which remember all the past.
    pub fn extract(&self, audio: &Audio) -> Result<Array2<f32>, Error> {
        audio.expect_channels(2)?;
        let audio = resample(audio, self.config.sample_rate_hz)?;
        soundward_core::check_length(audio.frames(), self.latency(), self.config.sample_rate_hz)?;
        let threads = if self.config.cues.contains(&Cue::Gfe) { 1 } else { rayon::current_num_threads() };
        let parts = self.config.framing().parts(audio.frames(), threads);
        let first = &parts[0];
        let shape = (self.config.frames(audio.frames()), self.config.width());
        let mut features = zeroed(shape.0 * shape.1);
        let jobs = features.par_chunks_mut(first.frames.len() * shape.1).zip(&parts);
        jobs.try_for_each(|(out, part)| self.clone().extract_part(&audio, part, out))?;
        Ok(Array2::from_shape_vec(shape, features).expect("sized to the shape"))
    }

    fn extract_part(mut self, audio: &Audio, part: &Part, out: &mut [f32]) -> Result<(), Error> {
        let skipped = std::iter::repeat_with(|| None).take(part.skip);
        let mut rows = skipped.chain(out.chunks_exact_mut(self.config.width()).map(Some));
        self.reset();
        Ok(self.push(&audio.samples()[2 * part.samples.start..2 * part.samples.end], |frame| {
            if let Some(row) = rows.next().flatten() {
                row.copy_from_slice(frame.features);
            }
        })?)
    }
}
