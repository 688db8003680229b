//! The `completion` command, which prints a shell completion script.

use super::output;

/// Print a script that completes commands and flags in a shell.
#[derive(clap::Args)]
pub struct Args {
    /// The shell.
    shell: clap_complete::Shell,
}

impl Args {
    /// Prints the script to stdout. `definition` is the binary's whole command line.
    pub fn run(self, mut definition: clap::Command) -> anyhow::Result<()> {
        let name = definition.get_name().to_owned();
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut definition, name, &mut script);
        output::print(String::from_utf8(script)?.trim_end())?;
        Ok(())
    }
}
