//! Turns one manifest into a Helm template, by putting an action in place of each field that a setting changes.

use crate::commands::output;
use serde_json::{Value, json};
use slipway_operator::SETTINGS_ANNOTATION;

/// Stands for the release's namespace in the manifests.
pub(super) const NAMESPACE: &str = "chart-namespace";
pub(super) const CHOSEN_PROVIDERS: &str =
    r#"(.Values.providers | default list | uniq | sortAlpha | join ",")"#;

const POD: &str = "/spec/template/spec";
const CONTAINER: &str = "/spec/template/spec/containers/0";

pub(super) fn is_enabled(switch: &str) -> String {
    format!(r#"(dig "{switch}" "enabled" false .Values.AsMap)"#)
}

/// A setting that is set to null has no value at all, which `concat` and `merge` refuse.
fn list(setting: &str) -> String {
    format!("(.Values.{setting} | default list)")
}

fn map(setting: &str) -> String {
    format!("(.Values.{setting} | default dict)")
}

/// `certified` is the same object with cert-manager on, and `switch` the setting that adds it, if one does.
pub(super) fn of(
    object: &Value,
    certified: &Value,
    switch: Option<&str>,
) -> anyhow::Result<String> {
    let own = |pointer: &str, absent: Value| {
        let plain = literal(object.pointer(pointer).unwrap_or(&absent));
        let other = literal(certified.pointer(pointer).unwrap_or(&absent));
        if plain == other {
            plain
        } else {
            format!("(ternary {other} {plain} {})", is_enabled("certManager"))
        }
    };
    let mut labels = own("/metadata/labels", json!({}));
    let mut annotations = own("/metadata/annotations", json!({}));
    let mut actions = Vec::new();
    match object["kind"].as_str() {
        _ if switch == Some("monitoring") => {
            labels = format!("{labels} {}", map("monitoring.labels"))
        }
        Some("Deployment") => actions = deployment_actions(own),
        Some("NetworkPolicy") => {
            let peers = list("networkPolicy.metricsFrom");
            let open = own("/spec/ingress/0", json!({}));
            let metrics = format!(
                r#"(dict "ports" {} "from" {peers})"#,
                own("/spec/ingress/1/ports", json!([]))
            );
            actions.push((
                "/spec/ingress".into(),
                format!("ternary (list {open}) (list {open} {metrics}) (empty {peers})"),
            ));
        }
        Some("ServiceAccount") => {
            annotations = format!(
                r#"(dict "{SETTINGS_ANNOTATION}" (omit .Values.AsMap "global" "image" | toJson))"#
            );
        }
        _ => {}
    }
    actions.push((
        "/metadata/labels".into(),
        format!("merge {labels} {}", map("commonLabels")),
    ));
    actions.push((
        "/metadata/annotations".into(),
        format!("merge {annotations} {}", map("commonAnnotations")),
    ));
    with_actions(object.clone(), &actions)
}

/// Each is a JSON pointer and the expression for its value. `own` gives what the field has without any setting.
fn deployment_actions(own: impl Fn(&str, Value) -> String) -> Vec<(String, String)> {
    let followed_by = |pointer: String, more: &str| {
        let expression = format!("concat {} {more}", own(&pointer, json!([])));
        (pointer, expression)
    };
    let flags = [
        format!(r#"(print "--providers=" {CHOSEN_PROVIDERS})"#),
        r#"(print "--log-level=" (.Values.logLevel | default "info"))"#.to_owned(),
        r#"(print "--log-format=" (.Values.logFormat | default "text"))"#.to_owned(),
    ];
    let flags = format!(
        r#"(without (list {}) "--providers=" "--log-level=info" "--log-format=text")"#,
        flags.join(" ")
    );
    let labels = own("/spec/template/metadata/labels", json!({}));
    let mut actions = vec![
        ("/spec/replicas".into(), ".Values.replicas".into()),
        (
            "/spec/template/metadata/labels".into(),
            format!(
                "merge {labels} {} {}",
                map("podLabels"),
                map("commonLabels")
            ),
        ),
        (
            "/spec/template/metadata/annotations".into(),
            format!(
                "merge (dict) {} {}",
                map("podAnnotations"),
                map("commonAnnotations")
            ),
        ),
        (
            format!("{CONTAINER}/image"),
            r#"required "set image to the manager's image" .Values.image"#.into(),
        ),
        followed_by(
            format!("{CONTAINER}/args"),
            &format!("{flags} {}", list("extraArgs")),
        ),
        followed_by(format!("{CONTAINER}/env"), &list("env")),
        followed_by(format!("{POD}/tolerations"), &list("tolerations")),
    ];
    for pointer in [
        format!("{POD}/volumes"),
        format!("{CONTAINER}/volumeMounts"),
    ] {
        actions.push((pointer.clone(), own(&pointer, json!([]))));
    }
    for field in [
        "affinity",
        "imagePullSecrets",
        "nodeSelector",
        "priorityClassName",
    ] {
        actions.push((format!("{POD}/{field}"), format!(".Values.{field}")));
    }
    for field in ["imagePullPolicy", "resources"] {
        actions.push((format!("{CONTAINER}/{field}"), format!(".Values.{field}")));
    }
    actions
}

/// A field whose value turns out empty is left out, as `install` leaves it out.
fn with_actions(mut object: Value, actions: &[(String, String)]) -> anyhow::Result<String> {
    let marker = |index: usize| format!("chart-action-{index}");
    for (index, (pointer, _)) in actions.iter().enumerate() {
        let (parent, field) = pointer.rsplit_once('/').unwrap_or_default();
        if let Some(parent) = object.pointer_mut(parent) {
            parent[field] = json!(marker(index));
        }
    }
    let mut template = String::new();
    for line in output::yaml(&[object])?.lines() {
        let action = actions
            .iter()
            .enumerate()
            .find_map(|(index, (_, expression))| {
                Some((line.strip_suffix(&marker(index))?, expression))
            });
        template += &match action {
            // The first field of a list's item also carries the dash.
            Some((key, expression)) if key.trim_start().starts_with('-') => {
                format!("{key}{{{{ {expression} | toJson }}}}\n")
            }
            Some((key, expression)) => {
                let indent = &key[..key.len() - key.trim_start().len()];
                format!(
                    "{indent}{{{{- with {expression} }}}}\n{key}{{{{ toJson . }}}}\n{indent}{{{{- end }}}}\n"
                )
            }
            None => plain_line(line),
        };
    }
    Ok(template)
}

fn plain_line(line: &str) -> String {
    let line = line.replace("{{", r#"{{ "{{" }}"#);
    match line.strip_suffix(&format!(": {NAMESPACE}")) {
        // A namespace may be called `123` or `no`.
        Some(key) => format!("{key}: {{{{ .Release.Namespace | quote }}}}\n"),
        None => line.replace(NAMESPACE, "{{ .Release.Namespace }}") + "\n",
    }
}

/// A JSON value as an expression of the template language.
fn literal(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!(
                "(list{})",
                items
                    .iter()
                    .map(|item| format!(" {}", literal(item)))
                    .collect::<String>()
            )
        }
        Value::Object(fields) => {
            format!(
                "(dict{})",
                fields
                    .iter()
                    .map(|(key, field)| format!(" {key:?} {}", literal(field)))
                    .collect::<String>()
            )
        }
        Value::String(text) if text.contains(NAMESPACE) => {
            format!(
                "(printf {:?} .Release.Namespace)",
                text.replace(NAMESPACE, "%s")
            )
        }
        scalar => scalar.to_string(),
    }
}
