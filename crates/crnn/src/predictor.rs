use std::collections::VecDeque;

use ndarray::ArrayView3;
use soundward_core::{Audio, LABEL_RATE_HZ, check_length, check_samples, is_silent};
use soundward_dsp::{ChannelCheck, resample};
use soundward_nn::{Architecture, BodyStream, Error, Pass, candle::Tensor};

use crate::{Crnn, Observation, Outputs, input::InputStream, network::Memory};

/// A bidirectional GRU sees this many frames at once, as SALSA's does: 60 s.
const WINDOW_FRAMES: usize = 600;
/// In a longer recording, this much at each inner end of a window is only context.
const MARGIN_FRAMES: usize = 50;
/// Feature frames handed to the body at a time.
const PIECE_ROWS: usize = 128;

/// What the network says about one class in one 100 ms frame.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Prediction {
    /// The probability that the class is active: 0 in silence.
    pub probability: f32,
    /// Its direction and motion, if it is.
    pub observation: Observation,
}

/// Runs a model over a stream, in constant memory. Its output is frames × classes.
pub struct Predictor {
    pub(crate) model: Crnn,
    channels: ChannelCheck,
    features: InputStream,
    body: BodyStream,
    memory: Memory,
    selected: Vec<f32>,
    rows: Vec<f32>,
    /// Steps that wait for the GRU, of which the first `context` have been given already.
    steps: Vec<Tensor>,
    context: usize,
    /// What goes round the body, from the same step on. It runs ahead of `steps`.
    bypassed: Vec<Tensor>,
    /// Whether each frame that has not been given yet is silent.
    silent: VecDeque<bool>,
    received: usize,
    /// Frames out of the network, the look-ahead included.
    produced: usize,
    last: Vec<Prediction>,
}

soundward_core::brief_debug!(Predictor, model);

impl Predictor {
    pub(crate) fn new(model: Crnn) -> Self {
        Self {
            channels: ChannelCheck::new(&model.blueprint().array.clone().into()),
            features: model.features.clone(),
            body: model.network.body.stream(),
            model,
            memory: Memory::default(),
            bypassed: Vec::new(),
            selected: Vec::new(),
            rows: Vec::new(),
            steps: Vec::new(),
            context: 0,
            silent: VecDeque::new(),
            received: 0,
            produced: 0,
            last: Vec::new(),
        }
    }

    /// The longest wait from a frame's start until its predictions are given.
    pub fn latency_s(&self) -> f64 {
        let blueprint = self.model.blueprint();
        let frames = if self.is_causal() {
            blueprint.frames_per_step() + blueprint.network.lookahead_frames
        } else {
            2 * WINDOW_FRAMES
        };
        frames as f64 / LABEL_RATE_HZ as f64
    }

    /// Takes whole interleaved frames of the array's stream at the model's rate, and appends the
    /// predictions that they complete.
    pub fn push(&mut self, block: &[f32], predictions: &mut Vec<Prediction>) -> Result<(), Error> {
        let (array, input) = (&self.model.blueprint().array, &self.model.blueprint().input);
        let channels = array.stream_channels();
        let piece_length = PIECE_ROWS * input.hop();
        for piece in block.chunks(piece_length * channels) {
            check_samples(piece, channels, self.received as u64)?;
            self.take_in(piece)?;
            self.feed_body(false, predictions)?;
        }
        Ok(())
    }

    /// Ends the stream: appends the last predictions, and resets. Less than a step at the end is dropped.
    pub fn finish(&mut self, predictions: &mut Vec<Prediction>) -> Result<(), Error> {
        let outcome = self.drain(predictions);
        self.reset();
        outcome
    }

    /// Forgets the stream so far.
    pub fn reset(&mut self) {
        *self = Self::new(self.model.clone());
    }

    /// The predictions for a whole clip. Other rates are resampled.
    pub fn predict(&mut self, audio: &Audio) -> Result<Vec<Prediction>, Error> {
        audio.expect_channels(self.model.blueprint().array.stream_channels())?;
        let mut predictions = Vec::new();
        self.reset();
        self.push(
            resample(audio, self.model.blueprint().input.sample_rate_hz())?.samples(),
            &mut predictions,
        )?;
        self.finish(&mut predictions)?;
        Ok(predictions)
    }

    /// The predictions for what [`Input::extract`](crate::Input::extract) gave.
    pub fn predict_features(&mut self, features: ArrayView3<f32>) -> Result<Vec<Prediction>, Error> {
        let expected = self.model.blueprint().input.frame_shape();
        let found = (features.dim().1, features.dim().2);
        if expected != found {
            return Err(Error::Settings(format!(
                "the model reads frames of {expected:?} channels and bins, not {found:?}"
            )));
        }
        let mut predictions = Vec::new();
        self.reset();
        self.received = features.dim().0 * self.model.blueprint().input.hop();
        for piece in features.axis_chunks_iter(ndarray::Axis(0), PIECE_ROWS) {
            self.rows.extend_from_slice(piece.as_standard_layout().as_slice().expect("standard layout"));
            self.feed_body(false, &mut predictions)?;
        }
        self.finish(&mut predictions)?;
        Ok(predictions)
    }

    fn is_causal(&self) -> bool {
        self.model.blueprint().network.body.causal
    }

    /// Computes the features of the microphones' channels, and notes which frames are silent.
    fn take_in(&mut self, piece: &[f32]) -> Result<(), Error> {
        let blueprint = self.model.blueprint();
        let frame_length = blueprint.input.sample_rate_hz() as usize / LABEL_RATE_HZ;
        let wanted = blueprint.array.channels();
        let mut rest = blueprint.array.select(piece, &mut self.selected);
        self.channels.add(rest);
        self.features.push(rest, &mut self.rows)?;
        while !rest.is_empty() {
            let done = self.received % frame_length;
            let part;
            (part, rest) = rest.split_at(rest.len().min((frame_length - done) * wanted.len()));
            let so_far = done == 0 || self.silent.pop_back() == Some(true);
            self.silent.push_back(so_far && is_silent(part));
            self.received += part.len() / wanted.len();
        }
        Ok(())
    }

    /// Hands on whole steps, or at the end all rows.
    fn feed_body(&mut self, at_end: bool, predictions: &mut Vec<Prediction>) -> Result<(), Error> {
        let (channels, bins) = self.model.blueprint().input.frame_shape();
        let stride = self.model.blueprint().network.body.time_stride();
        let waiting = self.rows.len() / (channels * bins);
        let rows = if at_end { waiting } else { waiting / stride * stride };
        if rows < if at_end || self.is_causal() { 1 } else { PIECE_ROWS } {
            return Ok(());
        }
        let rest = self.rows.split_off(rows * channels * bins);
        let features = Tensor::from_vec(
            std::mem::replace(&mut self.rows, rest),
            (1, rows, channels, bins),
            &self.model.device,
        )?;
        self.steps.extend(self.body.push(&features)?);
        if rows >= stride {
            self.bypassed.extend(self.model.network.bypass(&features)?);
        }
        if self.is_causal() {
            self.steps.extend(self.body.flush()?);
        }
        self.decode(self.is_causal(), predictions)
    }

    fn drain(&mut self, predictions: &mut Vec<Prediction>) -> Result<(), Error> {
        self.features.finish(&mut self.rows)?;
        self.feed_body(true, predictions)?;
        self.steps.extend(self.body.finish()?);
        self.decode(true, predictions)?;
        let blueprint = self.model.blueprint();
        if self.produced == 0 {
            let rate_hz = blueprint.input.sample_rate_hz();
            let step_length = blueprint.frames_per_step() * rate_hz as usize / LABEL_RATE_HZ;
            check_length(self.received, step_length.max(self.received + 1), rate_hz)?;
        }
        // The last frames have no future to look at, and keep the last output.
        (0..blueprint.network.lookahead_frames).for_each(|_| self.give_last(predictions));
        Ok(self.channels.finish()?)
    }

    /// Runs the GRU and heads on each full window and, if `to_the_end`, on the rest.
    fn decode(&mut self, to_the_end: bool, predictions: &mut Vec<Prediction>) -> Result<(), Error> {
        let per_step = self.model.blueprint().frames_per_step();
        let window = (WINDOW_FRAMES / per_step).max(3);
        let margin = (MARGIN_FRAMES / per_step).max(1);
        loop {
            let waiting: usize = self.steps.iter().map(|piece| piece.dims()[1]).sum();
            let is_last = waiting <= window || self.is_causal();
            if waiting == 0 || (is_last && !to_the_end) {
                return Ok(());
            }
            if !self.is_causal() {
                self.memory = Memory::default();
            }
            let (seen, end) = if is_last { (waiting, waiting) } else { (window, window - margin) };
            let used = if is_last { end } else { end - margin };
            let steps = take_steps(&mut self.steps, seen, used)?;
            let bypassed = take_steps(&mut self.bypassed, seen, used)?;
            let steps = steps.expect("steps are waiting");
            let outputs = self.model.network.decode(
                &steps,
                bypassed.as_ref(),
                &mut self.memory,
                &mut Pass::inference(),
            )?;
            self.give(&outputs, self.context..end, predictions)?;
            self.context = end - used;
        }
    }

    fn give(
        &mut self,
        outputs: &Outputs,
        steps: std::ops::Range<usize>,
        predictions: &mut Vec<Prediction>,
    ) -> Result<(), Error> {
        let values = |tensor: &Tensor| {
            let values = tensor.flatten_all()?.to_vec1::<f32>()?;
            if values.iter().all(|value| value.is_finite()) { Ok(values) } else { Err(Error::NotFinite) }
        };
        let logits = values(&outputs.activity)?;
        let log_spreads = outputs.log_spreads.as_ref().map(values).transpose()?;
        let motion = outputs.motion.iter().map(values).collect::<Result<Vec<_>, _>>()?;
        let blueprint = self.model.blueprint();
        let classes = blueprint.network.classes;
        let gain = blueprint.network.derivative_gain;
        let per_step = blueprint.frames_per_step();
        let activity_from_length = blueprint.network.activity_from_length;
        for step in steps {
            let predict = |class: usize| {
                let vector = |order: usize, gain: f32| {
                    motion.get(order).map(|values| {
                        [0, 1, 2].map(|axis| values[(step * 3 + axis) * classes + class] / gain)
                    })
                };
                let spreads = log_spreads.as_ref().map(|logs| {
                    [(0, 1.0), (1, gain)]
                        .map(|(order, gain)| logs[(step * 2 + order) * classes + class].min(5.0).exp() / gain)
                });
                let position = vector(0, 1.0).unwrap_or_default();
                let probability = if activity_from_length {
                    position.iter().map(|axis| axis * axis).sum::<f32>().sqrt().min(1.0)
                } else {
                    1.0 / (1.0 + (-logits[step * classes + class]).exp())
                };
                Prediction {
                    probability,
                    observation: Observation {
                        position,
                        derivative: vector(1, gain),
                        second_derivative: vector(2, gain),
                        spreads,
                        active: true,
                    },
                }
            };
            self.last = (0..classes).map(predict).collect();
            (0..per_step).for_each(|_| self.give_last(predictions));
        }
        Ok(())
    }

    fn give_last(&mut self, predictions: &mut Vec<Prediction>) {
        self.produced += 1;
        if self.produced > self.model.blueprint().network.lookahead_frames {
            let silent = self.silent.pop_front() == Some(true);
            predictions.extend(
                self.last
                    .iter()
                    .map(|&last| if silent { Prediction { probability: 0.0, ..last } } else { last }),
            );
        }
    }
}

/// The first `seen` steps of a queue, of which the first `used` leave it.
fn take_steps(queue: &mut Vec<Tensor>, seen: usize, used: usize) -> Result<Option<Tensor>, Error> {
    if queue.is_empty() {
        return Ok(None);
    }
    let all = Tensor::cat(&std::mem::take(queue), 1)?;
    let left = all.dim(1)? - used;
    queue.extend((left > 0).then(|| all.narrow(1, used, left)).transpose()?);
    Ok(Some(all.narrow(1, 0, seen)?))
}
