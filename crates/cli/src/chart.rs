//! A Helm chart, made by putting template actions into the manifests themselves.

use crate::{
    output,
    providers::{self, Provider},
};
use serde_json::{Value, json};
use slipway_controllers::operator;
use slipway_operator::{Installation, KubernetesVersion};
use std::collections::BTreeMap;

const NAMESPACE: &str = "chart-namespace";
const IMAGE: &str = "chart-image";
const CHOICES: [&[Provider]; 4] =
    [&[], &[Provider::Simulated], &[Provider::Ssh], &[Provider::Simulated, Provider::Ssh]];
const CHOSEN: &str = r#"(.Values.providers | uniq | sortAlpha | join ",")"#;

/// Each file's text, by its path in the chart.
pub(crate) fn files(image: &str, kubernetes: KubernetesVersion) -> anyhow::Result<BTreeMap<String, String>> {
    // For each file, the choices of providers that give each text of it.
    let mut variants = BTreeMap::<String, BTreeMap<String, Vec<String>>>::new();
    for choice in CHOICES {
        let installation = Installation::in_pods(NAMESPACE, IMAGE)?
            .for_kubernetes(kubernetes)
            .with_manager_args(providers::manager_args(choice));
        // The namespace is Helm's to create.
        for object in operator(providers::settings(choice))
            .manifests(&installation)
            .into_iter()
            .filter(|it| it["kind"] != "Namespace")
        {
            let [kind, name] =
                [&object["kind"], &object["metadata"]["name"]].map(|it| it.as_str().unwrap_or_default().to_lowercase());
            let texts = variants.entry(format!("templates/{kind}-{name}.yaml")).or_default();
            texts.entry(template(object)?).or_default().push(format!("{:?}", providers::names(choice)));
        }
    }
    let mut files = BTreeMap::from_iter(variants.into_iter().map(|(path, texts)| {
        let guarded = |(text, choices): (String, Vec<String>)| match choices.len() == CHOICES.len() {
            true => text,
            false => format!("{{{{ if has {CHOSEN} (list {}) }}}}\n{text}{{{{ end }}}}\n", choices.join(" ")),
        };
        (path, texts.into_iter().map(guarded).collect())
    }));
    let version = env!("CARGO_PKG_VERSION");
    let chart = json!({"apiVersion": "v2", "name": "slipway", "description": env!("CARGO_PKG_DESCRIPTION"), "version": version, "appVersion": version});
    let list = json!({"type": "array", "items": {"enum": ["simulated", "ssh"]}});
    let schema =
        json!({"type": "object", "properties": {"image": {"type": "string", "minLength": 1}, "providers": list}});
    files.insert("Chart.yaml".to_owned(), output::yaml(&[chart])?);
    files.insert("values.yaml".to_owned(), output::yaml(&[json!({"image": image, "providers": []})])?);
    files.insert("values.schema.json".to_owned(), output::json(&schema)? + "\n");
    Ok(files)
}

fn template(object: Value) -> anyhow::Result<String> {
    let text = output::yaml(&[object])?.replace("{{", r#"{{ "{{" }}"#);
    Ok(text.replace(NAMESPACE, "{{ .Release.Namespace | quote }}").replace(IMAGE, "{{ .Values.image | quote }}"))
}
