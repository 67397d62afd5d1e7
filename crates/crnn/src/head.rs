use soundward_nn::{Builder, Linear, Pass, Result, candle::Tensor};

/// Two linear layers with a ReLU between, and dropout before each.
#[derive(Clone)]
pub(crate) struct OutputHead {
    hidden: Linear,
    output: Linear,
    dropout: f32,
}

impl OutputHead {
    pub fn new(
        builder: &mut Builder,
        name: &str,
        [inputs, hidden, outputs]: [usize; 3],
        dropout: f32,
    ) -> Result<Self> {
        Ok(Self {
            hidden: Linear::new(builder, &format!("head.{name}.hidden"), inputs, hidden)?.with_relu(),
            output: Linear::new(builder, &format!("head.{name}.output"), hidden, outputs)?,
            dropout,
        })
    }

    pub fn forward(&self, input: &Tensor, pass: &mut Pass) -> Result<Tensor> {
        let hidden = self.hidden.forward(&pass.dropout(input, self.dropout)?, pass)?;
        self.output.forward(&pass.dropout(&hidden, self.dropout)?, pass)
    }
}
