use soundward_nn::{Linear, Pass, Result, candle::Tensor, candle_nn::VarBuilder};

/// Two linear layers with a ReLU between, and dropout before each.
#[derive(Clone)]
pub(crate) struct OutputHead {
    hidden: Linear,
    output: Linear,
    dropout: f32,
}

impl OutputHead {
    pub fn new(
        weights: &VarBuilder,
        name: &str,
        [inputs, hidden, outputs]: [usize; 3],
        dropout: f32,
    ) -> Result<Self> {
        Ok(Self {
            hidden: Linear::new(weights, &format!("head.{name}.hidden"), inputs, hidden)?.with_relu(),
            output: Linear::new(weights, &format!("head.{name}.output"), hidden, outputs)?,
            dropout,
        })
    }

    pub fn forward(&self, input: &Tensor, pass: &mut Pass) -> Result<Tensor> {
        let hidden = self.hidden.forward(&pass.dropout(input, self.dropout)?, pass)?;
        self.output.forward(&pass.dropout(&hidden, self.dropout)?, pass)
    }
}
