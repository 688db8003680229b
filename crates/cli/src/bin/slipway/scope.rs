//! Which objects a command line means.

use kube::Client;
use slipway::overview::{Kind, Target};

#[derive(clap::Args)]
pub(crate) struct Scope {
    /// The namespace to look in, instead of the context's.
    #[arg(short, long, value_name = "NAME", value_parser = parse_name)]
    namespace: Option<String>,
    /// Look in every namespace.
    #[arg(short = 'A', long)]
    pub(crate) all_namespaces: bool,
}

impl Scope {
    /// The namespace to list, or `None` for all of them.
    pub(crate) fn namespace<'a>(&'a self, client: &'a Client) -> Option<&'a str> {
        if self.all_namespaces {
            return None;
        }
        Some(
            self.namespace
                .as_deref()
                .unwrap_or(client.default_namespace()),
        )
    }

    /// The message for a search that found nothing.
    pub(crate) fn nothing_found(&self, client: &Client, target: Option<&Target>) -> String {
        let place = match self.namespace(client) {
            Some(name) => format!("namespace {name:?}"),
            None => "any namespace".to_owned(),
        };
        match target {
            Some(target) => format!("{target} not found in {place}"),
            None => format!("no Clusters or Machines found in {place}"),
        }
    }
}

/// Accepts a name that needs no escaping in a URL.
pub(crate) fn parse_name(text: &str) -> Result<String, String> {
    let is_valid = text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.'));
    if !is_valid {
        return Err(format!("{text:?} is not a valid name"));
    }
    Ok(text.to_owned())
}

/// Parses `NAME` or `KIND/NAME`.
pub(crate) fn parse_target(text: &str) -> Result<Target, String> {
    let Some((kind, name)) = text.split_once('/') else {
        return Ok(Target {
            kind: None,
            name: parse_name(text)?,
        });
    };
    let Some(kind) = Kind::from_name(kind) else {
        return Err(format!(
            "unknown kind {kind:?}; use cluster, addon, controlplane, machinedeployment, \
             machineset or machine"
        ));
    };
    Ok(Target {
        kind: Some(kind),
        name: parse_name(name)?,
    })
}
