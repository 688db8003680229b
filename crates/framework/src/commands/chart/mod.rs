//! A Helm chart, made from the manifests themselves, so that it installs what `install` does.

mod template;
mod values;

use super::output;
use crate::Program;
use serde_json::{Value, json};
use slipway_operator::{Installation, KubernetesVersion};
use std::collections::BTreeMap;
use template::{CHOSEN_PROVIDERS, NAMESPACE};

/// The settings that add objects. A test holds the chart against `manifests` with all of them on.
const SWITCHES: [&str; 3] = ["certManager", "monitoring", "networkPolicy"];

/// Each file's text, by its path in the chart. The `chosen` settings become the chart's defaults.
pub(super) fn files(
    program: &mut Program,
    chosen: &Value,
    kubernetes: KubernetesVersion,
) -> anyhow::Result<BTreeMap<String, String>> {
    let choices = subsets(program.provider_names());
    // For each file, the choices of providers that give each text of it.
    let mut variants = BTreeMap::<String, BTreeMap<String, Vec<String>>>::new();
    for choice in &choices {
        program.choose_providers(&json!(choice))?;
        for (path, text) in templates(program, kubernetes)? {
            variants
                .entry(path)
                .or_default()
                .entry(text)
                .or_default()
                .push(format!("{:?}", choice.join(",")));
        }
    }
    let mut files = BTreeMap::<String, String>::new();
    for (path, texts) in variants {
        let file = files.entry(path).or_default();
        for (text, giving) in texts {
            let condition = format!("has {CHOSEN_PROVIDERS} (list {})", giving.join(" "));
            *file += &if giving.len() == choices.len() {
                text
            } else {
                only_if(&condition, &text)
            };
        }
    }
    let chart = json!({
        "apiVersion": "v2",
        "name": program.name,
        "description": format!("The {} operator", program.operator.name()),
        "version": program.version,
        "appVersion": program.version,
    });
    files.insert("Chart.yaml".to_owned(), output::yaml(&[chart])?);
    files.extend(values::files(program, chosen)?);
    Ok(files)
}

/// The templates for the providers that the program has now.
fn templates(
    program: &Program,
    kubernetes: KubernetesVersion,
) -> anyhow::Result<BTreeMap<String, String>> {
    let render = |settings: Value| -> anyhow::Result<BTreeMap<String, Value>> {
        let installation = Installation::in_pods(NAMESPACE, "any")?.for_kubernetes(kubernetes);
        let installation = installation
            .of_release(program.version)
            .with_settings(settings)?;
        // The namespace is Helm's to create.
        let objects = program
            .operator
            .manifests(&installation)
            .into_iter()
            .filter(|object| object["kind"] != "Namespace");
        Ok(objects.map(|object| (path_of(&object), object)).collect())
    };
    let plain = render(json!({}))?;
    let certified = render(json!({"certManager": {"enabled": true}}))?;
    let mut templates = BTreeMap::new();
    for (path, object) in &plain {
        let mut text = template::of(object, certified.get(path).unwrap_or(object), None)?;
        if object["kind"] == "PriorityClass" {
            text = only_if(
                &format!(
                    "eq (print .Values.priorityClassName) {}",
                    object["metadata"]["name"]
                ),
                &text,
            );
        }
        templates.insert(path.clone(), text);
    }
    for switch in SWITCHES {
        for (path, object) in render(json!({switch: {"enabled": true}}))? {
            if !plain.contains_key(&path) {
                let text = template::of(&object, &object, Some(switch))?;
                templates.insert(path, only_if(&template::is_enabled(switch), &text));
            }
        }
    }
    Ok(templates)
}

fn path_of(object: &Value) -> String {
    let kind = object["kind"].as_str().unwrap_or_default().to_lowercase();
    format!(
        "templates/{kind}-{}.yaml",
        object["metadata"]["name"].as_str().unwrap_or_default()
    )
}

fn only_if(condition: &str, text: &str) -> String {
    format!("{{{{ if {condition} }}}}\n{text}{{{{ end }}}}\n")
}

/// Each keeps the order of `names`.
fn subsets<'a>(names: &[&'a str]) -> Vec<Vec<&'a str>> {
    let mut subsets = vec![Vec::new()];
    for name in names {
        let with_name: Vec<_> = subsets
            .iter()
            .map(|subset| [subset.as_slice(), &[*name]].concat())
            .collect();
        subsets.extend(with_name);
    }
    subsets
}
