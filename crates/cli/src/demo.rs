use std::path::PathBuf;

use anyhow::{Result, ensure};
use soundward::Demo;

use crate::{print::say, values};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for the scene, its labels and the plot
    #[arg(long, value_name = "DIR", default_value = "soundward-demo", value_parser = values::output())]
    out: PathBuf,
    /// Chooses the room and the noise
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let demo = Demo::run(self.seed)?;
        demo.save(&self.out)?;
        let errors = demo.errors_deg();
        ensure!(!errors.is_empty(), "the model detected nothing in this scene");
        say!(
            "Simulated {} s in a reverberant room, on four microphones: a source circles them, then one stands still.",
            demo.audio.duration_s()
        );
        say!("Detected in {} of {} frames.", errors.len(), demo.labels.len());
        say!(
            "Error against the truth: median {:.1} degrees, mean {:.1} degrees.",
            errors[errors.len() / 2],
            errors.iter().sum::<f32>() / errors.len() as f32
        );
        say!("Plot: {}", self.out.join("demo.png").display());
        say!("Audio, for `soundward locate --model events`: {}", self.out.join("demo.wav").display());
        Ok(())
    }
}
