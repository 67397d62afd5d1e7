use std::collections::HashMap;

use candle_core::{DType, Tensor, TensorId};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::muon;
use crate::{Error, Parameters, Pass, Result, Weights, cpu, graph::WeightGradients};

pub(crate) const BETAS: [f32; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;
/// Moments below this are cleared, since those of dead units would decay into slow denormals.
const NEGLIGIBLE: f32 = 1e-30;
/// With fewer weights than this, one tensor at a time keeps each piece on the thread that last had it.
const PARALLEL_WEIGHTS: usize = 1 << 20;

/// How gradients move the weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Optimiser {
    /// Plain gradient descent.
    Sgd,
    /// Adam with PyTorch's defaults.
    Adam {
        /// Decoupled decay, as in AdamW, of the tensors with more than one axis.
        weight_decay: f32,
    },
    /// Muon (Jordan and others, 2024): each matrix moves along its momentum with all singular values made
    /// alike. A small network then needs far fewer steps. Other tensors take Adam's steps.
    Muon {
        /// Decoupled decay of the matrices.
        weight_decay: f32,
    },
}

/// Takes single optimisation steps. [`fit`](super::fit) is the loop around it.
#[derive(Debug)]
pub struct Trainer {
    parameters: Parameters,
    optimiser: Optimiser,
    /// Adam's first and second moments of each trained tensor: 2 × its size.
    pub(super) moments: Weights,
    pub(super) steps: usize,
    /// The last step's gradients of the matrices, for the next to write over.
    spent: HashMap<TensorId, Tensor>,
}

/// The coefficients of one Adam update, with the bias corrections in them.
#[derive(Clone, Copy)]
pub(crate) struct AdamStep {
    pub keep: f32,
    pub rate: f32,
    pub epsilon: f32,
}

impl Trainer {
    /// Starts with no momentum.
    pub fn new(parameters: Parameters, optimiser: Optimiser) -> Result<Self> {
        let trained = parameters.live().iter().filter(|(name, _)| parameters.trained.contains(*name));
        if parameters.trained.is_empty() {
            return Err(Error::Settings("every layer is frozen, so there is nothing to train".into()));
        }
        let zeros = |(name, tensor): (&String, &Tensor)| {
            Ok((name.clone(), Tensor::zeros((2, tensor.elem_count()), DType::F32, tensor.device())?))
        };
        let moments = trained.filter(|_| optimiser != Optimiser::Sgd).map(zeros).collect::<Result<_>>()?;
        Ok(Self { parameters, optimiser, moments, steps: 0, spent: HashMap::new() })
    }

    /// What is being trained.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// A training pass for [`step`](Self::step), with dropout drawn from `seed`. It is quicker than
    /// [`Pass::training`], since the fused layers' gradients go round candle's graph.
    pub fn pass(&mut self, seed: u64) -> Pass {
        let mut pass = Pass::training(seed);
        pass.weight_gradients = WeightGradients::direct(std::mem::take(&mut self.spent));
        pass
    }

    /// Moves the weights down the gradient of a loss computed in `pass`, and returns the loss.
    /// One that is not finite, or that leaves a weight with no gradient, is an error and moves nothing.
    pub fn step(&mut self, pass: Pass, loss: &Tensor, learning_rate: f32) -> Result<f32> {
        let gradients = self.parameters.all_gradients(&pass.backward(loss)?)?;
        let loss = loss.to_scalar::<f32>()?;
        self.steps += 1;
        if !loss.is_finite() {
            return Err(Error::Diverged { step: self.steps, what: "the loss".into() });
        }
        let update =
            |(name, gradient): (&String, &Tensor)| self.update(name, &gradient.contiguous()?, learning_rate);
        let weights: usize = gradients.values().map(Tensor::elem_count).sum();
        if self.parameters.device().is_cpu() && weights >= PARALLEL_WEIGHTS {
            gradients.par_iter().try_for_each(update)?;
        } else {
            gradients.iter().try_for_each(update)?;
        }
        let matrices =
            gradients.into_iter().filter(|(_, gradient)| gradient.rank() == 2 && gradient.is_contiguous());
        self.spent =
            matrices.map(|(name, gradient)| (self.parameters.live()[&name].id(), gradient)).collect();
        Ok(loss)
    }

    fn update(&self, name: &str, gradient: &Tensor, rate: f32) -> candle_core::Result<()> {
        let weight = &self.parameters.live()[name];
        let weight_decay = match self.optimiser {
            Optimiser::Sgd => return descend(weight, gradient, rate),
            Optimiser::Muon { weight_decay } if weight.rank() == 2 => {
                let step = muon::step(gradient, &self.moments[name])?;
                return descend(weight, &(step + (weight.detach() * f64::from(weight_decay))?)?, rate);
            }
            Optimiser::Adam { weight_decay } | Optimiser::Muon { weight_decay } => weight_decay,
        };
        let [first, second] = BETAS.map(|beta| 1.0 - f64::from(beta).powf(self.steps as f64));
        let step = AdamStep {
            keep: if weight.rank() > 1 { 1.0 - rate * weight_decay } else { 1.0 },
            rate: rate * (second.sqrt() / first) as f32,
            epsilon: EPSILON * second.sqrt() as f32,
        };
        #[cfg(feature = "cuda")]
        if weight.device().is_cuda() {
            return crate::cuda::adam(weight, gradient, &self.moments[name], step);
        }
        adam(weight, gradient, &self.moments[name], step)
    }
}

fn descend(weight: &Tensor, gradient: &Tensor, rate: f32) -> candle_core::Result<()> {
    if !weight.device().is_cpu() {
        return weight.slice_set(&(weight.detach() - (gradient * f64::from(rate))?)?, 0, 0);
    }
    let gradient = cpu::read(gradient)?;
    cpu::write(weight, |weights| {
        cpu::vectorised(
            #[inline(always)]
            || weights.iter_mut().zip(&*gradient).for_each(|(weight, gradient)| *weight -= rate * gradient),
        );
        Ok(())
    })
}

fn adam(weight: &Tensor, gradient: &Tensor, moments: &Tensor, step: AdamStep) -> candle_core::Result<()> {
    let gradient = cpu::read(gradient)?;
    cpu::write(weight, |weights| {
        cpu::write(moments, |moments| {
            let (first, second) = moments.split_at_mut(weights.len());
            let share = weights.len().div_ceil(cpu::owners(weights.len())).max(1);
            let [weights, first, second] =
                [weights, first, second].map(|values| values.par_chunks_mut(share));
            (weights, first, second, gradient.par_chunks(share)).into_par_iter().for_each(
                |(weights, first, second, gradient)| {
                    cpu::vectorised(
                        #[inline(always)]
                        || {
                            let flush = |moment: f32| if moment.abs() < NEGLIGIBLE { 0.0 } else { moment };
                            for (((weight, first), second), gradient) in
                                weights.iter_mut().zip(first).zip(second).zip(gradient)
                            {
                                *first = flush(BETAS[0] * *first + (1.0 - BETAS[0]) * gradient);
                                *second = flush(BETAS[1] * *second + (1.0 - BETAS[1]) * gradient * gradient);
                                *weight =
                                    step.keep * *weight - step.rate * *first / (second.sqrt() + step.epsilon);
                            }
                        },
                    );
                },
            );
            Ok(())
        })
    })
}
