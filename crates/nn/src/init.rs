//! The usual rules for a layer's first weights, all uniform.

use candle_nn::Init;

/// Xavier's rule: a variance of `2 / (fan_in + fan_out)`.
pub fn xavier(fan_in: usize, fan_out: usize) -> Init {
    with_variance(2.0, fan_in + fan_out)
}

/// He's rule, for ReLU layers: a variance of `2 / fan_in`.
pub fn he(fan_in: usize) -> Init {
    with_variance(2.0, fan_in)
}

/// LeCun's rule: a variance of `1 / fan_in`.
pub fn lecun(fan_in: usize) -> Init {
    with_variance(1.0, fan_in)
}

fn with_variance(gain: f32, fan: usize) -> Init {
    let bound = f64::from((3.0 * gain / fan as f32).sqrt());
    Init::Uniform { lo: -bound, up: bound }
}
