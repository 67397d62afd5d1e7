use anyhow::{Result, ensure};
use soundward::{
    crnn::check::{StepBenchmark, gradients},
    nn::{Builder, Processor, check::operations},
};

use crate::print::say;

#[derive(clap::Args)]
pub struct Arguments {
    /// cuda, or cpu to time the CPU alone
    #[arg(long, default_value = "cuda")]
    device: Processor,
    /// The width of the network's stem
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..=128))]
    width: u16,
    /// Chunks of 8 s in the timed step [default: 32, or 2 on the CPU]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    batch_size: Option<u16>,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let device = self.device.device()?;
        let width = self.width.into();
        let mut comparisons = Vec::new();
        if !device.is_cpu() {
            comparisons.extend(operations(&device)?);
            comparisons.extend(gradients(&device, width)?);
        }
        for comparison in &comparisons {
            let verdict = if comparison.passed() { "ok" } else { "FAILED" };
            say!(
                "{verdict:<6} {}: relative error {:.1e} in {} (limit {:.0e})",
                comparison.name,
                comparison.error,
                comparison.worst,
                comparison.tolerance
            );
        }
        let (usual_size, steps) = if device.is_cpu() { (2, 3) } else { (32, 21) };
        let batch_size = self.batch_size.map_or(usual_size, usize::from);
        let time = StepBenchmark::new(Builder::training(0, device), width, batch_size, 80)?.time(steps)?;
        let memory =
            self.device.peak_bytes().map_or(String::new(), |bytes| format!(", {:.1} GB", bytes as f64 / 1e9));
        say!(
            "A training step at width {width} on {batch_size} chunks of 8 s: {:.1} ms{memory}",
            time.as_secs_f64() * 1e3
        );
        let failures = comparisons.iter().filter(|comparison| !comparison.passed()).count();
        ensure!(failures == 0, "{failures} of {} checks differ from the CPU", comparisons.len());
        Ok(())
    }
}
