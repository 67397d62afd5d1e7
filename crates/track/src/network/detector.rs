//! The second part of the network: from the maps to the density of sources over the directions.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use soundward_core::{Ambiguity, Receiver};
use soundward_dsp::vector::{LANES, Lanes, flat, ln};

use super::{
    block::{Block, BlockInput, BlockStep, State, WIDTH},
    matrix::{Matrix, add_input_gradients, add_matrix_gradient, add_product, add_rows, relu, relu_backward},
    weigher::Maps,
};
use crate::{
    evidence::{Broadband, few_channels},
    grid::{Grid, Neighbours},
};

const BLOCKS: usize = 4;
/// A direction's inputs: its maps less their means, the same a step earlier, and its own cues.
const CONTRAST: usize = 0;
const EARLIER_CONTRAST: usize = 1;
const OWN_CUES: usize = 2;

#[derive(Clone, Debug, Default)]
pub(super) struct Detector {
    pub input: Matrix<3, WIDTH>,
    /// From the maps' means, and the cues of the step and the receiver.
    pub shared_input: Matrix<2, WIDTH>,
    pub blocks: [Block; BLOCKS],
    pub head: Matrix<WIDTH, WIDTH>,
    pub head_bias: State,
    pub output: Matrix<WIDTH, 1>,
    pub output_bias: [Lanes; 1],
}

/// The detector's activations in one step, or their gradients.
#[derive(Clone, Debug, Default)]
pub(crate) struct Activations {
    inputs: Vec<[Lanes; 3]>,
    shared_input: [[Lanes; 2]; 1],
    /// The derivatives of [`compress`], for each direction and for the means.
    slopes: Vec<Lanes>,
    mean_slope: Lanes,
    states: [Vec<State>; BLOCKS + 1],
    blocks: [BlockStep; BLOCKS],
    head: Vec<State>,
    /// Each direction's logits, in the lanes that [`Moment`](crate::peaks::Moment) names.
    pub outputs: Vec<[Lanes; 1]>,
}

impl Activations {
    /// Makes room for a grid, with arbitrary contents.
    pub fn resize(&mut self, directions: usize) {
        self.inputs.resize(directions, Default::default());
        self.slopes.resize(directions, Default::default());
        self.states.iter_mut().for_each(|states| states.resize(directions, Default::default()));
        self.blocks.iter_mut().for_each(|block| block.resize(directions));
        self.head.resize(directions, Default::default());
        self.outputs.resize(directions, Default::default());
    }

    /// Clears what one step hands to another.
    pub fn forget(&mut self) {
        self.inputs.fill(Default::default());
        self.blocks.iter_mut().for_each(|block| block.memory.fill(Default::default()));
    }

    fn block_input<'a, const N: usize>(
        states: &'a [State],
        earlier: &'a BlockStep,
        neighbours: &'a [Neighbours<N>],
    ) -> BlockInput<'a, N> {
        BlockInput { states, neighbours, memory: &earlier.memory }
    }
}

/// What the detector reads in one step.
pub(super) struct DetectorInput<'a> {
    pub grid: &'a Grid,
    pub receiver: &'a Receiver,
    pub maps: &'a [Maps],
    pub broadband: Broadband,
    /// The density of the sources in the step before.
    pub known: &'a [Lanes],
}

impl DetectorInput<'_> {
    fn shared_cues(&self) -> Lanes {
        let Broadband { novice, over_loudest, over_previous_step, over_floor, highest_rise } = self.broadband;
        padded(&[
            1.0,
            novice,
            over_loudest,
            over_previous_step,
            over_floor,
            highest_rise,
            few_channels(self.receiver.channels()),
            10.0 * self.grid.spacing_rad - 1.5,
            f32::from(matches!(self.grid.ambiguity, Ambiguity::Mirror { .. })),
            f32::from(matches!(self.grid.ambiguity, Ambiguity::Cone { .. })),
            f32::from(matches!(self.receiver, Receiver::Head(_))),
            f32::from(matches!(self.receiver, Receiver::Ambisonic)),
        ])
    }

    /// No cue says where a direction is, except beside the array's own plane or axis.
    fn own_cues(&self, point: usize) -> Lanes {
        let vector = self.grid.directions[point].vector();
        let (height, along) = match self.grid.ambiguity {
            Ambiguity::Mirror { normal } => (normal.dot(vector), 0.0),
            Ambiguity::Cone { axis } => (0.0, axis.dot(vector).abs()),
            Ambiguity::None => (0.0, 0.0),
        };
        padded(&[flat(self.known)[point].sqrt(), height, height.powi(4), along, along.powi(8)])
    }
}

impl Detector {
    pub fn forward(&self, input: &DetectorInput, earlier: &Activations, step: &mut Activations) {
        for (point, (inputs, earlier)) in step.inputs.iter_mut().zip(&earlier.inputs).enumerate() {
            let maps = &input.maps[point / LANES];
            inputs[CONTRAST] = Lanes::from_fn(|map| maps[map].0[point % LANES]);
            inputs[EARLIER_CONTRAST] = earlier[CONTRAST];
            inputs[OWN_CUES] = input.own_cues(point);
        }
        step.shared_input[0][1] = input.shared_cues();
        dispatch!(Level::new(), simd => contrast(simd, step));
        let mut shared = [State::default()];
        add_product(&step.shared_input, &self.shared_input, &mut shared);
        step.states[0].fill(shared[0]);
        add_product(&step.inputs, &self.input, &mut step.states[0]);

        for (index, block) in self.blocks.iter().enumerate() {
            let [states, outputs] = step.states.get_disjoint_mut([index, index + 1]).expect("two states");
            let earlier = &earlier.blocks[index];
            let own = &mut step.blocks[index];
            if index % 2 == 0 {
                block.forward(&Activations::block_input(states, earlier, &input.grid.near), own, outputs);
            } else {
                block.forward(&Activations::block_input(states, earlier, &input.grid.wide), own, outputs);
            }
        }

        step.head.fill(self.head_bias);
        add_product(&step.states[BLOCKS], &self.head, &mut step.head);
        relu(&mut step.head);
        step.outputs.fill(self.output_bias);
        add_product(&step.head, &self.output, &mut step.outputs);
    }

    /// Takes `gradients.outputs` back to the maps, which it returns. It is called for the last step
    /// first, and `gradients` carries what each step owes to the one before.
    pub fn backward(
        &self,
        grid: &Grid,
        [earlier, step]: [&Activations; 2],
        gradients: &mut Activations,
        total: &mut Self,
    ) -> Vec<Maps> {
        add_rows(&gradients.outputs, &mut total.output_bias);
        add_matrix_gradient(&step.head, &gradients.outputs, &mut total.output);
        gradients.head.fill(Default::default());
        add_input_gradients(&gradients.outputs, &self.output, &mut gradients.head);
        relu_backward(&step.head, &mut gradients.head);
        add_rows(&gradients.head, &mut total.head_bias);
        add_matrix_gradient(&step.states[BLOCKS], &gradients.head, &mut total.head);
        let of_states = &mut gradients.states[0];
        of_states.fill(Default::default());
        add_input_gradients(&gradients.head, &self.head, of_states);

        for (index, (block, total)) in self.blocks.iter().zip(&mut total.blocks).enumerate().rev() {
            let states = &step.states[index];
            let earlier = &earlier.blocks[index];
            let own = &step.blocks[index];
            let of_block = &mut gradients.blocks[index];
            if index % 2 == 0 {
                block.backward(
                    &Activations::block_input(states, earlier, &grid.near),
                    own,
                    of_states,
                    of_block,
                    total,
                );
            } else {
                block.backward(
                    &Activations::block_input(states, earlier, &grid.wide),
                    own,
                    of_states,
                    of_block,
                    total,
                );
            }
        }

        let mut shared = [State::default()];
        add_rows(of_states, &mut shared[0]);
        add_matrix_gradient(&step.shared_input, &shared, &mut total.shared_input);
        add_matrix_gradient(&step.inputs, of_states, &mut total.input);
        gradients.shared_input = Default::default();
        add_input_gradients(&shared, &self.shared_input, &mut gradients.shared_input);
        for inputs in &mut gradients.inputs {
            *inputs = [inputs[EARLIER_CONTRAST], Lanes::default(), Lanes::default()];
        }
        add_input_gradients(of_states, &self.input, &mut gradients.inputs);
        dispatch!(Level::new(), simd => contrast_backward(simd, step, gradients));
        let by_map = |points: &[Lanes]| std::array::from_fn(|map| Lanes::from_fn(|lane| points[lane].0[map]));
        gradients.slopes.chunks_exact(LANES).map(by_map).collect()
    }
}

fn padded(values: &[f32]) -> Lanes {
    Lanes::from_fn(|lane| values.get(lane).copied().unwrap_or(0.0))
}

/// sign(x) ln(1 + |x|), and its derivative.
#[inline(always)]
fn compress<S: Simd>(value: f32x16<S>) -> (f32x16<S>, f32x16<S>) {
    let size = value.abs() + 1.0;
    (ln(size).copysign(value), size.recip())
}

/// Splits the maps into their means and what each direction has beyond those, and compresses both.
#[inline(always)]
fn contrast<S: Simd>(simd: S, step: &mut Activations) {
    let mut sum = f32x16::splat(simd, 0.0);
    for inputs in &step.inputs {
        sum += inputs[CONTRAST].load(simd);
    }
    let mean = sum / step.inputs.len() as f32;
    let (compressed, slope) = compress(mean);
    step.shared_input[0][0].store(compressed);
    step.mean_slope.store(slope);
    for (inputs, slopes) in step.inputs.iter_mut().zip(&mut step.slopes) {
        let (compressed, slope) = compress(inputs[CONTRAST].load(simd) - mean);
        inputs[CONTRAST].store(compressed);
        slopes.store(slope);
    }
}

/// Leaves each direction's gradient of the maps in `gradients.slopes`.
#[inline(always)]
fn contrast_backward<S: Simd>(simd: S, step: &Activations, gradients: &mut Activations) {
    let mut of_mean = gradients.shared_input[0][0].load(simd) * step.mean_slope.load(simd);
    for ((of_maps, inputs), slope) in gradients.slopes.iter_mut().zip(&gradients.inputs).zip(&step.slopes) {
        let gradient = inputs[CONTRAST].load(simd) * slope.load(simd);
        of_maps.store(gradient);
        of_mean -= gradient;
    }
    let share = of_mean / step.slopes.len() as f32;
    for of_maps in &mut gradients.slopes {
        of_maps.store(of_maps.load(simd) + share);
    }
}
