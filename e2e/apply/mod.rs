//! `slipway apply`, `diff` and `delete`.

mod client_side;
mod commands;
mod old_cluster;
mod old_server;
mod order;
mod safety;
mod server_side;
mod takeover;

use crate::harness::*;

/// Whether a plain `slipway apply` is server-side here. Before 1.20, every apply is client-side.
fn applies_server_side(space: &Space<'_>) -> bool {
    space.site.control_plane.minor_version() >= 20
}

/// The word that a plain apply prints, given the word that a client-side apply would print.
fn verb(space: &Space<'_>, client_side: &'static str) -> &'static str {
    if applies_server_side(space) {
        "serverside-applied"
    } else {
        client_side
    }
}

/// A CRD whose objects may hold anything.
fn crd(group: &str, kind: &str, plural: &str, versions: &[&str]) -> Value {
    let schema = json!({
        "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    });
    let version = |name: &&str| {
        json!({
            "name": name,
            "served": true,
            "storage": *name == versions[0],
            "schema": schema,
        })
    };
    let names = json!({"kind": kind, "plural": plural});
    let versions: Value = versions.iter().map(version).collect();
    object(
        CRD,
        &format!("{plural}.{group}"),
        json!({"group": group, "scope": "Namespaced", "names": names, "versions": versions}),
    )
}

fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

/// Runs `slipway` in the test's namespace, with `objects` on stdin.
async fn run_slipway(space: &Space<'_>, args: &[&str], objects: &[Value]) -> Ran {
    let command = space
        .site
        .slipway(&[args, &["-n", &space.name, "-f", "-"]].concat());
    run_with_input(
        command,
        &objects.iter().map(Value::to_string).collect::<String>(),
    )
    .await
}
