//! The manifests that `-f` names, and which of them are ours.

use crate::{findings::Findings, output::usage};
use anyhow::bail;
use serde_json::Value;
use slipway_api::well_known::GROUP;
use slipway_apply::manifest::{self, Folders, Manifest};
use slipway_core::{Fault, Kind, Path};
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
    /// Whatever can be read. The rest goes to `findings`, so that one run shows every fault.
    pub(crate) fn read(&self, findings: &mut Findings) -> anyhow::Result<Vec<Manifest>> {
        if self
            .filename
            .iter()
            .filter(|path| path.as_os_str() == "-")
            .count()
            > 1
        {
            return Err(usage("stdin can be read only once; give -f - once"));
        }
        let input = manifest::read(
            &self.filename,
            if self.recursive {
                Folders::Recursive
            } else {
                Folders::Shallow
            },
        );
        if input.manifests.is_empty() && input.errors.is_empty() {
            let could_recurse = !self.recursive && self.filename.iter().any(|path| path.is_dir());
            bail!(
                "no objects in {:?}{}",
                self.filename,
                if could_recurse {
                    "; -R reads subfolders too"
                } else {
                    ""
                }
            );
        }
        input.errors.iter().for_each(|error| findings.error(error));
        Ok(input.manifests)
    }
}

/// What a message calls an object: where it was written, its kind and its name.
pub(crate) fn subject(Manifest { object, origin, .. }: &Manifest) -> String {
    let name = ["name", "generateName"]
        .iter()
        .find_map(|field| object["metadata"][field].as_str());
    let name = name.map(|name| format!(" {name:?}")).unwrap_or_default();
    format!(
        "{origin}: {}{name}",
        object["kind"].as_str().unwrap_or_default()
    )
}

/// The object's kind, or `None` if it belongs to another group.
pub(crate) fn kind_of<'a>(kinds: &'a [Kind], object: &Value) -> Result<Option<&'a Kind>, Fault> {
    let text = |field: &str| object[field].as_str().unwrap_or_default();
    let api_version = text("apiVersion");
    let kind = kinds.iter().find(|kind| kind.name() == text("kind"));
    // A slip in our group's name must not pass as another group, which nothing would check.
    let group = api_version.split('/').next().unwrap_or_default();
    let lacks_group = kind.is_some() && !api_version.contains('/');
    if !group.trim().eq_ignore_ascii_case(GROUP) && !lacks_group {
        return Ok(None);
    }
    let Some(kind) = kind else {
        return Err(Fault::unsupported(
            Path::new("kind"),
            text("kind"),
            &Vec::from_iter(kinds.iter().map(Kind::name)),
        ));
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
