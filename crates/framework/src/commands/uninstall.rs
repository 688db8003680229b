//! The `uninstall` command.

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
    /// Uninstalls the program's operator, and prints each object that it deletes.
    pub async fn run(self, program: Program, connection: &Connection) -> anyhow::Result<()> {
        let client = connection.client()?;
        let mut found_any = false;
        let report = |deleted| {
            found_any = true;
            install::report(deleted);
        };
        program
            .operator
            .uninstall(&client, *self.timeout, report)
            .await?;

        if found_any {
            output::progress("Uninstalled. The namespace is kept.");
        } else {
            output::progress("It is not installed.");
        }
        Ok(())
    }
}
