//! `uninstall`

use super::{connection::Connection, install, output};
use crate::Program;

/// Remove the operator and its kinds from a cluster. Refuses while they are in use.
#[derive(clap::Args)]
pub struct Args {
    /// How long to wait for objects that other controllers' finalizers hold.
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    timeout: humantime::Duration,
}

impl Args {
    pub async fn run(self, program: Program, connection: &Connection) -> anyhow::Result<()> {
        let mut found_any = false;
        let report = |deleted| {
            found_any = true;
            install::report(deleted);
        };
        program
            .operator
            .uninstall(&connection.client()?, *self.timeout, report)
            .await?;
        output::progress(if found_any {
            "Uninstalled. The namespace is kept."
        } else {
            "It is not installed."
        });
        Ok(())
    }
}
