mod derivative;
mod elevation;
mod fusion;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Table 3 and Figure 1 of O'Dwyer et al., with error maps
    Elevation(elevation::Arguments),
    /// Tables I and II and the figures of Pandey et al., with controls
    Derivative(derivative::Arguments),
    /// Tune and compare the ways of fusing a model's directions over time
    Fusion(fusion::Arguments),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Elevation(arguments) => arguments.run(),
            Self::Derivative(arguments) => arguments.run(),
            Self::Fusion(arguments) => arguments.run(),
        }
    }
}
