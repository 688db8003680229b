//! `reference`

use super::output;
use crate::Program;

/// Print every kind's fields as Markdown, from the schemas.
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, program: &Program) -> anyhow::Result<()> {
        let name = program.name;
        let fields = slipway_core::markdown_reference(program.operator.kinds());
        Ok(output::print(format_args!(
            "# API reference\n\n`{name} reference` generates this page.\n{}",
            fields.trim_end()
        ))?)
    }
}
