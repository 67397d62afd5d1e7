use ndarray::{Array3, ArrayView2, ArrayViewMut3, Axis, ShapeBuilder, s};
use rayon::prelude::*;
use soundward_core::Audio;
use soundward_dsp::{Frame, Framer, Part, resample, zeroed};

use crate::{Config, Error, frame::FrameFeatures};

/// Computes SALSA features from a stream or a whole clip, with identical results.
///
/// ```
/// use soundward_salsa::{Audio, Config, Salsa};
///
/// let second = Audio::new((0..96_000).map(|n| (n as f32).sin()).collect(), 4, 24_000)?;
/// let features = Salsa::new(Config::lite(4))?.extract(&second)?;
/// assert_eq!(features.dim(), (7, 81, 191)); // channels × frames × bins
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Salsa {
    config: Config,
    framer: Framer,
    features: FrameFeatures,
}

soundward_core::brief_debug!(Salsa, config);

impl Salsa {
    /// Checks the settings and plans the transforms.
    pub fn new(config: Config) -> Result<Self, Error> {
        config.validate()?;
        Ok(Self {
            framer: Framer::new(config.framing(), config.microphones),
            features: FrameFeatures::new(&config),
            config,
        })
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The samples that must arrive, from a frame's centre on, before the frame can be given.
    pub fn latency(&self) -> usize {
        self.config.framing().latency()
    }

    /// Takes interleaved samples at the configured rate, and calls `on_frame` with each frame
    /// (channels × bins) that they complete. Frame `t` is centred on sample `t * hop`.
    pub fn push(
        &mut self,
        block: &[f32],
        on_frame: impl FnMut(ArrayView2<f32>),
    ) -> Result<(), soundward_core::Error> {
        self.framer.push(block, analyse(&mut self.features, &self.config, on_frame))
    }

    /// Ends the stream: gives the last frames, and resets.
    pub fn finish(&mut self, on_frame: impl FnMut(ArrayView2<f32>)) {
        self.framer.finish(analyse(&mut self.features, &self.config, on_frame));
    }

    /// Forgets the stream so far.
    pub fn reset(&mut self) {
        self.framer.reset();
    }

    /// The features of a whole clip, as channels × frames × bins. Other rates are resampled.
    /// Long clips are shared among rayon's threads.
    pub fn extract(&self, audio: &Audio) -> Result<Array3<f32>, Error> {
        audio.expect_channels(self.config.microphones)?;
        let audio = resample(audio, self.config.sample_rate_hz)?;
        soundward_core::check_length(audio.frames(), self.latency(), self.config.sample_rate_hz)?;
        let parts = self.config.framing().parts(audio.frames(), rayon::current_num_threads());
        let first = &parts[0];
        let shape = (self.config.channels(), self.config.frames(audio.frames()), self.config.bins());
        let mut features =
            Array3::from_shape_vec(shape, zeroed(shape.0 * shape.1 * shape.2)).expect("sized to the shape");
        let jobs: Vec<_> = features.axis_chunks_iter_mut(Axis(1), first.frames.len()).zip(&parts).collect();
        jobs.into_par_iter().try_for_each(|(out, part)| self.clone().extract_part(&audio, part, out))?;
        Ok(features)
    }

    fn extract_part(mut self, audio: &Audio, part: &Part, mut out: ArrayViewMut3<f32>) -> Result<(), Error> {
        let microphones = self.config.microphones;
        let phase_bins = self.config.phase_bins();
        let mut seen = 0usize;
        let mut store = |frame: ArrayView2<f32>| {
            if let Some(index) = seen.checked_sub(part.skip).filter(|&index| index < part.frames.len()) {
                let mut out = out.index_axis_mut(Axis(1), index);
                out.slice_mut(s![..microphones, ..]).assign(&frame.slice(s![..microphones, ..]));
                out.slice_mut(s![microphones.., ..phase_bins])
                    .assign(&frame.slice(s![microphones.., ..phase_bins]));
            }
            seen += 1;
        };
        self.reset();
        self.push(
            &audio.samples()[part.samples.start * microphones..part.samples.end * microphones],
            &mut store,
        )?;
        self.finish(store);
        Ok(())
    }
}

fn analyse(
    features: &mut FrameFeatures,
    config: &Config,
    mut on_frame: impl FnMut(ArrayView2<f32>),
) -> impl FnMut(Frame) {
    let shape = (config.channels(), config.bins()).strides((features.row_stride(), 1));
    move |frame| {
        on_frame(ArrayView2::from_shape(shape, features.compute(frame)).expect("the rows hold every bin"))
    }
}
