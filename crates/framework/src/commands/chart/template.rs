//! Turns one manifest into a Helm template.
//!
//! Each field that a setting can change is replaced by an action, as Go calls a `{{ ... }}`.

use super::expression::{CHOSEN_PROVIDERS, NAMESPACE_PLACEHOLDER, is_enabled, list, literal, map};
use crate::{Program, commands::output};
use serde_json::{Value, json};
use slipway_operator::SETTINGS_ANNOTATION;

const POD: &str = "/spec/template/spec";
const CONTAINER: &str = "/spec/template/spec/containers/0";

/// Generates the template for an object that was made with the default settings.
///
/// `with_cert_manager` is the same object with cert-manager enabled. `component` is the setting of
/// the optional component that the object belongs to, if any.
pub(super) fn generate(
    program: &Program,
    object: &Value,
    with_cert_manager: &Value,
    component: Option<&str>,
) -> anyhow::Result<String> {
    let mut template = Template {
        object,
        with_cert_manager,
        actions: Vec::new(),
    };
    template.add_metadata_actions(component);
    match object["kind"].as_str() {
        Some("Deployment") => {
            template.set("/spec/replicas", ".Values.replicas");
            template.add_pod_actions();
            template.add_container_actions(program);
        }
        Some("NetworkPolicy") => template.add_ingress_action(),
        Some("CustomResourceDefinition") => template.add_subresources_action(program),
        _ => {}
    }
    template.render()
}

struct Template<'a> {
    object: &'a Value,
    with_cert_manager: &'a Value,
    actions: Vec<Action>,
}

/// A field whose value Helm computes.
struct Action {
    /// The field's JSON pointer.
    pointer: String,
    expression: String,
}

impl Template<'_> {
    fn add_metadata_actions(&mut self, component: Option<&str>) {
        let mut labels = self.base_map("/metadata/labels");
        if component == Some("monitoring") {
            labels = format!("{labels} {}", map("monitoring.labels"));
        }
        let labels = format!("merge {labels} {}", map("commonLabels"));
        self.set("/metadata/labels", &labels);

        let annotations = if self.object["kind"] == "ServiceAccount" {
            // Record the values where `install` records its settings, so that it can take over.
            let settings = r#"(omit .Values.AsMap "global" "image" | toJson)"#;
            format!(r#"(dict "{SETTINGS_ANNOTATION}" {settings})"#)
        } else {
            self.base_map("/metadata/annotations")
        };
        let annotations = format!("merge {annotations} {}", map("commonAnnotations"));
        self.set("/metadata/annotations", &annotations);
    }

    fn add_pod_actions(&mut self) {
        let labels = format!(
            "merge {} {} {}",
            self.base_map("/spec/template/metadata/labels"),
            map("podLabels"),
            map("commonLabels")
        );
        self.set("/spec/template/metadata/labels", &labels);

        let annotations = format!(
            "merge (dict) {} {}",
            map("podAnnotations"),
            map("commonAnnotations")
        );
        self.set("/spec/template/metadata/annotations", &annotations);

        self.append(&format!("{POD}/tolerations"), &list("tolerations"));
        let volumes = format!("{POD}/volumes");
        self.set(&volumes, &self.base_list(&volumes));
        for field in [
            "affinity",
            "imagePullSecrets",
            "nodeSelector",
            "priorityClassName",
        ] {
            self.set(&format!("{POD}/{field}"), &format!(".Values.{field}"));
        }
    }

    fn add_container_actions(&mut self, program: &Program) {
        let image = r#"required "set image to the manager's image" .Values.image"#;
        self.set(&format!("{CONTAINER}/image"), image);

        let arguments = format!("{} {}", manager_flags(program), list("extraArgs"));
        self.append(&format!("{CONTAINER}/args"), &arguments);
        self.append(&format!("{CONTAINER}/env"), &list("env"));

        let mounts = format!("{CONTAINER}/volumeMounts");
        self.set(&mounts, &self.base_list(&mounts));
        for field in ["imagePullPolicy", "resources"] {
            self.set(&format!("{CONTAINER}/{field}"), &format!(".Values.{field}"));
        }
    }

    /// The rule for the metrics port is left out if it has no peers, or it would admit everyone.
    fn add_ingress_action(&mut self) {
        let peers = list("networkPolicy.metricsFrom");
        let open = self.base_map("/spec/ingress/0");
        let ports = self.base_list("/spec/ingress/1/ports");
        let metrics = format!(r#"(dict "ports" {ports} "from" {peers})"#);
        let ingress = format!("ternary (list {open}) (list {open} {metrics}) (empty {peers})");
        self.set("/spec/ingress", &ingress);
    }

    /// The predecessor's version has only the subresources that the setting names, if it names any
    /// for this kind.
    fn add_subresources_action(&mut self, program: &Program) {
        let spec = &self.object["spec"];
        let older = program.operator.predecessor_version();
        let mut versions = spec["versions"].as_array().into_iter().flatten();
        let Some(index) = versions.position(|version| version["name"].as_str() == older) else {
            return;
        };

        let plural = &spec["names"]["plural"];
        let setting = map("olderSubresources");
        let kept = format!(r#"(dig {plural} (list "scale" "status") {setting})"#);
        let pointer = format!("/spec/versions/{index}/subresources");
        let mut expression = format!("pick {}", self.base_map(&pointer));
        for name in ["scale", "status"] {
            expression += &format!(r#" (ternary "{name}" "" (has "{name}" {kept}))"#);
        }
        self.set(&pointer, &expression);
    }

    fn set(&mut self, pointer: &str, expression: &str) {
        self.actions.push(Action {
            pointer: pointer.to_owned(),
            expression: expression.to_owned(),
        });
    }

    /// Sets a list to the items that it has by default, followed by the lists in `more`.
    fn append(&mut self, pointer: &str, more: &str) {
        let base = self.base_list(pointer);
        self.set(pointer, &format!("concat {base} {more}"));
    }

    fn base_list(&self, pointer: &str) -> String {
        self.base_value(pointer, &json!([]))
    }

    fn base_map(&self, pointer: &str) -> String {
        self.base_value(pointer, &json!({}))
    }

    /// An expression for a field's value before the user's additions. Only cert-manager changes it.
    fn base_value(&self, pointer: &str, if_absent: &Value) -> String {
        let default = literal(self.object.pointer(pointer).unwrap_or(if_absent));
        let patched = literal(self.with_cert_manager.pointer(pointer).unwrap_or(if_absent));
        if default == patched {
            return default;
        }
        let condition = is_enabled("certManager");
        format!("(ternary {patched} {default} {condition})")
    }

    /// Puts a marker in each computed field, formats the object as YAML, and then replaces each
    /// marker's line with its action.
    fn render(&self) -> anyhow::Result<String> {
        let mut object = self.object.clone();
        for (index, action) in self.actions.iter().enumerate() {
            let (parent, field) = action.pointer.rsplit_once('/').unwrap_or_default();
            if let Some(parent) = object.pointer_mut(parent) {
                parent[field] = json!(marker(index));
            }
        }

        let yaml = output::yaml(&[object])?;
        Ok(yaml.lines().map(|line| self.render_line(line)).collect())
    }

    fn render_line(&self, line: &str) -> String {
        for (index, action) in self.actions.iter().enumerate() {
            if let Some(key) = line.strip_suffix(&marker(index)) {
                return action_lines(key, &action.expression);
            }
        }
        literal_line(line)
    }
}

/// An expression for the manager's flags that stand for settings, without those at their default.
fn manager_flags(program: &Program) -> String {
    let level = r#"(print "--log-level=" (.Values.logLevel | default "info"))"#;
    let format = r#"(print "--log-format=" (.Values.logFormat | default "text"))"#;
    let mut flags = format!("{level} {format}");
    let mut defaults = r#""--log-level=info" "--log-format=text""#.to_owned();
    if !program.provider_names().is_empty() {
        flags = format!(r#"(print "--providers=" {CHOSEN_PROVIDERS}) {flags}"#);
        defaults = format!(r#""--providers=" {defaults}"#);
    }
    format!("(without (list {flags}) {defaults})")
}

fn marker(index: usize) -> String {
    format!("chart-action-{index}")
}

/// The lines for a computed field. `key` is the start of its YAML line, with the indentation.
///
/// A field whose value turns out empty is left out, as `install` leaves it out.
fn action_lines(key: &str, expression: &str) -> String {
    let unindented = key.trim_start();
    // The first field of a list item cannot be left out, because its line has the item's dash.
    if unindented.starts_with('-') {
        return format!("{key}{{{{ {expression} | toJson }}}}\n");
    }
    let indent = &key[..key.len() - unindented.len()];
    format!(
        "{indent}{{{{- with {expression} }}}}\n\
         {key}{{{{ toJson . }}}}\n\
         {indent}{{{{- end }}}}\n"
    )
}

/// A line without an action. Its braces are escaped, and it gets the release's namespace.
fn literal_line(line: &str) -> String {
    let line = line.replace("{{", r#"{{ "{{" }}"#);
    match line.strip_suffix(&format!(": {NAMESPACE_PLACEHOLDER}")) {
        // Unquoted, a namespace called `123` or `no` would be read as a number or a boolean.
        Some(key) => format!("{key}: {{{{ .Release.Namespace | quote }}}}\n"),
        None => line.replace(NAMESPACE_PLACEHOLDER, "{{ .Release.Namespace }}") + "\n",
    }
}
