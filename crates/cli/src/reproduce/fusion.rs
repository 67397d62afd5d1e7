use std::path::PathBuf;

use anyhow::Result;
use soundward::{
    io::Split,
    lab::{AnyModel, compare_fusions, table_cell},
};

use crate::{print::say, test_data::TestData};

#[derive(clap::Args)]
pub struct Arguments {
    /// A CRNN's model file, or `events`. Repeat it to compare networks
    #[arg(long, value_name = "NAME|FILE", required = true)]
    model: Vec<PathBuf>,
    #[command(flatten)]
    data: TestData,
    /// The 100 ms frames that fusion may wait for [default: 30, or 0 for a causal model]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(..=600))]
    lag: Option<u16>,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let models = self.model.iter().map(AnyModel::open_crnn).collect::<Result<Vec<_>, _>>()?;
        let set = self.data.open()?;
        for (name, model) in self.model.iter().zip(&models) {
            let [validation, test] =
                [Split::Validation, Split::Test].map(|split| set.recordings(split, &model.blueprint().array));
            let test = test?;
            let lag =
                self.lag.map_or(if model.blueprint().network.body.causal { 0 } else { 30 }, usize::from);
            let outcomes = compare_fusions(model, &validation?, &test, lag)?;
            say!(
                "{}: {}, true activity, waiting for at most {lag} frame(s).\n",
                table_cell(&name.to_string_lossy()),
                test
            );
            say!(
                "| Fusion | Error, moving | Error, static | P_d moving | P_d static | Settings from validation |\n|---|---|---|---|---|---|"
            );
            for outcome in outcomes {
                let (moving, still) = (outcome.detections.moving(), outcome.detections.still());
                say!(
                    "| {} | {:.2}° | {:.2}° | {:.1} | {:.1} | {} |",
                    outcome.method,
                    moving.mean_error_deg(),
                    still.mean_error_deg(),
                    100.0 * moving.probability(),
                    100.0 * still.probability(),
                    outcome.fusion.as_ref().map_or(Ok(String::new()), serde_json::to_string)?
                );
            }
            say!("");
        }
        Ok(())
    }
}
