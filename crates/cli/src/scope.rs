//! Which objects a command line means.

use kube::Client;
use slipway_controllers::overview::{Kind, Target};

#[derive(clap::Args)]
pub(crate) struct Scope {
    /// The namespace to look in, instead of the context's.
    #[arg(short, long, value_name = "NAME", value_parser = name)]
    namespace: Option<String>,
    /// Look in every namespace.
    #[arg(short = 'A', long)]
    pub(crate) all_namespaces: bool,
}

impl Scope {
    /// `None` for all of them.
    pub(crate) fn namespace<'a>(&'a self, client: &'a Client) -> Option<&'a str> {
        (!self.all_namespaces).then(|| {
            self.namespace
                .as_deref()
                .unwrap_or(client.default_namespace())
        })
    }

    pub(crate) fn nothing_found(&self, client: &Client, target: Option<&Target>) -> String {
        let place = self
            .namespace(client)
            .map_or("any namespace".to_owned(), |name| {
                format!("namespace {name:?}")
            });
        match target {
            Some(target) => format!("{target} not found in {place}"),
            None => format!("no Clusters or Machines found in {place}"),
        }
    }
}

/// A name that can stand in a URL as it is.
pub(crate) fn name(text: &str) -> Result<String, String> {
    let is_name = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'));
    is_name
        .then(|| text.to_owned())
        .ok_or_else(|| format!("{text:?} is not a valid name"))
}

/// `NAME` or `KIND/NAME`.
pub(crate) fn target(text: &str) -> Result<Target, String> {
    let Some((kind, rest)) = text.split_once('/') else {
        return Ok(Target {
            kind: None,
            name: name(text)?,
        });
    };
    let unknown = || {
        format!(
            "unknown kind {kind:?}; use cluster, addon, machinedeployment, machineset or machine"
        )
    };
    Ok(Target {
        kind: Some(Kind::named(kind).ok_or_else(unknown)?),
        name: name(rest)?,
    })
}
