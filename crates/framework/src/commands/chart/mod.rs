//! Generates a Helm chart from the manifests, so that it installs exactly what `install` does.

mod expression;
mod template;
mod values;

use super::output;
use crate::Program;
use expression::{CHOSEN_PROVIDERS, NAMESPACE_PLACEHOLDER};
use serde_json::{Value, json};
use slipway_operator::{Installation, KubernetesVersion};
use std::collections::BTreeMap;

/// The text of each file, by its path in the chart.
type Files = BTreeMap<String, String>;

/// Generates the chart's files. The `chosen` settings become its default values.
pub(super) fn files(
    program: &mut Program,
    chosen: &Value,
    kubernetes: KubernetesVersion,
) -> anyhow::Result<Files> {
    let mut files = templates_for_all_providers(program, kubernetes)?;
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

/// Generates templates that cover every choice of providers.
///
/// A provider can change any object, such as the RBAC rules. So the templates are generated once
/// for each choice, and a file that differs between choices gets a conditional block per variant.
fn templates_for_all_providers(
    program: &mut Program,
    kubernetes: KubernetesVersion,
) -> anyhow::Result<Files> {
    let choices = subsets(program.provider_names());

    // For each path and each text of it, the choices that lead to that text, as quoted strings.
    let mut variants: BTreeMap<(String, String), Vec<String>> = BTreeMap::new();
    for choice in &choices {
        program.choose_providers(choice)?;
        for (path, text) in templates(program, kubernetes)? {
            let quoted = format!("{:?}", choice.join(","));
            variants.entry((path, text)).or_default().push(quoted);
        }
    }

    let mut files = Files::new();
    for ((path, text), matching) in variants {
        let file = files.entry(path).or_default();
        if matching.len() == choices.len() {
            file.push_str(&text);
        } else {
            let condition = format!("has {CHOSEN_PROVIDERS} (list {})", matching.join(" "));
            file.push_str(&only_if(&condition, &text));
        }
    }
    Ok(files)
}

/// Generates the templates for the providers that the program's operator has at the moment.
fn templates(program: &Program, kubernetes: KubernetesVersion) -> anyhow::Result<Files> {
    let defaults = objects(program, kubernetes, json!({}))?;
    let with_cert_manager = objects(program, kubernetes, enabling("certManager"))?;

    let mut templates = Files::new();
    for (path, object) in &defaults {
        let patched = with_cert_manager.get(path).unwrap_or(object);
        let mut text = template::generate(program, object, patched, None)?;
        if object["kind"] == "PriorityClass" {
            let name = &object["metadata"]["name"];
            let condition = format!("eq (print .Values.priorityClassName) {name}");
            text = only_if(&condition, &text);
        }
        templates.insert(path.clone(), text);
    }

    for component in Installation::component_settings() {
        for (path, object) in objects(program, kubernetes, enabling(component))? {
            if !defaults.contains_key(&path) {
                let text = template::generate(program, &object, &object, Some(component))?;
                templates.insert(path, only_if(&expression::is_enabled(component), &text));
            }
        }
    }
    Ok(templates)
}

/// The manifests for these settings, by the path of their template.
fn objects(
    program: &Program,
    kubernetes: KubernetesVersion,
    settings: Value,
) -> anyhow::Result<BTreeMap<String, Value>> {
    let installation = Installation::in_pods(NAMESPACE_PLACEHOLDER, "any")?
        .for_kubernetes(kubernetes)
        .of_release(program.version)
        .with_settings(settings)?;

    let mut objects = BTreeMap::new();
    for object in program.operator.manifests(&installation) {
        // Helm creates the release's namespace itself.
        if object["kind"] != "Namespace" {
            objects.insert(template_path(&object), object);
        }
    }
    Ok(objects)
}

/// The settings that switch one optional component on.
fn enabling(component: &str) -> Value {
    json!({component: {"enabled": true}})
}

fn template_path(object: &Value) -> String {
    let kind = object["kind"].as_str().unwrap_or_default().to_lowercase();
    let name = object["metadata"]["name"].as_str().unwrap_or_default();
    format!("templates/{kind}-{name}.yaml")
}

fn only_if(condition: &str, text: &str) -> String {
    format!("{{{{ if {condition} }}}}\n{text}{{{{ end }}}}\n")
}

/// Every subset of `names`, each in the order of `names`.
fn subsets<'a>(names: &[&'a str]) -> Vec<Vec<&'a str>> {
    let mut subsets = vec![Vec::new()];
    for name in names {
        for mut subset in subsets.clone() {
            subset.push(*name);
            subsets.push(subset);
        }
    }
    subsets
}
