//! The flags that choose install settings.

use super::output::usage;
use crate::Program;
use anyhow::Context;
use serde_json::{Value, json};
use slipway_apply::manifest;
use slipway_operator::Installation;
use std::path::PathBuf;

#[derive(Clone, clap::Args)]
pub(super) struct SettingsFlags {
    /// The manager's container image.
    #[arg(long)]
    image: Option<String>,
    /// A YAML file of settings, under the names of the Helm chart's values. May be repeated.
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// One setting, such as replicas=3 or monitoring.enabled=true. The value is YAML. May be
    /// repeated.
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// One more argument for the manager, such as --log-format=json. May be repeated. Together
    /// they set extraArgs.
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    manager_arg: Vec<String>,
}

impl SettingsFlags {
    /// Merges the settings from all sources. Later sources win: first the files, then each
    /// `--set`, then the flags that stand for one setting.
    pub(super) fn read(&self, program: &Program) -> anyhow::Result<Value> {
        let mut chosen = json!({});
        for path in &self.values {
            let file = manifest::read_settings(path)?;
            check(&file).with_context(|| path.display().to_string())?;
            merge(&mut chosen, file);
        }
        for assignment in &self.set {
            merge(&mut chosen, parse_assignment(assignment)?);
        }
        merge(&mut chosen, program.settings.clone());
        if let Some(image) = &self.image {
            chosen["image"] = json!(image);
        }
        if !self.manager_arg.is_empty() {
            chosen["extraArgs"] = json!(self.manager_arg);
        }
        Ok(chosen)
    }
}

/// Merges `top` into `base`. Maps are merged key by key, and any other value replaces the old one.
///
/// Unlike a JSON merge patch, this keeps a null, because the null has yet to remove a default.
pub(super) fn merge(base: &mut Value, top: Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            for (key, value) in top {
                merge(base.entry(key).or_insert(Value::Null), value);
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

/// Parses the `KEY=VALUE` of a `--set` into a settings object.
///
/// The value is read as a string if the setting accepts one, and as YAML otherwise. So the label
/// value `1.10` stays a string, while `replicas=3` is a number.
fn parse_assignment(assignment: &str) -> anyhow::Result<Value> {
    let Some((key, text)) = assignment.split_once('=') else {
        return Err(usage("--set takes KEY=VALUE"));
    };

    let as_string = nest(key, json!(text));
    if text != "null" && check(&as_string).is_ok() {
        return Ok(as_string);
    }

    let parsed = match serde_saphyr::from_str(text) {
        Ok(value) => nest(key, value),
        Err(_) => as_string,
    };
    check(&parsed)?;
    Ok(parsed)
}

/// Turns the key `a.b` into `{"a": {"b": value}}`. As in Helm, `\.` is a dot within one name.
fn nest(key: &str, mut value: Value) -> Value {
    // No argument can contain a NUL, so one can stand in for an escaped dot.
    let key = key.replace("\\.", "\0");
    for name in key.rsplit('.') {
        value = json!({name.replace('\0', "."): value});
    }
    value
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
            let error = parse_assignment(assignment).unwrap_err().to_string();
            assert!(error.contains(reason), "{assignment}");
        }
    }
}
