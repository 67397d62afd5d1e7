use std::path::PathBuf;

use anyhow::{Result, ensure};
use soundward::{
    Label,
    io::{write_labels, write_wav},
    lab::{Demo, plot},
};

use crate::print::say;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for the scene, its labels and the plot
    #[arg(long, value_name = "DIR", default_value = "soundward-demo")]
    out: PathBuf,
    /// Chooses the room and the noise
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let demo = Demo::run(self.seed)?;
        let [audio, labels, picture] = ["demo.wav", "demo.csv", "demo.png"].map(|name| self.out.join(name));
        write_wav(&audio, &demo.audio)?;
        write_labels(&labels, &demo.labels)?;
        let truth: Vec<_> = demo.labels.iter().map(Label::estimate).collect();
        plot::tracks(
            &picture,
            "A moving and a still source in a simulated room",
            None,
            &truth,
            &[("estimate".into(), demo.estimates.clone())],
        )?;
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
        say!("Plot: {}", picture.display());
        say!("Audio, for `soundward locate --model events`: {}", audio.display());
        Ok(())
    }
}
