use std::path::PathBuf;

use anyhow::Result;

use crate::print::{notify, say};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file, or the name of a built-in model or array
    #[arg(value_name = "FILE|NAME")]
    subject: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let facts = soundward::describe(&self.subject, &notify)?;
        if self.json {
            say!("{facts}");
            return Ok(());
        }
        for (name, value) in facts.as_object().into_iter().flatten() {
            say!(
                "{name}: {}",
                value.as_str().map_or(value.to_string(), |text| text.replace(char::is_control, " "))
            );
        }
        Ok(())
    }
}
