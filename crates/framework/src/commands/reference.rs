//! The `reference` command, which prints an API reference.

use super::output;
use crate::Program;

/// Print every kind's fields as Markdown, from the schemas.
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    /// Prints the reference for the program's kinds to stdout. It needs no cluster.
    pub fn run(self, program: &Program) -> anyhow::Result<()> {
        let name = program.name;
        let fields = slipway_core::markdown_reference(program.operator.kinds());
        output::print(format_args!(
            "# API reference\n\n`{name} reference` generates this page.\n{}",
            fields.trim_end()
        ))?;
        Ok(())
    }
}
