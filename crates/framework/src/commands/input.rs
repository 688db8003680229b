//! The flags that name manifests, for any command that reads them.

use super::output::usage;
use anyhow::bail;
use slipway_apply::manifest::{self, Folders, Input, Manifest};
use std::path::PathBuf;

/// The flags `-f` and `-R`, as kubectl has them. Flatten them into a command's arguments.
#[derive(clap::Args)]
#[group(id = "input")]
pub struct Args {
    /// A YAML or JSON file, a folder of them, or - for stdin. May be repeated.
    #[arg(short, long, value_name = "FILE", required = true)]
    filename: Vec<PathBuf>,
    /// Read subfolders too.
    #[arg(short = 'R', long)]
    recursive: bool,
}

impl Args {
    /// Returns the manifests that can be read together with the errors of the others, so that one
    /// run can show them all. It fails if there is neither.
    pub fn read(&self) -> anyhow::Result<Input> {
        let stdin_paths = self.filename.iter().filter(|path| path.as_os_str() == "-");
        if stdin_paths.count() > 1 {
            return Err(usage("stdin can be read only once; give -f - once"));
        }

        let folders = if self.recursive {
            Folders::Recursive
        } else {
            Folders::Shallow
        };
        let input = manifest::read(&self.filename, folders);
        if input.manifests.is_empty() && input.errors.is_empty() {
            let could_recurse = !self.recursive && self.filename.iter().any(|path| path.is_dir());
            let hint = if could_recurse {
                "; -R reads subfolders too"
            } else {
                ""
            };
            bail!("no objects in {:?}{hint}", self.filename);
        }
        Ok(input)
    }
}

/// What a message calls an object: where it was written, its kind and its name.
pub fn subject(manifest: &Manifest) -> String {
    let origin = &manifest.origin;
    let kind = manifest.object["kind"].as_str().unwrap_or_default();
    let metadata = &manifest.object["metadata"];
    match metadata["name"]
        .as_str()
        .or(metadata["generateName"].as_str())
    {
        Some(name) => format!("{origin}: {kind} {name:?}"),
        None => format!("{origin}: {kind}"),
    }
}
