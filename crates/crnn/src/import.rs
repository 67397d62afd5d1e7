//! SALSA's own checkpoints.

use soundward_core::MicArray;
use soundward_nn::{Weights, candle::Tensor};
use soundward_salsa::{self as salsa, Scaler};

use crate::{Blueprint, Detection, Error, FrequencyPooling, Fusion, Input, Model, NetworkConfig};

const FIRST_KERNEL: &str = "encoder.conv_block1.conv1.weight";

/// The settings of SALSA's that change the result, but no tensor's shape. The default is the published model's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SalsaVariant {
    /// Its `freq_pool`.
    pub frequency_pooling: FrequencyPooling,
    /// Whether its `output_format` is `accdoa`.
    pub is_accdoa: bool,
}

/// Makes a model of the tensors of a SALSA checkpoint, and the features and scaler that it was trained with.
/// Without `classes`, they are named by their index.
pub fn import_salsa(
    state: &Weights,
    variant: SalsaVariant,
    features: salsa::Config,
    scaler: Scaler,
    array: MicArray,
    classes: Option<Vec<String>>,
) -> Result<Model, Error> {
    let size = |name: &str| Ok::<_, Error>(get(state, name)?.dim(0)?);
    let microphones = get(state, FIRST_KERNEL)?.dim(1)?.div_ceil(2);
    if microphones != features.microphones {
        return Err(Error::Settings(format!(
            "the weights are for {microphones} microphones, but the features have {}",
            features.microphones
        )));
    }
    let mut network = NetworkConfig {
        recurrent: vec![size("decoder.gru.weight_hh_l0")? / 3; 2],
        head_width: size("decoder.event_fc_1.weight")?,
        frequency_pooling: variant.frequency_pooling,
        activity_from_length: variant.is_accdoa,
        ..NetworkConfig::salsa(size(FIRST_KERNEL)?, size("decoder.event_fc_2.weight")?)
    };
    if let Some(last) =
        network.body.stages.last_mut().filter(|_| variant.frequency_pooling != FrequencyPooling::Mean)
    {
        last.frequency_pool = 1;
    }
    let blueprint = Blueprint {
        input: Input::Salsa(features, scaler),
        classes: classes.unwrap_or_else(|| (0..network.classes).map(|class| class.to_string()).collect()),
        network,
        array,
        detection: Detection::with_fusion(Fusion::None),
        trained_on: "imported from SALSA weights".into(),
    };
    Model::new(blueprint, translate_salsa_weights(state)?)
}

/// Renames and transposes SALSA's tensors into those of [`NetworkConfig::salsa`].
pub fn translate_salsa_weights(state: &Weights) -> Result<Weights, Error> {
    let mut translation = Translation { left: state.clone(), weights: Weights::new() };
    translation.block("body.0.0", "encoder.conv_block1")?;
    for layer in 1..=4 {
        for block in 0..2 {
            translation
                .block(&format!("body.{layer}.{block}"), &format!("encoder.resnet.layer{layer}.{block}"))?;
        }
        if layer > 1 {
            let theirs = format!("encoder.resnet.layer{layer}.0.downsample");
            translation.unit(
                &format!("body.{layer}.0.shortcut"),
                &format!("{theirs}.1"),
                &format!("{theirs}.2"),
            )?;
        }
    }
    (0..2).try_for_each(|layer| translation.gru(layer))?;
    for (ours, theirs) in [("activity", "event"), ("x", "x"), ("y", "y"), ("z", "z")] {
        for (part, index) in [("hidden", 1), ("output", 2)] {
            for tensor in ["weight", "bias"] {
                let value = translation.take(&format!("decoder.{theirs}_fc_{index}.{tensor}"))?;
                translation.put(format!("head.{ours}.{part}.{tensor}"), transposed(value)?)?;
            }
        }
    }
    // A deeper network must not pass for this one.
    let is_weight = |name: &&String| {
        (name.starts_with("encoder.") || name.starts_with("decoder."))
            && !name.ends_with("num_batches_tracked")
    };
    match translation.left.keys().find(is_weight) {
        Some(name) => Err(soundward_nn::Error::ExtraTensor(name.clone()).into()),
        None => Ok(translation.weights),
    }
}

fn get<'a>(state: &'a Weights, name: &str) -> Result<&'a Tensor, Error> {
    Ok(state.get(name).ok_or_else(|| soundward_nn::Error::MissingTensor(name.into()))?)
}

fn transposed(tensor: Tensor) -> Result<Tensor, Error> {
    Ok(if tensor.rank() == 2 { tensor.t()? } else { tensor })
}

struct Translation {
    left: Weights,
    weights: Weights,
}

impl Translation {
    fn take(&mut self, name: &str) -> Result<Tensor, Error> {
        let tensor = get(&self.left, name)?.clone();
        self.left.remove(name);
        Ok(tensor)
    }

    fn put(&mut self, name: String, tensor: Tensor) -> Result<(), Error> {
        self.weights.insert(name, tensor.contiguous()?);
        Ok(())
    }

    fn block(&mut self, ours: &str, theirs: &str) -> Result<(), Error> {
        self.unit(&format!("{ours}.first"), &format!("{theirs}.conv1"), &format!("{theirs}.bn1"))?;
        self.unit(&format!("{ours}.second"), &format!("{theirs}.conv2"), &format!("{theirs}.bn2"))
    }

    fn unit(&mut self, ours: &str, convolution: &str, norm: &str) -> Result<(), Error> {
        let kernel = self.take(&format!("{convolution}.weight"))?.permute((2, 3, 1, 0))?;
        self.put(format!("{ours}.kernel"), kernel)?;
        for (part, theirs) in
            [("scale", "weight"), ("shift", "bias"), ("mean", "running_mean"), ("variance", "running_var")]
        {
            let value = self.take(&format!("{norm}.{theirs}"))?;
            self.put(format!("{ours}.{part}"), value)?;
        }
        Ok(())
    }

    fn gru(&mut self, layer: usize) -> Result<(), Error> {
        for (ours, theirs) in [
            ("input.weight", "weight_ih"),
            ("input.bias", "bias_ih"),
            ("weight", "weight_hh"),
            ("bias", "bias_hh"),
        ] {
            let mut direction =
                |suffix: &str| transposed(self.take(&format!("decoder.gru.{theirs}_l{layer}{suffix}"))?);
            let both = [direction("")?, direction("_reverse")?];
            let joined = if ours.starts_with("input") {
                Tensor::cat(&both, soundward_nn::candle::D::Minus1)?
            } else {
                Tensor::stack(&both, 0)?
            };
            self.put(format!("gru.{layer}.{ours}"), joined)?;
        }
        Ok(())
    }
}
