//! Reads and writes the objects of a cluster's file.

use super::state::ClusterName;
use anyhow::{Context, ensure};
use kube::{Api, Client};
use serde_json::{Value, json};
use slipway_api::v1beta1::Cluster;
use slipway_apply::{Applier, ApplyError, DryRun, Options};
use slipway_framework::commands::output;
use slipway_operator::describe;

/// That of `slipway apply`, so that the same file can be applied again later.
const FIELD_MANAGER: &str = "slipway";

pub(super) fn kind(object: &Value) -> &str {
    object["kind"].as_str().unwrap_or_default()
}

pub(super) fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

pub(super) fn namespace(object: &Value) -> Option<&str> {
    let namespace = object["metadata"]["namespace"].as_str();
    namespace.filter(|namespace| !namespace.is_empty())
}

/// What a message calls an object.
pub(super) fn title(object: &Value) -> String {
    format!("{} {:?}", kind(object), name(object))
}

/// The inline provider config of an object at v1beta1, whatever its kind.
pub(super) fn provider_config(object: &Value) -> Option<&Value> {
    let config = match kind(object) {
        "MachineClass" => &object["spec"]["config"],
        _ => &machine_spec(object)["provider"]["config"],
    };
    Some(config).filter(|config| !config.is_null())
}

/// A pool's template for its Machines, or any other object's own spec.
pub(super) fn machine_spec(object: &Value) -> &Value {
    object
        .pointer("/spec/template/spec")
        .unwrap_or(&object["spec"])
}

pub(super) fn new_namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub(super) async fn has_cluster(client: &Client, cluster: &ClusterName) -> anyhow::Result<bool> {
    let clusters = Api::<Cluster>::namespaced(client.clone(), &cluster.namespace);
    let found = clusters.get_metadata_opt(&cluster.name).await;
    Ok(found.context("cannot read the Cluster")?.is_some())
}

pub(super) async fn apply(client: &Client, objects: &[Value]) -> anyhow::Result<()> {
    send(client, objects, None).await
}

/// Has the server and the providers check the objects, and shows their warnings.
pub(super) async fn dry_run(client: &Client, objects: &[Value]) -> anyhow::Result<()> {
    send(client, objects, Some(DryRun::Server)).await
}

async fn send(client: &Client, objects: &[Value], dry_run: Option<DryRun>) -> anyhow::Result<()> {
    let mut options = Options::new(FIELD_MANAGER);
    options.force_conflicts = true;
    options.dry_run = dry_run;
    let applier = Applier::connect(client.clone(), options).await?;
    let outcomes = applier.apply(objects).await;

    let mut failed = 0;
    for (object, outcome) in objects.iter().zip(outcomes) {
        match outcome {
            Ok(mut applied) if dry_run.is_some() => {
                // The API server dislikes the names of the finalizers that admission adds.
                let warnings = &mut applied.warnings;
                warnings.retain(|warning| !warning.starts_with("metadata.finalizers:"));
                output::warn(warnings);
            }
            Ok(_) => {}
            Err(error) => {
                failed += 1;
                let line = format!("error: {}: {}", title(object), describe(&error));
                output::progress(output::plain(&line));
            }
        }
    }
    ensure!(failed == 0, "{failed} of the objects failed");
    Ok(())
}

/// Deletes the objects without waiting for them to go, and returns each with the outcome.
pub(super) async fn delete<'a>(
    client: &Client,
    objects: &'a [Value],
) -> anyhow::Result<Vec<(&'a Value, Result<(), ApplyError>)>> {
    let applier = Applier::connect(client.clone(), Options::new(FIELD_MANAGER)).await?;
    let mut outcomes = Vec::new();
    // One at a time, since a batch deletes nothing if any of its objects is refused.
    for object in objects {
        for outcome in applier.delete(std::slice::from_ref(object)).await {
            outcomes.push((object, outcome.map(drop)));
        }
    }
    Ok(outcomes)
}
