//! The `validate` command, which checks manifests without a cluster.

use super::{findings::Findings, input, kinds::Kinds};
use crate::Program;
use slipway_apply::manifest::Input;

/// Check manifests as admission would. Needs no cluster.
#[derive(clap::Args)]
#[group(id = "validate")]
pub struct Args {
    #[command(flatten)]
    input: input::Args,
}

impl Args {
    /// Checks each object of the program's kinds as admission checks a create, and prints what it
    /// finds to stderr. It fails if there is an error, but not if there are only warnings.
    pub fn run(self, program: &Program) -> anyhow::Result<()> {
        report(program, &self.input.read()?).summarize("checked", "skipped")
    }
}

/// Checks the input as the command does, for another command that goes on to use it. It prints the
/// errors and the warnings but no summary, and returns whether there was no error.
pub fn is_valid(program: &Program, input: &Input) -> bool {
    !report(program, input).has_errors()
}

fn report(program: &Program, input: &Input) -> Findings {
    let kinds = Kinds::new(program.operator.kinds());
    let mut findings = Findings::default();
    for error in &input.errors {
        findings.add_error(error);
    }
    for manifest in &input.manifests {
        match kinds.kind_of(&manifest.object) {
            Ok(Some(kind)) => {
                findings.add_verdict(manifest, &kind.validate_offline(&manifest.object));
            }
            Ok(None) => findings.add_foreign(manifest),
            Err(fault) => findings.add_verdict(manifest, &fault.into()),
        }
    }
    findings
}
