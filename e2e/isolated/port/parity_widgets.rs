//! A small API whose every rule is known. A real API server serves it from a CRD, and plays the old
//! server.

use crate::harness::*;
use slipway_framework::parity::install_crds;
use slipway_testenv::{ControlPlane, free_port};
use std::{fs, process::Command};

pub const GROUP: &str = "toys.example.com";
pub const WIDGET: Kind = Kind {
    api_version: "toys.example.com/v1",
    name: "Widget",
    is_namespaced: true,
};
/// Each is in the stored widget, and may be in no output.
pub const CANARIES: [&str; 2] = ["canary", "73519"];

/// The schema of a widget's spec.
pub fn rules() -> Value {
    json!({
        "type": "object",
        "required": ["colour"],
        "properties": {
            "colour": {"type": "string", "enum": ["Red", "Green"]},
            "size": {"type": "integer", "minimum": 1, "default": 3},
            "note": {"type": "string"},
            "owner": {
                "type": "string",
                "pattern": "^[a-z]+$",
                "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "is immutable"}],
            },
            "tags": {"type": "object", "additionalProperties": {"type": "string", "maxLength": 20}},
        },
    })
}

pub fn crd(spec: &Value, versions: &[&str]) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": spec}});
    let entry = |name: &&str| json!({"name": name, "served": true, "storage": *name == "v1", "schema": {"openAPIV3Schema": schema}});
    json!({
        "apiVersion": CRD.api_version,
        "kind": CRD.name,
        "metadata": {"name": format!("widgets.{GROUP}")},
        "spec": {
            "group": GROUP,
            "names": {"kind": "Widget", "plural": "widgets"},
            "scope": "Namespaced",
            "versions": versions.iter().map(entry).collect::<Value>(),
        },
    })
}

/// A server that has one widget, called `stored`.
pub async fn start() -> Site {
    let builder = ControlPlane::builder().kubernetes_version("1.34");
    let site = Site {
        control_plane: builder.start().await.unwrap(),
        webhook_port: free_port().unwrap(),
    };
    let space = site.space_named("default");
    let crds = [crd(&rules(), &["v1", "v1beta1"])];
    install_crds(&space.client, &crds).await.unwrap();
    save(&site, "same.json", &crds[0]);

    let spec = json!({
        "colour": "Green", "size": 73519, "note": "the canary sings", "owner": "canary",
        "tags": {"canary.example/key": "canary-value"},
    });
    let mut widget = object(WIDGET, "stored", spec);
    widget["metadata"]["labels"] = json!({"canary": "canary"});
    space.create(WIDGET, &widget).await.ok();
    await_documents(&site, GROUP).await;
    site
}

/// Waits until the cluster's OpenAPI documents describe each version.
pub async fn await_documents(site: &Site, group: &str) {
    let generate = async || run(migrate(site, &["crds", "--group", group])).await;
    let is_whole = |ran: &Ran| ran.code == 0 && !ran.stderr.contains("document describes it");
    until("the documents", generate, is_whole).await;
}

/// `slipway migrate`, in the control plane's folder.
pub fn migrate(site: &Site, args: &[&str]) -> Command {
    let mut command = site.slipway(&[&["migrate"], args].concat());
    command
        .current_dir(site.control_plane.dir())
        .env_remove("SLIPWAY_KUBERNETES_VERSION");
    command
}

pub fn save(site: &Site, file: &str, content: &impl ToString) {
    fs::write(site.control_plane.dir().join(file), content.to_string()).unwrap();
}

pub fn load(site: &Site, file: &str) -> String {
    fs::read_to_string(site.control_plane.dir().join(file)).unwrap()
}

#[track_caller]
pub fn assert_no_canary(output: &str) {
    for line in output.to_lowercase().lines() {
        assert!(
            !CANARIES.iter().any(|canary| line.contains(canary)),
            "{line}"
        );
    }
}
