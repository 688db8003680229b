//! The manifests that `-f` names, and which of them are ours.

use crate::findings::Findings;
use anyhow::bail;
use serde_json::Value;
use slipway_api::well_known::GROUP;
use slipway_apply::manifest::{self, Folders, Manifest};
use slipway_core::{Fault, Kind, Path};
use slipway_framework::commands::output::usage;
use std::path::PathBuf;

#[derive(clap::Args)]
#[group(id = "input")]
pub(crate) struct Args {
    /// A YAML or JSON file, a folder of them, or - for stdin. May be repeated.
    #[arg(short, long, value_name = "FILE", required = true)]
    filename: Vec<PathBuf>,
    /// Read subfolders too.
    #[arg(short = 'R', long)]
    recursive: bool,
}

impl Args {
    /// Returns the manifests that can be read. The errors of the others go to `findings`, so that
    /// one run shows them all.
    pub(crate) fn read(&self, findings: &mut Findings) -> anyhow::Result<Vec<Manifest>> {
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

        for error in &input.errors {
            findings.add_error(error);
        }
        Ok(input.manifests)
    }
}

/// The object's kind, or `None` if it belongs to another group.
pub(crate) fn kind_of<'a>(kinds: &'a [Kind], object: &Value) -> Result<Option<&'a Kind>, Fault> {
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    let kind_name = object["kind"].as_str().unwrap_or_default();
    let kind = kinds.iter().find(|kind| kind.name() == kind_name);

    // Our group counts as ours even if it is miswritten or left out. Otherwise the object would
    // pass as one of another group, which nothing checks.
    let group = api_version.split('/').next().unwrap_or_default();
    let lacks_group = kind.is_some() && !api_version.contains('/');
    if !group.trim().eq_ignore_ascii_case(GROUP) && !lacks_group {
        return Ok(None);
    }

    let Some(kind) = kind else {
        let names: Vec<&str> = kinds.iter().map(Kind::name).collect();
        return Err(Fault::unsupported(Path::new("kind"), kind_name, &names));
    };
    let served: Vec<String> = kind
        .versions()
        .map(|version| format!("{GROUP}/{version}"))
        .collect();
    let served: Vec<&str> = served.iter().map(String::as_str).collect();
    if !served.contains(&api_version) {
        return Err(Fault::unsupported(
            Path::new("apiVersion"),
            api_version,
            &served,
        ));
    }
    Ok(Some(kind))
}
