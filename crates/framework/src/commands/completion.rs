//! `completion`

use super::output;

/// Print a script that completes commands and flags in a shell.
#[derive(clap::Args)]
pub struct Args {
    /// The shell.
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self, mut grammar: clap::Command) -> anyhow::Result<()> {
        let name = grammar.get_name().to_owned();
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut grammar, name, &mut script);
        Ok(output::print(String::from_utf8(script)?.trim_end())?)
    }
}
