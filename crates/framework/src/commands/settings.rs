//! The flags that choose install settings.

use super::output::usage;
use crate::Program;
use anyhow::Context;
use serde_json::{Value, json};
use slipway_apply::manifest;
use slipway_operator::Installation;
use std::path::PathBuf;

#[derive(clap::Args)]
#[group(id = "settings")]
pub(super) struct Flags {
    /// The manager's container image.
    #[arg(long)]
    image: Option<String>,
    /// A YAML file of settings, under the names of the Helm chart's values. May be repeated.
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// One setting, such as replicas=3 or monitoring.enabled=true. The value is YAML. May be repeated.
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// One more argument for the manager, such as --log-format=json. May be repeated. Together they set extraArgs.
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    manager_arg: Vec<String>,
}

impl Flags {
    /// Files come first, then each `--set`, then the flags that stand for one setting.
    pub(super) fn read(&self, program: &Program) -> anyhow::Result<Value> {
        let mut chosen = json!({});
        for path in &self.values {
            let file = manifest::read_settings(path)?;
            check(&file).with_context(|| path.display().to_string())?;
            overlay(&mut chosen, file);
        }
        for assignment in &self.set {
            overlay(&mut chosen, parse_assignment(assignment)?);
        }
        overlay(&mut chosen, program.settings.clone());
        if let Some(image) = &self.image {
            chosen["image"] = json!(image);
        }
        if !self.manager_arg.is_empty() {
            chosen["extraArgs"] = json!(self.manager_arg);
        }
        Ok(chosen)
    }
}

/// Maps merge, and anything else replaces. A null is kept, since it has a default to take away yet.
pub(super) fn overlay(base: &mut Value, top: Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            for (key, value) in top {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, top) => *base = top,
    }
}

fn check(chosen: &Value) -> anyhow::Result<()> {
    Installation::in_pods("any", "any")?
        .with_settings(chosen.clone())
        .map_err(usage)?;
    Ok(())
}

/// A value that looks like a number or a boolean stays text where the setting takes text, as a label does.
fn parse_assignment(assignment: &str) -> anyhow::Result<Value> {
    let (key, text) = assignment
        .split_once('=')
        .ok_or_else(|| usage("--set takes KEY=VALUE"))?;
    // As in Helm, `\.` is a dot within a key.
    let key = key.replace("\\.", "\0");
    let nested = |value: Value| {
        key.rsplit('.')
            .fold(value, |inner, part| json!({part.replace('\0', "."): inner}))
    };
    let as_text = nested(json!(text));
    if text != "null" && check(&as_text).is_ok() {
        return Ok(as_text);
    }
    let parsed = serde_saphyr::from_str(text).map_or(as_text, nested);
    check(&parsed)?;
    Ok(parsed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_read_as_its_setting_needs() {
        for (assignment, expected) in [
            ("replicas=3", json!({"replicas": 3})),
            (
                "podLabels.build=1.10",
                json!({"podLabels": {"build": "1.10"}}),
            ),
            (
                r"nodeSelector.kubernetes\.io/os=linux",
                json!({"nodeSelector": {"kubernetes.io/os": "linux"}}),
            ),
            (
                "env=[{name: A, value: b=c}]",
                json!({"env": [{"name": "A", "value": "b=c"}]}),
            ),
            ("priorityClassName=", json!({"priorityClassName": ""})),
            (
                "resources.limits.memory=null",
                json!({"resources": {"limits": {"memory": null}}}),
            ),
        ] {
            assert_eq!(parse_assignment(assignment).unwrap(), expected);
        }
        for (assignment, reason) in [
            ("replicas", "KEY=VALUE"),
            ("replica=3", "no such setting"),
            ("replicas=x", "invalid type"),
        ] {
            assert!(
                parse_assignment(assignment)
                    .unwrap_err()
                    .to_string()
                    .contains(reason),
                "{assignment}"
            );
        }
    }
}
